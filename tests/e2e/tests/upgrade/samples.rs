//! Has the last release store one of everything, and copies that to target/fixtures.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_core::condition::CONSISTENT;
use quorate_core::{Phase, RotationStage, labels};
use quorate_e2e::api::{BUDGETS, CLUSTERS, MEMBERS, SECRETS, SNAPSHOTS, text};
use quorate_e2e::hosts::{StaticCluster, story};
use quorate_e2e::{Cluster, Member, Scenario, until, until_every};
use serde_json::{Value, json};
use xtask::cargo::target_folder;
use xtask::release;

const VALUE: &str = "written by the release";

#[test]
#[ignore = "it makes the samples for a new folder of tests/fixtures"]
fn record() -> Result<()> {
    story("samples", |s| {
        release::install(&s.lab)?;
        let out = Samples(target_folder()?.join("fixtures"));
        ensure!(!out.0.exists(), "move {} away first", out.0.display());
        pods(s, &out)?;
        recovery(s, &out)?;
        dispute(s, &out)?;
        static_pods(s, &out)?;
        adopted(s, &crate::adopt(s)?.0, &out)
    })
}

fn pods(s: &Scenario, out: &Samples) -> Result<()> {
    let demo = s.found(json!({"replicas": 1, "backup": {"store": s.store_on_claim()?}}))?;
    demo.dial()?.put("key", VALUE)?;
    let file = demo.snapshot("first")?.file;
    out.write(Path::new("store").join(&file), &fs::read(s.store_folder()?.join(&file))?)?;
    let founder = demo.leader()?;
    out.copy(&founder.volume()?, "member/volume")?;
    out.copy(&marks(&founder)?.join("permit-used"), "member/state/permit-used")?;

    demo.scale(3)?;
    out.objects_in("pods-joining", &demo, Phase::Joining)?;
    demo.ready()?;
    out.objects("pods-at-rest", &demo)?;
    out.secrets("pods-at-rest", &demo)?;

    let selector = json!({"matchLabels": {labels::MEMBER: demo.leader()?.name}});
    let spec = json!({"minAvailable": 1, "selector": selector});
    s.api.create(BUDGETS, &json!({"metadata": {"name": "hold"}, "spec": spec}))?;
    let follower = demo.follower()?;
    demo.edit(json!({"requests": {"defragment": "1"}}))?;
    until("a follower to restart", || {
        out.copy(&marks(&follower)?.join("flag-used"), "member/state/flag-used")
    })?;
    out.objects_in("pods-stopping", &demo, Phase::Stopping)?;
    s.api.delete(BUDGETS, "hold")?;
    demo.ready()?;

    fs::set_permissions(s.store_folder()?, Permissions::from_mode(0o555))?;
    demo.ask_for_snapshot("failed")?;
    until("it to fail", || text(&s.api.get(SNAPSHOTS, "failed")?, "/status/failure/pod"))?;
    out.objects("pods-snapshot-failed", &demo)?;
    s.api.delete(SNAPSHOTS, "failed")?;
    s.api.delete(CLUSTERS, "demo")
}

/// A recovery, and then a rotation of the CA.
fn recovery(s: &Scenario, out: &Samples) -> Result<()> {
    let trio = s.create("trio", json!({}))?;
    let voters = trio.ready()?;
    let outage = trio.lose(&voters[..2])?;
    out.objects("pods-without-quorum", &trio)?;
    let verdict = until("the verdict", || {
        let (pod, status) = (voters[0].pod()?, "/status/containerStatuses/0");
        let message = |state| text(&pod, &format!("{status}/{state}/terminated/message"));
        message("state").or_else(|_| message("lastState"))
    })?;
    out.write("member/termination-message", verdict.as_bytes())?;
    trio.edit(json!({"requests": {"recover": {"outage": outage}}}))?;
    out.objects_in("pods-recovering", &trio, Phase::Founding)?;
    trio.ready()?;
    out.objects("pods-recovered", &trio)?;

    trio.edit(json!({"requests": {"rotateCA": "1"}}))?;
    trio.reaches(Some(RotationStage::Overlapping))?;
    trio.ready()?;
    out.objects("pods-rotating", &trio)?;
    out.secrets("pods-rotating", &trio)?;
    s.api.delete(CLUSTERS, "trio")
}

/// The launcher's folder in a member's Pod.
fn marks(member: &Member) -> Result<PathBuf> {
    let uid = text(&member.pod()?, "/metadata/uid")?;
    let volumes = format!("/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~empty-dir");
    let mut folders = fs::read_dir(member.node()?.host_path(&volumes))?.flatten();
    let found = folders.find(|folder| {
        ["permit-used", "flag-used"].iter().any(|mark| folder.path().join(mark).exists())
    });
    Ok(found.context("no emptyDir has the launcher's marks")?.path())
}

/// Two members with different data, so neither is in the majority.
fn dispute(s: &Scenario, out: &Samples) -> Result<()> {
    let pair = s.create("pair", json!({"replicas": 2}))?;
    let member = pair.ready()?.remove(0);
    member.dial()?.put("key", VALUE)?;
    member.stop()?;
    let path = member.data()?.join("snap/db");
    let mut database = fs::read(&path)?;
    for at in 0..database.len() {
        if database[at..].starts_with(VALUE.as_bytes()) {
            database[at] = b'W';
        }
    }
    fs::write(path, database)?;
    pair.edit(json!({"paused": false, "healing": {"consistencyInterval": "5s"}}))?;
    pair.condition(CONSISTENT, false, &["HashMismatch"])?;
    out.objects("pods-in-dispute", &pair)?;
    s.api.delete(CLUSTERS, "pair")
}

