//! The script's lines, on etcd processes on loopback.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr, TcpListener},
    process::{Child, Command},
    time::{Duration, Instant},
};

use quorate_core::{ClusterId, MemberId, PeerUrl, Role, Version};
use quorate_etcd::{Connection, Error, ListedMember};
use quorate_launcher::settings;
use quorate_sim::etcd::Refusal;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};
use xtask::tools;

use crate::{Call, Data, FOUNDERS, Name, Reply, Source, Via, View, same};

const NAMES: [Name; 11] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "stranger"];
const SNAPSHOT: &str = "snapshot.db";
/// After this long, a read counts as not served.
const READ: Duration = Duration::from_secs(2);

pub struct Real {
    programs: tools::Etcd,
    version: Version,
    folder: TempDir,
    /// For clients and for peers.
    addresses: BTreeMap<Name, [SocketAddr; 2]>,
    processes: BTreeMap<Name, Child>,
    ids: BTreeMap<Name, MemberId>,
    cluster_ids: BTreeMap<Name, ClusterId>,
    /// The highest that a key has been given.
    revision: i64,
}

pub async fn eventually(place: &str, mut check: impl AsyncFnMut() -> Result<(), String>) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while let Err(difference) = check().await {
        assert!(Instant::now() < deadline, "{place}:\n{difference}");
        sleep(Duration::from_millis(50)).await;
    }
}

impl Real {
    pub fn new(release: &str) -> Self {
        let version: Version = release.parse().unwrap();
        // No other test has this address, so its ports stay free across restarts.
        let [.., high, low] = std::process::id().to_be_bytes();
        let ip = Ipv4Addr::new(127, high, low, 100 + version.minor as u8);
        let held = NAMES.map(|name| (name, [(); 2].map(|()| TcpListener::bind((ip, 0)).unwrap())));
        let addresses = held.map(|(name, pair)| (name, pair.map(|it| it.local_addr().unwrap())));
        Self {
            programs: tools::etcd(release).unwrap(),
            version,
            folder: tempfile::tempdir().unwrap(),
            addresses: addresses.into(),
            processes: BTreeMap::new(),
            ids: BTreeMap::new(),
            cluster_ids: BTreeMap::new(),
            revision: 0,
        }
    }

    fn url(&self, name: Name) -> PeerUrl {
        PeerUrl(format!("http://{}", self.addresses[name][1]))
    }

    async fn dial(&self, name: Name) -> Result<Connection, Error> {
        Connection::plain(self.addresses[name][0]).await
    }

    pub fn found(&mut self) {
        FOUNDERS.into_iter().for_each(|name| self.start_first(name, &FOUNDERS, "new"));
    }

    pub fn start_first(&mut self, name: Name, peers: &[Name], state: &str) {
        let peers: Vec<_> = peers.iter().map(|it| format!("{it}={}", self.url(it))).collect();
        self.start(
            name,
            &["--initial-cluster", &peers.join(","), "--initial-cluster-state", state],
        );
    }

