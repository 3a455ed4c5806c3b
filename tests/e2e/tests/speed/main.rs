//! `cargo xtask speed`: times founding, resizing, rolling and healing. The argument is the number of runs.

use std::env;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use quorate_e2e::api::PODS;
use quorate_e2e::{Cluster, Member, Scenario, Writer, scenario, until_every};
use serde_json::json;

const ROWS: [&str; 8] = [
    "Create 3",
    "3 -> 5 under writes",
    "5 -> 3",
    "Longest write gap in 5 -> 3",
    "A rollout under writes",
    "Longest gap over all writers in a rollout",
    "A tmpfs member's Pod is deleted",
    "A volume is wiped and its Pod restarts",
];
/// etcd refuses to change its members until their links have been up for 5 s.
const LINKS_UP: Duration = Duration::from_secs(6);

fn main() -> Result<()> {
    let runs: usize = env::args().nth(1).context("run `cargo xtask speed`")?.parse()?;
    let mut times = ROWS.map(|_| Vec::new());
    for run in 1..=runs {
        eprintln!("--- run {run} of {runs}");
        scenario("speed", |s| {
            times.iter_mut().zip(measure(s)?).for_each(|(row, time)| row.push(time.as_secs_f64()));
            Ok(())
        })?;
    }
    println!("\n| Over {runs} runs | Median | Range |\n|---|---|---|");
    for (name, mut row) in ROWS.into_iter().zip(times) {
        row.sort_by(f64::total_cmp);
        let median = (row[(runs - 1) / 2] + row[runs / 2]) / 2.0;
        println!("| {name} | {median:.2} s | {:.2} to {:.2} s |", row[0], row[runs - 1]);
    }
    Ok(())
}

/// One time for each of [`ROWS`].
fn measure(s: &Scenario) -> Result<[Duration; ROWS.len()]> {
    let started = Instant::now();
    let disk = s.create("disk", json!({}))?;
    serving(&disk, 3, None)?;
    let create = started.elapsed();

    let (grow, _) = under_writes(&disk, 5, |_| disk.scale(5).map(|()| None))?;
    let (shrink, gap) = under_writes(&disk, 3, |_| disk.scale(3).map(|()| None))?;
    let (rollout, silence) = roll(&disk)?;
    let (wipe, _) = under_writes(&disk, 3, |member| {
        member.wipe()?;
        member.delete_pod()?;
        Ok(Some(member))
    })?;
    disk.scale(0)?;
    s.api.none_left(PODS, "")?;

    let memory = s.create("memory", json!({"storage": {"medium": "Memory"}}))?;
    let (tmpfs, _) = under_writes(&memory, 3, |member| member.delete_pod().map(|()| Some(member)))?;
    Ok([create, grow, shrink, gap, rollout, silence, tmpfs, wipe])
}

/// Times a restart of every member, and returns the longest time in which no write was acknowledged.
fn roll(cluster: &Cluster) -> Result<(Duration, Duration)> {
    let writer = Writer::busy(cluster)?;
    let started = Instant::now();
    cluster.edit(json!({"requests": {"restart": "1"}}))?;
    cluster.ready()?;
    Ok((started.elapsed(), writer.verify()?.longest_silence))
}

/// Times `change` on a cluster at rest, and returns the longest write gap too. `change` gets a
/// follower, and returns it if it is lost.
fn under_writes(
    cluster: &Cluster,
    voters: usize,
    change: impl FnOnce(Member) -> Result<Option<Member>>,
) -> Result<(Duration, Duration)> {
    cluster.ready()?;
    std::thread::sleep(LINKS_UP);
    let writer =
        Writer::start_with(cluster, &cluster.client_credentials()?, Duration::from_millis(20))?;
    let follower = cluster.follower()?;
    let started = Instant::now();
    serving(cluster, voters, change(follower)?.as_ref())?;
    let time = started.elapsed();
    // Members that leave are stopped after this point, and that can stall a client too.
    cluster.ready()?;
    Ok((time, writer.verify()?.longest_gap))
}

/// Waits until there are `count` voters, `lost` is not one, and each answers a linearizable read.
fn serving(cluster: &Cluster, count: usize, lost: Option<&Member>) -> Result<()> {
    until_every(Duration::from_millis(50), &format!("{count} serving voters"), || {
        let voters = cluster.voters()?;
        ensure!(voters.len() == count && voters.iter().all(|it| Some(it) != lost), "{voters:?}");
        cluster.serves(&voters)
    })
}
