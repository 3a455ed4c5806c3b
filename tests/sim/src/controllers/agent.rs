//! static-pod-agent's own decisions and reports, on a model of its node's files.

use std::rc::Rc;

use k8s_openapi::api::core::v1::{
    self as k8s, ContainerState, ContainerStateTerminated, ContainerStateWaiting, ContainerStatus,
};
use quorate_core::{EtcdMember, Order, ProblemReason};
use quorate_launcher::{DATA_EXIT_CODE, Identity, Permit, Survey};
use quorate_static_pod_agent::{
    Disk, Lookups, Mirror, Worth,
    decide::{Decision, Facts, Member, Step, decide, decide_unattended, is_live, report, request},
    manifest::{REVISION_ANNOTATION, TOKEN_ANNOTATION},
};

use super::signer::certificate_request;
use crate::{
    api::{Objects, Pod},
    world::{Actor, World},
};

const ME: Actor = Actor::Runner;
const MAX_STEPS: usize = 20;

impl World {
    pub fn run_agents(&mut self) {
        let seen = self.read_cache(ME);
        if !is_live(&seen.cluster) || seen.ledger().released {
            return;
        }
        for node in 0..self.nodes.len() {
            if !self.nodes[node].reaches_api() {
                continue;
            }
            let is_here = |member: &&Rc<EtcdMember>| {
                member.spec.node.as_ref() == Some(&self.nodes[node].name)
                    && seen.cluster.owns(&member.metadata)
            };
            let members: Vec<_> = seen.members.values().filter(is_here).collect();
            let has_record = self.site.files.get(&node).is_some_and(|it| it.disk.record.is_some());
            let unattended = (members.is_empty() && has_record).then_some(None);
            for member in members.into_iter().cloned().map(Some).chain(unattended) {
                if self.is_up(ME) {
                    self.follow_on_node(node, seen.clone(), member);
                }
            }
        }
        if self.is_up(ME) {
            self.redirect_api_server();
        }
    }

    fn follow_on_node(
        &mut self,
        node: usize,
        mut seen: Objects,
        mut object: Option<Rc<EtcdMember>>,
    ) -> Option<()> {
        let (mut live, token, home) = (false, self.unique().to_string(), self.site.agent_home());
        for _ in 0..MAX_STEPS {
            let member = match &object {
                Some(object) => Some(Member::of(object)?),
                None => None,
            };
            let (incarnation, status) =
                (seen.cluster.incarnation()?, seen.cluster.status.as_ref()?);
            let (lookups, now) = (self.observe_node(node), self.timestamp(self.now));
            let (ledger, disk) = (&status.ledger, &self.site.files[&node].disk);
            let facts =
                Facts { home, incarnation, ledger, disk, lookups: &lookups, token: &token, now };
            match member.map_or_else(|| decide_unattended(&facts), |it| decide(&facts, &it)) {
                Decision::Do(step) if !(seen.cluster.spec.paused && step.waits_in_pause()) => {
                    if step.needs_live_view() && !live {
                        (seen, object) = self.confirm_on_node(&seen, object.as_deref())?;
                        live = true;
                        continue;
                    }
                    let order = member.map(|member| member.order);
                    self.attempt(ME, |world| world.act_on_node(node, step, order))?;
                }
                decision => {
                    let member = member?;
                    let runtime = report(&facts, &member, &decision);
                    let request = request(&facts, &member, &runtime);
                    let was = member.object.status.as_ref()?;
                    if was.runtime.as_ref() == Some(&runtime) && was.certificate_request == request
                    {
                        return Some(());
                    }
                    note!(self, "agent: {} is {:?}: {decision:?}", member.name, runtime.pod);
                    return self.report_member(ME, member.object, |all| {
                        (all.runtime, all.certificate_request) = (Some(runtime), request);
                    });
                }
            }
        }
        self.fail(format!("the files of n{node} do not settle"));
        None
    }

