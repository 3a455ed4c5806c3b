//! The log of changes: restoring any moment, rewinding, encryption and proof.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use age::secrecy::ExposeSecret;
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use quorate_core::condition::{BACKUP_READY, READY};
use quorate_core::names::CLIENT_PORT;
use quorate_e2e::api::{Api, CLUSTERS, CONFIG_MAPS, NAMESPACES, PODS, SECRETS, SNAPSHOTS, text};
use quorate_e2e::hosts::StaticCluster;
use quorate_e2e::{
    Background, Cluster, Member, Plugin, S3, Scenario, Undo, Writer, manual, scenario, throughout,
    until,
};
use serde_json::{Value, json};
use xtask::apiserver;
use xtask::process::Run;

const FOLLOWER: &str = "quorate.dev/backup-of=demo,!quorate.dev/errand";

fn each_second(store: Value) -> Value {
    json!({"store": store, "continuous": {"interval": "1s"}})
}

fn in_s3(s: &Scenario) -> Result<(S3, Value)> {
    let mut s3 = S3::new()?;
    s3.start()?;
    let store = s3.store(s, S3::PASSWORD)?;
    Ok((s3, store))
}

/// Waits until the log has a change to `key`, and returns the last.
fn last_change(plugin: &Plugin, cluster: &str, key: &str, verb: &str) -> Result<Value> {
    until(&format!("the log to have a change to {key}"), || {
        let changes = plugin.json(&format!("history {cluster} {key}"))?;
        changes["items"]
            .as_array()
            .and_then(|all| all.last().cloned())
            .filter(|it| it["change"] == verb)
            .context("it has none")
    })
}

fn get(cluster: &Cluster, key: &str) -> Result<Option<String>> {
    until("", || cluster.dial()?.get(key))
}

/// Returns the public key.
#[expect(deprecated, reason = "it is the kind that age-keygen makes by default")]
fn key_in(api: &Api, name: &str) -> Result<String> {
    let key = age::x25519::Identity::generate();
    api.create(SECRETS, &json!({"metadata": {"name": name}, "stringData": {"identity": key.to_string().expose_secret()}}))?;
    Ok(key.to_public().to_string())
}

#[test]
fn an_api_servers_namespace_is_back_after_a_rewind_to_the_second_before() -> Result<()> {
    scenario("namespace", |s| {
        let (_s3, store) = in_s3(s)?;
        let (demo, plugin) = (s.found(json!({"backup": {"store": store}}))?, s.plugin()?);
        let kubeconfig = apiserver::start(&s.lab, s.namespace())?;
        let api = Api::connect(&kubeconfig, "shop")?;
        // It deletes what is in a namespace, and makes each one's ServiceAccount.
        let mut manager =
            s.lab.command(xtask::tools::kubernetes()?.join("kube-controller-manager"))?;
        manager.arg("--kubeconfig").arg(&kubeconfig).args([
            "--controllers=namespace,serviceaccount",
            "--leader-elect=false",
            "--secure-port=0",
        ]);
        let mut manager = manager.stderr(std::process::Stdio::null()).spawn()?;
        s.on_exit(move || xtask::process::kill_with_children(&mut manager).map(drop));
        let has_account = |namespace: &str| {
            until("the controller to make an account", || {
                api.in_namespace(namespace).get(quorate_e2e::api::ACCOUNTS, "default")
            })
        };
        demo.logs()?;
        api.create(NAMESPACES, &json!({"metadata": {"name": "shop"}}))?;
        let (prices, account) = (
            api.create(CONFIG_MAPS, &json!({"metadata": {"name": "prices"}}))?,
            has_account("shop")?,
        );
        throughout(2, "a second to pass", || api.get(CONFIG_MAPS, "prices").map(drop))?;

        api.delete(NAMESPACES, "shop")?;
        api.gone(NAMESPACES, "shop")?;
        last_change(&plugin, "demo", "/registry/namespaces/shop", "delete")?;
        let changes = plugin.json("history demo /registry/namespaces/shop")?;
        let mistake: Timestamp = text(&changes, "/items/1/time")?.parse()?;
        let (before, credentials) = (demo.ledger()?.cluster_id, demo.client_credentials()?);
        plugin.gives_up("rewind demo --at 2020-01-01T00:00:00Z --yes", "the window is")?;
        assert_eq!(until("its status", || demo.ledger())?.cluster_id, before);
        let said = plugin
            .ends(0, &format!("rewind demo --at {} --yes", mistake - Duration::from_secs(1)))?;

        demo.ready()?[0].dial_as(&credentials)?.get("key")?;
        assert_eq!(until("the objects", || api.get(CONFIG_MAPS, "prices"))?, prices);
        assert_eq!(
            (has_account("shop")?, text(&api.get(NAMESPACES, "shop")?, "/status/phase")?),
            (account, "Active".to_owned())
        );
        api.create(NAMESPACES, &json!({"metadata": {"name": "later"}}))?;
        has_account("later")?;
        let cached = apiserver::kubectl(&s.lab, &kubeconfig)?
            .args(["get", "--raw=/api/v1/configmaps?resourceVersion=0"])
            .read()?;
        ensure!(cached.contains("prices"), "the watch cache has not listed again");

        let undo = said.rsplit("--snapshot ").next().unwrap_or_default().trim();
        plugin.ends(0, &format!("rewind demo --snapshot {undo} --yes"))?;
        ensure!(get(&demo, "/registry/namespaces/shop")?.is_none(), "the rewind is not undone");
        demo.logs()?;
        demo.raised_no_false_alarm()
    })
}

