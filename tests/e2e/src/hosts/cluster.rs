//! An EtcdCluster of static pods.

use std::ops::Deref;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use quorate_core::names::SYSTEM_NAMESPACE;
use quorate_core::{Endpoint, MemberRecord, condition};
use serde_json::{Value, json};
use xtask::lab::CONTROL_PLANE_LABEL;

use crate::api::{Api, CLUSTERS, CONFIG_MAPS, MEMBERS, SECRETS, SLICES, items, text, unless};
use crate::etcd::{Credentials, Etcd, Listed};
use crate::{Cluster, Scenario, past_dead_connections, until};

/// The cluster that the lab's API servers run on.
pub const MAIN: &str = xtask::lab::RENDERED_CLUSTER;
const CA_SECRET: &str = "etcd-ca";

/// These end a wait that is lost: one in which status has stood still, and any other.
const STANDSTILL: Duration = Duration::from_secs(120);
const DEADLINE: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct StaticCluster {
    cluster: Cluster,
    pub credentials: Credentials,
}

impl Deref for StaticCluster {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl StaticCluster {
    /// The etcd that the lab runs on, whether or not it has an EtcdCluster yet.
    pub fn main(s: &Scenario) -> Result<Self> {
        let n1 = s.host("n1")?;
        let read = |file| n1.read(&format!("/etc/kubernetes/pki/{file}")).map(String::into_bytes);
        let identity = (read("apiserver-etcd-client.crt")?, read("apiserver-etcd-client.key")?);
        let credentials = Credentials { ca: read("etcd/ca.crt")?, identity: Some(identity) };
        Ok(Self { cluster: in_system(s, MAIN), credentials })
    }

    /// Makes its EtcdCluster with three replicas, unless it has one.
    pub fn take_over(&self, s: &Scenario, bootstrap: Value) -> Result<()> {
        let n1 = s.host("n1")?;
        let [certificate, key] =
            ["crt", "key"].map(|end| n1.read(&format!("/etc/kubernetes/pki/etcd/ca.{end}")));
        let data = json!({"tls.crt": certificate?, "tls.key": key?});
        let secret = json!({"metadata": {"name": CA_SECRET}, "stringData": data});
        past_dead_connections(|| unless(409, self.api.create(SECRETS, &secret)))?;
        let spec = json!({
            "bootstrap": bootstrap,
            "tls": {"caSecretName": CA_SECRET},
            "staticPods": {
                "nodeSelector": {CONTROL_PLANE_LABEL: ""},
                "manageAPIServers": true,
                "serviceAccountFiles": true,
            },
        });
        let cluster = Cluster::manifest(MAIN, spec);
        past_dead_connections(|| unless(409, self.api.create(CLUSTERS, &cluster))).map(drop)
    }

    /// The lab's etcd, adopted if no earlier story has done so.
    pub fn adopted(s: &Scenario) -> Result<Self> {
        let main = Self::main(s)?;
        // As the plugin does it.
        let image = format!("gcr.io/etcd-development/etcd:v{}", xtask::tools::DEFAULT_ETCD_VERSION);
        main.take_over(s, json!({"adopt": {"image": image}}))?;
        Ok(main)
    }

    /// Founds a new cluster, with a CA of its own.
    pub fn found(s: &Scenario, name: &str, spec: Value) -> Result<Self> {
        let cluster = in_system(s, name);
        cluster.api.create(CLUSTERS, &Cluster::manifest(name, spec))?;
        let credentials = until("its credentials", || cluster.root_credentials())?;
        Ok(Self { cluster, credentials })
    }

    /// quorate-system.
    pub fn api(&self) -> &Api {
        &self.cluster.api
    }

    /// Merges `spec` into the spec, riding out an API server's restart.
    pub fn change(&self, spec: Value) -> Result<()> {
        until("the spec to be changed", || self.edit(spec.clone()))
    }

    pub fn delete(&self) -> Result<()> {
        until("the deletion to begin", || self.api.delete(CLUSTERS, &self.name))?;
        self.api.gone(CLUSTERS, &self.name)?;
        self.api.none_left(MEMBERS, &self.selector())
    }

    pub fn dial_at(&self, place: &Endpoint) -> Result<Etcd> {
        Etcd::dial_url(&place.client_url(), &place.host, &self.credentials)
    }

    /// The member list that etcd itself has at `place`, sorted by URL.
    pub fn listed_at(&self, place: &Endpoint) -> Result<Vec<Listed>> {
        let mut listed = self.dial_at(place)?.members()?;
        listed.sort_by(|a, b| a.url.cmp(&b.url));
        Ok(listed)
    }

    /// The record of the member on `node`.
    pub fn record_on(&self, node: &str) -> Result<MemberRecord> {
        let mut records = self.ledger()?.members.into_iter();
        records.find(|it| node_of(it) == node).with_context(|| format!("{node} has no member"))
    }

