//! A node's files, and what the kubelet and the agent's watchdog do with them, with or without an API.

use std::{rc::Rc, time::Duration};

use jiff::Timestamp;
use quorate_core::{FirstStart, Role};
use quorate_launcher::{Identity, Permit, settings::PENDING};
use quorate_static_pod_agent::{
    Disk, Home, Trial,
    manifest::{Found, Kind, Kubeadm},
    trial::{Answer, Seen, Stage},
};

use crate::{
    Millis,
    api::Pod,
    kubelet::Sandbox,
    world::{Actor, World},
};

/// The agent's default for --rollback-seconds.
const ROLLBACK: Millis = 180_000;

/// What a node has of the cluster.
#[derive(Default)]
pub struct Files {
    /// As the agent reads them.
    pub disk: Disk,
    /// The name under which the model keeps the node's data and its static pod.
    pub member: String,
    /// Whom the data's identity file names, once it has one.
    pub identity: Option<Identity>,
    /// What the file of peers stands for.
    pub first_start: Option<Rc<FirstStart>>,
    /// Each manifest that has been here, and what it runs.
    pub manifests: Vec<(Found, Rc<Pod>)>,
    /// When the kubelet will notice that the manifest changed, and for which order it did.
    pub swap: Option<(Millis, u64)>,
}

impl Files {
    /// Those of a node on which kubeadm runs etcd, with one flag of the user's own.
    pub fn of_kubeadm(member: &str, peer_url: &str, pod: Rc<Pod>) -> Self {
        let own_args = vec!["--snapshot-count=5".to_owned()];
        let kind = Kind::Kubeadm(Kubeadm { name: None, peer_url: peer_url.to_owned(), own_args });
        let (text, etcd) = ("kubeadm's".to_owned(), Some(pod.config.version));
        let found = Found { text, modified: Timestamp::UNIX_EPOCH, etcd, kind };
        let disk = Disk { manifest: Some(found.clone()), ..Disk::default() };
        Self { disk, member: member.to_owned(), manifests: vec![(found, pod)], ..Self::default() }
    }

    pub fn define(&mut self, home: &Home, text: String, pod: Pod, now: Timestamp) {
        self.manifests.push((Found::new(home, text, now), Rc::new(pod)));
    }

    pub fn defined(&self, text: &str) -> Option<&(Found, Rc<Pod>)> {
        self.manifests.iter().rfind(|(found, _)| found.text == text)
    }

    /// Deletes the keys, the trial and the launcher's folder.
    pub fn clear_state(&mut self) {
        let Disk { record, manifest, archives, .. } = std::mem::take(&mut self.disk);
        self.disk = Disk { record, manifest, archives, ..Disk::default() };
        self.first_start = None;
    }

    fn permit(&self) -> Permit {
        match (self.disk.permit.as_deref(), &self.disk.record) {
            (Some(PENDING), _) => Permit::Pending,
            (Some(token), Some(record)) if token == record.token => Permit::Granted,
            _ => Permit::Withheld,
        }
    }
}

impl World {
    pub fn run_manifests(&mut self) {
        for node in self.site.files.keys().copied().collect::<Vec<_>>() {
            if self.nodes[node].has_kubelet() {
                self.watch_member_trial(node);
                self.swap_pod(node);
            }
        }
        let placed = self.sandboxes.keys().filter(|name| self.site.homes.contains_key(*name));
        for name in placed.cloned().collect::<Vec<_>>() {
            self.run_static_pod(name);
        }
        self.watch_api_server_trials();
        if self.has_api() {
            self.update_mirrors();
        }
    }

    /// Writes or removes the manifest, for the order with this serial.
    pub fn put_manifest(&mut self, node: usize, text: Option<&str>, serial: u64) {
        let Some(files) = self.site.files.get_mut(&node) else { return };
        files.disk.manifest = text.and_then(|text| Some(files.defined(text)?.0.clone()));
        files.swap.get_or_insert((self.now + self.dice.within(1..2500), serial));
        self.wake(Actor::Kubelet);
    }

    /// The permit and the peers are files, which a running launcher reads too.
    pub fn deliver_permit(&mut self, node: usize) {
        let files = &self.site.files[&node];
        if let Some(sandbox) = self.sandboxes.get_mut(&files.member) {
            let pod = Rc::make_mut(&mut sandbox.pod);
            (pod.permit, pod.first_start) = (files.permit(), files.first_start.clone());
            self.wake(Actor::Kubelet);
        }
    }

