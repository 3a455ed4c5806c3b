//! A guard Pod, written and read back.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{
    Affinity, Capabilities, Container, HTTPGetAction, NodeAffinity, NodeSelector,
    NodeSelectorRequirement, NodeSelectorTerm, Pod, PodSpec, Probe, ResourceRequirements,
    SeccompProfile, SecurityContext, Toleration,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::core::ObjectMeta;
use quorate_core::condition::is_pod_ready;
use quorate_core::{EtcdMember, Problem, ProblemReason, Role, Size, fingerprint, labels, names};
use quorate_runtime::pod_policy::Limits;
use quorate_runtime::{Standing, claim, name_taken, owned_meta, restore_meta};

use crate::manifest::Manifest;
use crate::{Duty, GuardFacts, GuardPod};

/// How long a new guard may take to be counted before anything is made of that.
pub const YOUTH: SignedDuration = SignedDuration::from_secs(15);
pub const LIMITS: Limits = Limits { cpu: "50m", memory: Size::mebibytes(32) };

const CONTAINER: &str = "guard";
const CORDON: &str = "node.kubernetes.io/unschedulable";
const TOLERATED: [&str; 6] = [
    labels::CONTROL_PLANE,
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/etcd",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
];

pub struct GuardManifest<'a> {
    pub manifest: &'a Manifest<'a>,
    pub member: &'a EtcdMember,
    pub image: &'a str,
}

impl GuardManifest<'_> {
    pub fn name(&self) -> String {
        names::guard(&self.member.name_any())
    }

    pub fn build(&self) -> Pod {
        let mut pod = Pod { metadata: self.meta(), spec: Some(self.spec()), status: None };
        pod.labels_mut().insert(labels::REVISION.to_owned(), self.revision());
        pod
    }

    /// The metadata of `live`, with our labels and owner.
    pub fn relabelled(&self, live: &Pod) -> ObjectMeta {
        let mut meta = live.metadata.clone();
        restore_meta(&mut meta, &self.meta());
        meta
    }

    pub fn observe(&self, live: Option<&Pod>, now: Timestamp) -> GuardFacts {
        let cluster = self.manifest.cluster;
        let standing = live.map_or(Standing::Absent, |live| {
            let is_intact = self.relabelled(live) == live.metadata;
            Standing::of(claim(&live.metadata, cluster, self.member), is_intact)
        });
        let pod = live.map_or_else(GuardPod::default, |live| {
            let (meta, status) = (&live.metadata, live.status.as_ref());
            let phase = status.and_then(|status| status.phase.as_deref());
            GuardPod {
                ready: is_pod_ready(live),
                terminating: meta.deletion_timestamp.is_some(),
                ended: matches!(phase, Some("Failed" | "Succeeded")),
                outdated: labels::get(meta, labels::REVISION) != Some(&self.revision()),
                young: live.creation_timestamp().is_some_and(|at| now.duration_since(at.0) < YOUTH),
            }
        });
        let duty = Duty::of(cluster, self.member);
        GuardFacts { paused: cluster.spec.paused, duty, standing, pod }
    }

    /// A guard that finds no node is no problem: that is how a drained node stays counted.
    pub fn problem(&self, facts: &GuardFacts, live: Option<&Pod>) -> Option<Problem> {
        let live = live.filter(|_| facts.duty == Duty::Stand)?;
        if facts.standing == Standing::Foreign {
            return Some(name_taken("Pod", &self.name()));
        }
        let container = live
            .status
            .as_ref()?
            .container_statuses
            .as_ref()?
            .iter()
            .find(|it| it.name == CONTAINER)?;
        let reason = container.state.as_ref()?.waiting.as_ref()?.reason.as_deref()?;
        reason.contains("Image").then(|| {
            let message = format!("guard Pod {} cannot pull {}", self.name(), container.image);
            Problem::new(ProblemReason::ImagePullFailed, message)
        })
    }

    fn meta(&self) -> ObjectMeta {
        let Manifest { cluster, incarnation } = self.manifest;
        let mut labels =
            labels::of_member(&cluster.name_any(), incarnation, &self.member.name_any());
        labels.insert(labels::ROLE.to_owned(), Role::Voter.as_str().to_owned());
        labels.insert("app.kubernetes.io/component".to_owned(), "guard".to_owned());
        owned_meta(self.member, &self.name(), labels)
    }

    fn revision(&self) -> String {
        format!("{:016x}", fingerprint(&serde_json::to_vec(&self.spec()).unwrap_or_default()))
    }

    fn spec(&self) -> PodSpec {
        let on_node = NodeSelectorTerm {
            match_expressions: None,
            match_fields: Some(vec![NodeSelectorRequirement {
                key: "metadata.name".to_owned(),
                operator: "In".to_owned(),
                values: Some(self.member.spec.node.iter().cloned().collect()),
            }]),
        };
        // With nodeName it would pass the scheduler by, and come back on a cordoned node.
        let node_affinity = Some(NodeAffinity {
            required_during_scheduling_ignored_during_execution: Some(NodeSelector {
                node_selector_terms: vec![on_node],
            }),
            ..NodeAffinity::default()
        });
        let own = TOLERATED.map(|key| Toleration {
            key: Some(key.to_owned()),
            operator: Some("Exists".to_owned()),
            ..Toleration::default()
        });
        let template = &self.manifest.cluster.spec.pod_template;
        PodSpec {
            affinity: Some(Affinity { node_affinity, ..Affinity::default() }),
            tolerations: Some(
                own.into_iter().chain(template.tolerations.iter().filter_map(but_cordon)).collect(),
            ),
            host_network: Some(true),
            priority_class_name: Some("system-cluster-critical".to_owned()),
            service_account_name: template.service_account_name.clone(),
            scheduler_name: template.scheduler_name.clone(),
            automount_service_account_token: Some(false),
            enable_service_links: Some(false),
            termination_grace_period_seconds: Some(1),
            containers: vec![self.container()],
            ..PodSpec::default()
        }
    }

    fn container(&self) -> Container {
        let (ports, own) = self
            .manifest
            .cluster
            .static_pods()
            .map(|it| (it.ports, it.guard.clone()))
            .unwrap_or_default();
        let requests = [("cpu", "1m"), ("memory", "4Mi")];
        let requests = requests.map(|(key, amount)| (key.to_owned(), Quantity(amount.to_owned())));
        Container {
            name: CONTAINER.to_owned(),
            image: Some(self.image.to_owned()),
            image_pull_policy: Some("IfNotPresent".to_owned()),
            command: Some(vec!["/usr/local/bin/launcher".to_owned(), "idle".to_owned()]),
            readiness_probe: Some(Probe {
                http_get: Some(HTTPGetAction {
                    host: Some("127.0.0.1".to_owned()),
                    port: IntOrString::Int(ports.metrics.into()),
                    path: Some("/readyz".to_owned()),
                    ..HTTPGetAction::default()
                }),
                period_seconds: Some(1),
                timeout_seconds: Some(2),
                failure_threshold: Some(2),
                ..Probe::default()
            }),
            env: (!own.env.is_empty()).then_some(own.env),
            resources: own.resources.or(Some(ResourceRequirements {
                requests: Some(requests.into()),
                ..Default::default()
            })),
            security_context: Some(SecurityContext {
                run_as_non_root: Some(true),
                run_as_user: Some(names::USER),
                run_as_group: Some(names::USER),
                allow_privilege_escalation: Some(false),
                read_only_root_filesystem: Some(true),
                capabilities: Some(Capabilities { add: None, drop: Some(vec!["ALL".to_owned()]) }),
                seccomp_profile: Some(SeccompProfile {
                    type_: "RuntimeDefault".to_owned(),
                    localhost_profile: None,
                }),
                ..SecurityContext::default()
            }),
            ..Container::default()
        }
    }
}

