//! The agent on temporary folders. The tests play the planner, the kubelet, kubeadm and etcd.

mod adopting;
mod api_server;
mod handing_back;
mod joining;
mod recovering;
mod rendering;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use quorate_core::*;
use quorate_launcher::{DataFolder, presence};
use serde_json::json;
use tempfile::TempDir;

use crate::act::act;
use crate::decide::{self, Decision, Facts, Member, Step};
use crate::host::{Home, Host, text};
use crate::lookup::Lookups;
use crate::observe::Disk;
use crate::record::{Record, new_token};
use crate::render::authority::Authority;
use crate::{archive, tls};

const URL: &str = "https://10.0.0.1:2380";

struct Node {
    folder: TempDir,
    home: Home,
    ledger: Ledger,
    incarnation: &'static str,
    member: EtcdMember,
    lookups: Lookups,
    /// The lock of the launcher, or of kubeadm's etcd.
    process: Option<File>,
    ahead: SignedDuration,
}

impl Node {
    fn new(kubeadm: bool) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [manifest_dir, state_dir, kubeadm_data_dir, pki_dir] =
            ["manifests", "state", "etcd", "pki"].map(|name| {
                fs::create_dir(folder.path().join(name)).unwrap();
                folder.path().join(name)
            });
        let launcher = folder.path().join("launcher");
        fs::write(&launcher, "a program").unwrap();
        let host = Host { manifest_dir, state_dir, kubeadm_data_dir, pki_dir, launcher };
        let spec = json!({"cluster": "demo", "peerURL": URL, "node": "n1", "address": "10.0.0.1"});
        Self {
            home: host.home("demo", kubeadm).unwrap(),
            folder,
            ledger: Ledger::default(),
            incarnation: "life",
            member: EtcdMember::new("", serde_json::from_value(spec).unwrap()),
            lookups: Lookups::default(),
            process: None,
            ahead: SignedDuration::ZERO,
        }
    }

    /// Makes `name` the node's only member: a healthy voter, or without an ID a joiner.
    fn assign(&mut self, name: &str, id: Option<u64>) {
        let (id, kubeadm) = (id.map(MemberId), self.home.kubeadm);
        let host = HostConfig { kubeadm, ..HostConfig::default() };
        let config = EtcdClusterSpec::new(3, Version::new(6, 17)).member_config();
        let config = MemberConfig { host: Some(host), ..config };
        let (role, health, phase, first_start) = match id {
            Some(_) => (Some(Role::Voter), Health::Healthy, Phase::Active, None),
            None => (None, Health::Silent, Phase::Preparing, Some(json!({"peers": []}))),
        };
        let status = json!({
            "order": {"serial": 1, "action": "Run", "firstStart": first_start, "config": config},
            "etcd": EtcdView { id, role, health, phase },
        });
        self.member.metadata.name = Some(name.to_owned());
        self.member.status = serde_json::from_value(status).unwrap();
        let record =
            json!({"name": name, "id": id, "phase": phase, "since": "2020-01-01T00:00:00Z"});
        self.ledger.members = vec![serde_json::from_value(record).unwrap()];
    }

    fn status(&mut self) -> &mut EtcdMemberStatus {
        self.member.status.as_mut().unwrap()
    }

    fn order(&mut self) -> &mut Order {
        self.status().assignment.order.as_mut().unwrap()
    }

    fn view(&mut self) -> &mut EtcdView {
        self.status().assignment.etcd.as_mut().unwrap()
    }

    fn order_restart(&mut self, flag: &str) {
        self.order().serial += 1;
        self.order().config.etcd.extra_args = vec![flag.to_owned()];
        self.order().interruption = Some(Interruption::Restart);
    }

    fn facts<'a>(&'a self, disk: &'a Disk, token: &'a str) -> Facts<'a> {
        let Self { home, incarnation, ledger, lookups, .. } = self;
        Facts {
            home,
            incarnation,
            ledger,
            disk,
            lookups,
            token,
            now: Timestamp::now() + self.ahead,
        }
    }

    /// Takes one step, or reports. Nothing is kept in memory, so each step follows a crash.
    fn step(&mut self) -> Option<Step> {
        let (disk, token) = (Disk::read(&self.home).unwrap(), new_token());
        let (facts, member) = (self.facts(&disk, &token), Member::of(&self.member).unwrap());
        let decision = decide::decide(&facts, &member);
        if let Decision::Do(step) = decision {
            act(&self.home, &disk, &step, 2).unwrap();
            return Some(step);
        }
        let runtime = decide::report(&facts, &member, &decision);
        self.status().certificate_request = decide::request(&facts, &member, &runtime);
        self.status().runtime = Some(runtime);
        None
    }

    #[track_caller]
    fn settle(&mut self) -> Runtime {
        assert!((0..20).any(|_| self.step().is_none()), "it does not settle");
        self.member.runtime().unwrap().clone()
    }

    fn settle_unattended(&self, home: &Home) -> Decision {
        let step = |_| {
            let disk = Disk::read(home).unwrap();
            match decide::decide_unattended(&Facts { home, ..self.facts(&disk, "unused") }) {
                Decision::Do(step) => act(home, &disk, &step, 2).map(|()| None).unwrap(),
                decision => Some(decision),
            }
        };
        (0..20).find_map(step).unwrap()
    }

    fn problem(&mut self) -> Option<ProblemReason> {
        self.settle().problem.map(|problem| problem.reason)
    }

    fn loss(&mut self) -> Option<LossKind> {
        self.settle().loss.map(|loss| loss.kind)
    }

    fn authority(&self) -> Authority {
        Authority::keep(&self.home.host.pki_dir, true).unwrap()
    }

    /// Answers with certificates for the keys in `folder`.
    fn sign_keys_in(&mut self, folder: &Path) {
        let (authority, keys) = (self.authority(), tls::keep_keys(folder).unwrap());
        let [peer, server] = keys.map(|key| authority.issue(&key, "member", &["n1"]).unwrap());
        let issued =
            json!({"ca": authority.pem, "peerCA": authority.pem, "peer": peer, "server": server});
        let status = json!({"issued": issued, "notAfter": "2099-01-01T00:00:00Z"});
        self.status().certificate = serde_json::from_value(status).unwrap();
    }

    fn sign(&mut self) -> Runtime {
        self.settle();
        assert!(self.status().certificate_request.is_some());
        self.sign_keys_in(&self.home.tls());
        self.settle()
    }

    fn record(&self) -> Record {
        Record::load(&self.home).unwrap().unwrap()
    }

    fn manifest(&self) -> Option<String> {
        fs::read_to_string(self.home.manifest()).ok()
    }

    /// The kubelet starts the launcher of the manifest that is there now.
    fn launch(&mut self) {
        self.process = None;
        let found = Disk::read(&self.home).unwrap().manifest.unwrap();
        let ours = found.with_launcher().unwrap();
        let state = self.home.state(&ours.token);
        self.process = Some(presence::announce(&state, &ours.revision).unwrap());
    }

    /// Takes a joiner all the way to a voter.
    fn join(&mut self, name: &str, id: u64) {
        self.assign(name, None);
        self.sign();
        self.launch();
        write_data(&self.home, id);
        DataFolder::new(&self.home.data).stamp(&self.record().identity).unwrap();
        self.assign(name, Some(id));
        assert!(self.settle().ready);
    }

    fn archives(&self) -> Vec<String> {
        let archives = archive::list(&self.home).unwrap().into_iter();
        archives.map(|(_, path)| text(Path::new(path.file_name().unwrap()))).collect()
    }

    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        files(self.folder.path())
    }
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| match path.is_dir() {
        true => files(&path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    paths.flat_map(below).collect()
}

/// A database, and the head of a log that the member `id`, which is below 128, wrote.
fn write_data(home: &Home, id: u64) {
    let metadata = [0x08, id as u8];
    let sum = crc32c::crc32c(&metadata);
    let sum =
        [0, 7, 14, 21, 28].map(|shift| (sum >> shift) as u8 | if shift < 28 { 0x80 } else { 0 });
    let records = [vec![0x08, 4], [&[0x08, 1, 0x10][..], &sum, &[0x1a, 2], &metadata].concat()];
    let log = records.map(|record| [&(record.len() as u64).to_le_bytes()[..], &record].concat());
    for (file, content) in [("member/wal/0.wal", log.concat()), ("member/snap/db", vec![1])] {
        fs::create_dir_all(home.data.join(file).parent().unwrap()).unwrap();
        fs::write(home.data.join(file), content).unwrap();
    }
}

fn wipe(home: &Home) {
    fs::remove_dir_all(home.data.join("member")).unwrap();
}
