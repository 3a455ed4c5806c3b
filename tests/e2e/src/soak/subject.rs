//! The cluster under a soak, whether of Pods or of static pods.

use std::ops::Deref;

use anyhow::{Context, Result, ensure};
use quorate_core::{MemberRecord, labels, names};
use serde_json::{Value, json};

use super::Dice;
use crate::api::{CLAIMS, MEMBERS, PODS, SECRETS, SERVICES, text};
use crate::etcd::{Credentials, Etcd};
use crate::hosts::{ETCD_MANIFEST, StaticCluster};
use crate::waiting::patiently;
use crate::{Cluster, Scenario, until};

#[derive(Clone)]
pub enum Subject {
    Pods(Cluster),
    /// The lab's own etcd, adopted, with every node selected.
    Static(StaticCluster),
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Voter {
    pub name: String,
    pub node: String,
    url: String,
    /// The name in its certificate.
    host: String,
}

impl std::fmt::Debug for Voter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} on {}", self.name, self.node)
    }
}

impl Voter {
    pub fn dial(&self, credentials: &Credentials) -> Result<Etcd> {
        Etcd::dial_url(&self.url, &self.host, credentials)
    }
}

impl Deref for Subject {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        match self {
            Self::Pods(cluster) => cluster,
            Self::Static(cluster) => cluster,
        }
    }
}

impl Subject {
    pub(super) fn credentials(&self) -> Result<Credentials> {
        match self {
            Self::Pods(cluster) => cluster.client_credentials(),
            Self::Static(cluster) => Ok(cluster.credentials.clone()),
        }
    }

    pub(super) fn change(&self, spec: Value) -> Result<()> {
        until("", || self.edit(spec.clone()))
    }

    /// By node, so that a seed picks alike from run to run.
    pub(super) fn voters(&self) -> Result<Vec<Voter>> {
        let mut voters = until("", || {
            Some(self.locate(&self.ledger()?.members, &self.member_pods()?))
                .filter(|it| !it.is_empty())
                .context("it has no voter")
        })?;
        voters.sort_by(|a, b| a.node.cmp(&b.node));
        Ok(voters)
    }

    pub(super) fn member_pods(&self) -> Result<Vec<Value>> {
        self.api.list(PODS, &self.selector())
    }

    /// The voters that have an address.
    pub(super) fn locate(&self, records: &[MemberRecord], pods: &[Value]) -> Vec<Voter> {
        let voter = |it: &MemberRecord| {
            let (url, host) = match it.place.endpoint() {
                Some(place) => (place.client_url(), place.host.clone()),
                None => {
                    let pod = pods.iter().find(|pod| pod["metadata"]["name"] == it.name)?;
                    let url = names::url(&text(pod, "/status/podIP").ok()?, names::CLIENT_PORT);
                    (url, self.member(&it.name).host())
                }
            };
            Some(Voter { name: it.name.clone(), node: it.node.clone()?, url, host })
        };
        records.iter().filter(|it| it.is_voter()).filter_map(voter).collect()
    }

    /// The Pod or the mirror Pod.
    pub(super) fn pod_of(&self, s: &Scenario, voter: &Voter) -> Result<Value> {
        match self {
            Self::Pods(cluster) => cluster.member(&voter.name).pod(),
            Self::Static(_) => s.host(&voter.node)?.mirror_pod("etcd"),
        }
    }

    pub(super) fn choose_edit(&self, dice: &mut Dice, round: usize, voters: usize) -> Value {
        let most = if matches!(self, Self::Pods(_)) { 5 } else { 4 };
        let resize = json!({"replicas": if voters == 3 { most } else { 3 }});
        dice.pick(&[
            json!({}),
            resize.clone(),
            resize,
            json!({"requests": {"restart": round.to_string()}}),
            json!({"requests": {"defragment": round.to_string()}}),
            json!({"etcd": {"extraArgs": [format!("--snapshot-count={}", 5000 + round)]}}),
        ])
    }

    /// Waits until it has met a spec that is newer than the faults, and nothing is left over.
    pub(super) fn settle(&self, s: &Scenario, round: usize) -> Result<()> {
        self.change(json!({"healing": {"joinDeadline": format!("{}s", 600 + round)}}))?;
        patiently("the cluster to settle", || {
            let ledger = self.ledger()?;
            let ready =
                quorate_core::condition::find(&ledger.conditions, "Ready").context("no Ready")?;
            ensure!(ready.status == "True", "{}: {}", ready.reason, ready.message);
            ensure!(ledger.rebalance.is_none(), "a move is due: {:?}", ledger.rebalance);
            let voters = self.locate(&ledger.members, &self.member_pods()?);
            ensure!(voters.len() == self.get()?.spec.target(), "the voters are {voters:?}");
            for voter in &voters {
                let listed = voter.dial(&self.credentials()?)?.members()?;
                ensure!(listed.len() == voters.len(), "{voter:?} lists {listed:?}");
            }
            self.has_leaked_nothing(s, &voters)
        })
    }

    fn has_leaked_nothing(&self, s: &Scenario, voters: &[Voter]) -> Result<()> {
        let mut wanted: Vec<_> = voters.iter().map(|it| it.name.clone()).collect();
        wanted.sort();
        let kinds = match self {
            Self::Pods(_) => &[MEMBERS, PODS, CLAIMS, SERVICES, SECRETS][..],
            Self::Static(_) => &[MEMBERS, PODS],
        };
        let of_members = format!("{},{},!{}", self.selector(), labels::MEMBER, labels::SET_ASIDE);
        for kind in kinds {
            let objects = self.api.list(*kind, &of_members)?;
            let mut found: Vec<_> = objects
                .iter()
                .filter_map(|it| it["metadata"]["labels"][labels::MEMBER].as_str())
                .collect();
            found.sort_unstable();
            ensure!(
                found == wanted,
                "the voters are {wanted:?}, but {kind:?} has those of {found:?}"
            );
        }
        if let Self::Static(_) = self {
            for node in s.lab.nodes() {
                let is_voter = voters.iter().any(|it| it.node == node.name());
                ensure!(
                    node.host_path(ETCD_MANIFEST).exists() == is_voter,
                    "the manifest of {}",
                    node.name()
                );
            }
        }
        Ok(())
    }
}