/// What is left of a toleration once it no longer covers a cordon.
fn but_cordon(toleration: &Toleration) -> Option<Toleration> {
    let key = toleration.key.as_deref().unwrap_or_default();
    match (key, toleration.effect.as_deref().unwrap_or_default()) {
        (CORDON, _) | ("", "NoSchedule") => None,
        ("", "") => Some(Toleration { effect: Some("NoExecute".to_owned()), ..toleration.clone() }),
        _ => Some(toleration.clone()),
    }
}

#[cfg(test)]
mod tests {
    use kube::core::{Selector, SelectorExt};
    use serde_json::json;

    use super::*;
    use crate::Budget;
    use crate::guard::tests::{cluster, member};

    #[test]
    fn the_budget_selects_a_guard_that_probes_its_members_port() {
        let manifest = &Manifest { cluster: &cluster(), incarnation: "i" };
        let pod = GuardManifest { manifest, member: &member(), image: "q" }.build();
        let budget = manifest.build(Budget { min_available: 2, covers_learners: false }, None);
        let selector = Selector::try_from(budget.spec.unwrap().selector.unwrap()).unwrap();
        assert!(selector.matches(pod.labels()));
        let spec = json!(pod.spec);
        assert_eq!(spec["containers"][0]["readinessProbe"]["httpGet"]["port"], 2481);
        assert!(spec["nodeName"].is_null());
    }

    #[test]
    fn no_toleration_brings_a_guard_back_on_a_cordoned_node() {
        let mut cluster = cluster();
        let given = json!([
            {"operator": "Exists"}, {"operator": "Exists", "effect": "NoSchedule"},
            {"key": CORDON}, {"key": "dedicated"},
        ]);
        cluster.spec.pod_template.tolerations = serde_json::from_value(given).unwrap();
        let manifest = &Manifest { cluster: &cluster, incarnation: "i" };
        let spec = GuardManifest { manifest, member: &member(), image: "q" }.spec();
        assert_eq!(
            json!(spec.tolerations.unwrap()[TOLERATED.len()..]),
            json!([{"operator": "Exists", "effect": "NoExecute"}, {"key": "dedicated"}])
        );
    }

    #[test]
    fn reads_back_what_it_made_and_notices_changes() {
        let manifest = &Manifest { cluster: &cluster(), incarnation: "i" };
        let guard = GuardManifest { manifest, member: &member(), image: "q" };
        let mut pod = guard.build();
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        pod.status = serde_json::from_value(status).unwrap();
        let facts = guard.observe(Some(&pod), Timestamp::UNIX_EPOCH);
        let ready = GuardPod { ready: true, ..GuardPod::default() };
        assert_eq!((facts.standing, facts.pod), (Standing::Intact, ready));

        pod.labels_mut().remove(labels::ROLE);
        let facts =
            GuardManifest { image: "r", ..guard }.observe(Some(&pod), Timestamp::UNIX_EPOCH);
        assert_eq!((facts.standing, facts.pod.outdated), (Standing::Edited, true));
    }
}
