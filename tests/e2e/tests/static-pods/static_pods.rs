//! Three control planes and a spare.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use quorate_core::names::SYSTEM_NAMESPACE;
use quorate_core::{API_VERSION, Cause, Endpoint, Ports};
use quorate_e2e::api::{Api, CLUSTERS, MEMBERS, PODS, SECRETS, refusal, text};
use quorate_e2e::etcd::Etcd;
use quorate_e2e::hosts::{ApiWriter, ETCD_MANIFEST, MAIN, StaticCluster, story};
use quorate_e2e::{Background, throughout, until};
use serde_json::{Value, json};
use xtask::lab::{API_PORT, CONTROL_PLANE_LABEL, Node};
use xtask::process::in_parallel;
use xtask::tools::DEFAULT_ETCD_VERSION;

use crate::THREE;

/// Where the members are once n3 has died.
const WITH_SPARE: [&str; 3] = ["n1", "n2", "n4"];

#[test]
fn a_adopts_kubeadms_etcd_and_rolls_it_while_it_serves() -> Result<()> {
    story("adopt", |s| {
        let (main, hosts) = (StaticCluster::main(s)?, s.api_hosts()?);
        for host in &hosts {
            assert_eq!(host.etcd_servers()?, "https://127.0.0.1:2379");
            let taint = json!({"key": CONTROL_PLANE_LABEL, "effect": "NoSchedule"});
            host.patch(&json!({"spec": {"taints": [taint]}}))?;
        }
        let first = Endpoint::new(&hosts[0].address().to_string(), Ports::default());
        let cluster_id = || {
            let status = main.dial_at(&first)?.call(async |it| it.status().await)?;
            Ok::<_, anyhow::Error>(status.header().context("no header")?.cluster_id())
        };
        let before = (cluster_id()?, main.listed_at(&first)?);
        let writer = ApiWriter::start(s)?;
        let order = Background::repeat(Duration::from_millis(200), {
            let hosts = hosts.clone();
            move || {
                if hosts.iter().any(|host| host.has_launcher()) {
                    for host in &hosts {
                        let list = host.etcd_servers()?;
                        ensure!(list.contains(','), "a member restarted under {list}");
                    }
                }
                Ok(())
            }
        });

        let (plugin, ca) = (s.plugin()?, hosts[0].host_path("/etc/kubernetes/pki/etcd/ca"));
        let adopt = format!(
            "adopt main -n quorate-system --ca-secret etcd-ca --ca-cert {0}.crt --ca-key {0}.key",
            ca.display()
        );
        let plan = plugin.ends(0, &format!("{adopt} --dry-run"))?;
        ensure!(plan.matches("restarting the kube-apiserver").count() == 3, plan);
        ensure!(plan.matches("with the current configuration").count() == 3, plan);
        plugin.ends(6, &adopt)?;
        ensure!(main.get().is_err(), "it was adopted unasked");
        plugin.ends(0, &format!("{adopt} --version {DEFAULT_ETCD_VERSION} --yes --no-wait"))?;
        main.change(json!({"staticPods": {"serviceAccountFiles": true}}))?;
        main.follow("all three to be reported without a launcher", || {
            let lacking = main.ledger()?.without_launcher;
            ensure!(lacking.len() == 3, "only {lacking:?} lack one");
            Ok(())
        })?;
        let voters = main.ready_on(&THREE)?;
        main.feeds_the_api_servers(s)?;

        order.finish()?;
        plugin.refuses(&adopt, "already adopted")?;
        let listed = plugin.ends(0, "etcdctl main -n quorate-system -- member list")?;
        assert_eq!(listed.lines().count(), 3);
        assert_eq!((cluster_id()?, main.listed_at(&first)?), before);
        for host in &hosts {
            ensure!(host.has_launcher(), "{} has no launcher", host.name());
            ensure!(host.read(ETCD_MANIFEST)?.contains("--unsafe-no-fsync"), "a flag is lost");
            let files = host.list("/etc/kubernetes/manifests");
            assert_eq!(files, ["etcd.yaml", "kube-apiserver.yaml"]);
        }
        writer.always_found_a_server()?;
        writer.verify(&main, &voters)?;
        main.raised_no_false_alarm()
    })
}