    /// `None` if the cluster or the member is gone, or has been replaced by a namesake.
    fn confirm_on_node(
        &mut self,
        seen: &Objects,
        member: Option<&EtcdMember>,
    ) -> Option<(Objects, Option<Rc<EtcdMember>>)> {
        let name = member.and_then(|member| member.metadata.name.as_deref()).unwrap_or_default();
        let live = self.read_live(ME, name);
        let found = live.members.get(name).cloned();
        let is_same = is_live(&live.cluster)
            && live.cluster.metadata.uid == seen.cluster.metadata.uid
            && found.as_ref().map(|it| &it.metadata.uid) == member.map(|it| &it.metadata.uid);
        is_same.then_some((live, found))
    }

    /// Brings what the agent reads of the data and the launcher up to date.
    fn observe_node(&mut self, node: usize) -> Lookups {
        let files = self.site.files.entry(node).or_default();
        let data = self.disks.get(&files.member).copied().unwrap_or_default();
        let sandbox = self.sandboxes.get(&files.member);
        let identity = files.identity.clone().filter(|_| data.has_identity);
        let foreign = || Identity {
            incarnation: "another".to_owned(),
            member: "another".to_owned(),
            peer_url: String::new(),
        };
        files.disk.data = Survey {
            identity: data.foreign.then(foreign).or(identity),
            occupied: data.store.is_some() || data.has_identity,
            has_log: data.store.is_some(),
            has_database: data.store.is_some(),
            member_id: data.store.map(|store| self.etcd.stores[store].id.0),
            in_use: self.etcd.servers.contains_key(&files.member),
        };
        let launcher = sandbox.filter(|it| it.status.running && !it.pod.is_foreign());
        for revision in files.disk.launchers.values_mut() {
            *revision = launcher.map(|sandbox| sandbox.pod.revision.clone());
        }
        files.disk.free = Some(1 << 40);
        let is_worker = self.site.api_servers.iter().all(|server| server.node != node);
        files.disk.kubeadm_lacks = is_worker.then(|| "there is no control plane".to_owned());
        let mut lookups = Lookups::default();
        lookups.mirror = match sandbox {
            Some(sandbox) => match &sandbox.status.trouble {
                Some(trouble) => failing_mirror(&files.disk, &sandbox.pod, trouble.reason),
                None if self.probes_blocked && sandbox.status.ready => {
                    let ready = k8s::PodCondition {
                        type_: "Ready".to_owned(),
                        status: "True".to_owned(),
                        ..Default::default()
                    };
                    mirror(
                        &files.disk,
                        &sandbox.pod,
                        k8s::PodStatus { conditions: Some(vec![ready]), ..Default::default() },
                    )
                }
                None => Mirror::Found(Box::default()),
            },
            None => Mirror::Absent,
        };
        lookups
    }

