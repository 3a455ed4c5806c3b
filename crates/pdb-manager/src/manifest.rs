//! The PodDisruptionBudget, written and read back.

use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use quorate_core::{EtcdCluster, Role, labels, names};
use quorate_runtime::{Claim, Standing, claim, owned_meta, restore_meta};

use crate::{Budget, Facts};

pub struct Manifest<'a> {
    pub cluster: &'a EtcdCluster,
    pub incarnation: &'a str,
}

impl Manifest<'_> {
    /// A new object, or `live` put back in shape.
    pub fn build(&self, budget: Budget, live: Option<&PodDisruptionBudget>) -> PodDisruptionBudget {
        let name = self.cluster.name_any();
        let labels = labels::of_cluster(&name, self.incarnation);
        let metadata = owned_meta(self.cluster, &names::budget(&name), labels);
        let new = || PodDisruptionBudget { metadata: metadata.clone(), ..Default::default() };
        let mut object = live.cloned().unwrap_or_else(new);
        restore_meta(&mut object.metadata, &metadata);
        object.spec = Some(self.spec(budget));
        object
    }

    /// Adds what the object under the budget's name shows.
    pub fn observe(&self, facts: Facts, live: Option<&PodDisruptionBudget>) -> Facts {
        let Some(live) = live else { return facts };
        let claim = claim(&live.metadata, self.cluster, self.cluster);
        let existing = self.read(live).filter(|_| claim == Claim::Ours);
        let is_intact = existing.is_some_and(|budget| self.build(budget, Some(live)) == *live);
        let observed = live.status.as_ref().and_then(|status| status.observed_generation);
        Facts {
            standing: Standing::of(claim, is_intact),
            existing,
            observed: observed.is_some() && observed == live.metadata.generation,
            ..facts
        }
    }

    fn read(&self, live: &PodDisruptionBudget) -> Option<Budget> {
        let spec = live.spec.as_ref()?;
        let IntOrString::Int(count) = spec.min_available.as_ref()? else { return None };
        let min_available = usize::try_from(*count).ok()?;
        let shapes = [false, true].map(|covers_learners| Budget { min_available, covers_learners });
        shapes.into_iter().find(|budget| self.spec(*budget) == *spec)
    }

    fn spec(&self, budget: Budget) -> PodDisruptionBudgetSpec {
        let mut labels = labels::selector(&self.cluster.name_any(), self.incarnation);
        let either_role = budget.covers_learners.then(|| LabelSelectorRequirement {
            key: labels::ROLE.to_owned(),
            operator: "In".to_owned(),
            values: Some([Role::Learner, Role::Voter].map(|role| role.as_str().to_owned()).into()),
        });
        if either_role.is_none() {
            labels.insert(labels::ROLE.to_owned(), Role::Voter.as_str().to_owned());
        }
        PodDisruptionBudgetSpec {
            min_available: Some(IntOrString::Int(
                budget.min_available.try_into().unwrap_or(i32::MAX),
            )),
            max_unavailable: None,
            selector: Some(LabelSelector {
                match_labels: Some(labels),
                match_expressions: either_role.map(|requirement| vec![requirement]),
            }),
            // Without a quorum every voter is unready, and AlwaysAllow would let a drain take the
            // very ones that the cluster needs in order to come back.
            unhealthy_pod_eviction_policy: Some("IfHealthyBudget".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::policy::v1::PodDisruptionBudgetStatus;
    use kube::core::{Selector, SelectorExt};
    use quorate_core::EtcdClusterSpec;

    use super::*;

    const TWO: Budget = Budget { min_available: 2, covers_learners: false };

    fn cluster() -> EtcdCluster {
        let mut cluster = EtcdCluster::new("a", EtcdClusterSpec::new(3, "3.6.17".parse().unwrap()));
        cluster.metadata.uid = Some("uid".into());
        cluster.metadata.labels = Some(labels::selector("a", "i"));
        cluster
    }

    fn observe(edit: impl Fn(&mut PodDisruptionBudget)) -> (Standing, Option<Budget>, bool) {
        let manifest = Manifest { cluster: &cluster(), incarnation: "i" };
        let mut live = manifest.build(TWO, None);
        live.metadata.generation = Some(2);
        let status =
            PodDisruptionBudgetStatus { observed_generation: Some(2), ..Default::default() };
        live.status = Some(status);
        edit(&mut live);
        let facts = manifest.observe(Facts::new(manifest.cluster, 3), Some(&live));
        (facts.standing, facts.existing, facts.observed)
    }

    #[test]
    fn reads_back_what_it_wrote_and_notices_edits() {
        assert_eq!(observe(|_| ()), (Standing::Intact, Some(TWO), true));
        let unseen = observe(|live| live.metadata.generation = Some(3));
        assert_eq!(unseen, (Standing::Intact, Some(TWO), false));
        assert_eq!(
            observe(|live| live.metadata.labels = None),
            (Standing::Edited, Some(TWO), true)
        );
        let no_selector = observe(|live| live.spec.as_mut().unwrap().selector = None);
        assert_eq!(no_selector, (Standing::Edited, None, true));
        let foreign = observe(|live| live.metadata = Default::default());
        assert_eq!(foreign, (Standing::Foreign, None, false));
    }

    #[test]
    fn selects_this_incarnations_voters_and_learners_only_when_widened() {
        let selects = |covers_learners, incarnation: &str, role: &str| {
            let manifest = Manifest { cluster: &cluster(), incarnation: "i" };
            let selector = manifest.spec(Budget { covers_learners, ..TWO }).selector.unwrap();
            let mut pod = labels::of_member("a", incarnation, "a-m");
            pod.insert(labels::ROLE.into(), role.into());
            Selector::try_from(selector).unwrap().matches(&pod)
        };
        assert!(selects(false, "i", "voter") && !selects(false, "i", "learner"));
        assert!(selects(true, "i", "voter") && selects(true, "i", "learner"));
        assert!(!selects(true, "earlier", "voter"));
    }
}
