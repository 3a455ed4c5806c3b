//! Asks the launchers of new members how much data they have, while no etcd answers for them.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use quorate_core::{EtcdCluster, EtcdMember};
use quorate_planner::{Look, Target, ledger, targets};
use tokio::{io::AsyncReadExt, net::TcpStream, time::timeout};

const DEADLINE: Duration = Duration::from_millis(400);
/// An ordinary start is over before this, and is not slowed by being asked.
const SLOW_START: jiff::SignedDuration = jiff::SignedDuration::from_secs(5);

pub(crate) async fn bytes_so_far(
    cluster: &EtcdCluster,
    members: &[&EtcdMember],
    look: &Look,
) -> BTreeMap<String, u64> {
    let is_slow = |target: &Target<'_>| {
        let record = ledger(cluster).member(target.name).filter(|it| it.first_start.is_some());
        !look.contains_key(target.name)
            && record
                .is_some_and(|it| jiff::Timestamp::now().duration_since(it.since.0) >= SLOW_START)
    };
    let replies = targets(cluster, members).into_iter().filter(is_slow).map(async |target| {
        let bytes = timeout(DEADLINE, ask(&target)).await.ok()??;
        Some((target.name.to_owned(), bytes))
    });
    join_all(replies).await.into_iter().flatten().collect()
}

/// The launcher has etcd's client port until etcd does, and answers with one number.
async fn ask(target: &Target<'_>) -> Option<u64> {
    let stream = TcpStream::connect((target.address, target.port)).await.ok()?;
    let mut reply = String::new();
    stream.take(32).read_to_string(&mut reply).await.ok()?;
    reply.trim().parse().ok()
}
