//! The verbs that ask for one piece of work on a cluster that serves.

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use jiff::Timestamp;
use kube::api::DeleteParams;
use quorate_core::{EtcdCluster, EtcdMember, Health, MemberRecord, Phase, condition};
use quorate_planner::ledger;
use serde_json::json;

use crate::{
    api::{Session, full_name},
    cli::{self, Consent, Subject},
    exit::Exit,
    follow::{self, is_ready},
    out,
};

#[derive(Args)]
pub struct Replace {
    #[command(flatten)]
    subject: Subject,
    /// The member, or its node
    #[arg(value_parser = cli::member)]
    member: String,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Args)]
pub struct MoveLeader {
    #[command(flatten)]
    subject: Subject,
    /// The voter that is to lead, or its node [default: Quorate chooses]
    #[arg(long, value_parser = cli::member)]
    to: Option<String>,
}

/// A request that waited would be carried out when nobody expects it.
pub async fn running(session: &Session, name: &str) -> Result<EtcdCluster> {
    let cluster = session.cluster(Some(name)).await?;
    let full = full_name(&cluster);
    ensure!(!cluster.spec.paused, "{full} is paused: run `kubectl quorate resume {name}` first");
    ensure!(cluster.spec.replicas > 0, "{full} is stopped: raise spec.replicas first");
    ensure!(cluster.metadata.deletion_timestamp.is_none(), "{full} is being deleted");
    Ok(cluster)
}

/// The member of that name, or else the only one on that node.
pub fn member<'a>(cluster: &'a EtcdCluster, name: &str) -> Result<&'a MemberRecord> {
    let all = || ledger(cluster).members.iter().filter(|it| !it.is_removed());
    let on_node: Vec<_> = all().filter(|it| it.node.as_deref() == Some(name)).collect();
    match (ledger(cluster).member(name), &on_node[..]) {
        (Some(member), _) | (None, &[member]) => Ok(member),
        (None, []) => {
            let names: Vec<_> = all().map(|it| it.name.as_str()).collect();
            bail!("{} has no member {name}: it has {}", full_name(cluster), names.join(", "))
        }
        (None, _) => bail!("the node {name} has several members: name one"),
    }
}

fn new_id() -> String {
    Timestamp::now().to_string()
}

fn warn_of_pause(cluster: &EtcdCluster) {
    if ledger(cluster).voters() <= 2 {
        out::note("with fewer than three voters, clients wait while a member is away");
    }
}

pub async fn restart(session: &Session, it: Subject) -> Result<Exit> {
    let cluster = running(session, &it.cluster).await?;
    warn_of_pause(&cluster);
    let cluster = session.change(&cluster, json!({"requests": {"restart": new_id()}})).await?;
    let is_done = |now: &EtcdCluster| {
        Ok(is_ready(now) && ledger(now).restart_request == now.spec.requests.restart)
    };
    follow::cluster(session, cluster, &it.waiting, is_done, |_| "every member has restarted".into())
        .await
}

pub async fn defragment(session: &Session, it: Subject) -> Result<Exit> {
    let cluster = running(session, &it.cluster).await?;
    warn_of_pause(&cluster);
    let cluster = session.change(&cluster, json!({"requests": {"defragment": new_id()}})).await?;
    let is_done = |now: &EtcdCluster| {
        let is_taken = ledger(now).defragment_request == now.spec.requests.defragment;
        if !is_ready(now) || !is_taken || ledger(now).members.iter().any(|it| it.defragment_due) {
            return Ok(false);
        }
        for member in ledger(now).members.iter().filter(|it| !it.is_external()) {
            // Status rounds these, and etcd keeps a little free.
            let size = member.db_size.unwrap_or(0);
            let free = size.saturating_sub(member.db_size_in_use.unwrap_or(size));
            let (name, shown) = (&member.name, out::bytes(free));
            ensure!(
                free < (size / 4).max(4 << 20),
                "{name} has had its turn, but {shown} are still free: see its log"
            );
        }
        Ok(true)
    };
    follow::cluster(session, cluster, &it.waiting, is_done, |_| {
        "every member is defragmented".into()
    })
    .await
}