fn static_pods(s: &Scenario, out: &Samples) -> Result<()> {
    let ports = json!({"client": 2479, "peer": 2480, "metrics": 2481});
    let nodes = ["n2", "n3", "n4"];
    let labels = json!({"etcd": "events"});
    for node in nodes {
        s.host(node)?.patch(&json!({"metadata": {"labels": labels}}))?;
    }
    let spec = json!({"staticPods": {"nodeSelector": labels, "ports": ports}});
    let events = StaticCluster::found(s, "events", spec)?;
    events.ready_on(&nodes)?;
    events.change(json!({"requests": {"defragment": "1"}}))?;
    out.objects_in("static-restarting", &events, Phase::Restarting)?;
    events.ready_on(&nodes)?;
    out.objects("static-at-rest", &events)?;
    out.secrets("static-at-rest", &events)?;
    let n2 = s.host("n2")?;
    for path in ["/var/lib/quorate/events", "/etc/kubernetes/manifests/quorate-events.yaml"] {
        out.copy(&n2.host_path(path), format!("nodes/static-at-rest{path}"))?;
    }

    events.change(json!({"paused": true}))?;
    until("the pause to be seen", || events.ledger())?;
    n2.empty("/var/lib/quorate/events/data")?;
    n2.crash("quorate-events")?;
    let token = n2.list("/var/lib/quorate/events/state").pop().context("it has no state")?;
    let verdict = until("the verdict", || {
        let verdict = n2.read(&format!("/var/lib/quorate/events/state/{token}/verdict"))?;
        Some(verdict).filter(|it| !it.is_empty()).context("it is empty")
    })?;
    out.write("member/verdict", verdict.as_bytes())
}

fn adopted(s: &Scenario, main: &StaticCluster, out: &Samples) -> Result<()> {
    let n1 = s.host("n1")?;
    out.objects("adopted", main)?;
    out.secrets("adopted", main)?;
    // The data is large and etcd's own, and the service account's files are Kubernetes'.
    for path in [
        "/etc/kubernetes/manifests/etcd.yaml",
        "/var/lib/etcd/member/quorate-identity.json",
        "/var/lib/quorate/_trials",
        "/var/lib/quorate/main/member.json",
        "/var/lib/quorate/main/state",
        "/var/lib/quorate/main/tls",
    ] {
        out.copy(&n1.host_path(path), format!("nodes/adopted{path}"))?;
    }
    Ok(())
}

struct Samples(PathBuf);

impl Samples {
    fn write(&self, name: impl AsRef<Path>, content: &[u8]) -> Result<()> {
        let path = self.0.join(name);
        fs::create_dir_all(path.parent().context("it has no folder")?)?;
        Ok(fs::write(path, content)?)
    }

    /// etcd's log and database are mostly zeros, so they are compressed.
    fn copy(&self, from: &Path, to: impl AsRef<Path>) -> Result<()> {
        let to = to.as_ref();
        if from.is_dir() {
            let mut entries = fs::read_dir(from)?.flatten();
            return entries.try_for_each(|it| self.copy(&it.path(), to.join(it.file_name())));
        }
        let content = fs::read(from).with_context(|| format!("cannot read {}", from.display()))?;
        match from.extension().or(from.file_name()).and_then(|it| it.to_str()) {
            // etcd's next segment, which is empty.
            Some("tmp") => Ok(()),
            Some("wal" | "db") => {
                self.write(to.with_added_extension("zst"), &zstd::encode_all(&content[..], 3)?)
            }
            _ => self.write(to, &content),
        }
    }

    /// One object a line.
    fn list(&self, name: String, objects: Vec<Value>) -> Result<()> {
        let line = |mut object: Value| {
            object["metadata"].as_object_mut().map(|it| it.remove("managedFields"));
            object.to_string() + "\n"
        };
        self.write(name, objects.into_iter().map(line).collect::<String>().as_bytes())
    }

    fn objects(&self, moment: &str, cluster: &Cluster) -> Result<()> {
        self.objects_if(moment, cluster, |_| true)
    }

    /// As soon as a member is in `phase`.
    fn objects_in(&self, moment: &str, cluster: &Cluster, phase: Phase) -> Result<()> {
        self.objects_if(moment, cluster, |object| {
            let mut members = quorate_e2e::api::items(&object["status"]["members"]);
            members.any(|member| member["phase"] == json!(phase))
        })
    }

    fn objects_if(
        &self,
        moment: &str,
        cluster: &Cluster,
        is_due: impl Fn(&Value) -> bool,
    ) -> Result<()> {
        let objects = until_every(Duration::from_millis(30), moment, || {
            let object = cluster.api.get(CLUSTERS, &cluster.name)?;
            ensure!(is_due(&object), "its members are {}", object["status"]["members"]);
            let list = |kind| cluster.api.list(kind, &cluster.selector());
            Ok([vec![object], list(MEMBERS)?, list(SNAPSHOTS)?].concat())
        })?;
        self.list(format!("objects/{moment}.jsonl"), objects)
    }

    fn secrets(&self, moment: &str, cluster: &Cluster) -> Result<()> {
        let mut secrets = cluster.api.list(SECRETS, &cluster.selector())?;
        if let Some(name) = cluster.get()?.spec.tls.ca_secret_name {
            secrets.push(cluster.api.get(SECRETS, &name)?);
        }
        self.list(format!("secrets/{moment}.jsonl"), secrets)
    }
}
