//! A cluster whose state a test sets by hand. Its voters are "a", "b" and so on, and "a" leads.
//! After each round member-pods and endpoint-publisher have followed their orders. Nothing else moves.

mod events;
pub mod hosts;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use quorate_core::*;

use crate::*;

pub struct Story {
    pub cluster: EtcdCluster,
    pub volumes: Vec<Volume>,
    pub hashes: Option<Hashes>,
    pub now: Timestamp,
    /// The members that take their links for broken.
    pub doubters: Vec<String>,
    pub mirror: Option<&'static str>,
    pub silences: Silences,
    /// Whether each dry run is answered at once, and passes.
    pub passes_dry_runs: bool,
    refusal: Option<Refusal>,
    progress: Progress,
    hosts: Hosts,
    members: BTreeMap<String, EtcdMember>,
    cluster_id: ClusterId,
    list: Vec<Listed>,
    /// What the etcd at each address says, apart from what follows from `list`.
    servers: Look,
    unreachable: Vec<String>,
    watching_since: Timestamp,
}

#[track_caller]
pub fn check(story: &Story, step: Step) {
    assert_eq!(story.plan().decision, Decision::Step(step));
}

#[track_caller]
pub fn waits(story: &Story, reason: &str) {
    let plan = story.plan();
    let holds = matches!(&plan.decision, Decision::Wait(wait) if wait.reason() == reason);
    assert!(holds && plan.call.is_none(), "{:?}", plan.decision);
}

#[track_caller]
pub fn awaits(story: &Story, what: Awaited) {
    assert_eq!(story.plan().decision, Wait::Settling(what).into());
}

#[track_caller]
pub fn joiner_awaits(story: &Story, name: &str, awaits: JoinAwaits) {
    assert_eq!(story.plan().decision, Wait::Joining { member: story.named(name), awaits }.into());
}

pub fn id(name: &str) -> MemberId {
    MemberId(fingerprint(name.as_bytes()))
}

/// A cluster that has met its spec.
pub fn voters(count: usize) -> Story {
    settle(Story::new(count), count)
}

/// The same, with its data in memory.
pub fn in_memory(count: usize) -> Story {
    settle(Story::new(count).spec(|spec| spec.storage.medium = Medium::Memory), count)
}

/// The same, of this release.
pub fn running(version: Version) -> Story {
    settle(Story::new(3).spec(|spec| spec.version = version), 3)
}

fn settle(story: Story, count: usize) -> Story {
    let mut story = story.labelled().tls(|_| ());
    for name in ["a", "b", "c", "d", "e"].into_iter().take(count) {
        story.create(name);
        story = story.listed(name, Role::Voter).up(name);
    }
    let revision = story.cluster.spec.member_config().revision();
    for name in story.members.keys().cloned().collect::<Vec<_>>() {
        story = story.runtime(&name, |runtime| runtime.revision = Some(revision.clone()));
    }
    let story = story.round().round().round().round();
    assert_eq!(story.plan().decision, Decision::Settled);
    story
}

impl Story {
    /// A cluster that has just been applied.
    pub fn new(replicas: usize) -> Self {
        let mut spec = EtcdClusterSpec::new(replicas as i32, Version::new(6, 17));
        spec.storage.size = Size::mebibytes(1024);
        let mut cluster = EtcdCluster::new("demo", spec);
        (cluster.metadata.namespace, cluster.metadata.uid) = (Some("ns".into()), Some("1".into()));
        let now = Timestamp::UNIX_EPOCH;
        let (volumes, hosts, members, list, servers, unreachable) = Default::default();
        let (hashes, watching_since) = (None, now);
        Self {
            cluster,
            volumes,
            hashes,
            now,
            doubters: Vec::new(),
            mirror: None,
            silences: Silences::new(),
            passes_dry_runs: true,
            refusal: None,
            progress: Progress::default(),
            cluster_id: ClusterId(1),
            hosts,
            members,
            list,
            servers,
            unreachable,
            watching_since,
        }
    }

