//! The steps that the planner would take from here on, if every order and every call succeeded.
//!
//! The decisions are the planner's own. Only the world that answers them is made up: it begins as
//! status last saw it, and a member that is down stays down.

mod etcd;
pub(crate) mod world;

use jiff::{SignedDuration, Timestamp};
use quorate_core::{EtcdCluster, EtcdMember, PeerUrl, Version, fingerprint, labels};

use crate::decision::{Decision, Step};
use crate::observe::{Hosts, Observed, Progress, Volume, ledger};
use crate::plan::plan;
use etcd::Etcd;
use world::World;

const ROUND: SignedDuration = SignedDuration::from_secs(2);
const MAX_ROUNDS: u64 = 3000;
/// How many rounds without a step end the forecast. Waits that end by themselves get longer.
const IDLE: u32 = 5;
const IDLE_IN_PROGRESS: u32 = 60;

/// Where a forecast begins.
#[derive(Clone, Debug)]
pub struct Start {
    /// The new spec, with the present status.
    pub cluster: EtcdCluster,
    pub members: Vec<EtcdMember>,
    pub volumes: Vec<Volume>,
    pub hosts: Hosts,
    /// The voters of an etcd that is yet to be adopted.
    pub running: Vec<(PeerUrl, Version)>,
    /// Whether the storage class expands volumes.
    pub volumes_grow: bool,
    /// Whether cert-signer will find another CA in `tls.caSecretName`.
    pub new_ca: bool,
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Forecast {
    /// Each step, and whether clients wait while it is taken.
    pub steps: Vec<(Step, bool)>,
    /// The decision that stands afterwards. A step means that the forecast was cut short.
    pub end: Decision,
    /// The members that would be made, in order. Their real names will differ.
    pub new_members: Vec<String>,
}

pub fn forecast(start: Start) -> Forecast {
    let etcd = Etcd::new(&start.cluster, &start.running);
    let Start { cluster, members, volumes, hosts, volumes_grow, new_ca, now, .. } = start;
    let mirror = ledger(&cluster).etcd_repository.clone();
    let mut known: Vec<_> = ledger(&cluster).members.iter().map(|it| it.name.clone()).collect();
    let old = known.len();
    let members = members.into_iter().filter_map(|it| Some((it.metadata.name.clone()?, it)));
    let members = members.collect();
    let mut world = World { cluster, members, hosts, etcd, volumes_grow, new_ca, now };

    let (mut steps, mut end, mut idle) = (Vec::<(Step, bool)>::new(), Decision::Settled, 0);
    for round in 0..MAX_ROUNDS {
        world.run_controllers();
        let members: Vec<_> = world.members.values().collect();
        let look = world.etcd.look(&world.cluster, &members, &world.hosts);
        let plan = plan(&Observed {
            cluster: &world.cluster,
            members: &members,
            volumes: &volumes,
            hosts: &world.hosts,
            look: &look,
            first_look: Some(&look),
            silences: &Default::default(),
            hashes: None,
            blind: None,
            refusal: None,
            progress: &Progress::default(),
            etcd_repository: mirror.as_deref(),
            now: world.now,
            watching_since: Timestamp::UNIX_EPOCH,
            random: fingerprint(&round.to_be_bytes()),
        });
        end = plan.decision;
        idle += 1;
        match &end {
            Decision::Step(step) if steps.last().is_none_or(|(last, _)| last != step) => {
                let pauses =
                    step.pauses_service(plan.ledger.voters(), world.hosts.api_servers.len());
                steps.push((step.clone(), pauses));
                idle = 0;
            }
            Decision::Wait(wait) if wait.is_progress() && idle < IDLE_IN_PROGRESS => {}
            _ if idle < IDLE => {}
            _ => break,
        }
        for record in &plan.ledger.members {
            if !known.contains(&record.name) {
                known.push(record.name.clone());
            }
        }
        if let Decision::Step(Step::Inherit(incarnation)) = &end {
            let own = world.cluster.metadata.labels.get_or_insert_default();
            own.insert(labels::INCARNATION.to_owned(), incarnation.clone());
        }
        world.cluster.status.get_or_insert_default().ledger = plan.ledger;
        plan.writes.into_iter().for_each(|write| world.write(write));
        plan.call.into_iter().for_each(|call| world.etcd.serve(call.request));
        world.now += ROUND;
    }
    Forecast { steps, end, new_members: known.split_off(old) }
}
