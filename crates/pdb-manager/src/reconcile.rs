//! Observe, decide, act, report.

mod guards;

use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use quorate_core::{BudgetStatus, EtcdCluster, EtcdMember, Role, names};
use quorate_runtime::{Cache, Events, Failures, Key, Next, Reconciler, Setup, kept, name_taken};

use crate::manifest::Manifest;
use crate::{Facts, Step, decide};

#[derive(clap::Args)]
pub struct Flags {
    /// The image of guard Pods, which has /usr/local/bin/launcher. A change replaces no ready guard
    #[arg(long, env = "QUORATE_GUARD_IMAGE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    guard_image: String,
}

pub struct PdbManager {
    clusters: Cache<EtcdCluster>,
    members: Cache<EtcdMember>,
    pods: Cache<Pod>,
    budgets: Cache<PodDisruptionBudget>,
    events: Events,
    guard_image: String,
}

impl PdbManager {
    pub fn new(flags: Flags, setup: &mut Setup) -> Self {
        Self {
            clusters: setup.reconciled(),
            members: setup.watch(),
            pods: setup.watch(),
            budgets: setup.watch(),
            events: setup.events(),
            guard_image: flags.guard_image,
        }
    }

    fn labelled_voters(&self, key: &Key, cluster: &EtcdCluster) -> usize {
        let pods = self.pods.of(key);
        let ours = pods.iter().map(|pod| &pod.metadata).filter(|pod| cluster.owns(pod));
        ours.filter(|pod| pod.deletion_timestamp.is_none() && Role::of(pod) == Some(Role::Voter))
            .count()
    }

    async fn report(&self, cluster: &EtcdCluster, status: &BudgetStatus) -> Result<()> {
        let was = cluster.status.as_ref().and_then(|all| all.budget.clone()).unwrap_or_default();
        let change = (Some(&was), status);
        Ok(self
            .clusters
            .report(&self.events, cluster, "budget", change, |it| it.problem.as_ref())
            .await?)
    }
}

impl Reconciler for PdbManager {
    type Kind = EtcdCluster;
    type State = ();

    fn reconciled(&self) -> &Cache<EtcdCluster> {
        &self.clusters
    }

    async fn reconcile(
        &self,
        key: &Key,
        cluster: Option<Arc<EtcdCluster>>,
        _: &mut (),
    ) -> Result<Next> {
        let Some((cluster, incarnation)) = kept(cluster.as_deref()) else {
            return Ok(Next::Done);
        };
        let (manifest, name) = (Manifest { cluster, incarnation }, names::budget(&key.name));
        let bare = Facts::new(cluster, self.labelled_voters(key, cluster));
        let live = match decide(&Facts { paused: false, rebuilding: false, ..bare }).step {
            Step::Write(_) => self.budgets.find(&key.namespace, &name).await?,
            _ => self.budgets.get(&key.namespace, &name),
        };
        let decision = decide(&manifest.observe(bare, live.as_deref()));

        let mut failures = Failures::default();
        match (decision.step, live.as_deref()) {
            (Step::Write(budget), live) => {
                if failures.note(self.budgets.put(&manifest.build(budget, live)).await).is_some() {
                    tracing::info!(
                        budget.min_available,
                        budget.covers_learners,
                        "wrote the budget"
                    );
                }
            }
            (Step::Delete, Some(live)) => {
                if failures.note(self.budgets.delete(live).await).is_some() {
                    tracing::info!("deleted the budget");
                }
            }
            (Step::Keep | Step::Delete, _) => {}
        }

        let guards = match cluster.static_pods() {
            Some(_) => self.keep_guards(key, &manifest, &mut failures).await,
            None => guards::Outcome::default(),
        };

        let taken = decision.name_taken.then(|| name_taken("PodDisruptionBudget", &name));
        let problem = taken.or(failures.problem()).or(guards.problem);
        let status = BudgetStatus {
            min_available: decision.min_available,
            yielded: guards.yielded,
            problem,
        };
        self.report(cluster, &status).await?;
        failures.finish(status.problem.is_some(), guards.recheck.map_or(Next::Done, Next::After))
    }
}
