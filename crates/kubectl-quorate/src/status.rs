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

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// The EtcdCluster [default: all]
    #[arg(value_parser = cli::name)]
    cluster: Option<String>,
    /// Show it again whenever it changes, until interrupted
    #[arg(short, long)]
    watch: bool,
}

pub async fn run(session: &Session, flags: Flags) -> Result<Exit> {
    let (name, format) = (flags.cluster.as_deref(), session.flags.output);
    let mut all = look(session, name).await?;
    let (mut shown, mut trouble) = (None, None);
    loop {
        let value = if name.is_some() { json!(all.first()) } else { json!({"items": all}) };
        let screen = out::render(format, &value, || match &all[..] {
            [] => format!("There is no EtcdCluster in {}.\n", session.place()),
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
    let renewed = lease.ok().flatten().and_then(|lease| Some(lease.spec?.renew_time?.0));
    let stale =
        renewed.filter(|at| Timestamp::now().duration_since(*at).as_secs() > LEASE_STALE_SECONDS);
    all.iter_mut().for_each(|summary| summary.stale_since = stale);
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

/// Kubernetes calls a dead node ready for most of a minute, so that is not worth saying.
fn node_state(node: &Node) -> Option<&'static str> {
    (!is_node_ready(node)).then_some("not ready")
}
