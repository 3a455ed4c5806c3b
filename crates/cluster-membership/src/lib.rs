//! Observes etcd, asks the planner and takes one step. The only caller of etcd's membership API.

mod announce;
mod call;
mod growth;
mod hosts;
mod launchers;
mod links;
mod metrics;
mod newcomers;
mod objects;
mod probe;
mod rescue;
mod rivals;
mod round;
mod sweep;
mod volumes;

use std::{
    cell::RefCell,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use jiff::Timestamp;
use kube::Client;
pub use objects::{Marks, claimed, is_orphan, subject};
use quorate_core::{EtcdCluster, EtcdMember, names::SYSTEM_NAMESPACE};
use quorate_planner::{Decision, Plan, Step, headroom, ledger};
use quorate_runtime::{ApiError, Cache, Events, Key, Next, Precondition, Reconciler, Setup};
pub use round::{Commit, Observer, Reading, Survey};

use crate::{
    call::Caller, growth::Growth, hosts::Census, links::Links, metrics::Board, newcomers::Newcomers,
};

#[derive(clap::Args)]
pub struct Flags {
    /// A mirror of gcr.io/etcd-development/etcd, for clusters without spec.image. A change is rolled
    /// out to their members
    #[arg(long, env = "QUORATE_ETCD_REPOSITORY", value_parser = repository)]
    etcd_repository: Option<String>,
}

fn repository(text: &str) -> Result<String, &'static str> {
    let name = text.rsplit('/').next().unwrap_or_default();
    let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./:".contains(it));
    let is_whole = !name.is_empty() && !name.contains(':') && !text.contains("//");
    let expected = "expected an image's name with no tag, such as mirror.example.com/etcd";
    (is_plain && is_whole).then(|| text.to_owned()).ok_or(expected)
}

pub struct ClusterMembership {
    client: Client,
    clusters: Cache<EtcdCluster>,
    members: Cache<EtcdMember>,
    events: Events,
    board: Arc<Board>,
    newcomers: RefCell<Newcomers>,
    flags: Flags,
}

/// What is remembered of one cluster between rounds. Losing it costs only time.
#[derive(Default)]
pub struct Memory {
    observer: Observer,
    census: Census,
    links: Links,
    growth: Growth,
    caller: Caller,
    announced: Option<Step>,
}

impl ClusterMembership {
    pub fn new(flags: Flags, setup: &mut Setup) -> Self {
        if setup.watches(SYSTEM_NAMESPACE) {
            setup.set_duty(rescue::run(setup.client()));
        }
        let board = Arc::new(Board::default());
        setup.registry().register_collector(Box::new(board.clone()));
        Self {
            client: setup.client(),
            clusters: setup.reconciled(),
            members: setup.watch(),
            events: setup.events(),
            board,
            newcomers: RefCell::default(),
            flags,
        }
    }

    async fn round(
        &self,
        key: &Key,
        cluster: Arc<EtcdCluster>,
        memory: &mut Memory,
    ) -> Result<Next> {
        let objects = self.members.of(key);
        let members: Vec<_> =
            objects.iter().map(Arc::as_ref).filter(|it| cluster.owns(&it.metadata)).collect();
        let volumes = volumes::list_if_needed(&self.client, key, &cluster).await?;
        let hosts = memory.census.take(&self.client, &cluster, &members).await?;
        let survey = match rivals::conflict(&cluster, || self.clusters.all()) {
            Some(problem) => Survey { blind: Some(problem), ..Survey::default() },
            None => {
                probe::survey(
                    &self.client,
                    &cluster,
                    &members,
                    hosts,
                    &mut memory.links,
                    &memory.observer.audit,
                )
                .await?
            }
        };

        let arrived = launchers::arrived(&cluster, &members, &survey.look).await;
        let now = Timestamp::now();
        let reading = Reading {
            cluster: &cluster,
            members: &members,
            volumes: &volumes,
            hosts,
            survey: &survey,
            arrived: &arrived,
            etcd_repository: self.flags.etcd_repository.as_deref(),
        };
        let plan = memory.observer.plan(&reading, now, RandomState::new().hash_one(now));

        let recorded = self.record(key, &cluster, &plan).await?;
        self.board.show(key, &recorded, &members, now);
        memory.observer.note_commit(&survey, now);
        announce::changes(&self.events, &cluster, &plan, &mut memory.announced);

        let recorded = objects::mark_cluster(&self.clusters, recorded, &plan).await?;
        let (written, called) = futures::join!(
            objects::write_members(&self.members, &recorded, &members, &plan.writes),
            memory.caller.call(&memory.links, plan.call.as_ref(), &mut memory.observer),
        );
        written?;
        let sooner = [
            memory.growth.pace(headroom(&members, &survey.look), Instant::now()),
            memory.observer.audit.pace(&recorded),
        ];
        Ok(Next::After(match plan.decision {
            Decision::Step(_) => called.unwrap_or(Duration::ZERO),
            Decision::Wait(_) | Decision::Settled => {
                sooner.into_iter().flatten().fold(plan.look_again, Duration::min)
            }
        }))
    }

    /// Makes sure that nobody has decided anything since `cluster` was read, before any effect.
    async fn record(
        &self,
        key: &Key,
        cluster: &Arc<EtcdCluster>,
        plan: &Plan,
    ) -> Result<Arc<EtcdCluster>, ApiError> {
        let commit = Commit::of(cluster, plan);
        if commit == Commit::Write {
            return self
                .clusters
                .apply_status(cluster, &plan.ledger, Precondition::Unchanged)
                .await;
        }
        if commit == Commit::Skip {
            return Ok(cluster.clone());
        }
        let live = self.clusters.fetch(&key.namespace, &key.name).await?;
        live.filter(|live| live.metadata.resource_version == cluster.metadata.resource_version)
            .ok_or_else(|| {
                ApiError::Conflict("the EtcdCluster changed during the round".to_owned())
            })
    }
}

impl Reconciler for ClusterMembership {
    type Kind = EtcdCluster;
    type State = Memory;

    fn reconciled(&self) -> &Cache<EtcdCluster> {
        &self.clusters
    }

    async fn reconcile(
        &self,
        key: &Key,
        cluster: Option<Arc<EtcdCluster>>,
        memory: &mut Memory,
    ) -> Result<Next> {
        objects::free_orphans(&self.clusters, &self.members, key, cluster.as_deref()).await?;
        let Some(cluster) = cluster.filter(|it| !it.is_ending()) else {
            *memory = Memory::default();
            self.board.forget(key);
            self.newcomers.borrow_mut().forget(key);
            return Ok(Next::Done);
        };
        let is_new = ledger(&cluster).conditions.is_empty() && cluster.incarnation().is_none();
        if ledger(&cluster).founded {
            self.newcomers.borrow_mut().forget(key);
        } else if is_new && let Some(wait) = self.newcomers.borrow_mut().wait(key, Instant::now()) {
            return Ok(Next::After(wait));
        }
        if !memory.observer.watches(&cluster) {
            self.board.forget(key);
            let observer = Observer::new(&cluster, Timestamp::now());
            *memory = Memory { observer, ..Memory::default() };
        }
        self.round(key, cluster, memory).await
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mirror_is_a_name_that_a_tag_can_follow() {
        assert!(super::repository("mirror.test:5000/a/etcd").is_ok());
        for text in ["", "mirror.test/", "etcd:v3", "etcd@sha256:0", "https://a/etcd", "a b"] {
            assert!(super::repository(text).is_err(), "{text}");
        }
    }
}