#[test]
fn all_volumes_are_wiped_under_writes_after_a_rollout_a_dead_follower_and_a_store_that_hangs()
-> Result<()> {
    scenario("wiped", |s| {
        let (controllers, (s3, store)) = (s.controllers()?, in_s3(s)?);
        let demo =
            s.found(json!({"backup": each_second(store), "healing": {"recoverWhenLost": true}}))?;
        let first = demo.logs()?;
        let mut root = demo.leader()?.dial()?;
        for user in ["root", "demo-client"] {
            root.call(async |it| it.user_add(user, "password", None).await)?;
            root.call(async |it| it.user_grant_role(user, "root").await)?;
        }
        root.call(async |it| it.auth_enable().await)?;
        let (acknowledged, writer, mut count) = (Arc::new(Mutex::new(Vec::new())), demo.clone(), 0);
        let (written, mut connection) = (acknowledged.clone(), None);
        let writing = Background::repeat(Duration::from_millis(20), move || {
            count += 1;
            let mut etcd = connection.take().map_or_else(|| writer.dial(), Ok)?;
            if etcd.put(&format!("/w/{count}"), "").is_ok() {
                written.lock().unwrap().push((format!("/w/{count}"), Instant::now()));
                connection = Some(etcd);
            }
            Ok(())
        });

        demo.edit(json!({"requests": {"restart": "now"}}))?;
        demo.ready()?;
        controllers.kill_helper(FOLLOWER)?;
        s3.set_frozen(true)?;
        demo.condition(BACKUP_READY, false, &["LogFailed"])?;
        s3.set_frozen(false)?;
        demo.condition(BACKUP_READY, true, &["Stored"])?;
        s.api.delete(PODS, &s.api.names(PODS, FOLLOWER)?[0])?;
        let last = s.plugin().and_then(|plugin| {
            demo.dial()?.put("mark", "")?;
            last_change(&plugin, "demo", "mark", "create")
        })?;
        assert_eq!(demo.logs()?.from, first.from, "the log has a gap before {last}");
        throughout(5, "writes to go on", || demo.logs().map(drop))?;

        let (voters, lost_at) = (demo.voters()?, Instant::now());
        for voter in &voters {
            voter.wipe()?;
            voter.crash()?;
        }
        until("the policy to rebuild it", || {
            demo.ledger()?.recovery.filter(|it| it.done).context("it has not")
        })?;
        writing.finish()?;
        demo.ready()?;
        let found = demo.dial()?.get_all("/w/")?;
        let acknowledged = acknowledged.lock().unwrap();
        let due: Vec<_> =
            acknowledged.iter().filter(|(_, at)| *at + Duration::from_secs(2) <= lost_at).collect();
        let lost: Vec<_> = due.iter().filter(|(key, _)| !found.contains_key(key)).collect();
        ensure!(due.len() > 100 && lost.is_empty(), "of {} it has lost {lost:?}", due.len());
        demo.dial()?.call(async |it| it.user_get("demo-client").await).map(drop)
    })
}

