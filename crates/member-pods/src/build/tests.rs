use quorate_core::{Action, Medium, Size};
use quorate_launcher::Permit;
use serde_json::{Value, json};

use super::*;
use crate::PodLabels;
use crate::samples::{blueprint, first_start, member, order};

fn pod(order: &Order, permit: Permit) -> Value {
    json!(blueprint(&member(), order).pod(PodLabels { role: None, permit }, "quorate:1"))
}

fn templated(template: Value) -> Order {
    let mut order = order(Action::Run);
    order.config.pod_template = serde_json::from_value(template).unwrap();
    order
}

fn env<'a>(pod: &'a Value, name: &str) -> Option<&'a str> {
    let all = pod["spec"]["containers"][0]["env"].as_array().unwrap();
    all.iter().find(|variable| variable["name"] == name)?["value"].as_str()
}

#[test]
fn only_a_pod_that_can_get_the_permit_knows_how_to_found() {
    let order = Order { first_start: Some(first_start(None)), ..order(Action::Run) };
    let own = "demo-a=https://demo-a.apps.svc:2380";

    let first = pod(&order, Permit::Pending);
    assert_eq!(first["metadata"]["labels"][labels::PERMIT], "pending");
    assert_eq!(env(&first, "ETCD_INITIAL_CLUSTER_STATE"), Some("new"));
    let all = format!("{own},demo-b=https://demo-b.apps.svc:2380");
    assert_eq!(env(&first, "ETCD_INITIAL_CLUSTER"), Some(all.as_str()));

    let later = pod(&order, Permit::Withheld);
    assert_eq!(later["metadata"]["labels"].get(labels::PERMIT), None);
    assert_eq!(env(&later, "ETCD_INITIAL_CLUSTER_STATE"), Some("existing"));
    assert_eq!(env(&later, "ETCD_INITIAL_CLUSTER"), Some(own));
    assert_eq!(env(&later, "ETCD_INITIAL_CLUSTER_TOKEN"), None);
}

#[test]
fn among_old_members_a_pod_takes_any_peer_and_dials_without_a_name() {
    for open_peers in [false, true] {
        let mut order = order(Action::Run);
        order.config.open_peers = open_peers;
        let flags = pod(&order, Permit::Withheld)["spec"]["containers"][0]["args"].to_string();
        assert_eq!(flags.contains("--peer-cert-allowed-cn="), !open_peers);
        assert_eq!(flags.contains("--peer-client-cert-file="), open_peers);
    }
}

#[test]
fn extra_flags_win_are_spelled_for_the_release_and_stay_text() {
    let mut order = order(Action::Run);
    order.config.etcd.extra_args =
        ["--log-outputs=$(ETCD_NAME) $$", "--max-wals=9", "--experimental-memory-mlock"]
            .map(str::to_owned)
            .into();
    let pod = pod(&order, Permit::Withheld);
    let flags = pod["spec"]["containers"][0]["args"].as_array().unwrap();
    let wanted = ["--log-outputs=$$(ETCD_NAME) $$$$", "--max-wals=9", "--memory-mlock"];
    assert!(wanted.iter().all(|flag| flags.contains(&(*flag).into())), "{flags:?}");
    assert!(!flags.contains(&"--max-wals=2".into()));
}

#[test]
fn the_template_is_honoured_but_cannot_speak_for_quorate() {
    let order = templated(json!({
        "metadata": {
            "labels": {"team": "a", "app.kubernetes.io/name": "x", labels::SERVING: "true"},
            "annotations": {"note": "b", PEERS_ANNOTATION: "x=https://x:1"},
        },
        "affinity": {"podAntiAffinity": {}},
        "topologySpreadConstraints": [],
        "securityContext": {"runAsUser": 7},
    }));
    let pod = pod(&order, Permit::Withheld);
    let (meta, spec) = (&pod["metadata"], &pod["spec"]);
    assert_eq!(meta["labels"]["team"], "a");
    assert_eq!(meta["labels"]["app.kubernetes.io/name"], "etcd");
    assert_eq!(meta["labels"].get(labels::SERVING), None);
    assert_eq!(meta["annotations"]["note"], "b");
    assert_eq!(meta["annotations"].get(PEERS_ANNOTATION), None);
    assert_eq!(spec["affinity"], json!({"podAntiAffinity": {}}));
    assert_eq!(spec["topologySpreadConstraints"], json!([]));
    assert_eq!(spec["securityContext"], json!({"runAsUser": 7}));
    assert_eq!(spec["volumes"][2]["secret"]["defaultMode"], 0o444);
}

