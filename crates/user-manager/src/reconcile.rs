//! Observe, decide, act, report.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::core::PartialObjectMeta;
use kube::{Client, ResourceExt};
use quorate_core::condition::{self, AVAILABLE};
use quorate_core::{
    AccessStatus, ClusterId, EtcdCluster, EtcdMember, EtcdUser, Phase, Problem, ProblemReason,
};
use quorate_planner::ledger;
use quorate_runtime::{
    ApiError, Cache, Events, Failures, Key, Next, Precondition, Reconciler, Setup, kept,
};
use tokio::time::timeout;

use crate::admission::admits;
use crate::keep::{Outcome, Round};
use crate::link::Link;
use crate::plan::has_ours;
use crate::report::{self, InEtcd, Verdict};

/// How soon a change by hand is found.
const PERIOD: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);
/// For a cluster that has no user, and whose data may have none either.
const IDLE_RETRY: Duration = Duration::from_secs(60);
/// It leaves the time to report.
const IN_ETCD: Duration = Duration::from_secs(25);
/// A member's restart fails a round or two, and is no problem of the cluster's.
const PATIENCE: Duration = Duration::from_secs(30);
const REPORTS: usize = 64;
const REPORTS_AT_ONCE: usize = 16;

type Users = BTreeMap<String, Arc<EtcdUser>>;

pub struct UserManager {
    client: Client,
    clusters: Cache<EtcdCluster>,
    members: Cache<EtcdMember>,
    users: Cache<EtcdUser>,
    namespaces: Cache<PartialObjectMeta<Namespace>>,
    events: Events,
}

/// What user-manager remembers of a cluster, only to save work.
#[derive(Default)]
pub struct Memory {
    link: Link,
    /// The etcd that was found to hold no account of Quorate's.
    untouched: Option<ClusterId>,
    failing_since: Option<Instant>,
    /// Where the reports begin, so that those that keep failing hold up no others.
    turn: usize,
}

impl Reconciler for UserManager {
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
        let cluster = cluster.as_deref().filter(|it| !it.is_ending());
        let (admitted, refused): (Vec<_>, Vec<_>) =
            self.users.of(key).into_iter().partition(|user| {
                let namespace = self.namespaces.get("", &user.namespace().unwrap_or_default());
                cluster.is_some_and(|it| admits(it, user, namespace.as_ref().map(|it| it.labels())))
            });
        let name = |user: &EtcdUser| user.account_name(user.account().map_or(0, |it| it.serial));
        let admitted: Users = admitted.into_iter().map(|user| (name(&user), user)).collect();

        let (mut failures, kept) = (Failures::default(), kept(cluster));
        let (outcome, next) = match kept {
            Some((cluster, _)) if cluster.spec.paused => {
                (Err("the cluster's pause to end"), Next::Done)
            }
            Some((cluster, _)) => self.keep(key, cluster, &admitted, memory, &mut failures).await,
            None => (Err("the cluster to start"), Next::Done),
        };

        let refusal = if cluster.is_some() { Verdict::NotAdmitted } else { Verdict::NoCluster };
        let verdicts = admitted.iter().map(|(name, user)| {
            let etcd = outcome.as_ref().map_or_else(|what| InEtcd::Unseen(what), |it| it.of(name));
            (user, Verdict::Admitted(kept.map(|(_, incarnation)| incarnation), etcd))
        });
        // A pause holds a revocation back, so status must not tell of one.
        let is_held = |user: &EtcdUser| {
            cluster.is_some_and(|it| it.spec.paused)
                && user.account().is_some_and(|it| it.incarnation.is_some())
        };
        let verdicts = refused
            .iter()
            .filter(|user| !is_held(user))
            .map(|user| (user, refusal))
            .chain(verdicts);
        self.report_users(verdicts, &mut memory.turn, &mut failures).await;
        let is_refused = failures.problem().is_some();
        failures.finish(is_refused, next)
    }
}

impl UserManager {
    pub fn new(setup: &mut Setup) -> Self {
        Self {
            client: setup.client(),
            clusters: setup.reconciled(),
            members: setup.watch(),
            users: setup.watch_referring(None, EtcdUser::cluster),
            namespaces: setup.watch_shared(|old, new| old.labels() != new.labels()),
            events: setup.events(),
        }
    }

