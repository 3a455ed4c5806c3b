//! One EtcdCluster, as its user sees it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use quorate_core::{API_VERSION, Cause, EtcdCluster, Ledger, Phase, condition, labels, names};
use serde_json::{Value, json};
use xtask::lab::Lab;
use xtask::tools::DEFAULT_ETCD_VERSION;

use crate::api::{Api, BUDGETS, CLAIMS, CLUSTERS, EVENTS, MEMBERS, PODS, SLICES, items, text};
use crate::etcd::{Credentials, Etcd};
use crate::{Member, Scenario, until};

#[derive(Clone)]
pub struct Cluster {
    pub(crate) lab: Lab,
    pub api: Api,
    pub name: String,
}

impl Cluster {
    pub fn new(scenario: &Scenario, name: &str) -> Self {
        Self { lab: scenario.lab.clone(), api: scenario.api.clone(), name: name.to_owned() }
    }

    /// `spec`, with three members of the default version unless it says otherwise.
    pub fn manifest(name: &str, mut spec: Value) -> Value {
        for (field, default) in [("replicas", json!(3)), ("version", json!(DEFAULT_ETCD_VERSION))] {
            if spec.get(field).is_none() {
                spec[field] = default;
            }
        }
        let metadata = json!({"name": name});
        json!({"apiVersion": API_VERSION, "kind": "EtcdCluster", "metadata": metadata, "spec": spec})
    }