    pub fn look(&self) -> Look {
        let voters = || self.list.iter().filter(|entry| entry.role == Role::Voter);
        let runs = |entry: &&Listed| {
            self.servers.values().any(|server| server.id == entry.id && server.list.is_none())
        };
        let quorate = voters().filter(runs).count() >= quorum::of(voters().count());
        let leader = voters().find(runs).map(|entry| entry.id).filter(|_| quorate);
        let answer = |server: &Answer| match self.list.iter().find(|it| it.id == server.id) {
            _ if server.list.is_some() => Some(server.clone()),
            None => None,
            Some(Listed { role, .. }) => {
                let list = (quorate && *role == Role::Voter).then(|| self.list.clone());
                let client_urls = self.list.iter().filter_map(hosts::client_url).collect();
                Some(Answer { leader, role: *role, list, client_urls, ..server.clone() })
            }
        };
        let members: Vec<_> = self.members.values().collect();
        let targets =
            [targets(&self.cluster, &members), seeds(&self.cluster, &self.hosts)].concat();
        let reached =
            targets.iter().filter(|it| !self.unreachable.iter().any(|at| at == it.address));
        reached
            .filter_map(|it| Some((it.name.into(), answer(self.servers.get(it.address)?)?)))
            .collect()
    }

    pub fn start(&self) -> forecast::Start {
        forecast::Start {
            cluster: self.cluster.clone(),
            members: self.members.values().cloned().collect(),
            volumes: self.volumes.clone(),
            hosts: self.hosts.clone(),
            running: Vec::new(),
            volumes_grow: true,
            new_ca: false,
            now: self.now,
        }
    }

    pub fn plan(&self) -> Plan {
        self.ask(plan)
    }