#[test]
fn b_refuses_a_second_drain() -> Result<()> {
    story("drain", |s| {
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&THREE)?;
        let guard_pods_are_on = |nodes: &[&str]| {
            let mut pods = main.api().list(PODS, &main.selector())?;
            pods.retain(|pod| pod["status"]["containerStatuses"][0]["ready"] == true);
            let found = pods.iter().map(|pod| text(pod, "/spec/nodeName"));
            let mut found = found.collect::<Result<Vec<_>>>()?;
            found.sort();
            ensure!(found == nodes, "the ready guards are on {found:?}");
            Ok(())
        };
        let drain = |node, limit| s.lab.kubectl(&["drain", node, "--ignore-daemonsets", limit]);
        until("three guards", || guard_pods_are_on(&THREE))?;
        let writer = ApiWriter::start(s)?;
        let lab = s.lab.clone();
        let uncordon = s.on_exit(move || lab.kubectl(&["uncordon", "n2", "n3"]).map(drop));

        drain("n2", "--timeout=120s")?;
        let error = drain("n3", "--timeout=7s").err().context("n3 was drained too")?;
        ensure!(format!("{error:#}").contains("disruption budget"), error);
        guard_pods_are_on(&["n1", "n3"])?;

        uncordon.now()?;
        until("the guard to be back", || guard_pods_are_on(&THREE))?;
        assert_eq!(main.ready_on(&THREE)?, voters);
        writer.always_found_a_server()?;
        writer.verify(&main, &voters)
    })
}

#[test]
fn c_keeps_an_agent_to_its_own_fields_of_its_own_member() -> Result<()> {
    story("limits", |s| {
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&THREE)?;
        let (own, other) = (main.record_on("n1")?.name, main.record_on("n2")?.name);
        let pods = main.api().list(PODS, "app.kubernetes.io/name=static-pod-agent")?;
        let pod = pods.iter().find(|it| it["spec"]["nodeName"] == "n1").context("no agent")?;
        let pod = format!("--bound-object-name={}", text(pod, "/metadata/name")?);
        let create = ["create", "token", "static-pod-agent", "--bound-object-kind=Pod", &pod];
        let token = s.lab.kubectl(&[&create[..], &["-n", SYSTEM_NAMESPACE]].concat())?;
        let agent = Api::connect_with(&s.lab.kubeconfig(), SYSTEM_NAMESPACE, |config| {
            config.auth_info = Default::default();
            config.auth_info.token = Some(token.trim().to_owned().into());
        })?
        .dry_run();
        let write = |member: &str, status: Value| {
            agent.patch(MEMBERS, &format!("{member}/status"), &json!({"status": status}))
        };

        let report = json!({"runtime": {"restarts": 99}});
        let request = json!({"certificateRequest": {"peer": "a", "server": "b"}});
        for status in [report, request] {
            write(&own, status.clone())?;
            denied(write(&other, status))?;
        }
        denied(write(&own, json!({"order": {"action": "Stop"}})))?;
        denied(write(&own, json!({"certificate": {"notAfter": "2099-01-01T00:00:00Z"}})))?;
        let address = &voters[1].host;
        denied(agent.patch(MEMBERS, &own, &json!({"spec": {"address": address}})))?;
        denied(agent.create(
            MEMBERS,
            &json!({
                "apiVersion": API_VERSION,
                "kind": "EtcdMember",
                "metadata": {"name": "another"},
                "spec": {"cluster": MAIN, "peerURL": "https://a:1", "node": "n1", "address": address},
            }),
        ))?;
        denied(agent.patch(
            CLUSTERS,
            &format!("{MAIN}/status"),
            &json!({"status": {"serial": 0}}),
        ))?;
        denied(agent.get(SECRETS, "etcd-ca"))?;
        denied(agent.list(SECRETS, ""))?;

        let as_other = Etcd::dial_url(&voters[0].client_url(), address, &main.credentials);
        ensure!(as_other.and_then(|mut it| it.members()).is_err(), "n1 can pass for {address}");
        Ok(())
    })
}

/// Succeeds if RBAC or an admission policy refused.
fn denied<T>(outcome: Result<T>) -> Result<()> {
    let Err(error) = outcome else { bail!("it was allowed") };
    let is_denial = |it: &kube::core::Status| {
        it.code == 403 || it.message.contains("ValidatingAdmissionPolicy")
    };
    ensure!(refusal(&error).is_some_and(is_denial), error);
    Ok(())
}