#[test]
fn a_replacement_does_not_avoid_the_member_that_it_replaces() {
    let mut first = first_start(None);
    first.replaces = vec!["demo-z".to_owned()];
    let pod = pod(&Order { first_start: Some(first), ..order(Action::Run) }, Permit::Pending);
    let avoided = &pod["spec"]["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
        [0]["podAffinityTerm"];
    let expected = json!([{"key": labels::MEMBER, "operator": "NotIn", "values": ["demo-z"]}]);
    for term in [avoided, &pod["spec"]["topologySpreadConstraints"][0]] {
        assert_eq!(term["labelSelector"]["matchExpressions"], expected);
    }
}

#[test]
fn memory_is_raised_to_cover_the_tmpfs_and_never_lowered() {
    for (own, request, limit) in [
        (json!({}), "1331Mi", None),
        (
            json!({"requests": {"memory": "1Mi"}, "limits": {"memory": "4Gi"}}),
            "1331Mi",
            Some("4Gi"),
        ),
        (json!({"requests": {"memory": "3e9"}, "limits": {"memory": "1Gi"}}), "3G", Some("3G")),
    ] {
        let mut order = templated(json!({"resources": own}));
        order.config.medium = Medium::Memory;
        let pod = pod(&order, Permit::Pending);
        let resources = &pod["spec"]["containers"][0]["resources"];
        let amounts = ["requests", "limits"].map(|it| resources[it]["memory"].as_str());
        assert_eq!(amounts, [Some(request), limit]);
        let volumes = &pod["spec"]["volumes"];
        assert_eq!(volumes[0]["emptyDir"], json!({"medium": "Memory", "sizeLimit": "1Gi"}));
        assert_eq!(volumes[1], json!({"name": "launcher", "emptyDir": {}}));
    }
    assert_eq!(bytes(&Quantity("107374182400m".to_owned())), Some(Size(107_374_183)));
}

#[test]
fn the_member_owns_its_pod_and_service_but_not_its_data() {
    let (member, order) = (member(), order(Action::Run));
    let blueprint = blueprint(&member, &order);
    assert_eq!(blueprint.claim().metadata.owner_references, None);
    for object in [pod(&order, Permit::Withheld), json!(blueprint.service())] {
        let owner = &object["metadata"]["ownerReferences"][0];
        assert_eq!((&owner["uid"], &owner["controller"]), (&json!("member-1"), &json!(true)));
    }
}

#[test]
fn a_service_is_repaired_without_undoing_the_api_servers_defaults() {
    let (member, order) = (member(), order(Action::Run));
    let blueprint = blueprint(&member, &order);
    let mut stored = blueprint.service();
    stored.spec.as_mut().unwrap().cluster_ip = Some("10.0.0.9".to_owned());
    assert_eq!(blueprint.repaired_service(&stored), stored);

    let mut edited = stored.clone();
    edited.spec.as_mut().unwrap().selector = None;
    edited.metadata.owner_references = None;
    assert_eq!(blueprint.repaired_service(&edited), stored);
}

#[test]
fn a_founder_makes_its_data_before_its_pod_runs_and_any_pod_knows_where_it_is() {
    let mut order = Order { first_start: Some(first_start(None)), ..order(Action::Run) };
    order.config.survivor = serde_json::from_value(json!({"member": "demo-z"})).unwrap();
    let first = pod(&order, Permit::Pending);
    let (prepare, etcd) = (&first["spec"]["initContainers"][1], &first["spec"]["containers"][0]);
    assert_eq!(prepare["command"][1], "prepare");
    assert!(["image", "env", "volumeMounts"].iter().all(|field| prepare[field] == etcd[field]));

    let later = pod(&order, Permit::Withheld);
    assert_eq!(later["spec"]["initContainers"].as_array().unwrap().len(), 1);
    let namespace = json!({"fieldRef": {"fieldPath": "metadata.namespace"}});
    let variable = json!({"name": "QUORATE_POD_NAMESPACE", "valueFrom": namespace});
    assert!(later["spec"]["containers"][0]["env"].as_array().unwrap().contains(&variable));
}
