//! `status`: one screen for a cluster, or a line for each of several.

mod advice;
mod summary;
mod text;

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Node};
use quorate_core::condition::is_node_ready;
use quorate_core::{EtcdCluster, Health, names};
use serde_json::json;
pub use summary::Summary;

use crate::{api::Session, cli, exit::Exit, out};

/// Longer than a standby takes to take over.
const LEASE_STALE_SECONDS: i64 = 45;
/// The same, for a Lease that its holder has given up.
const HANDOVER_SECONDS: i64 = 10;

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// The EtcdCluster [default: all]
    #[arg(value_parser = cli::cluster)]
    cluster: Option<String>,
    /// Show it again whenever it changes, until interrupted
    #[arg(short, long)]
    watch: bool,
}

pub async fn run(session: &Session, flags: Flags) -> Result<Exit> {
    let (name, format) = (flags.cluster.as_deref(), session.flags.output);
    let mut all = look(session, name).await?;
    let elsewhere = if all.is_empty() {
        session.elsewhere(None).await.unwrap_or_default()
    } else {
        String::new()
    };
    let (mut shown, mut trouble) = (None, None);
    loop {
        let value = if name.is_some() { json!(all.first()) } else { json!({"items": all}) };
        let screen = out::render(format, &value, || match &all[..] {
            [] => format!("There is no EtcdCluster in {}{elsewhere}.\n", session.place()),
            [one] => text::screen(one, Timestamp::now()),
            several => text::table(several),
        })?;
        let is_new = shown.as_ref() != Some(&value);
        let before = match format {
            _ if !flags.watch => Some(""),
            None if out::is_screen() && trouble.is_none() => Some("\x1b[H\x1b[J"),
            _ if !is_new => None,
            Some(cli::Format::Yaml) => Some("---\n"),
            None if shown.is_some() => Some("\n"),
            _ => Some(""),
        };
        let is_read = before.map_or(Ok(true), |before| out::print(&format!("{before}{screen}")))?;
        if !flags.watch || !is_read {
            return Ok(all.iter().map(Summary::exit).max().unwrap_or(Exit::Done));
        }
        shown = Some(value);
        tokio::time::sleep(Duration::from_secs(1)).await;
        match look(session, name).await.map_err(|error| error.to_string()) {
            Ok(now) => (all, trouble) = (now, None),
            Err(error) if trouble.as_ref() == Some(&error) => {}
            Err(error) => {
                out::note(format!("this is out of date: {error}"));
                trouble = Some(error);
            }
        }
    }
}

async fn look(session: &Session, name: Option<&str>) -> Result<Vec<Summary>> {
    let clusters = match name {
        Some(_) => vec![session.cluster(name).await?],
        None => session.list(&session.chosen::<EtcdCluster>(), "").await?,
    };
    let members = session.list(&session.chosen(), "").await?;
    let mut all: Vec<_> = clusters.iter().map(|it| Summary::of(it, &members)).collect();

    // Not every user may read these two, and the rest stands without them.
    let lease =
        session.get::<Lease>(&session.within(names::SYSTEM_NAMESPACE), "cluster-membership").await;
    let doubt = doubt(lease, Timestamp::now());
    for summary in &mut all {
        (summary.stale_since, summary.doubt) =
            doubt.clone().map_or((None, None), |(since, why)| (since, Some(why)));
    }
    if let [one] = &mut all[..] {
        for member in one.members.iter_mut().filter(|it| it.health != Health::Healthy) {
            let Some(name) = &member.node else { continue };
            if let Ok(node) = session.get::<Node>(&session.everywhere(), name).await {
                member.node_state = node.as_ref().map_or(Some("deleted"), node_state);
            }
        }
    }
    Ok(all)
}

/// Why status may be out of date, and since when if that is certain.
fn doubt(lease: Result<Option<Lease>>, now: Timestamp) -> Option<(Option<Timestamp>, String)> {
    let Ok(lease) = lease else {
        let why = "nothing shows that Quorate is running, since you cannot read the Lease cluster-membership in quorate-system";
        return Some((None, why.to_owned()));
    };
    let spec = lease.and_then(|lease| lease.spec).unwrap_or_default();
    let Some(renewed) = spec.renew_time.map(|time| time.0) else {
        return Some((
            Some(Timestamp::UNIX_EPOCH),
            "cluster-membership has no Lease, so it is not installed or cannot start".to_owned(),
        ));
    };
    let (limit, why) = match spec.holder_identity.filter(|holder| !holder.is_empty()) {
        Some(_) => (LEASE_STALE_SECONDS, "cluster-membership has stopped renewing its Lease"),
        None => {
            (HANDOVER_SECONDS, "cluster-membership was shut down, and no standby has taken over")
        }
    };
    (now.duration_since(renewed).as_secs() > limit).then(|| (Some(renewed), why.to_owned()))
}

/// Kubernetes calls a dead node ready for most of a minute, so that is not worth saying.
fn node_state(node: &Node) -> Option<&'static str> {
    (!is_node_ready(node)).then_some("not ready")
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;

    #[test]
    fn status_is_stale_once_nobody_holds_the_lease_and_the_reason_says_how() {
        let at = |second, holder: &str| {
            let spec =
                json!({"holderIdentity": holder, "renewTime": "1970-01-01T00:00:00.000000Z"});
            doubt(
                Ok(Some(from_value(json!({"spec": spec})).unwrap())),
                Timestamp::from_second(second).unwrap(),
            )
            .map(|(_, why)| why)
        };
        assert_eq!([at(20, "a"), at(5, "")], [None, None]);
        assert!(at(60, "a").unwrap().contains("stopped renewing"));
        assert!(at(20, "").unwrap().contains("shut down"));
        assert!(doubt(Ok(None), Timestamp::now()).unwrap().0.is_some());
        assert!(doubt(Err(anyhow::anyhow!("forbidden")), Timestamp::now()).unwrap().0.is_none());
    }
}
