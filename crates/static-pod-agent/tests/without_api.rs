//! The program, started while the API is down for the very change that it made before.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

#[test]
fn it_rolls_back_from_its_stored_trial_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(drop));

    let kubeconfig = json!({
        "current-context": "down",
        "contexts": [{"name": "down", "context": {"cluster": "down"}}],
        "clusters": [{"name": "down", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
    });
    let trial = json!({
        "version": 1, "file": "kube-apiserver.yaml", "order": "demo/1", "previous": "old",
        "next": "new", "url": format!("{server}/readyz"), "since": "2020-01-01T00:00:00Z",
        "stage": "Begun",
    });
    for (name, content) in [
        ("kubeconfig", kubeconfig.to_string().as_str()),
        ("launcher", "a program"),
        ("manifests/.etcd.yaml.quorate-draft", "half"),
        ("manifests/kube-apiserver.yaml", "new"),
        ("state/_trials/kube-apiserver.yaml.json", &trial.to_string()),
        ("state/demo/tls/ca.crt", "a certificate"),
    ] {
        fs::create_dir_all(path(name).parent().unwrap()).unwrap();
        fs::write(path(name), content).unwrap();
    }
    let mut agent = Command::new(env!("CARGO_BIN_EXE_static-pod-agent"));
    agent.env_clear().env("KUBECONFIG", path("kubeconfig")).env("NODE_NAME", "n1");
    agent.arg("--listen=127.0.0.1:0").stderr(File::create(path("log")).unwrap());
    for (flag, name) in [
        ("--manifest-dir", "manifests"),
        ("--state-dir", "state"),
        ("--kubeadm-data-dir", "etcd"),
        ("--pki-dir", "pki"),
        ("--launcher", "launcher"),
    ] {
        agent.arg(flag).arg(path(name));
    }
    let mut agent = agent.spawn().unwrap();

    let read = |name| fs::read_to_string(path(name)).unwrap();
    let deadline = Instant::now() + Duration::from_secs(90);
    while read("manifests/kube-apiserver.yaml") == "new"
        && agent.try_wait().unwrap().is_none()
        && Instant::now() < deadline
    {
        thread::sleep(Duration::from_millis(50));
    }
    agent.kill().unwrap();
    agent.wait().unwrap();
    assert_eq!(read("manifests/kube-apiserver.yaml"), "old", "{}", read("log"));
    assert_eq!(fs::read_dir(path("manifests")).unwrap().count(), 1);
    assert_eq!(read("state/_bin/launcher"), "a program");
}
