//! Each supported etcd runs on the flags and the environment of a Pod, moved to loopback.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Container;
use quorate_core::names::{self, secret_key::*};
use quorate_core::{Action, EtcdClusterSpec, EtcdMember, EtcdMemberSpec, Order};
use quorate_launcher::Permit;
use quorate_member_pods::{PodLabels, build::Blueprint};
use rcgen::{CertificateParams, DnType, KeyPair};
use serde_json::json;
use tempfile::TempDir;
use xtask::tools::{ETCD_3_5, ETCD_3_6, ETCD_3_7};

fn containers(version: &str) -> Vec<Container> {
    let mut config = EtcdClusterSpec::new(1, version.parse().unwrap()).member_config();
    config.metrics_tls = true;
    config.etcd = serde_json::from_value(json!({
        "autoCompaction": {"mode": "Periodic", "retention": "1h30m"},
        "extraArgs": ["--election-timeout=500"],
    }))
    .unwrap();
    let peer_url = names::peer_url("a", "apps");
    let first_start = json!({"token": "token", "peers": [{"name": "a", "url": peer_url}]});
    let first_start = serde_json::from_value(first_start).unwrap();
    let order = Order {
        serial: 1,
        action: Action::Run,
        publish: None,
        interruption: None,
        hang_up: None,
        first_start,
        config,
    };
    let spec = EtcdMemberSpec {
        cluster: "demo".to_owned(),
        peer_url,
        node: None,
        address: None,
        replicas: 1,
    };
    let mut member = EtcdMember::new("a", spec);
    member.metadata.namespace = Some("apps".to_owned());
    let blueprint = Blueprint {
        member: &member,
        order: &order,
        incarnation: "life",
        joined: false,
        service_uid: None,
    };
    let pod = blueprint.pod(PodLabels { role: None, permit: Permit::Pending }, "quorate");
    pod.spec.unwrap().containers
}

/// Stands in for a Pod's files and network.
struct Sandbox {
    folder: TempDir,
    etcd: PathBuf,
    /// What stands in the Pod, and what stands for it here.
    moved: Vec<(String, String)>,
    processes: Vec<Child>,
}

