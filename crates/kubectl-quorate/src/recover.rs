//! `recover`: the request that rebuilds a cluster without a quorum.

use anyhow::{Context, Result, bail};
use clap::Args;
use quorate_core::{EtcdCluster, condition};
use quorate_planner::ledger;
use serde_json::json;

use crate::{
    api::{Session, full_name},
    cli::{self, Consent, Subject},
    exit::Exit,
    follow, out, requests,
};

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    subject: Subject,
    /// Rebuild from this member [default: the one with the newest data]
    #[arg(long, value_parser = cli::member)]
    member: Option<String>,
    /// Rebuild from this file in the cluster's store, even if a member has survived
    #[arg(long, conflicts_with = "member")]
    file: Option<String>,
    /// Your word that these nodes are off or wiped, separated by commas
    #[arg(long, value_delimiter = ',', value_parser = cli::name, value_name = "NODES")]
    nodes_off: Vec<String>,
    #[command(flatten)]
    key: crate::rewind::Key,
    #[command(flatten)]
    consent: Consent,
}

pub async fn run(session: &Session, flags: Flags) -> Result<Exit> {
    let cluster = requests::running(session, &flags.subject.cluster).await?;
    let name = full_name(&cluster);
    let available = condition::find(&ledger(&cluster).conditions, condition::AVAILABLE);
    if let Some(doubt) = available.filter(|available| {
        available.reason == "Unreachable"
            && (flags.nodes_off.is_empty() || ledger(&cluster).outage.is_none())
    }) {
        bail!("{name} is not recovered: {}", doubt.message);
    }
    let outage = ledger(&cluster).outage.clone();
    let outage = outage.with_context(|| {
        format!("{name} has not lost its quorum, so there is nothing to recover")
    })?;
    if let Some(ready) = condition::find(&ledger(&cluster).conditions, condition::READY) {
        out::note(&ready.message);
    }
    // What was said about an earlier outage must not count for this one.
    let earlier = cluster.spec.requests.recover.clone().filter(|it| it.outage == outage);
    let identity = flags
        .key
        .identity_secret
        .or(earlier.as_ref().and_then(|it| it.identity_secret_name.clone()));
    let (mut member, mut file, mut nodes_off) =
        earlier.map(|it| (it.member, it.file, it.nodes_off)).unwrap_or_default();
    if flags.member.is_some() || flags.file.is_some() {
        (member, file) =
            (flags.member.map(|name| survivor(&cluster, &name)).transpose()?, flags.file);
    }
    nodes_off.extend(flags.nodes_off);
    nodes_off.sort();
    nodes_off.dedup();
    let source = member.as_deref().or(file.as_deref());
    let source = source.unwrap_or("the newest data in a survivor or in its backups");
    let question = format!(
        "Stop {name} for good, and rebuild it from {source}? Writes that are not in it are lost."
    );
    out::confirm(&flags.consent, &question)?;

    let request = json!({"outage": outage, "member": member, "file": file, "nodesOff": nodes_off, "identitySecretName": identity});
    let cluster = session.change(&cluster, json!({"requests": {"recover": request}})).await?;
    let is_done = |now: &EtcdCluster| match &ledger(now).recovery {
        Some(it) if it.outage.as_ref() == Some(&outage) => Ok(it.done && follow::is_ready(now)),
        _ if ledger(now).outage.as_ref() == Some(&outage) => Ok(false),
        _ => bail!("the quorum came back first, so nothing was rebuilt"),
    };
    let done = |now: &EtcdCluster| {
        let message = ledger(now).recovery.as_ref().and_then(|it| it.message.clone());
        message.unwrap_or_else(|| "rebuilt".to_owned())
    };
    follow::cluster(session, cluster, &flags.subject.waiting, is_done, done).await
}

/// Once a recovery has begun, the old members may have no record but its own.
fn survivor(cluster: &EtcdCluster, name: &str) -> Result<String> {
    let Some(recovery) = ledger(cluster).rebuilding() else {
        return Ok(requests::member(cluster, name)?.name.clone());
    };
    let all = || recovery.survivors.iter();
    let found: Vec<_> =
        all().filter(|it| it.member == name || it.node.as_deref() == Some(name)).collect();
    let [survivor] = found[..] else {
        let names: Vec<_> = all().map(|it| it.member.as_str()).collect();
        bail!("{name} is not one of the survivors, which are [{}]", names.join(", "));
    };
    Ok(survivor.member.clone())
}