pub async fn rotate_ca(session: &Session, it: Subject) -> Result<Exit> {
    let cluster = running(session, &it.cluster).await?;
    if let Some(rotation) = cluster.tls().and_then(|tls| tls.rotation.as_ref()) {
        let until = rotation.overlap_until.as_ref().map(|until| format!(" until {}", until.0));
        bail!(
            "a rotation is under way, at the stage {:?}{}: a shorter tls.caOverlap ends it sooner",
            rotation.stage,
            until.unwrap_or_default()
        );
    }
    let has_old_members = ledger(&cluster).members.iter().any(MemberRecord::is_external);
    ensure!(
        !has_old_members,
        "a new CA would lock out the old members: set bootstrap.join.complete first"
    );
    warn_of_pause(&cluster);
    let old = cluster.tls().and_then(|tls| tls.ca_fingerprint.clone());
    let cluster = session.change(&cluster, json!({"requests": {"rotateCA": new_id()}})).await?;
    let is_done = |now: &EtcdCluster| {
        let Some(tls) = now.tls().filter(|tls| tls.request == now.spec.requests.rotate_ca) else {
            return Ok(false);
        };
        let rests = tls.rotation.as_ref().is_none_or(|it| it.overlap_until.is_some());
        Ok(is_ready(now) && rests && tls.epoch == ledger(now).trust_epoch)
    };
    let done = |now: &EtcdCluster| {
        let tls = now.tls().cloned().unwrap_or_default();
        match tls.rotation.and_then(|it| it.overlap_until) {
            Some(until) => format!(
                "the new CA is trusted. Clients must load their Secret again by {}",
                until.0
            ),
            None if tls.ca_fingerprint == old => {
                "nothing changed: put the new CA into tls.caSecretName".into()
            }
            None => "the CA is replaced".into(),
        }
    };
    follow::cluster(session, cluster, &it.waiting, is_done, done).await
}

pub async fn pause(session: &Session, it: Subject, paused: bool) -> Result<Exit> {
    let cluster = session.cluster(Some(&it.cluster)).await?;
    let cluster = session.change(&cluster, json!({"paused": paused})).await?;
    let done = if paused { "paused. Nothing is healed until you resume it" } else { "resumed" };
    follow::cluster(session, cluster, &it.waiting, |_| Ok(true), |_| done.into()).await
}

fn leader(cluster: &EtcdCluster) -> Option<&str> {
    ledger(cluster).members.iter().find(|it| it.leader).map(|it| it.name.as_str())
}

pub async fn move_leader(
    session: &Session,
    MoveLeader { subject, to }: MoveLeader,
) -> Result<Exit> {
    let cluster = running(session, &subject.cluster).await?;
    let from = leader(&cluster)
        .with_context(|| format!("{} has no leader", full_name(&cluster)))?
        .to_owned();
    let is_fit = |it: &MemberRecord| {
        it.is_voter() && it.health == Health::Healthy && it.phase == Phase::Active
    };
    let to = to.map(|name| member(&cluster, &name)).transpose()?;
    match to {
        Some(to) => ensure!(is_fit(to), "{} cannot lead: it is not a healthy voter", to.name),
        None => ensure!(
            ledger(&cluster).members.iter().any(|it| is_fit(it) && !it.leader),
            "there is no other healthy voter"
        ),
    }
    let (to, id) = (to.map(|it| it.name.clone()), new_id());
    let request = json!({"requests": {"moveLeader": {"id": id, "from": from, "to": to}}});
    let cluster = session.change(&cluster, request).await?;
    let is_done = |now: &EtcdCluster| {
        let asked = now.spec.requests.move_leader.as_ref();
        ensure!(asked.is_some_and(|it| it.id == id), "someone has made another request since");
        let Some(leader) = leader(now).filter(|_| ledger(now).leader_request.as_ref() == Some(&id))
        else {
            return Ok(false);
        };
        let is_met = to.as_ref().map_or(leader != from, |to| leader == to);
        ensure!(is_met, "the cluster changed meanwhile, and {leader} leads");
        Ok(true)
    };
    let done = |now: &EtcdCluster| format!("{} leads", leader(now).unwrap_or_default());
    follow::cluster(session, cluster, &subject.waiting, is_done, done).await
}

pub async fn replace(session: &Session, flags: Replace) -> Result<Exit> {
    let cluster = running(session, &flags.subject.cluster).await?;
    let record = member(&cluster, &flags.member)?;
    let name = record.name.clone();
    ensure!(
        !record.is_external(),
        "Quorate does not run {name}: bootstrap.join.complete removes it"
    );
    let available = condition::find(&ledger(&cluster).conditions, condition::AVAILABLE);
    if available.is_some_and(|it| it.reason == "QuorumLost") {
        let advice = "no member can be replaced without a quorum: see `kubectl quorate status`";
        return Err(Exit::Unavailable.because(advice));
    }
    let node = record.node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
    out::confirm(
        &flags.consent,
        &format!("Replace {name}{node}, and give up its copy of the data?"),
    )?;
    let api = session.beside::<EtcdMember>(&cluster);
    session.call(api.delete(&name, &DeleteParams::default())).await?;
    let is_done = |now: &EtcdCluster| {
        Ok(is_ready(now) && ledger(now).member(&name).is_none_or(MemberRecord::is_removed))
    };
    let done = |_: &EtcdCluster| format!("{name} is replaced");
    follow::cluster(session, cluster, &flags.subject.waiting, is_done, done).await
}