#[test]
fn a_prefix_is_rewound_as_the_manual_says_while_a_writer_on_another_sees_no_failure() -> Result<()>
{
    scenario("prefix", |s| {
        let (controllers, plugin) = (s.controllers()?, s.plugin()?);
        let demo = s.found(json!({"backup": each_second(s.store_on_claim()?)}))?;
        demo.logs()?;
        let (writer, mut etcd) = (Writer::busy(&demo)?, demo.dial()?);
        let then = (0..300)
            .map(|key| etcd.put(&format!("/shop/{key}"), "kept"))
            .last()
            .context("none")??;
        etcd.call(async |it| {
            it.delete("/shop/", Some(etcd_client::DeleteOptions::new().with_prefix())).await
        })?;
        let at = last_change(&plugin, "demo", "/shop/299", "delete")?["revision"]
            .as_i64()
            .context("no revision")?
            - 1;
        let follow = |words| {
            plugin
                .shell(
                    &manual::block("docs/point-in-time.md", words)?
                        .replace("4711", &at.to_string())
                        .replace("--prefix /shop/\n", "--prefix /shop/ --yes\n"),
                )?
                .read()
        };
        ensure!(follow("quorate history")?.contains("delete  /shop/7"));
        let preview = follow("--dry-run")?;
        ensure!(
            preview.contains("create /shop/299\n")
                && preview.contains("300 keys would be brought back"),
            preview
        );
        assert_eq!(etcd.get_all("/shop/")?.len(), 0);

        plugin
            .ends(0, &format!("rewind demo --revision {then} --prefix /shop/ --yes --no-wait"))?;
        let stage = || text(&s.api.get(CLUSTERS, "demo")?, "/status/backup/rewind/stage");
        until("it to begin writing", || {
            stage().and_then(|it| (it == "Rewinding").then_some(()).context(it))
        })?;
        controllers.kill("snapshot-manager")?;
        s.kubectl(&["delete", "pods", "-l", "quorate.dev/errand=rewind"])?;
        until("it to go on", || stage().and_then(|it| (it == "Done").then_some(()).context(it)))?;
        assert_eq!(etcd.get_all("/shop/")?.len(), 300);

        // As Git does, after someone has asked for another.
        let request = s.api.get(CLUSTERS, "demo")?["spec"]["requests"]["rewind"].take();
        etcd.put("/shop/0", "later")?;
        plugin.ends(0, &format!("rewind demo --revision {then} --prefix /none/ --dry-run"))?;
        demo.edit(json!({"requests": {"rewind": null}}))?;
        demo.edit(json!({"requests": {"rewind": request}}))?;
        throughout(10, "it not to apply again", || {
            (etcd.get("/shop/0")?.as_deref() == Some("later")).then_some(()).context("it has")
        })?;
        writer.is_undisturbed()?;
        writer.verify().map(drop)
    })
}

#[test]
fn a_rewind_and_a_verification_that_cannot_reach_etcd_go_on_once_they_can() -> Result<()> {
    scenario("interrupted", |s| {
        let demo = s.found(json!({"backup": each_second(s.store_on_claim()?)}))?;
        demo.logs()?;
        let revision = demo.dial()?.put("/shop/key", "right")?;
        demo.dial()?.put("/shop/key", "wrong")?;
        // The controllers keep their connections, and so see a cluster that serves.
        let cut = |voter: &Member| {
            let new = format!("ip daddr {} tcp dport {CLIENT_PORT} ct state new", voter.address()?);
            s.drop_packets(voter.node()?, &[new])
        };
        let cuts = demo.voters()?.iter().map(cut).collect::<Result<Vec<_>>>()?;
        let backup = || demo.get()?.backup().cloned().context("it has no backups");
        let rewind = json!({"ticket": backup()?.ticket, "revision": revision, "prefix": "/shop/"});
        demo.edit(json!({"requests": {"rewind": rewind, "verify": {"id": "1"}}}))?;
        demo.condition(BACKUP_READY, false, &["Interrupted"])?;
        until("the rewind to have lost a try", || {
            let status = backup()?.rewind.context("it is not taken up")?;
            ensure!(status.message.contains("it is tried again"), "{status:?}");
            Ok(())
        })?;

        cuts.iter().try_for_each(Undo::now)?;
        until("the key to be back", || {
            ensure!(get(&demo, "/shop/key")?.as_deref() == Some("right"), "{:?}", backup()?.rewind);
            Ok(())
        })?;
        let proof = until("", || backup()?.verified.context("nothing is verified"))?;
        ensure!(proof.passed, "{proof:?}");
        demo.condition(BACKUP_READY, true, &["Stored"]).map(drop)
    })
}