    /// Waits for `attempt`, and prints each change of status on the way.
    pub fn follow<T>(&self, what: &str, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let (started, mut changed, mut last) = (Instant::now(), Instant::now(), String::new());
        loop {
            let seconds = started.elapsed().as_secs_f64();
            if let Some(now) = self.summary().ok().filter(|now| *now != last) {
                eprintln!("{seconds:10.1} {now}");
                (last, changed) = (now, Instant::now());
            }
            match attempt() {
                Ok(value) => {
                    eprintln!("{seconds:6.1} s for {what}");
                    return Ok(value);
                }
                Err(error) if changed.elapsed() > STANDSTILL || started.elapsed() > DEADLINE => {
                    return Err(error.context(format!("waited {seconds:.0} s for {what}: {last}")));
                }
                Err(_) => thread::sleep(Duration::from_millis(500)),
            }
        }
    }

    fn summary(&self) -> Result<String> {
        let ledger = self.ledger()?;
        let member = |it: &MemberRecord| format!("{} {:?} {:?}", node_of(it), it.phase, it.health);
        let members: Vec<_> = ledger.members.iter().map(member).collect();
        let ready = condition::find(&ledger.conditions, condition::READY).context("no Ready")?;
        let order = ledger.api_server.map(|it| format!(" [API server {}]", it.node));
        Ok(format!("{}: {}{}", members.join(", "), ready.reason, order.unwrap_or_default()))
    }

    /// The voters on `nodes`, in that order, if status, etcd and what is published all have just those.
    pub fn votes_on(&self, nodes: &[&str]) -> Result<Vec<Endpoint>> {
        let ledger = self.ledger()?;
        let placed = |it: &MemberRecord| {
            Some((it.place.endpoint()?.clone(), it.place.node().unwrap_or(OLD).to_owned()))
        };
        let mut members: Vec<_> = ledger.members.iter().filter_map(placed).collect();
        members.sort_by_key(|(endpoint, _)| endpoint.client_url());
        let (places, found): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        ensure!(found == nodes, "the members are on {found:?}");
        let wanted: Vec<_> = places.iter().map(|it| (it.peer_url.0.clone(), false)).collect();
        for place in &places {
            let listed = self.listed_at(place)?.into_iter().map(|it| (it.url, it.is_learner));
            let listed: Vec<_> = listed.collect();
            ensure!(listed == wanted, "{} lists {listed:?}", place.host);
        }
        let published = self.published_servers()?;
        let urls: Vec<_> = places.iter().map(Endpoint::client_url).collect();
        ensure!(published == urls.join(","), "{published} is published");
        Ok(places)
    }

    /// Waits until it is Ready, with its members on `nodes` and all of them behind its Service.
    pub fn ready_on(&self, nodes: &[&str]) -> Result<Vec<Endpoint>> {
        self.follow(&format!("{} to be ready on {nodes:?}", self.name), || {
            let ledger = self.ledger()?;
            let ready =
                condition::find(&ledger.conditions, condition::READY).context("no Ready")?;
            ensure!(ready.status == "True", "{}: {}", ready.reason, ready.message);
            ensure!(
                ledger.without_launcher.is_empty(),
                "{:?} have no launcher",
                ledger.without_launcher
            );
            let places = self.votes_on(nodes)?;
            let slices = self.api.list(SLICES, &self.selector())?;
            let endpoints = slices.iter().flat_map(|slice| items(&slice["endpoints"]));
            let served = endpoints.map(|it| text(it, "/addresses/0"));
            let mut served = served.collect::<Result<Vec<_>>>()?;
            served.sort();
            ensure!(served.iter().eq(places.iter().map(|it| &it.host)), "it serves {served:?}");
            Ok(places)
        })
    }

    pub fn published_servers(&self) -> Result<String> {
        let endpoints = self.api.get(CONFIG_MAPS, &format!("{}-endpoints", self.name))?;
        text(&endpoints, "/data/etcd-servers")
    }

    /// Waits until every API server that is on runs with the published list, and is ready.
    pub fn feeds_the_api_servers(&self, s: &Scenario) -> Result<()> {
        self.follow("the API servers to list the members", || {
            let flag = format!("--etcd-servers={}", self.published_servers()?);
            for host in s.api_hosts()? {
                let (pod, name) = (host.mirror_pod("kube-apiserver")?, host.name());
                let has_it = items(&pod["spec"]["containers"][0]["command"]).any(|it| *it == flag);
                ensure!(has_it, "{name} has {}", host.etcd_servers()?);
                ensure!(
                    pod["status"]["containerStatuses"][0]["ready"] == true,
                    "{name} is unready"
                );
            }
            ensure!(self.ledger()?.api_server.is_none(), "an order stands");
            Ok(())
        })
    }

    /// Waits until `old` is retired, and another member votes on its node.
    pub fn rejoins(&self, old: &MemberRecord) -> Result<()> {
        self.follow(&format!("a new member on {}", node_of(old)), || {
            let new = self.record_on(node_of(old))?;
            ensure!(new.is_voter() && new.name != old.name && new.id != old.id, "it has {new:?}");
            Ok(())
        })
    }
}

/// Stands for the node of an old member of a joined etcd.
const OLD: &str = "old";

fn node_of(record: &MemberRecord) -> &str {
    record.place.node().unwrap_or(OLD)
}

fn in_system(s: &Scenario, name: &str) -> Cluster {
    Cluster { lab: s.lab.clone(), api: s.api.in_namespace(SYSTEM_NAMESPACE), name: name.to_owned() }
}
