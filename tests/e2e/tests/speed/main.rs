//! `cargo xtask speed`: times changes, repairs, snapshots and a recovery. The argument is the number of runs.

mod backups;

use std::env;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use quorate_e2e::api::PODS;
use quorate_e2e::{Cluster, Member, Scenario, Writer, scenario, until_every};
use serde_json::json;

/// A row's name, its value and its unit.
type Figure = (String, f64, &'static str);

/// etcd refuses to change its members until their links have been up for 5 s.
const LINKS_UP: Duration = Duration::from_secs(6);

fn main() -> Result<()> {
    let runs: usize = env::args().nth(1).context("run `cargo xtask speed`")?.parse()?;
    let mut figures = Vec::new();
    for run in 1..=runs {
        eprintln!("--- run {run} of {runs}");
        for measure in [changes, backups::snapshots, backups::recovery] {
            scenario("speed", |s| measure(s).map(|found| figures.extend(found)))?;
        }
    }
    println!("\n| Over {runs} runs | Median | Range |\n|---|---|---|");
    for (name, _, unit) in &figures[..figures.len() / runs] {
        let mut row: Vec<_> = figures.iter().filter(|it| it.0 == *name).map(|it| it.1).collect();
        row.sort_by(f64::total_cmp);
        let median = (row[(runs - 1) / 2] + row[runs / 2]) / 2.0;
        println!("| {name} | {median:.2} {unit} | {:.2} to {:.2} {unit} |", row[0], row[runs - 1]);
    }
    Ok(())
}

fn seconds(name: impl Into<String>, time: Duration) -> Figure {
    (name.into(), time.as_secs_f64(), "s")
}

fn changes(s: &Scenario) -> Result<Vec<Figure>> {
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
    Ok(vec![
        seconds("Create 3", create),
        seconds("3 -> 5 under writes", grow),
        seconds("5 -> 3", shrink),
        seconds("Longest write gap in 5 -> 3", gap),
        seconds("A rollout under writes", rollout),
        seconds("Longest gap over all writers in a rollout", silence),
        seconds("A tmpfs member's Pod is deleted", tmpfs),
        seconds("A volume is wiped and its Pod restarts", wipe),
    ])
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