    /// A podTemplate that keeps off the control plane. The default spread then gives one member a worker.
    pub fn on_workers() -> Value {
        let worker = json!({"key": labels::CONTROL_PLANE, "operator": "DoesNotExist"});
        let required = json!({"nodeSelectorTerms": [{"matchExpressions": [worker]}]});
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}})
    }

    /// The label selector of everything that Quorate makes for it.
    pub fn selector(&self) -> String {
        format!("{}={}", labels::CLUSTER, self.name)
    }

    pub fn get(&self) -> Result<EtcdCluster> {
        Ok(serde_json::from_value(self.api.get(CLUSTERS, &self.name)?)?)
    }

    /// cluster-membership's status, if it is about the present spec.
    pub fn ledger(&self) -> Result<Ledger> {
        let cluster = self.get()?;
        let ledger = cluster.status.context("it has no status")?.ledger;
        ensure!(
            ledger.observed_generation == cluster.metadata.generation,
            "its status is about an earlier spec"
        );
        Ok(ledger)
    }

    /// Merges `spec` into the spec.
    pub fn edit(&self, spec: Value) -> Result<()> {
        self.api.patch(CLUSTERS, &self.name, &json!({"spec": spec})).map(drop)
    }

    pub fn scale(&self, replicas: usize) -> Result<()> {
        let patch = json!({"spec": {"replicas": replicas}});
        self.api.patch(CLUSTERS, &format!("{}/scale", self.name), &patch).map(drop)
    }

    pub fn member(&self, name: &str) -> Member {
        Member { cluster: self.clone(), name: name.to_owned() }
    }

    /// The voters in status, sorted by name.
    pub fn voters(&self) -> Result<Vec<Member>> {
        let ledger = self.get()?.status.context("it has no status")?.ledger;
        let voters = ledger.members.iter().filter(|record| record.is_voter());
        let mut voters: Vec<_> = voters.map(|record| self.member(&record.name)).collect();
        voters.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(voters)
    }

    pub fn leader(&self) -> Result<Member> {
        self.member_that_leads(true)
    }

    pub fn follower(&self) -> Result<Member> {
        self.member_that_leads(false)
    }

    fn member_that_leads(&self, leads: bool) -> Result<Member> {
        until("status to show who leads", || {
            let members = self.ledger()?.members;
            let found = members.iter().find(|record| record.is_voter() && record.leader == leads);
            Ok(self.member(&found.context("no such member")?.name))
        })
    }

    /// The UID and the restart count of each Pod, by name.
    pub fn pods(&self) -> Result<BTreeMap<String, (String, u64)>> {
        let entry = |pod: &Value| {
            let restarts = pod["status"]["containerStatuses"][0]["restartCount"].as_u64();
            let life = (text(pod, "/metadata/uid")?, restarts.unwrap_or(0));
            Ok((text(pod, "/metadata/name")?, life))
        };
        self.api.list(PODS, &self.selector())?.iter().map(entry).collect()
    }

    /// The Pods behind the client Service, ready or not, sorted.
    pub fn published(&self) -> Result<Vec<String>> {
        let selector = format!("kubernetes.io/service-name={}", names::client_service(&self.name));
        let slices = self.api.list(SLICES, &selector)?;
        let endpoints = slices.iter().flat_map(|slice| items(&slice["endpoints"]));
        let pods = endpoints.map(|endpoint| text(endpoint, "/targetRef/name"));
        let mut pods = pods.collect::<Result<Vec<_>>>()?;
        pods.sort();
        Ok(pods)
    }

    /// Waits for Ready, and for etcd and the API to bear it out. Returns the voters.
    pub fn ready(&self) -> Result<Vec<Member>> {
        until(&format!("{} to be ready", self.name), || {
            has_condition(&self.ledger()?, condition::READY, Some(true), &["Ready"])?;
            let voters = self.voters()?;
            ensure!(voters.len() == self.get()?.spec.target(), "the voters are {voters:?}");
            self.bears_out(&voters).context("it claims to be ready")?;
            Ok(voters)
        })
    }

    fn bears_out(&self, voters: &[Member]) -> Result<()> {
        let names: Vec<_> = voters.iter().map(|voter| voter.name.clone()).collect();
        for (what, found) in [
            ("EtcdMembers", self.api.names(MEMBERS, &self.selector())?),
            ("Pods", self.api.names(PODS, &self.selector())?),
            ("published Pods", self.published()?),
        ] {
            ensure!(found == names, "the voters are {names:?}, but the {what} are {found:?}");
        }
        self.serves(voters)
    }

    /// Succeeds if each of `voters` answers a linearizable read, and etcd lists exactly them.
    pub fn serves(&self, voters: &[Member]) -> Result<()> {
        let credentials = self.root_credentials()?;
        let mut wanted: Vec<_> = voters.iter().map(|voter| (voter.peer_url(), false)).collect();
        wanted.sort();
        for voter in voters {
            let listed = voter.dial_as(&credentials)?.members()?;
            let mut listed: Vec<_> = listed.into_iter().map(|it| (it.url, it.is_learner)).collect();
            listed.sort();
            ensure!(listed == wanted, "{voter:?} lists {listed:?}");
        }
        Ok(())
    }

    /// Waits until a condition has this status and one of `reasons`. Returns its message.
    pub fn condition(
        &self,
        type_: &str,
        holds: impl Into<Option<bool>>,
        reasons: &[&str],
    ) -> Result<String> {
        let holds = holds.into();
        until(&format!("{type_}={holds:?} for {reasons:?}"), || {
            has_condition(&self.ledger()?, type_, holds, reasons)
        })
    }

    /// The Events with this reason so far.
    pub fn events(&self, reason: &str) -> Result<Vec<Value>> {
        let mut events = self.api.list(EVENTS, "")?;
        events.retain(|it| it["involvedObject"]["name"] == *self.name && it["reason"] == reason);
        Ok(events)
    }

    pub fn event(&self, reason: &str) -> Result<Value> {
        until(&format!("the Event {reason}"), || self.events(reason)?.pop().context("it has none"))
    }

    pub fn raised_no_false_alarm(&self) -> Result<()> {
        for reason in ["SplitBrain", "HashMismatch", "CorruptAlarm"] {
            let events = self.events(reason)?;
            ensure!(events.is_empty(), "a false alarm: {events:?}");
        }
        Ok(())
    }

    /// Waits until `member` is on its way out, and checks why.
    pub fn condemns(&self, member: &Member, expected: Cause) -> Result<()> {
        let what = format!("{member:?} to be given up");
        let cause = until(&what, || match self.ledger()?.member(&member.name) {
            Some(record) => Ok(format!("{:?}", record.cause.context("it has no cause")?)),
            None => {
                let prefix = format!("{} is no longer a member: ", member.name);
                let cause = |it: &Value| {
                    Some(it["message"].as_str()?.strip_prefix(&prefix)?.split(' ').next()?.into())
                };
                self.events("MemberLeft")?.iter().find_map(cause).context("no Event says why")
            }
        })?;
        ensure!(cause == format!("{expected:?}"), "{member:?} went for {cause}, not {expected:?}");
        Ok(())
    }

    /// Waits until `member`, and no other, is replaced for `cause`, and the cluster is ready.
    pub fn replaces(&self, member: &Member, cause: Cause) -> Result<()> {
        let mut others = self.voters()?;
        others.retain(|voter| voter != member);
        self.condemns(member, cause)?;
        self.api.gone(MEMBERS, &member.name)?;
        let voters = self.ready()?;
        ensure!(others.iter().all(|it| voters.contains(it)), "{others:?} became {voters:?}");
        Ok(())
    }

    /// Checks that `leader` no longer leads when `change` comes to evict it. A budget holds the
    /// eviction back meanwhile, since a leader that stops is succeeded anyway.
    pub fn hands_over(&self, leader: &Member, change: impl FnOnce() -> Result<()>) -> Result<()> {
        let selector = json!({"matchLabels": {labels::MEMBER: leader.name}});
        let spec = json!({"minAvailable": 1, "selector": selector});
        self.api.create(BUDGETS, &json!({"metadata": {"name": "hold"}, "spec": spec}))?;
        change()?;
        until(&format!("the turn of {leader:?} to stop"), || {
            let phase = self.ledger()?.member(&leader.name).map(|record| record.phase);
            ensure!(phase == Some(Phase::Stopping), "it is {phase:?}");
            Ok(())
        })?;
        let status = leader.dial()?.call(async |it| it.status().await)?;
        let id = status.header().context("no header")?.member_id();
        ensure!(status.leader() != id, "{leader:?} is being stopped while it leads");
        self.api.delete(BUDGETS, "hold")
    }

    /// Waits until the volume claims are the voters' own, and those of `set_aside` so labelled.
    pub fn has_claims(&self, set_aside: &[&Member]) -> Result<()> {
        let names =
            |members: Vec<Member>| members.into_iter().map(|it| it.name).collect::<Vec<_>>();
        let mut aside = names(set_aside.iter().copied().cloned().collect());
        aside.sort();
        until("one claim a voter", || {
            let in_use = format!("{},!{}", self.selector(), labels::SET_ASIDE);
            let claims = self.api.names(CLAIMS, &in_use)?;
            ensure!(claims == names(self.voters()?), "the claims are {claims:?}");
            let claims = self.api.names(CLAIMS, &format!("{}=true", labels::SET_ASIDE))?;
            ensure!(claims == aside, "the claims that are set aside are {claims:?}");
            Ok(())
        })
    }

    /// What an application has.
    pub fn client_credentials(&self) -> Result<Credentials> {
        Credentials::from_secret(&self.api, &names::client_secret(&self.name))
    }

    /// What the controllers have.
    pub fn root_credentials(&self) -> Result<Credentials> {
        Credentials::from_secret(&self.api, &names::operator_secret(&self.name))
    }

    pub fn client_host(&self) -> String {
        names::service_host(&names::client_service(&self.name), self.api.namespace())
    }

    /// A new connection through the client Service, as an application makes it.
    pub fn dial(&self) -> Result<Etcd> {
        let host = self.client_host();
        Etcd::dial(&host, &host, &self.client_credentials()?)
    }
}

fn has_condition(
    ledger: &Ledger,
    type_: &str,
    holds: Option<bool>,
    reasons: &[&str],
) -> Result<String> {
    let found = condition::find(&ledger.conditions, type_).context("no such condition")?;
    if condition::holds(&ledger.conditions, type_) != holds
        || found.observed_generation != ledger.observed_generation
        || !reasons.contains(&found.reason.as_str())
    {
        bail!("{type_} is {} for {}: {}", found.status, found.reason, found.message);
    }
    Ok(found.message.clone())
}