impl Sandbox {
    fn new(version: &str, host: u8) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().display().to_string();
        let [.., high, low] = std::process::id().to_be_bytes();
        let ip = Ipv4Addr::new(127, high, low, host);
        let mut moved =
            vec![("/etc/quorate/tls".to_owned(), root.clone()), ("/var/lib/etcd".to_owned(), root)];
        let listeners =
            [2379, 2380, 2381, 2382, 2383].map(|port| (port, TcpListener::bind((ip, 0))));
        for (port, listener) in &listeners {
            let address = listener.as_ref().unwrap().local_addr().unwrap().to_string();
            let hosts = ["0.0.0.0", "127.0.0.1", "a.apps.svc"];
            moved.extend(hosts.map(|host| (format!("{host}:{port}"), address.clone())));
        }
        // Each certificate is its own CA, so a handshake shows which one was used.
        for (name, key_file, files) in [
            ("server", SERVER_KEY, &[SERVER_CERT, CA][..]),
            (&names::peer_common_name("life"), PEER_KEY, &[PEER_CERT, PEER_CA]),
            ("metrics", METRICS_KEY, &[METRICS_CERT]),
        ] {
            let key = KeyPair::generate().unwrap();
            let mut params = CertificateParams::new([ip.to_string()]).unwrap();
            params.distinguished_name.push(DnType::CommonName, name);
            let certificate = params.self_signed(&key).unwrap().pem();
            fs::write(folder.path().join(key_file), key.serialize_pem()).unwrap();
            for file in files {
                fs::write(folder.path().join(file), &certificate).unwrap();
            }
        }
        let etcd = xtask::tools::etcd(version).unwrap().etcd;
        Self { folder, etcd, moved, processes: Vec::new() }
    }

    fn here(&self, text: &str) -> String {
        self.moved.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
    }

    fn run(&mut self, container: &Container) {
        let mut etcd = Command::new(&self.etcd);
        etcd.env_clear().args(container.args.iter().flatten().map(|flag| self.here(flag)));
        for variable in container.env.iter().flatten() {
            etcd.envs(variable.value.as_ref().map(|value| (&variable.name, self.here(value))));
        }
        let log = File::options().create(true).append(true).open(self.folder.path().join("log"));
        self.processes.push(etcd.stderr(log.unwrap()).spawn().unwrap());
    }

    fn get(&self, url: &str, flags: &[&str]) -> Option<String> {
        let mut curl = Command::new("curl");
        curl.args(["--fail", "--silent", "--noproxy", "*", "--max-time", "20"]).args(flags);
        let output = curl.arg(self.here(url)).current_dir(&self.folder).output().unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    #[track_caller]
    fn await_page(&mut self, url: &str, flags: &[&str], text: &str) {
        let deadline = Instant::now() + Duration::from_secs(90);
        while !self.get(url, flags).is_some_and(|page| page.contains(text)) {
            let running = self.processes.iter_mut().all(|one| one.try_wait().unwrap().is_none());
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap();
            assert!(running && Instant::now() < deadline, "{url} never showed {text}:\n{log}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        for process in &mut self.processes {
            xtask::process::kill_with_children(process).unwrap();
        }
    }
}

fn check(version: &str, host: u8) {
    let mut pod = Sandbox::new(version, host);
    // The proxy must outlast a launcher that is still waiting, so it starts first.
    let [etcd, proxy] = &containers(version)[..] else { panic!("expected two containers") };
    pod.run(proxy);
    let trusting = ["--cacert", METRICS_CERT];
    pod.await_page("https://0.0.0.0:2381/proxy/metrics", &trusting, "go_goroutines");
    pod.run(etcd);
    pod.await_page("http://127.0.0.1:2382/readyz", &[], "ok");
    pod.await_page("https://0.0.0.0:2381/metrics", &trusting, "etcd_server_has_leader 1");

    let server = ["--cacert", CA, "--cert", SERVER_CERT, "--key", SERVER_KEY];
    pod.await_page("https://0.0.0.0:2379/version", &server, version);
    assert_eq!(pod.get("https://0.0.0.0:2379/version", &server[..2]), None);

    // The peer port offers HTTP/2 in its handshake, but does not speak it.
    let peer = ["--http1.1", "--cacert", PEER_CA, "--cert", PEER_CERT, "--key", PEER_KEY];
    pod.await_page("https://0.0.0.0:2380/version", &peer, version);
    assert_eq!(pod.get("https://0.0.0.0:2380/version", &[&peer[..3], &server[2..]].concat()), None);
}

#[test]
fn etcd_3_5_runs_as_the_pod_says() {
    check(ETCD_3_5, 5);
}

#[test]
fn etcd_3_6_runs_as_the_pod_says() {
    check(ETCD_3_6, 6);
}

#[test]
fn etcd_3_7_runs_as_the_pod_says() {
    check(ETCD_3_7, 7);
}

#[test]
fn a_flag_is_known_to_be_lacking_exactly_where_etcd_refuses_it() {
    use quorate_core::etcd_flags::{lacking, translate};
    use xtask::tools::ETCD_VERSIONS;

    let run = |version, flags: &[String]| {
        let mut etcd = std::process::Command::new(xtask::tools::etcd(version).unwrap().etcd);
        let output = etcd.args(flags).output().unwrap();
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
    };
    let offered = ETCD_VERSIONS.map(|version| {
        let help = run(version, &["--help".to_owned()]);
        let words = help.lines().filter_map(|line| line.split_whitespace().next());
        let flags = words.filter_map(|word| match word.strip_suffix("=true|false") {
            Some(gate) => Some(format!("--feature-gates={gate}=true")),
            None => (word.starts_with("--") && !word.ends_with(')')).then(|| format!("{word}=1")),
        });
        flags.collect::<Vec<_>>()
    });
    let mut partial = offered.concat();
    partial.retain(|flag| !offered.iter().all(|flags| flags.contains(flag)));
    partial.sort();
    partial.dedup();
    assert!(partial.len() > 20);
    for (flag, version) in
        partial.iter().flat_map(|flag| ETCD_VERSIONS.map(|version| (flag, version)))
    {
        let (flags, release) = (std::slice::from_ref(flag), version.parse().unwrap());
        let said =
            run(version, &[translate(flags, release), vec!["--version".to_owned()]].concat());
        let is_refused =
            said.contains("provided but not defined") || said.contains("unrecognized feature");
        assert_eq!(lacking(flags, release).is_some(), is_refused, "{flag} on {version}");
    }
}