    pub fn ask<T>(&self, question: fn(&Observed<'_>) -> T) -> T {
        let look = self.look();
        let mut members: Vec<_> = self.members.values().cloned().collect();
        let revision = self.observe(&members, &look, |seen| assess::Round::new(seen).revision);
        let runtimes =
            members.iter_mut().filter_map(|member| member.status.as_mut()?.runtime.as_mut());
        for runtime in runtimes.filter(|_| self.passes_dry_runs) {
            runtime.dry_run = Some(DryRun { revision: revision.clone(), refusal: None });
        }
        self.observe(&members, &look, question)
    }

    fn observe<T>(
        &self,
        members: &[EtcdMember],
        look: &Look,
        question: fn(&Observed<'_>) -> T,
    ) -> T {
        question(&Observed {
            cluster: &self.cluster,
            members: &members.iter().collect::<Vec<_>>(),
            volumes: &self.volumes,
            hosts: &self.hosts,
            look,
            first_look: Some(look),
            silences: &self.silences,
            hashes: self.hashes.as_ref(),
            blind: None,
            refusal: self.refusal.as_ref(),
            progress: &self.progress,
            etcd_repository: self.mirror,
            now: self.now,
            watching_since: self.watching_since,
            random: self.ledger().serial,
        })
    }

    /// A round whose call is lost.
    pub fn round_without_call(mut self) -> Self {
        let Plan { ledger, writes, .. } = self.plan();
        self.cluster.status.get_or_insert_default().ledger = ledger;
        for write in writes {
            match write {
                MemberWrite::Create { name, spec, assignment, .. } => {
                    self.create(&name);
                    if spec.node.is_some() {
                        self.place(&name, spec, &assignment);
                    }
                    self.assign(&name, *assignment);
                }
                MemberWrite::Assign { name, assignment } => self.assign(&name, *assignment),
                MemberWrite::Claim { name, role } => {
                    let label = role.map(|it| [(labels::ROLE.into(), it.as_str().into())].into());
                    self.object(&name).metadata.labels = label;
                }
                MemberWrite::Drop { name } => drop(self.members.remove(&name)),
            }
        }
        forecast::world::publish(&mut self.cluster, &self.members);
        self.tls(|tls| tls.client_secret = Some(String::new()))
    }

    pub fn round(self) -> Self {
        let call = self.plan().call;
        let mut story = self.round_without_call();
        let (earlier, via) = (story.refusal.take(), call.as_ref().map(|call| call.via.clone()));
        match call.clone().map(|call| call.request) {
            Some(Request::AddLearner(_))
                if via.as_ref().is_some_and(|it| story.doubters.contains(it)) =>
            {
                story.refusal =
                    call.map(|it| Refusal::new(earlier, &it, "unhealthy".into(), true, story.now));
            }
            Some(Request::AddLearner(url)) => {
                let added = story.members.iter().find(|(_, it)| it.spec.peer_url == url);
                let id = id(added.unwrap().0);
                story.list.push(Listed { id, peer_urls: vec![url], role: Role::Learner });
            }
            Some(Request::Promote(id)) => {
                story.list.iter_mut().filter(|it| it.id == id).for_each(|it| it.role = Role::Voter);
            }
            Some(Request::Remove(id)) => story.list.retain(|entry| entry.id != id),
            Some(Request::MoveLeader(id)) => story.list.sort_by_key(|entry| entry.id != id),
            Some(Request::DisarmNoSpace(_)) => story = story.answers(|it| it.no_space.clear()),
            Some(Request::Compact(_)) => story = story.answers(|it| it.has_history = false),
            Some(Request::Downgrade(to)) => story = story.answers(|it| it.downgrade = Some(to)),
            Some(Request::CancelDowngrade) => story = story.answers(|it| it.downgrade = None),
            Some(Request::Admit(_)) => story = story.answers(|it| it.admits_client = Some(true)),
            Some(Request::Disarm(_) | Request::Defragment) | None => {}
        }
        story
    }

    #[track_caller]
    pub fn then(self, step: Step) -> Self {
        check(&self, step);
        self.round()
    }

    fn create(&mut self, name: &str) {
        let peer_url = names::peer_url(name, "ns");
        let (node, address) = (None, None);
        let spec = EtcdMemberSpec { cluster: "demo".into(), peer_url, replicas: 1, node, address };
        let mut member = EtcdMember::new(name, spec);
        let owner = OwnerReference { uid: "1".into(), ..Default::default() };
        member.metadata.owner_references = Some(vec![owner]);
        member.metadata.finalizers = Some(vec![labels::MEMBERSHIP_FINALIZER.into()]);
        let status = member.status.insert(EtcdMemberStatus::default());
        let not_after = Time(self.now);
        status.certificate = Some(CertificateStatus { secret_name: None, issued: None, not_after });
        status.runtime = Some(Runtime {
            pod: PodState::Running,
            pod_uid: Some(format!("pod-{name}")),
            pod_ip: Some(name.into()),
            ready: true,
            size: Some(self.cluster.spec.storage.size),
            ..Runtime::default()
        });
        self.members.insert(name.into(), member);
    }

    fn assign(&mut self, name: &str, assignment: Assignment) {
        let status = self.object(name).status.get_or_insert_default();
        let runtime = status.runtime.get_or_insert_default();
        runtime.order_serial = assignment.order.as_ref().map_or(0, |order| order.serial);
        runtime.role = assignment.etcd.as_ref().and_then(|view| view.role);
        status.assignment = assignment;
    }

    fn object(&mut self, name: &str) -> &mut EtcdMember {
        let name = self.named(name);
        self.members.get_mut(&name).unwrap()
    }

    pub fn ledger(&self) -> &Ledger {
        ledger(&self.cluster)
    }

    pub fn record(&self, name: &str) -> &MemberRecord {
        self.ledger().member(&self.named(name)).unwrap()
    }

    pub fn order(&self, name: &str) -> &Order {
        self.members[&self.named(name)].order().unwrap()
    }

    pub fn next_config(&self, name: &str) -> Option<&MemberConfig> {
        self.members[name].next_config()
    }

    /// A condition's message after the next round.
    pub fn message(&self, type_: &str) -> String {
        condition::find(&self.plan().ledger.conditions, type_).unwrap().message.clone()
    }

    pub fn says(&self, type_: &str) -> Option<bool> {
        condition::holds(&self.ledger().conditions, type_)
    }

    pub fn in_phase(&self, phase: Phase) -> Vec<String> {
        let records = self.ledger().members.iter().filter(|record| record.phase == phase);
        records.map(|record| record.name.clone()).collect()
    }
}