    /// The watchdog's own decision on a change to a manifest that now holds `current`.
    pub(super) fn advance_trial(
        &mut self,
        trial: &Trial,
        current: Option<&String>,
        replaced: bool,
        answer: Answer,
    ) -> Option<Stage> {
        let seen = Seen { replaced, answer, in_doubt: false, now: self.timestamp(self.now) };
        let stage = trial.next_stage(current, seen, Duration::from_millis(ROLLBACK));
        if matches!(stage, Some(Stage::Begun | Stage::Replaced)) {
            let age = seen.now.duration_since(trial.since).as_millis() as Millis;
            self.wake_at(Actor::Kubelet, self.now + ROLLBACK.saturating_sub(age).max(1));
        } else {
            self.wake(Actor::Runner);
        }
        stage
    }

    fn watch_member_trial(&mut self, node: usize) -> Option<()> {
        let files = &self.site.files[&node];
        let mut trial = files.disk.trial.as_ref().filter(|trial| trial.is_open())?.clone();
        let (name, current) = (files.member.clone(), files.disk.manifest.clone().map(|it| it.text));
        let running = self.sandboxes.get(&name).filter(|sandbox| sandbox.status.running);
        let answer = match running {
            Some(_) if self.etcd.serves(&name).is_some() => Answer::Ready,
            Some(_) => Answer::Unready,
            None => Answer::Refused,
        };
        let restart = trial.restart.as_ref()?;
        let launcher = running.filter(|it| !it.pod.is_foreign()).map(|it| &it.pod.revision);
        let replaced = launcher == Some(&restart.revision).filter(|_| !restart.hands_back);
        let stage = self.advance_trial(&trial, current.as_ref(), replaced, answer);
        trial.stage = stage.unwrap_or(trial.stage);
        if trial.stage == Stage::Undoing {
            trial.stage = Stage::Undone;
            let has_log = self.disks.get(&name).is_some_and(|disk| disk.store.is_some());
            if has_log && current.as_ref() == Some(&trial.next) {
                note!(self, "{name}: its manifest is rolled back");
                self.count("outcome", "a manifest is rolled back");
                self.put_manifest(node, Some(&trial.previous), trial.order.parse().ok()?);
            }
        }
        self.site.files.get_mut(&node)?.disk.trial = stage.map(|_| trial);
        Some(())
    }

    fn swap_pod(&mut self, node: usize) -> Option<()> {
        let files = self.site.files.get_mut(&node)?;
        let (time, serial) = files.swap?;
        if self.now < time {
            self.wake_at(Actor::Kubelet, time);
            return None;
        }
        files.swap = None;
        let (name, manifest) = (files.member.clone(), files.disk.manifest.as_ref());
        let pod = manifest.and_then(|found| Some(files.defined(&found.text)?.1.clone()));
        let revision = pod.as_ref().map(|pod| &pod.revision);
        note!(self, "{name}: the kubelet swaps its Pod for {revision:?}");
        self.stop_static_pod(&name, serial);
        let before = self.sandboxes.remove(&name);
        self.wake(Actor::Runner);
        let mut sandbox = Sandbox::new(node, &pod?, self.now + self.dice.within(1..1500));
        sandbox.permit_used = before.is_some_and(|it| it.permit_used);
        self.sandboxes.insert(name, sandbox);
        self.deliver_permit(node);
        Some(())
    }

    fn run_static_pod(&mut self, name: String) -> Option<()> {
        self.sandboxes.get(&name).filter(|it| self.nodes[it.node].has_kubelet())?;
        let mut sandbox = self.sandboxes.remove(&name)?;
        // Whoever runs the old members shuts down one that has been removed.
        if self.site.old.contains(&name) && self.seat_of(&name).is_none() {
            self.etcd.stop(&name);
            return None;
        }
        let before = sandbox.status.clone();
        self.advance_sandbox(&name, &mut sandbox);
        if let Some(store) =
            self.etcd.store_of(&name).filter(|_| !self.site.ids.contains_key(&name))
        {
            self.site.ids.insert(name.clone(), store.id);
        }
        if sandbox.status != before {
            // The launcher's verdict is a file, which stays until etcd starts.
            let files = self.site.files.get_mut(&sandbox.node);
            if let Some(files) = files.filter(|_| !sandbox.pod.is_foreign()) {
                let earlier = files.disk.verdict.take().filter(|_| !sandbox.status.running);
                files.disk.verdict = sandbox.status.verdict.clone().or(earlier);
            }
            self.wake(Actor::Runner);
            self.wake_at(Actor::Kubelet, self.now + 1000);
        }
        self.sandboxes.insert(name, sandbox);
        Some(())
    }

    /// A guard Pod is ready while the etcd on its node is.
    pub fn run_guard(&mut self, name: &str, guard: &Pod) {
        let ready = self.etcd.serves(name).is_some() && guard.role == Some(Role::Voter);
        if guard.terminating {
            self.put_pod(name, None);
        } else if guard.status.ready != ready {
            self.edit_pod(name, |pod| pod.status.ready = ready);
        }
    }
}