#[test]
fn d_gives_a_static_pod_a_token_that_reads_the_api() -> Result<()> {
    story("token", |s| {
        StaticCluster::adopted(s)?.ready_on(&THREE)?;
        let n1 = s.host("n1")?;
        let folder = format!("/var/lib/quorate/{MAIN}/serviceaccount");
        until("the token", || n1.read(&format!("{folder}/token")))?;
        assert_eq!(n1.read(&format!("{folder}/namespace"))?, SYSTEM_NAMESPACE);
        let image = n1.load_program("kubectl")?;
        let container = |name, command: &[&str]| {
            json!({
                "name": name,
                "image": image,
                "command": command,
                "env": [
                    {"name": "KUBERNETES_SERVICE_HOST", "value": n1.address().to_string()},
                    {"name": "KUBERNETES_SERVICE_PORT", "value": API_PORT.to_string()},
                ],
                "volumeMounts": [
                    {"name": "account", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"},
                ],
            })
        };
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "reader", "namespace": "kube-system"},
            "spec": {
                "hostNetwork": true,
                "restartPolicy": "Never",
                "containers": [
                    container("who", &["kubectl", "auth", "whoami"]),
                    container("read", &["kubectl", "get", "--raw=/apis"]),
                    container("secrets", &["kubectl", "get", "secrets"]),
                ],
                "volumes": [{"name": "account", "hostPath": {"path": folder}}],
            },
        });
        let manifest = n1.host_path("/etc/kubernetes/manifests/reader.json");
        fs::write(&manifest, pod.to_string())?;
        s.on_exit(move || Ok(fs::remove_file(manifest)?));
        for (container, wanted) in [
            ("who", "system:serviceaccount:quorate-system:static-pods"),
            ("read", "etcd.quorate.dev"),
            ("secrets", "Forbidden"),
        ] {
            until(&format!("the Pod to print {wanted}"), || {
                let log = s.lab.kubectl(&["logs", "-nkube-system", "reader-n1", container])?;
                ensure!(log.contains(wanted), "it printed {log}");
                Ok(())
            })?;
        }
        Ok(())
    })
}

#[test]
fn e_replaces_a_member_whose_data_is_wiped_even_on_the_first_node() -> Result<()> {
    story("wipe", |s| {
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&THREE)?;
        let writer = ApiWriter::start(s)?;
        let bystanders = || -> Result<_> {
            let servers = s.api_hosts()?.into_iter().map(|it| it.container("kube-apiserver"));
            Ok((s.host("n3")?.container("etcd")?, servers.collect::<Result<Vec<_>>>()?))
        };
        let before = bystanders()?;
        for node in ["n1", "n2"] {
            let (host, old) = (s.host(node)?, main.record_on(node)?);
            host.empty("/var/lib/etcd")?;
            host.crash("etcd")?;
            main.rejoins(&old)?;
            main.ready_on(&THREE)?;
            main.condemns(&main.member(&old.name), Cause::DataLost)?;
        }
        assert_eq!(bystanders()?, before, "nothing else restarts");
        writer.verify(&main, &voters)?;
        main.raised_no_false_alarm()
    })
}

#[test]
fn f_puts_a_spare_in_the_place_of_a_dead_control_plane() -> Result<()> {
    story("spare", |s| {
        let main = StaticCluster::adopted(s)?;
        main.ready_on(&THREE)?;
        let survivors = || ["n1", "n2"].map(|it| s.host(it)?.container("etcd")).map(Result::ok);
        let (before, writer) = (survivors(), ApiWriter::start(s)?);

        let dead = s.host("n3")?;
        dead.off()?;
        dead.delete_node()?;
        s.host("n4")?.select(true)?;
        let voters = main.ready_on(&WITH_SPARE)?;
        main.feeds_the_api_servers(s)?;

        ensure!(before.iter().all(Option::is_some) && survivors() == before, "a member restarted");
        writer.verify(&main, &voters)?;
        main.raised_no_false_alarm()
    })
}

#[test]
fn g_comes_back_unaided_from_a_power_cut_of_every_node() -> Result<()> {
    story("blackout", |s| {
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&WITH_SPARE)?;
        let (before, writer) = (main.listed_at(&voters[0])?, ApiWriter::start(s)?);
        let nodes: Vec<_> = s.lab.nodes().into_iter().filter(Node::is_on).collect();

        Node::off_together(&nodes)?;
        in_parallel(&nodes, Node::boot)?;
        writer.progresses()?;
        s.lab.wait_until_ready()?;

        // Status from before the cut proves nothing, so have the controllers answer an edit.
        main.change(json!({"healing": {"grace": "6m"}}))?;
        main.ready_on(&WITH_SPARE)?;
        assert_eq!(main.listed_at(&voters[0])?, before);
        writer.verify(&main, &voters)?;
        main.raised_no_false_alarm()
    })
}

#[test]
fn h_leaves_etcd_running_and_bootable_when_its_etcdcluster_is_deleted() -> Result<()> {
    story("delete", |s| {
        let main = StaticCluster::adopted(s)?;
        let voters = main.ready_on(&WITH_SPARE)?;
        let (before, writer) = (main.listed_at(&voters[0])?, ApiWriter::start(s)?);
        let manifests = || -> Result<Vec<_>> {
            WITH_SPARE.iter().map(|node| s.host(node)?.read(ETCD_MANIFEST)).collect()
        };
        let written = manifests()?;

        main.delete()?;
        throughout(3, "the manifests to stay", || {
            ensure!(manifests()? == written, "one has changed");
            Ok(())
        })?;
        let spare = s.host("n4")?;
        spare.off()?;
        spare.boot()?;

        assert_eq!(until("n4's member to be back", || main.listed_at(&voters[2]))?, before);
        writer.verify(&main, &voters)
    })
}
