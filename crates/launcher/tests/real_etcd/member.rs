//! One member on loopback, run through the launcher as the kubelet would run it.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Output},
    sync::atomic::{AtomicU8, Ordering},
    thread,
    time::{Duration, Instant},
};

use quorate_launcher::{Verdict, VerdictKind, settings::*};
use tempfile::TempDir;
use xtask::tools::Etcd;

pub const LAUNCHER: &str = env!("CARGO_BIN_EXE_launcher");
pub const UID: &str = "pod-1";

pub struct Member {
    pub env: BTreeMap<&'static str, String>,
    pub flags: Vec<&'static str>,
    folder: TempDir,
    programs: Etcd,
    client: String,
    process: Option<Child>,
}

/// Two free ports on an address that no other test uses, so they stay free across restarts.
fn addresses() -> [String; 2] {
    static NEXT: AtomicU8 = AtomicU8::new(2);
    let [.., high, low] = std::process::id().to_be_bytes();
    let ip = Ipv4Addr::new(127, high, low, NEXT.fetch_add(1, Ordering::Relaxed));
    let listeners = [(); 2].map(|()| TcpListener::bind((ip, 0)).unwrap());
    listeners.map(|listener| listener.local_addr().unwrap().to_string())
}

impl Member {
    /// A founder that lists only itself and has its permit.
    pub fn new(version: &str) -> Self {
        let programs = xtask::tools::etcd(version).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name).display().to_string();
        for name in ["volume/lost+found", "state", "info"] {
            fs::create_dir_all(path(name)).unwrap();
        }
        let [client, peer] = addresses();
        let env = BTreeMap::from([
            ("PATH", programs.etcd.parent().unwrap().display().to_string()),
            (INCARNATION, "first".to_owned()),
            (POD_UID, UID.to_owned()),
            (PERMIT, UID.to_owned()),
            (POD_INFO_DIR, path("info")),
            (STATE_DIR, path("state")),
            (VERDICT_FILE, path("verdict")),
            (ETCD_NAME, "a".to_owned()),
            (ETCD_DATA_DIR, path("volume/data")),
            (ETCD_PEER_URL, format!("http://{peer}")),
            (ETCD_INITIAL_CLUSTER, format!("a=http://{peer}")),
            ("ETCD_LISTEN_PEER_URLS", format!("http://{peer}")),
            ("ETCD_LISTEN_CLIENT_URLS", format!("http://{client}")),
            ("ETCD_ADVERTISE_CLIENT_URLS", format!("http://{client}")),
            ("ETCD_HEARTBEAT_INTERVAL", "20".to_owned()),
            ("ETCD_ELECTION_TIMEOUT", "100".to_owned()),
        ]);
        Self { env, flags: Vec::new(), folder, programs, client, process: None }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn client_address(&self) -> &str {
        &self.client
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    pub fn spawn(&mut self) {
        self.launch("run");
    }

    /// Runs the init container of a founder.
    pub fn prepare(&mut self) -> ExitStatus {
        self.launch("prepare");
        self.exit()
    }

    fn launch(&mut self, verb: &str) {
        self.kill();
        fs::write(self.path("verdict"), "").unwrap();
        let mut launcher = Command::new(LAUNCHER);
        launcher.arg(verb).args(&self.flags).env_clear().envs(&self.env);
        launcher.stderr(File::create(self.path("log")).unwrap());
        self.process = Some(launcher.spawn().unwrap());
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            xtask::process::kill_with_children(&mut process).unwrap();
        }
    }

    pub fn terminate(&mut self) -> ExitStatus {
        let id = self.process.as_ref().unwrap().id().to_string();
        assert!(Command::new("sh").args(["-c", "kill $0", &id]).status().unwrap().success());
        self.exit()
    }

    /// Swaps in a file of the downward API.
    pub fn publish(&self, name: &str, value: &str) {
        fs::write(self.path("draft"), value).unwrap();
        fs::rename(self.path("draft"), self.path("info").join(name)).unwrap();
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(90);
        while !holds(self) {
            assert!(Instant::now() < deadline, "never saw {what}:\n{}", self.log());
            thread::sleep(Duration::from_millis(20));
        }
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.process.as_mut().unwrap().try_wait().unwrap()
    }

    pub fn is_ready(&self) -> bool {
        Command::new(LAUNCHER).args(["probe", &self.client]).output().unwrap().status.success()
    }

    #[track_caller]
    pub fn await_ready(&mut self) {
        self.until("etcd ready", |member| member.status().is_some() || member.is_ready());
        assert_eq!(self.status(), None, "{}", self.log());
    }

    #[track_caller]
    pub fn start(&mut self) {
        self.spawn();
        self.await_ready();
    }

    #[track_caller]
    pub fn exit(&mut self) -> ExitStatus {
        self.until("the exit", |member| member.status().is_some());
        self.status().unwrap()
    }

    /// Waits for the exit, which must come before etcd serves.
    #[track_caller]
    pub fn verdict(&mut self) -> Option<VerdictKind> {
        self.until("the exit", |member| member.status().is_some() || member.is_ready());
        let status = self.status().expect("etcd serves");
        let message = fs::read_to_string(self.path("verdict")).unwrap();
        Verdict::from_termination(status.code()?, &message).map(|verdict| verdict.kind)
    }

    /// A start is refused, and leaves the volume as it was.
    #[track_caller]
    pub fn refuses(&mut self, kind: VerdictKind) {
        self.kill();
        let before = listing(&self.path("volume"));
        self.spawn();
        assert_eq!(self.verdict(), Some(kind), "{}", self.log());
        assert_eq!(listing(&self.path("volume")), before);
    }

    /// Runs etcd with no launcher, to show that a verdict was due.
    #[track_caller]
    pub fn etcd_itself_fails(&mut self) {
        let mut etcd = Command::new(&self.programs.etcd);
        etcd.env_clear().envs(&self.env).stderr(File::create(self.path("log")).unwrap());
        self.kill();
        self.process = Some(etcd.spawn().unwrap());
        self.until("the exit", |member| member.status().is_some() || member.is_ready());
        assert!(self.status().is_some_and(|status| !status.success()), "{}", self.log());
    }

    pub fn etcdctl(&self, arguments: &[&str]) -> Output {
        let mut etcdctl = Command::new(&self.programs.etcdctl);
        etcdctl.args(["--endpoints", &self.client, "--command-timeout=60s", "--dial-timeout=60s"]);
        etcdctl.args(arguments).output().unwrap()
    }

    pub fn put(&self, key: &str, value: &str) {
        let output = self.etcdctl(&["put", key, value]);
        assert!(output.status.success(), "{output:?}");
    }

    /// For a value that is too long for an argument.
    pub fn put_large_value(&self, key: &str, value: &str) {
        fs::write(self.path("value"), value).unwrap();
        let mut etcdctl = Command::new(&self.programs.etcdctl);
        etcdctl.args(["--endpoints", &self.client, "--command-timeout=60s", "--dial-timeout=60s"]);
        etcdctl.args(["--max-request-bytes=9000000", "put", key]);
        let output = etcdctl.stdin(File::open(self.path("value")).unwrap()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    pub fn get(&self, key: &str) -> String {
        let output = self.etcdctl(&["get", key, "--print-value-only"]);
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.kill();
    }
}

fn listing(path: &Path) -> Vec<String> {
    let metadata = fs::metadata(path).unwrap();
    let mut lines = vec![format!("{path:?} {} {:?}", metadata.len(), metadata.modified())];
    for entry in fs::read_dir(path).into_iter().flatten() {
        lines.extend(listing(&entry.unwrap().path()));
    }
    lines.sort();
    lines
}