    /// Works in etcd, and reports on the cluster. The error says what its users wait for.
    async fn keep(
        &self,
        key: &Key,
        cluster: &EtcdCluster,
        users: &Users,
        memory: &mut Memory,
        failures: &mut Failures,
    ) -> (Result<Outcome, &'static str>, Next) {
        const UNSEEN: Result<Outcome, &str> = Err("the cluster to answer");
        let asks_for_auth = cluster.spec.access.administrators.is_some();
        let is_idle = users.is_empty() && cluster.access().is_none() && !asks_for_auth;
        if is_idle && memory.untouched == ledger(cluster).cluster_id {
            memory.link = Link::default();
            return (UNSEEN, Next::Done);
        }
        let mut members = self.members.of(key);
        members.retain(|member| cluster.owns(&member.metadata));
        let mut access = cluster.access().cloned().unwrap_or_default();
        let work = async {
            let etcd = memory.link.open(&self.client, cluster, &members).await?;
            let id = etcd.id;
            // Restored data may bring the users of the cluster that it was taken from.
            if is_idle && !has_ours(&etcd.known.borrow().accounts) {
                return Ok((id, None));
            }
            let announce = async || {
                access.revoking = true;
                self.report_cluster(key, cluster, &access).await
            };
            let round = Round {
                client: &self.client,
                cluster,
                members: &members,
                users,
                cache: &self.users,
                etcd,
            };
            anyhow::Ok((id, Some(round.run(announce).await?)))
        };
        let result =
            timeout(IN_ETCD, work).await.unwrap_or_else(|_| Err(anyhow!("etcd is too slow")));

        let is_available = condition::holds(&ledger(cluster).conditions, AVAILABLE) == Some(true);
        let since = memory.failing_since.take().unwrap_or_else(Instant::now);
        let (outcome, wait) = match result {
            Ok((id, None)) => {
                (memory.untouched, memory.link) = (Some(id), Link::default());
                return (UNSEEN, Next::Done);
            }
            Ok((id, Some(outcome))) => {
                members.retain(|member| {
                    member
                        .view()
                        .is_some_and(|it| it.role.is_some() && it.phase != Phase::Quarantined)
                });
                access = outcome.access(access, id, &members, Timestamp::now());
                let unfit = outcome.obstacle.as_ref().filter(|_| asks_for_auth);
                access.problem = unfit.map(|why| {
                    Problem::new(ProblemReason::UsersFailed, format!("auth stays off, since {why}"))
                });
                let wait = if outcome.has_more { Duration::ZERO } else { PERIOD };
                (Ok(outcome), wait)
            }
            Err(error) => {
                memory.link.hang_up();
                tracing::debug!("cannot keep etcd's users: {error:#}");
                if is_idle {
                    return (UNSEEN, Next::After(IDLE_RETRY));
                }
                memory.failing_since = is_available.then_some(since);
                if is_available && since.elapsed() >= PATIENCE && access.problem.is_none() {
                    let message = format!("user-manager cannot keep etcd's users: {error:#}");
                    access.problem = Some(Problem::new(ProblemReason::UsersFailed, message));
                }
                (UNSEEN, if is_available { RETRY } else { PERIOD })
            }
        };
        if cluster.access().is_some() || access != AccessStatus::default() {
            failures.note(self.report_cluster(key, cluster, &access).await);
        }
        (outcome, Next::After(wait))
    }

    async fn report_cluster(
        &self,
        key: &Key,
        cluster: &EtcdCluster,
        access: &AccessStatus,
    ) -> Result<(), ApiError> {
        // This round may have written once already.
        let latest = self.clusters.get(&key.namespace, &key.name);
        let cluster = latest.as_deref().filter(|it| it.uid() == cluster.uid()).unwrap_or(cluster);
        let change = (cluster.access(), access);
        self.clusters
            .report(&self.events, cluster, "access", change, |it| it.problem.as_ref())
            .await
    }

    /// Each write wakes the reconcile that makes the next ones.
    async fn report_users(
        &self,
        verdicts: impl Iterator<Item = (&Arc<EtcdUser>, Verdict<'_>)>,
        turn: &mut usize,
        failures: &mut Failures,
    ) {
        let now = Timestamp::now();
        let all = verdicts.map(|(user, verdict)| (user, report::account(user, verdict, now)));
        let mut due = Vec::from_iter(all.filter(|(user, status)| user.account() != Some(status)));
        *turn = if due.len() > REPORTS { (*turn + REPORTS) % due.len() } else { 0 };
        due.rotate_left(*turn);
        let writes = stream::iter(due.iter().take(REPORTS))
            .map(|(user, status)| self.users.apply_status(user, status, Precondition::Unchanged));
        for result in writes.buffer_unordered(REPORTS_AT_ONCE).collect::<Vec<_>>().await {
            // The change that got there first wakes the next reconcile.
            if !result.as_ref().is_err_and(ApiError::is_stale) {
                failures.note(result);
            }
        }
    }
}
