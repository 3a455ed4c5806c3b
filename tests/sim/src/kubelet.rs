//! Runs each Pod's container: the launcher's own decision, and then the model of etcd.

use std::rc::Rc;

use quorate_cert_signer::decide::{Ca, Terms};
use quorate_core::{Cause, Medium, Problem, ProblemReason};
use quorate_launcher::{Data, Decision, Facts, Owner, Permit, Start, Verdict, VerdictKind};

use crate::{
    Millis,
    api::{Pod, PodStatus},
    etcd::Image,
    source::Unreadable,
    world::{Actor, World},
};

/// How often readiness is probed while it may change.
const PROBE_PERIOD: Millis = 1000;
/// How long after the last change to a member or a node it may.
const UNSETTLED: Millis = 3000;

/// A volume or a tmpfs.
#[derive(Clone, Copy, Default)]
pub struct Disk {
    pub store: Option<usize>,
    pub ticket: bool,
    pub has_identity: bool,
    pub foreign: bool,
    pub damaged: bool,
    /// Whether the damage passes the launcher, and only etcd finds it.
    pub is_subtle: bool,
}

/// A Pod on its node.
pub struct Sandbox {
    pub node: usize,
    /// As the kubelet last heard of it.
    pub pod: Rc<Pod>,
    pub status: PodStatus,
    container: Container,
    /// The marker in the disk-backed emptyDir.
    pub permit_used: bool,
    /// etcd reads its files of CAs only as it starts.
    pub loaded_cas: Option<Terms<Ca>>,
    /// What a founder has read from its source.
    draft: Option<Image>,
    backoff: Millis,
}

#[derive(Clone, Copy, PartialEq)]
enum Container {
    StartsAt(Millis),
    AwaitsPermit,
    Etcd,
}

impl World {
    pub fn run_kubelets(&mut self) {
        for (name, pod) in self.api.pods.clone().iter() {
            let Some(node) = pod.node.filter(|node| self.nodes[*node].has_kubelet()) else {
                continue;
            };
            let online = self.nodes[node].reaches_api();
            if self.is_static() {
                if online {
                    self.run_guard(name, pod);
                }
                continue;
            }
            if online && pod.terminating {
                self.tear_down(name, pod);
                continue;
            }
            let known = self.sandboxes.remove_entry(name);
            let new = || (name.clone(), Sandbox::new(node, pod, self.now));
            let Some((key, mut sandbox)) = known.or_else(|| online.then(new)) else { continue };
            if online {
                sandbox.pod = pod.clone();
            }
            self.advance_sandbox(name, &mut sandbox);
            if online && sandbox.status != pod.status {
                self.edit_pod(name, |pod| pod.status = sandbox.status.clone());
            }
            self.sandboxes.insert(key, sandbox);
        }
        let changed = self.nodes.iter().map(|node| node.since).fold(self.written_at, Millis::max);
        if self.now < changed.max(self.witness.harmed_at) + UNSETTLED {
            self.wake_at(Actor::Kubelet, self.now + PROBE_PERIOD);
        }
    }

    pub fn advance_sandbox(&mut self, name: &str, sandbox: &mut Sandbox) {
        self.run_container(name, sandbox);
        sandbox.status.running = !matches!(sandbox.container, Container::StartsAt(_));
        sandbox.status.ready = self.etcd.serves(name).is_some();
    }

    fn tear_down(&mut self, name: &str, pod: &Pod) {
        note!(self, "{name}: its Pod is gone");
        if pod.ousted {
            self.witness.harmed_at = self.now;
        }
        self.etcd.stop(name);
        self.sandboxes.remove(name);
        if pod.config.medium == Medium::Memory {
            self.disks.remove(name);
        }
        self.put_pod(name, None);
    }

    /// The Pod keeps its UID and its emptyDir, and loses its address and its tmpfs.
    pub fn cut_power(&mut self, name: &str) {
        self.etcd.stop(name);
        let Some(sandbox) = self.sandboxes.get_mut(name) else { return };
        (sandbox.container, sandbox.backoff) = (Container::StartsAt(self.now), 0);
        sandbox.status.ip = None;
        if sandbox.pod.config.medium == Medium::Memory {
            self.disks.remove(name);
        }
    }

    fn run_container(&mut self, name: &str, sandbox: &mut Sandbox) {
        if sandbox.status.ip.is_none() {
            sandbox.status.ip = Some(self.unique().to_string());
        }
        match sandbox.container {
            Container::Etcd if self.etcd.servers.contains_key(name) => {
                if self.etcd.serves(name).is_some() {
                    (sandbox.status.trouble, sandbox.backoff) = (None, 0);
                }
            }
            Container::Etcd => sandbox.exit(self.now, None),
            Container::StartsAt(time) if self.now < time => {}
            _ if sandbox.pod.config.image.is_some() => {
                let trouble = Problem::new(ProblemReason::ImagePullFailed, "no such image");
                sandbox.status.trouble = Some(trouble);
                return;
            }
            Container::StartsAt(_) if !self.is_static() && self.lacks_draft(name, sandbox) => {
                self.prepare(name, sandbox);
            }
            Container::AwaitsPermit if sandbox.pod.permit == Permit::Pending => {}
            Container::StartsAt(_) | Container::AwaitsPermit => self.launch(name, sandbox),
        }
        if let Container::StartsAt(time) = sandbox.container {
            self.wake_at(Actor::Kubelet, time);
        }
    }

    fn lacks_draft(&self, name: &str, sandbox: &Sandbox) -> bool {
        sandbox.pod.has_source
            && sandbox.draft.is_none()
            && !sandbox.permit_used
            && self.disks.get(name).is_none_or(|disk| disk.store.is_none())
    }

