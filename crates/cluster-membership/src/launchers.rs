//! Asks the Pods of new members how much data they have, while no etcd answers for them.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use quorate_core::{EtcdCluster, EtcdMember, MemberRecord, Phase, names};
use quorate_planner::{Arrived, Look, Transfer, TransferStage, ledger};
use tokio::{io::AsyncReadExt, net::TcpStream, time::timeout};

const DEADLINE: Duration = Duration::from_millis(400);
/// An ordinary start is over before this, and is not slowed by being asked.
const SLOW_START: jiff::SignedDuration = jiff::SignedDuration::from_secs(5);

pub(crate) async fn arrived(
    cluster: &EtcdCluster,
    members: &[&EtcdMember],
    look: &Look,
) -> BTreeMap<String, Arrived> {
    let is_slow = |record: &&MemberRecord| {
        // A founder gets its data before its permit, and a joiner after.
        record.first_start.is_some()
            && (record.phase == Phase::Founding || !record.is_blank())
            && !look.contains_key(&record.name)
            && jiff::Timestamp::now().duration_since(record.since.0) >= SLOW_START
    };
    let replies = ledger(cluster).members.iter().filter(is_slow).map(async |record| {
        let member =
            members.iter().find(|member| member.metadata.name.as_ref() == Some(&record.name))?;
        let port =
            record.place.endpoint().map_or(names::CLIENT_PORT, |endpoint| endpoint.client_port);
        let reply =
            timeout(DEADLINE, ask(member.runtime()?.pod_ip.as_ref()?, port)).await.ok()??;
        Some((record.name.clone(), parse(&reply)?))
    });
    join_all(replies).await.into_iter().flatten().collect()
}

/// The launcher, or snapshot-mover before it, has etcd's client port until etcd does.
async fn ask(address: &str, port: u16) -> Option<String> {
    let stream = TcpStream::connect((address, port)).await.ok()?;
    let mut reply = String::new();
    stream.take(128).read_to_string(&mut reply).await.ok().map(|_| reply)
}

/// The line that the launcher's `progress::Report` prints.
fn parse(reply: &str) -> Option<Arrived> {
    let mut words = reply.split_whitespace();
    let bytes = words.next()?.parse().ok()?;
    let mut transfer = || {
        let stage = match words.next()? {
            "Receiving" => TransferStage::Receiving,
            "Fetching" => TransferStage::Fetching,
            "Restoring" => TransferStage::Restoring,
            _ => return None,
        };
        let (done, total) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        Some(Transfer { stage, done, total: Some(total).filter(|total| *total > 0) })
    };
    Some(Arrived { bytes, transfer: transfer() })
}
