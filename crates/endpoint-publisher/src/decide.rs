//! What is published. No I/O.

use quorate_core::{EtcdMember, Role};
use quorate_runtime::Standing;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Facts {
    pub founded: bool,
    pub paused: bool,
    /// Whether a restored etcd may still let in a revoked user, or let any user reach all keys.
    pub awaits_users: bool,
    pub service: Standing,
    pub config_map: Standing,
    /// The Pods of this incarnation.
    pub pods: Vec<PodFacts>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PodFacts {
    /// Whether it has the serving label.
    pub serving: bool,
    pub terminating: bool,
    /// Its member's order. None also if there is no such member, or it has no order.
    pub publish: Option<bool>,
    /// Whether etcd lists its member as a learner.
    pub learner: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Keep,
    /// Create it, or put it back.
    Write,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub service: Step,
    pub config_map: Step,
    /// Whether each of [`Facts::pods`] is to have the serving label.
    pub serving: Vec<bool>,
}

impl PodFacts {
    pub fn new(serving: bool, terminating: bool, member: Option<&EtcdMember>) -> Self {
        Self {
            serving,
            terminating,
            publish: member.and_then(|member| member.order()?.publish),
            learner: member.and_then(|member| member.view()?.role) == Some(Role::Learner),
        }
    }
}

/// For a cluster that has an incarnation and is not being deleted.
///
/// A cluster whose status was lost is not `founded` either, so that only holds back what is new.
pub fn decide(facts: &Facts) -> Decision {
    let step = |standing| match standing {
        _ if facts.paused => Step::Keep,
        Standing::Edited => Step::Write,
        Standing::Absent if facts.founded => Step::Write,
        Standing::Obsolete if facts.founded => Step::Delete,
        _ => Step::Keep,
    };
    let serving = |pod: &PodFacts| match pod.publish {
        _ if facts.paused => pod.serving,
        _ if pod.learner => false,
        Some(true) => pod.serving || (facts.founded && !facts.awaits_users && !pod.terminating),
        Some(false) => false,
        None => pod.serving,
    };
    Decision {
        service: step(facts.service),
        config_map: match step(facts.config_map) {
            // It would send clients to someone else's Service.
            Step::Write if facts.service == Standing::Foreign => Step::Keep,
            step => step,
        },
        serving: facts.pods.iter().map(serving).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(serving: bool, publish: Option<bool>) -> PodFacts {
        PodFacts { serving, terminating: false, publish, learner: false }
    }

    fn founded(standing: Standing, pods: &[PodFacts]) -> Facts {
        let (service, config_map) = (standing, standing);
        Facts {
            founded: true,
            paused: false,
            awaits_users: false,
            service,
            config_map,
            pods: pods.to_vec(),
        }
    }

    #[track_caller]
    fn check(facts: Facts, step: Step, serving: &[bool]) {
        let serving = serving.to_vec();
        assert_eq!(decide(&facts), Decision { service: step, config_map: step, serving });
    }

    #[test]
    fn the_label_follows_the_order_and_stays_without_one() {
        let pods =
            [pod(false, Some(true)), pod(true, Some(false)), pod(true, None), pod(false, None)];
        check(founded(Standing::Intact, &pods), Step::Keep, &[true, false, true, false]);
    }

    #[test]
    fn a_learner_is_never_published_whatever_its_order() {
        let pods = [pod(false, Some(true)), pod(true, None)];
        let pods = pods.map(|pod| PodFacts { learner: true, ..pod });
        check(founded(Standing::Intact, &pods), Step::Keep, &[false, false]);
    }

    #[test]
    fn a_pod_on_its_way_out_does_not_gain_the_label() {
        let pods = [PodFacts { terminating: true, ..pod(false, Some(true)) }];
        check(founded(Standing::Intact, &pods), Step::Keep, &[false]);
    }

    #[test]
    fn nothing_is_published_before_the_cluster_is_founded() {
        let facts = founded(Standing::Absent, &[pod(false, Some(true))]);
        check(Facts { founded: false, ..facts.clone() }, Step::Keep, &[false]);
        check(facts, Step::Write, &[true]);
    }

    #[test]
    fn what_was_published_stands_when_status_is_lost() {
        let facts = founded(Standing::Edited, &[pod(true, None), pod(true, Some(true))]);
        check(Facts { founded: false, ..facts }, Step::Write, &[true, true]);
    }

    #[test]
    fn restored_data_gets_no_clients_before_its_users_are_put_right() {
        let facts = founded(Standing::Intact, &[pod(false, Some(true))]);
        check(Facts { awaits_users: true, ..facts }, Step::Keep, &[false]);
    }

    #[test]
    fn a_pause_changes_nothing() {
        let facts = founded(Standing::Absent, &[pod(false, Some(true)), pod(true, Some(false))]);
        check(Facts { paused: true, ..facts }, Step::Keep, &[false, true]);
    }

    #[test]
    fn a_foreign_service_is_neither_touched_nor_advertised() {
        check(
            Facts { config_map: Standing::Absent, ..founded(Standing::Foreign, &[]) },
            Step::Keep,
            &[],
        );
        check(founded(Standing::Obsolete, &[]), Step::Delete, &[]);
    }
}
