//! `render`, and real etcd on the manifest that it writes.

use std::net::TcpListener;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use clap::Parser;
use serde_json::Value;

use super::*;
use crate::render::Render;

fn render(node: &Node, flags: &str) -> anyhow::Result<String> {
    let root = text(node.folder.path());
    let line = format!(
        "render --cluster=demo --manifest-dir={root}/manifests --state-dir={root}/state \
         --pki-dir={root}/pki --launcher={root}/launcher {flags}"
    );
    Render::try_parse_from(line.split_whitespace())?.run()
}

const PLAIN: &str = "--address=10.0.0.1 --version=3.6.17";

#[test]
fn rendering_twice_changes_nothing_and_other_flags_are_refused_once_it_has_run() {
    let node = Node::new(false);
    let home = node.home.host.bootstrap_home("demo").unwrap();
    assert!(render(&node, PLAIN).unwrap().contains("--etcd-servers=https://10.0.0.1:2379"));
    write_data(&home, 1);
    DataFolder::new(&home.data).stamp(&Record::load(&home).unwrap().unwrap().identity).unwrap();
    let before = node.files();
    render(&node, PLAIN).unwrap();
    assert!(render(&node, "--address=10.0.0.2 --version=3.6.17").is_err());
    assert!(render(&node, "--address=10.0.0.1 --version=3.7.4").is_err());
    assert_eq!(node.files(), before);
}

#[test]
fn bad_flags_write_nothing() {
    let node = Node::new(false);
    let before = node.files();
    for flags in [
        "--address=0.0.0.0 --version=3.6.17",
        "--address=::1 --version=3.4.1",
        &format!("{PLAIN} --peer-port=2379"),
    ] {
        assert!(render(&node, flags).is_err(), "{flags}");
    }
    assert_eq!(node.files(), before);
}

#[test]
fn a_retired_first_member_is_set_aside_and_never_founded_again() {
    let mut node = Node::new(false);
    let home = node.home.host.bootstrap_home("demo").unwrap();
    render(&node, PLAIN).unwrap();
    write_data(&home, 1);
    node.settle_unattended(&home);
    assert!(home.manifest().exists());
    node.ledger.retired = vec![names::external_member(&PeerUrl(URL.to_owned()))];
    assert_eq!(node.settle_unattended(&home), Decision::Rest);
    assert!(!home.manifest().exists() && archive::list(&home).unwrap().len() == 1);
    assert!(render(&node, PLAIN).unwrap_err().to_string().contains("retired"));
}

#[test]
fn a_ca_with_a_key_in_the_forms_that_kubeadm_writes_is_kept() {
    for make in
        ["genrsa -traditional -out ca.key 2048", "ecparam -genkey -name prime256v1 -out ca.key"]
    {
        let node = Node::new(false);
        let pki = &node.home.host.pki_dir;
        for line in [make, "req -x509 -key ca.key -subj /CN=etcd-ca -out ca.crt"] {
            let output =
                Command::new("openssl").args(line.split(' ')).current_dir(pki).output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        let ca = fs::read_to_string(pki.join("ca.crt")).unwrap();
        render(&node, &format!("{PLAIN} --ca-dir={}", text(pki))).unwrap();
        let client = fs::read_to_string(pki.join("apiserver-etcd-client.crt")).unwrap();
        assert!(quorate_pki::Certificate::first(&client).unwrap().is_signed_by_any(&ca));
    }
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        xtask::process::kill_with_children(&mut self.0).unwrap();
    }
}

#[test]
fn each_etcd_serves_on_the_manifest_and_the_agent_can_tell_whose_data_it_is() {
    for version in xtask::tools::ETCD_VERSIONS {
        let (node, programs) = (Node::new(false), xtask::tools::etcd(version).unwrap());
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [client, peer, metrics] = listeners.map(|it| it.local_addr().unwrap().port());
        let ports = format!("--client-port={client} --peer-port={peer} --metrics-port={metrics}");
        render(&node, &format!("--address=127.0.0.1 --version={version} {ports}")).unwrap();

        let home = node.home.host.bootstrap_home("demo").unwrap();
        let pod: Value = serde_json::from_slice(&fs::read(home.manifest()).unwrap()).unwrap();
        serde_json::from_value::<k8s_openapi::api::core::v1::Pod>(pod.clone()).unwrap();
        let list = |key: &str| pod["spec"]["containers"][0][key].as_array().unwrap().iter();
        let log = node.folder.path().join("log");
        let mut etcd = Command::new(&programs.etcd);
        etcd.args(list("args").map(|it| it.as_str().unwrap())).stderr(File::create(&log).unwrap());
        etcd.envs(
            list("env").map(|it| (it["name"].as_str().unwrap(), it["value"].as_str().unwrap())),
        );
        let _etcd = Process(etcd.spawn().unwrap());

        let line = format!(
            "member list --endpoints=https://127.0.0.1:{client} --cacert=etcd/ca.crt \
             --cert=apiserver-etcd-client.crt --key=apiserver-etcd-client.key"
        );
        let mut etcdctl = Command::new(&programs.etcdctl);
        etcdctl.args(line.split(' ')).current_dir(&home.host.pki_dir);
        let deadline = Instant::now() + Duration::from_secs(90);
        let tries =
            std::iter::from_fn(|| (Instant::now() < deadline).then(|| etcdctl.output().unwrap()));
        let listed = tries.into_iter().find(|output| output.status.success());
        let listed = listed.unwrap_or_else(|| panic!("{}", fs::read_to_string(&log).unwrap()));
        let id = String::from_utf8(listed.stdout).unwrap().split(',').next().unwrap().parse().ok();
        let data = DataFolder::new(&home.data).survey().unwrap();
        assert!(
            id.is_some() && data.member_id.map(MemberId) == id && data.in_use,
            "{version}: {data:?}"
        );
    }
}