    pub fn start(&mut self, name: Name, flags: &[&str]) {
        self.kill(name);
        let [client, peer] = self.addresses[name].map(|address| format!("http://{address}"));
        let mut etcd = Command::new(&self.programs.etcd);
        etcd.env_clear().current_dir(&self.folder).args(["--name", name, "--unsafe-no-fsync"]);
        etcd.args(["--listen-client-urls", &client, "--advertise-client-urls", &client]);
        etcd.args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer]);
        // As member-pods does.
        let learners = self.version.max_learners();
        etcd.args((learners > 1).then(|| format!("--max-learners={learners}"))).args(flags);
        etcd.stderr(File::create(self.folder.path().join(name)).unwrap());
        self.processes.insert(name, etcd.spawn().unwrap());
    }

    /// The launcher makes the data, as a founder's init container does. etcd then starts on it.
    pub fn rebuild(&mut self, name: Name, source: Source) {
        let data = |name| self.folder.path().join(format!("{name}.etcd"));
        let (state, url) = (self.folder.path().join(format!("{name}.state")), self.url(name).0);
        fs::create_dir(&state).unwrap();
        let mut launcher = Command::new(env!("CARGO_BIN_EXE_sim-launcher"));
        launcher.arg("prepare").env_clear().env("PATH", self.programs.etcd.parent().unwrap());
        let named =
            [settings::INCARNATION, settings::POD_UID, settings::ETCD_NAME, settings::ETCD_TOKEN];
        launcher.envs(named.map(|variable| (variable, name)));
        launcher.envs([settings::POD_INFO_DIR, settings::STATE_DIR].map(|it| (it, &state)));
        launcher.env(settings::VERDICT_FILE, state.join("verdict"));
        launcher.env(settings::ETCD_DATA_DIR, state.join("data"));
        launcher.env(settings::ETCD_INITIAL_CLUSTER, format!("{name}={url}"));
        launcher.env(settings::ETCD_PEER_URL, url);
        match source {
            Source::Survivor(survivor) => _ = launcher.env(settings::SURVIVOR, data(survivor)),
            Source::Snapshot => {
                fs::copy(self.folder.path().join(SNAPSHOT), state.join(settings::SEED_FILE))
                    .unwrap();
            }
        }
        let output = launcher.output().unwrap();
        assert!(output.status.success(), "{source:?}: {}", String::from_utf8_lossy(&output.stderr));
        fs::rename(state.join("data/restoring"), data(name)).unwrap();
        self.start(name, &[]);
    }

    pub async fn put(&mut self, name: Name, key: &str, place: &str) {
        let put = || self.etcdctl(name, &["put", key, "value"]).map(drop);
        eventually(place, async || same(put(), Ok(()))).await;
        let status = self.dial(name).await.unwrap().status().await.unwrap();
        self.revision = self.revision.max(status.revision);
    }

    pub fn take_snapshot(&self, name: Name) {
        self.etcdctl(name, &["snapshot", "save", SNAPSHOT]).unwrap();
    }

    pub async fn data(&self, name: Name, place: &str) -> Data {
        self.await_answer(name, place).await;
        let keys = self.etcdctl(name, &["get", "", "--prefix", "--keys-only"]).unwrap();
        let status = self.dial(name).await.unwrap().status().await.unwrap();
        Data {
            keys: keys.lines().filter(|key| !key.is_empty()).map(str::to_owned).collect(),
            has_founders_cluster_id: status.cluster_id == self.cluster_ids["a"],
            is_ahead: status.revision > self.revision,
        }
    }

    pub fn kill(&mut self, name: Name) {
        if let Some(mut process) = self.processes.remove(name) {
            xtask::process::kill_with_children(&mut process).unwrap();
        }
    }

    /// A joiner that runs has not joined yet. It exits if the list changes before it has read that.
    pub async fn await_answer(&self, name: Name, place: &str) {
        let answers = async || self.dial(name).await?.status().await.map(drop);
        eventually(place, async || same(answers().await, Ok(()))).await;
    }

    /// Enough entries that an election or two leave a dead learner within a tenth of the log.
    pub async fn write(&self, place: &str) {
        let everywhere = async || {
            let (voter, mut mark) = (self.dial("a").await?, 0);
            for _ in 0..100 {
                mark = voter.mark_log().await?;
            }
            voter.mark_log().await?;
            let mut arrived = true;
            for name in self.processes.keys() {
                arrived &= self.dial(name).await?.status().await?.applied_index >= mark;
            }
            Ok::<_, Error>(arrived)
        };
        eventually(place, async || same(everywhere().await, Ok(true))).await;
    }

    /// Asks until etcd replies as the model did. It may be slow to agree, but must never accept
    /// what the model refused.
    pub async fn expect(&self, via: Via, call: Call, expected: Reply, place: &str) {
        let mut may_have_landed = false;
        eventually(place, async || {
            let reply = self.ask(via, call).await;
            assert!(
                reply.is_err() || expected.is_ok(),
                "{place}: only the model says {expected:?}"
            );
            let is_repeat = matches!(
                reply,
                Err(Refusal::PeerUrlExists | Refusal::NotFound | Refusal::NotLearner)
            );
            may_have_landed |= reply == Err(Refusal::Unavailable) && expected.is_ok();
            if may_have_landed && is_repeat { Ok(()) } else { same(reply, expected) }
        })
        .await;
    }

    pub async fn ask(&self, via: Via, call: Call) -> Reply {
        self.send(via, call).await.map_err(|error| match error {
            Error::Unhealthy => Refusal::Unhealthy,
            Error::TooFewStarted => Refusal::NotEnoughStarted,
            Error::PeerUrlExists => Refusal::PeerUrlExists,
            Error::TooManyLearners => Refusal::TooManyLearners,
            Error::NoSuchMember => Refusal::NotFound,
            Error::NotLearner => Refusal::NotLearner,
            Error::LearnerBehind => Refusal::LearnerNotReady,
            Error::NotLeader => Refusal::NotLeader,
            Error::Other(text) if text.contains("bad leader transferee") => Refusal::BadTransferee,
            other => {
                println!("{call:?}: {other}");
                Refusal::Unavailable
            }
        })
    }

    async fn send(&self, via: Via, call: Call) -> Result<(), Error> {
        let via = match via {
            Via::Member(name) => name,
            Via::Leader => self.with_lead(true).await?,
            Via::Follower => self.with_lead(false).await?,
        };
        let connection = self.dial(via).await?;
        let id = |name| self.ids.get(name).copied().unwrap_or(MemberId(1));
        match call {
            Call::AddLearner(name) => connection.add_learner(&self.url(name)).await.map(drop),
            Call::AddVoter(name) => self
                .etcdctl(via, &["member", "add", name, "--peer-urls", &self.url(name).0])
                .map(drop),
            Call::Promote(name) => connection.promote(id(name)).await,
            Call::Remove(name) => connection.remove(id(name)).await,
            Call::MoveLeader(name) => connection.move_leader(id(name)).await,
        }
    }

    /// For the calls that Quorate never makes.
    fn etcdctl(&self, via: Name, arguments: &[&str]) -> Result<String, Error> {
        let mut etcdctl = Command::new(&self.programs.etcdctl);
        etcdctl.env_clear().current_dir(&self.folder);
        etcdctl.args(["--endpoints", &self.addresses[via][0].to_string()]);
        etcdctl.args(["--dial-timeout=60s", "--command-timeout=60s"]).args(arguments);
        let output = etcdctl.output().unwrap();
        let [reply, complaint] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it).into_owned());
        output.status.success().then_some(reply).ok_or(Error::Other(complaint))
    }

    async fn with_lead(&self, leads: bool) -> Result<Name, Error> {
        for name in FOUNDERS {
            let status = self.dial(name).await?.status().await?;
            if status.leader.is_some_and(|leader| (leader == status.id) == leads) {
                return Ok(name);
            }
        }
        Err(Error::NoLeader)
    }

    pub async fn view(&mut self) -> View {
        self.processes.retain(|_, process| process.try_wait().unwrap().is_none());
        let mut view = View::new();
        for name in self.processes.keys().copied().collect::<Vec<_>>() {
            let read = async {
                let connection = self.dial(name).await?;
                let list = connection.linearizable_members().await?;
                Ok::<_, Error>((list, connection.status().await?.cluster_id))
            };
            let served = timeout(READ, read).await.ok().and_then(Result::ok);
            let list = served.map(|(list, id)| {
                assert_eq!(
                    *self.cluster_ids.entry(name).or_insert(id),
                    id,
                    "the cluster ID changed"
                );
                list.iter().map(|entry| self.named(entry)).collect()
            });
            view.insert(name, list);
        }
        view
    }

    fn named(&mut self, entry: &ListedMember) -> (Name, Role) {
        let name = NAMES.into_iter().find(|name| entry.peer_urls == [self.url(name)]).unwrap();
        assert_eq!(*self.ids.entry(name).or_insert(entry.id), entry.id, "{name} changed its ID");
        (name, entry.role)
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        NAMES.into_iter().for_each(|name| self.kill(name));
        for name in NAMES.into_iter().filter(|_| std::thread::panicking()) {
            let log = fs::read_to_string(self.folder.path().join(name)).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            println!("{name}:\n{}", lines[lines.len().saturating_sub(5)..].join("\n"));
        }
    }
}
