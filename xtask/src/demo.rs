//! `cargo xtask demo`: from nothing to a kube-apiserver that runs on a cluster of Quorate's.

use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};

use crate::images::{self, Profile};
use crate::lab::{self, Lab, Shape};
use crate::process::{Run, wait_for};
use crate::stage::stage;
use crate::{apiserver, cargo, files, install, interrupt, tools};

const NAMESPACE: &str = "default";

/// Uses the lab that is up, or starts one. Only Ctrl-C takes a lab that it started down again.
pub fn run(profile: Profile) -> Result<()> {
    lab::check_host()?;
    stage("Get the tools", tools::install_all)?;
    let archive = stage("Build the image", || images::build(profile))?;
    let (lab, is_ours) = match Lab::attach() {
        Ok(lab) => (lab, false),
        Err(_) => (stage("Start the lab", || Lab::up(Shape::default()))?, true),
    };
    let outcome = show(&lab, &archive);
    if outcome.is_err() && is_ours && interrupt::requested() {
        stage("Remove the lab", Lab::down)?;
        return outcome;
    }
    outcome
        .inspect_err(|_| install::print_diagnostics(&lab))
        .context("the demo stopped; its lab stays up until `cargo xtask lab down`")
}

fn show(lab: &Lab, archive: &Path) -> Result<()> {
    stage("Install Quorate", || install::install_archive(lab, archive))?;
    stage("Create the EtcdCluster `demo`", || create_cluster(lab))?;
    let kubeconfig = stage("Start a kube-apiserver on it", || apiserver::start(lab, NAMESPACE))?;
    stage("Write and read through that API server", || write_and_read(lab, &kubeconfig))?;
    println!(
        "\n{}\n\
         The lab is still running. As root:\n\n  \
         cargo xtask lab run kubectl get etcdclusters,etcdmembers,pods\n  \
         cargo xtask lab run kubectl scale etcdcluster demo --replicas 5\n\n\
         The API server that keeps its data in `demo`:\n\n  \
         cargo xtask lab run kubectl --kubeconfig {} get configmap hello -o yaml\n\n\
         To stop and remove it all:\n\n  \
         cargo xtask lab down",
        lab.kubectl(&["get", "etcdclusters,etcdmembers", "-n", NAMESPACE])?,
        kubeconfig.display()
    );
    Ok(())
}

fn create_cluster(lab: &Lab) -> Result<()> {
    let manifest = files::read(cargo::root().join("deploy/examples/demo.yaml"))?;
    lab.apply(NAMESPACE, &manifest)?;
    wait_for("it to be ready", Duration::from_secs(300), || {
        let cluster = lab.kubectl(&["get", "etcdcluster/demo", "-n", NAMESPACE, "-ojson"])?;
        let cluster: serde_json::Value = serde_json::from_str(&cluster)?;
        let mut conditions = cluster["status"]["conditions"].as_array().into_iter().flatten();
        let ready = conditions.find(|it| it["type"] == "Ready").context("it has no status yet")?;
        ensure!(ready["status"] == "True", "{}", ready["message"].as_str().unwrap_or_default());
        Ok(())
    })
}

fn write_and_read(lab: &Lab, kubeconfig: &Path) -> Result<()> {
    // The time tells this write from that of an earlier demo in the same lab.
    let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
    let written = format!("stored in etcd at {now}");
    let object = serde_json::json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "hello"},
        "data": {"message": written},
    });
    apiserver::kubectl(lab, kubeconfig)?
        .args(["apply", "--server-side", "--validate=false", "--filename=-"])
        .read_with_input(&object.to_string())?;
    let read = apiserver::kubectl(lab, kubeconfig)?
        .args(["get", "configmap", "hello", "-ojsonpath={.data.message}"])
        .read()?;
    ensure!(read == written, "wrote {written:?} but read {read:?}");
    eprintln!("    ConfigMap hello says: {read}");
    Ok(())
}