    /// A founder reads its source. A Pod does so in an init container, which needs no permit.
    fn prepare(&mut self, name: &str, sandbox: &mut Sandbox) {
        let read = self.read_source(&sandbox.pod.config, sandbox.node);
        note!(self, "{name} reads its source: {read:x?}");
        match read {
            Ok(image) => {
                (sandbox.draft, sandbox.status.trouble) = (Some(image), None);
                sandbox.container = Container::StartsAt(self.now + self.dice.within(1..3000));
            }
            Err(Unreadable::ForGood) => {
                sandbox.exit(self.now, Some(Verdict::new(VerdictKind::SourceUnusable, "ruined")));
            }
            Err(Unreadable::ForNow) => {
                sandbox.exit(self.now, None);
                sandbox.status.trouble.iter_mut().for_each(|trouble| {
                    *trouble = Problem::new(ProblemReason::RestoreFailed, "it cannot be read");
                });
            }
        }
    }

    fn launch(&mut self, name: &str, sandbox: &mut Sandbox) {
        let mut disk = self.disks.get(name).copied().unwrap_or_default();
        let permit = sandbox.pod.permit;
        let decision = quorate_launcher::decide(&Facts {
            permit,
            permit_used: sandbox.permit_used,
            ticket: disk.ticket,
            owner: match disk {
                Disk { foreign: true, .. } => Owner::Other("another cluster"),
                Disk { has_identity: true, .. } => Owner::Us,
                // No launcher runs there, but etcd too starts only on sound data.
                _ if sandbox.pod.is_foreign() => Owner::Us,
                _ => Owner::Nobody,
            },
            data: match disk.store {
                Some(_) if disk.damaged && !disk.is_subtle => Data::Damaged("a torn log"),
                Some(_) => Data::Log,
                None => Data::Empty,
            },
        });
        note!(self, "{name} on n{}: launcher says {decision:?}", sandbox.node);
        self.check_launch(name, disk, &decision);
        sandbox.status.verdict = None;
        let start = match decision {
            Decision::Refuse(verdict) => return sandbox.exit(self.now, Some(verdict)),
            Decision::Wait => return sandbox.container = Container::AwaitsPermit,
            Decision::Start(start) => start,
        };
        if self.lacks_draft(name, sandbox) {
            return self.prepare(name, sandbox);
        }
        sandbox.permit_used |= permit != Permit::Withheld;
        let flags_work = !sandbox.pod.config.etcd.extra_args.iter().any(|flag| flag == "--bad");
        if start == Start::First {
            self.check_first_start(name);
            disk.store = self.bootstrap(name, sandbox, flags_work);
            (disk.ticket, disk.has_identity) = (disk.store.is_none(), true);
            self.disks.insert(name.to_owned(), disk);
        }
        if disk.damaged && flags_work {
            sandbox.exit(self.now, None);
            sandbox
                .status
                .trouble
                .iter_mut()
                .for_each(|trouble| trouble.reason = ProblemReason::DataRefused);
            return;
        }
        let config = &sandbox.pod.config;
        let can_read = |store: &usize| {
            self.etcd.logs[self.etcd.stores[*store].log].minor <= config.version.minor
        };
        let Some(store) = disk.store.filter(|store| flags_work && can_read(store)) else {
            note!(self, "{name}: etcd exits");
            return sandbox.exit(self.now, None);
        };
        if config.restart_reason.as_ref().is_some_and(|reason| reason.cause == Cause::Defragment) {
            self.etcd.defragment(store);
        }
        self.witness.had_data.insert(name.to_owned(), self.etcd.stores[store].id);
        let lag = if self.dice.percent(10) { 7000 } else { 0 } + self.dice.within(0..800);
        self.etcd.start(name, store, sandbox.pod.config.version, lag);
        self.etcd.set_linked(name, self.nodes[sandbox.node].reaches_peers());
        sandbox.container = Container::Etcd;
        sandbox.loaded_cas =
            self.ca_files(name, sandbox.node).filter(|_| !sandbox.pod.is_foreign());
    }

    fn bootstrap(&mut self, name: &str, sandbox: &Sandbox, flags_work: bool) -> Option<usize> {
        let start = sandbox.pod.first_start.as_ref()?;
        if let Some(image) = sandbox.draft {
            self.check_restore(name, sandbox.pod.config.survivor.is_some());
            return self.etcd.restore(image, start.token.as_ref()?, &self.peer_url(name));
        }
        flags_work.then_some(())?;
        let peers: Vec<_> = start.peers.iter().map(|peer| peer.url.clone()).collect();
        let own = self.peer_url(name);
        match &start.token {
            Some(token) => self.etcd.found(token, &peers, &own),
            None if self.nodes[sandbox.node].reaches_peers() => self.etcd.join(&peers, &own),
            None => None,
        }
    }
}

impl Sandbox {
    pub fn new(node: usize, pod: &Rc<Pod>, now: Millis) -> Self {
        Self {
            node,
            pod: pod.clone(),
            status: PodStatus::default(),
            container: Container::StartsAt(now),
            permit_used: false,
            loaded_cas: None,
            draft: None,
            backoff: 0,
        }
    }

    /// The first restart comes at once, and the later ones after 10 s, doubling to 300 s.
    fn exit(&mut self, now: Millis, verdict: Option<Verdict>) {
        self.container = Container::StartsAt(now + self.backoff.max(200));
        self.status.restarts += 1;
        self.status.trouble = (self.backoff > 0)
            .then(|| Problem::new(ProblemReason::StartFailed, "the container keeps exiting"));
        self.status.verdict = verdict;
        self.backoff = (self.backoff * 2).clamp(10_000, 300_000);
    }
}