    fn act_on_node(&mut self, node: usize, step: Step, order: Option<&Order>) -> Option<()> {
        let (now, serial) = (self.timestamp(self.now), order.map_or(0, |order| order.serial));
        let home = self.site.agent_home();
        let files = self.site.files.get_mut(&node)?;
        let name = files.member.clone();
        match step {
            Step::Claim(record) => {
                note!(self, "agent: n{node} is for {}", record.member);
                if !files.disk.launchers.contains_key(&record.token) {
                    files.clear_state();
                }
                let has_data = self.disks.get(&name).is_some_and(|disk| disk.store.is_some());
                if !has_data && record.member != name {
                    // The kubelet may not have noticed yet that its manifest is gone.
                    self.sandboxes.remove(&name);
                    files.member.clone_from(&record.member);
                }
                files.disk.record = Some(*record);
            }
            Step::Note(record) => files.disk.record = Some(*record),
            Step::Stamp(identity) => {
                files.identity = Some(identity);
                self.disks.get_mut(&name)?.has_identity = true;
            }
            Step::MakeKeys => files.disk.tls.request = Some(certificate_request()),
            Step::Install(issued) => files.disk.tls.installed = Some(issued),
            Step::Permit { token, permit, peers } => {
                files.disk.launchers.entry(token).or_default();
                (files.disk.permit, files.disk.peers) = (Some(permit), Some(peers));
                let first_start = order.and_then(|order| order.first_start.clone());
                files.first_start = first_start.map(Rc::new).or(files.first_start.take());
                self.deliver_permit(node);
            }
            Step::HangUp { text, .. } => files.disk.hang_up = Some(text),
            Step::Voters { text, .. } => files.disk.voters = Some(text),
            Step::Write(record, trial) => {
                note!(self, "agent: writes the manifest of {}", record.member);
                let text = record.manifest.as_ref()?.text.clone();
                let pod = match record.handed_back {
                    Some(_) => Pod::foreign(order?.config.clone()),
                    None => Pod::new(0, None, order?, None, Permit::Pending),
                };
                files.define(home, text.clone(), pod, now);
                files.identity.get_or_insert_with(|| record.identity.clone());
                let is_its_own = record.member == name;
                (files.disk.record, files.disk.trial) = (Some(*record), trial.map(|trial| *trial));
                if !is_its_own {
                    self.fail(format!("the manifest of another member is written over {name}"));
                }
                self.put_manifest(node, Some(&text), serial);
            }
            Step::PutBack(text) => self.put_manifest(node, Some(&text), serial),
            Step::Stop => {
                note!(self, "agent: removes the manifest of {name}");
                files.disk.permit = Some(String::new());
                self.deliver_permit(node);
                self.put_manifest(node, None, serial);
            }
            Step::Archive(member, worth) => {
                note!(self, "agent: sets the data of {name} aside, {worth:?}");
                let number = files.disk.archives.len() as u32 + 1;
                files.disk.archives.push((number, format!("{number:06}-{member}").into()));
                files.identity = None;
                self.check_set_aside(&name, worth == Worth::Expendable);
                let data = self.disks.remove(&name)?;
                self.site.archives.insert(member, data);
            }
            Step::Forget => {
                files.clear_state();
                (files.disk.record, files.identity) = (None, None);
            }
        }
        Some(())
    }
}

/// What the kubelet says of a static pod that does not start.
fn failing_mirror(disk: &Disk, pod: &Pod, cause: ProblemReason) -> Mirror {
    let reason = match cause {
        ProblemReason::ImagePullFailed => "ImagePullBackOff",
        _ => "CrashLoopBackOff",
    };
    let waiting = ContainerStateWaiting { reason: Some(reason.to_owned()), message: None };
    let exit_code = if cause == ProblemReason::DataRefused { DATA_EXIT_CODE.into() } else { 1 };
    let exit = ContainerStateTerminated { exit_code, ..Default::default() };
    let exit = (cause != ProblemReason::ImagePullFailed).then_some(exit);
    let container = ContainerStatus {
        name: "etcd".to_owned(),
        state: Some(ContainerState { waiting: Some(waiting), ..Default::default() }),
        last_state: Some(ContainerState { terminated: exit, ..Default::default() }),
        ..Default::default()
    };
    mirror(
        disk,
        pod,
        k8s::PodStatus { container_statuses: Some(vec![container]), ..Default::default() },
    )
}

fn mirror(disk: &Disk, pod: &Pod, status: k8s::PodStatus) -> Mirror {
    let mut mirror = Box::new(k8s::Pod { status: Some(status), ..Default::default() });
    mirror.metadata.annotations =
        disk.record.as_ref().filter(|_| !pod.is_foreign()).map(|record| {
            let marks = [(REVISION_ANNOTATION, &pod.revision), (TOKEN_ANNOTATION, &record.token)];
            marks.map(|(key, value)| (key.to_owned(), value.clone())).into()
        });
    Mirror::Found(mirror)
}
