//! What only the store can tell. The Pod that writes the log is asked, so no credential leaves it.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::{fs::File, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use quorate_core::{EtcdCluster, labels};
use quorate_workload::mover::{Change, Contents, FOLLOW};
use quorate_workload::pod::{is_running, named};

use crate::{
    api::{Session, full_name},
    cli,
    exit::Exit,
    out,
};

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// The EtcdCluster
    #[arg(value_parser = cli::cluster)]
    cluster: String,
    /// The key
    key: String,
    /// Every key that begins with it
    #[arg(long)]
    prefix: bool,
    /// A time with its zone, or how long ago
    #[arg(long, default_value = "1d", value_parser = cli::time, value_name = "TIME", allow_hyphen_values = true)]
    since: Timestamp,
    /// The file with the age key, if the log is encrypted
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
}

async fn mover(session: &Session, cluster: &EtcdCluster) -> Result<Command> {
    let pods = session
        .list(
            &session.beside::<Pod>(cluster),
            &format!("{}={}", labels::BACKUP_OF, cluster.name_any()),
        )
        .await?;
    let pod = pods.iter().find(|pod| {
        pod.metadata.deletion_timestamp.is_none() && named(pod, &[FOLLOW]).is_some_and(is_running)
    });
    let pod = pod.with_context(|| format!("no Pod writes a log of {} now", full_name(cluster)))?;
    let mut kubectl = session.exec(&pod.namespace().unwrap_or_default(), &pod.name_any(), FOLLOW);
    kubectl.arg("/usr/local/bin/snapshot-mover");
    Ok(kubectl)
}

pub async fn contents(session: &Session, cluster: &EtcdCluster) -> Result<Contents> {
    let output =
        mover(session, cluster).await?.arg("list").output().context("cannot run kubectl")?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default()
    );
    Ok(serde_json::from_slice(&output.stdout)?)
}

pub async fn run(session: &Session, flags: Flags) -> Result<Exit> {
    let cluster = session.cluster(Some(&flags.cluster)).await?;
    let open = |path: &PathBuf| {
        File::open(path).with_context(|| format!("cannot read {}", path.display()))
    };
    let key = flags.identity.as_ref().map(open).transpose()?.map_or(Stdio::null(), Stdio::from);
    let mut kubectl = mover(session, &cluster).await?;
    kubectl
        .args([
            "history".to_owned(),
            format!("--key={}", flags.key),
            format!("--since={}", flags.since),
        ])
        .args(flags.prefix.then_some("--prefix"));
    let mut child =
        kubectl.stdin(key).stdout(Stdio::piped()).spawn().context("cannot run kubectl")?;
    let mut changes = Vec::<Change>::new();
    for line in child.stdout.take().into_iter().flat_map(|lines| BufReader::new(lines).lines()) {
        changes.push(serde_json::from_str(&line?)?);
    }
    let status = child.wait()?;
    let row = |it: &Change| {
        [
            it.time.strftime("%Y-%m-%dT%H:%M:%S%.3fZ").to_string(),
            it.revision.to_string(),
            it.change.clone(),
            it.key.clone(),
        ]
    };
    out::result(session.flags.output, &serde_json::json!({"items": changes}), || {
        match changes.is_empty() {
            true => String::new(),
            false => out::table(["TIME", "REVISION", "CHANGE", "KEY"], changes.iter().map(row)),
        }
    })?;
    ensure!(status.success(), "the log could not be read to its end");
    if changes.is_empty() {
        out::note(format!(
            "the log has no change to that since {}",
            flags.since.strftime("%Y-%m-%dT%H:%M:%SZ")
        ));
    }
    Ok(Exit::Done)
}
