//! A real etcd on loopback.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use xtask::tools;

pub struct Member {
    process: Child,
    pub folder: TempDir,
    etcdctl: PathBuf,
    pub address: SocketAddr,
}

impl Member {
    /// Each test has a `number`, and so an address whose ports no other can take.
    pub fn start(version: &str, number: u8) -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), version, number)
    }

    pub fn start_in(folder: TempDir, version: &str, number: u8) -> Self {
        let programs = tools::etcd(version).unwrap();
        let [.., high, low] = std::process::id().to_be_bytes();
        let ip = Ipv4Addr::new(127, high, low, number);
        let listeners = [(); 2].map(|()| TcpListener::bind((ip, 0)).unwrap());
        let [address, peer] = listeners.map(|listener| listener.local_addr().unwrap());
        let process = Command::new(programs.etcd)
            .arg("--data-dir")
            .arg(folder.path())
            .args([
                "--unsafe-no-fsync",
                "--bcrypt-cost=4",
                "--heartbeat-interval=20",
                "--election-timeout=100",
            ])
            .arg(format!("--listen-client-urls=http://{address}"))
            .arg(format!("--advertise-client-urls=http://{address}"))
            .arg(format!("--listen-peer-urls=http://{peer}"))
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let member = Self { process, folder, etcdctl: programs.etcdctl, address };
        member.ctl(&["get", "any"], "");
        member
    }

    pub fn ctl(&self, words: &[&str], input: &str) {
        let mut etcdctl = Command::new(&self.etcdctl)
            .arg(format!("--endpoints=http://{}", self.address))
            .args(["--dial-timeout=60s", "--command-timeout=60s"])
            .args(words)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        etcdctl.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        assert!(etcdctl.wait().unwrap().success(), "etcdctl {words:?} failed");
    }

    /// Starts from a snapshot, as a founder does.
    pub fn restore(snapshot: &Path, version: &str, number: u8) -> Self {
        let (mut etcdutl, folder) =
            (Command::new(tools::etcd(version).unwrap().etcdutl), tempfile::tempdir().unwrap());
        etcdutl.args(["snapshot", "restore", "--bump-revision=1000000", "--mark-compacted"]);
        let output = etcdutl.arg(snapshot).arg("--data-dir").arg(folder.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Self::start_in(folder, version, number)
    }

    pub async fn client(&self) -> etcd_client::Client {
        etcd_client::Client::connect([self.address.to_string()], None).await.unwrap()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        // It fails only if etcd has ended.
        let _ = xtask::process::kill_with_children(&mut self.process);
    }
}