#[test]
fn encrypted_backups_need_their_key_and_what_is_wrong_in_the_store_is_shown() -> Result<()> {
    scenario("encrypted", |s| {
        let (store, plugin) = (s.store_on_claim()?, s.plugin()?);
        let (mut backup, recipient) = (each_second(store.clone()), key_in(&s.api, "right")?);
        key_in(&s.api, "wrong")?;
        backup["encryption"] = json!({"recipients": [recipient]});
        let demo = s.found(json!({"replicas": 1, "backup": backup}))?;
        let log = demo.logs()?.log;
        let (then, stored) = (demo.dial()?.put("key", "then")?, demo.snapshot("first")?);
        demo.dial()?.put("key", "now")?;
        ensure!(
            fs::read(s.store_folder()?.join(&stored.file))?.starts_with(b"age-encryption.org/v1")
        );

        let id = demo.ledger()?.cluster_id;
        plugin.refuses(&format!("rewind demo --revision {then} --yes"), "--identity-secret")?;
        plugin.gives_up(
            &format!("rewind demo --revision {then} --identity-secret wrong --yes"),
            "other keys than those in the Secret wrong",
        )?;
        let ledger = until("its status", || demo.ledger())?;
        assert_eq!((ledger.cluster_id, s.api.names(SNAPSHOTS, "")?.len()), (id, 1));
        let copy = s.create(
            "copy",
            json!({"replicas": 1, "bootstrap": {"restore": {"store": store, "revision": then}}}),
        )?;
        copy.complains(READY, "it is encrypted: name a Secret")?;
        copy.edit(json!({"bootstrap": {"restore": {"identitySecretName": "right"}}}))?;
        copy.ready()?;
        assert_eq!(get(&copy, "key")?.as_deref(), Some("then"));
        plugin.ends(0, "verify demo --identity-secret right")?;

        fs::remove_file(s.store_folder()?.join(&stored.file))?;
        ensure!(plugin.ends(0, "snapshots demo")?.contains("missing: "));
        until("its EtcdSnapshot to say so", || {
            (text(&s.api.get(SNAPSHOTS, "first")?, "/status/conditions/0/reason")? == "Missing")
                .then_some(())
                .context("it does not")
        })?;
        let folder = s.store_folder()?.join(log.rsplit('/').next().unwrap_or_default());
        let base = fs::read_dir(folder)?
            .flatten()
            .map(|it| it.path())
            .find(|it| it.extension().is_some_and(|end| end == "age"))
            .context("there is no base")?;
        let whole = fs::read(&base)?;
        fs::write(&base, &whole[..whole.len() - 5])?;
        let name = base.file_name().unwrap_or_default().display().to_string();
        ensure!(plugin.ends(3, "verify demo --identity-secret right")?.contains(&name));
        demo.condition(BACKUP_READY, false, &["VerifyFailed"])?;

        fs::write(&base, whole)?;
        demo.edit(json!({"backup": {"encryption": {"identitySecretName": "right"}, "verify": {"schedule": "* * * * *"}}}))?;
        demo.condition(BACKUP_READY, true, &["Stored"]).map(drop)
    })
}

#[test]
fn static_pods_are_rewound_and_recovered_from_an_encrypted_log() -> Result<()> {
    scenario("logged", |s| {
        let system = s.api.in_namespace("quorate-system");
        let (mut backup, recipient) = (
            each_second(json!({"url": "node://n2/var/backups/logged"})),
            key_in(&system, "right")?,
        );
        key_in(&system, "wrong")?;
        s.on_exit(move || {
            system
                .names(SNAPSHOTS, "quorate.dev/cluster=logged")?
                .iter()
                .try_for_each(|name| system.delete(SNAPSHOTS, name))?;
            ["right", "wrong"].into_iter().try_for_each(|name| system.delete(SECRETS, name))?;
            system.delete(CLUSTERS, "logged")
        });
        backup["encryption"] = json!({"recipients": [recipient]});
        let pods = json!({"nodeSelector": {"kubernetes.io/hostname": "n2"}, "ports": {"client": 3079, "peer": 3080, "metrics": 3081}});
        let logged = StaticCluster::found(
            s,
            "logged",
            json!({"replicas": 1, "staticPods": pods, "backup": backup}),
        )?;
        let plugin =
            Plugin::new(&s.lab, "quorate-system", &xtask::cargo::target_folder()?.join("debug"))?;
        let member = || logged.dial_at(&logged.ready_on(&["n2"])?[0]);
        let old = logged.logs()?;
        let then = member()?.put("key", "then")?;
        member()?.put("key", "now")?;
        plugin
            .ends(0, &format!("rewind logged --revision {then} --identity-secret right --yes"))?;
        assert_eq!(member()?.get("key")?.as_deref(), Some("then"));

        until("a new log", || {
            logged
                .logs()
                .and_then(|now| (now.from > old.from).then_some(()).context("it is the old one"))
        })?;
        let revision = member()?.put("key", "only in the log")?;
        until("the log to have it", || {
            plugin
                .ends(0, "snapshots logged")
                .and_then(|it| it.contains(&format!(" to {revision})")).then_some(()).context(it))
        })?;
        s.host("n2")?.empty("/var/lib/quorate/logged/data")?;
        s.host("n2")?.crash("quorate-logged")?;
        let outage = until("the outage", || logged.ledger()?.outage.context("it has none"))?;
        logged.change(
            json!({"requests": {"recover": {"outage": outage, "identitySecretName": "wrong"}}}),
        )?;
        logged.complains(READY, "other keys than those in the Secret wrong")?;
        ensure!(logged.ledger()?.rebuilding().is_none(), "it has fenced its member");
        logged.change(json!({"requests": {"recover": {"identitySecretName": "right"}}}))?;
        assert_eq!(member()?.get("key")?.as_deref(), Some("only in the log"));
        logged.delete()
    })
}
