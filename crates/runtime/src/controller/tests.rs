//! These run on tokio's paused clock, so the times in them are exact.

use prometheus_client::registry::Registry;
use quorate_core::EtcdCluster;
use serde_json::json;
use tokio::time::{sleep, sleep_until};

use super::*;
use crate::Setup;

/// Behaves as the key's name says, and notes when each run began and how many came before it.
struct Script {
    clusters: Cache<EtcdCluster>,
    start: Instant,
    runs: Rc<RefCell<Vec<(String, u128, u32)>>>,
}

impl Reconciler for Script {
    type Kind = EtcdCluster;
    type State = u32;

    fn reconciled(&self) -> &Cache<EtcdCluster> {
        &self.clusters
    }

    async fn reconcile(&self, key: &Key, _: Option<Arc<EtcdCluster>>, n: &mut u32) -> Result<Next> {
        self.runs.borrow_mut().push((key.name.clone(), self.start.elapsed().as_millis(), *n));
        *n += 1;
        match key.name.as_str() {
            "slow" => sleep(Duration::from_secs(1)).await,
            "stuck" => std::future::pending().await,
            "failing" => anyhow::bail!("no"),
            "stale" if *n < 3 => Err(anyhow!(ApiError::Conflict("no".into())).context("writing"))?,
            "panicking" => panic!("a bug"),
            "periodic" => return Ok(Next::After(Duration::from_secs(40))),
            name if name.starts_with("calling") => call(300).await?,
            name if name.starts_with("hooked") => call(10_000).await?,
            _ => {}
        }
        Ok(Next::Done)
    }
}

async fn call(millis: u64) -> Result<(), ApiError> {
    ApiError::call(sleep(Duration::from_millis(millis)).map(Ok)).await
}

struct Outcome(Vec<(String, u128, u32)>, Metrics);

impl Outcome {
    fn times(&self, name: &str) -> Vec<u128> {
        self.0.iter().filter(|run| run.0 == name).map(|run| run.1).collect()
    }
}

/// Wakes each name at its millisecond and runs for 90 s. Only `live` and `malformed` exist.
async fn run(wakes: &[(u64, &str)]) -> Outcome {
    let silent =
        tower::service_fn(|_| std::future::pending::<std::io::Result<hyper::Response<String>>>());
    let client = kube::Client::new(silent, "ns");
    let clusters = Setup::new(client, "test", "", [].into(), Trigger::new().0).reconciled();
    for (name, replicas) in [("live", json!(3)), ("malformed", json!("three"))] {
        let cluster = json!({
            "apiVersion": quorate_core::API_VERSION, "kind": "EtcdCluster",
            "metadata": {"namespace": "ns", "name": name},
            "spec": {"replicas": replicas, "version": "3.6.17"},
        });
        clusters
            .store("ns")
            .unwrap()
            .watched(Event::Apply(serde_json::from_value(cluster).unwrap()));
    }
    let (start, runs) = (Instant::now(), Rc::default());
    let script = Script { clusters, start, runs: Rc::clone(&runs) };
    let metrics = Metrics::register(&mut Registry::default());
    let (trigger, receiver) = Trigger::new();
    let play = async {
        for (at, name) in wakes {
            sleep_until(start + Duration::from_millis(*at)).await;
            match *name {
                "*" => trigger.wake_all(),
                name => trigger.wake(Key::new("ns", name)),
            }
        }
        sleep_until(start + Duration::from_secs(90)).await;
    };
    tokio::select! {
        never = super::run(script, metrics.clone(), (trigger.clone(), receiver)) => match never {},
        () = play => Outcome(runs.take(), metrics.clone()),
    }
}

#[tokio::test(start_paused = true)]
async fn events_during_a_reconcile_cause_one_more() {
    let outcome = run(&[(0, "slow"), (10, "slow"), (20, "slow"), (30, "slow")]).await;
    assert_eq!(outcome.times("slow"), [0, 1000]);
}

#[tokio::test(start_paused = true)]
async fn a_stuck_or_panicking_key_delays_no_other_and_is_tried_again() {
    let outcome = run(&[(0, "stuck"), (0, "panicking"), (5, "live")]).await;
    assert_eq!(outcome.times("live"), [5]);
    assert_eq!(outcome.times("stuck"), [0, 60_100]);
    assert_eq!(outcome.times("panicking")[..2], [0, 100]);
}

#[tokio::test(start_paused = true)]
async fn errors_back_off_to_a_cap() {
    let times = run(&[(0, "failing")]).await.times("failing");
    let gaps: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert_eq!(gaps[..9], [100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000]);
}

#[tokio::test(start_paused = true)]
async fn conflicts_are_retried_sooner_and_are_not_errors() {
    let outcome = run(&[(0, "stale")]).await;
    assert_eq!(outcome.times("stale"), [0, 20, 60]);
    assert_eq!((outcome.1.errors.get(), outcome.1.conflicts.get()), (0, 2));
}

#[tokio::test(start_paused = true)]
async fn an_event_cuts_a_wait_short_and_replaces_it() {
    let outcome = run(&[(0, "periodic"), (1000, "periodic")]).await;
    assert_eq!(outcome.times("periodic"), [0, 1000, 41_000, 81_000]);
}

#[tokio::test(start_paused = true)]
async fn state_lasts_as_long_as_the_cluster() {
    let outcome = run(&[(0, "live"), (1, "gone"), (2, "live"), (3, "gone")]).await;
    assert_eq!(outcome.0.iter().map(|run| run.2).collect::<Vec<_>>(), [0, 0, 1, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_malformed_cluster_is_not_reconciled_as_a_deleted_one() {
    let outcome = run(&[(0, "malformed"), (0, "live"), (1, "*")]).await;
    assert_eq!((outcome.times("malformed"), outcome.times("live")), (vec![], vec![0, 1]));
}

#[tokio::test(start_paused = true)]
async fn waking_all_leaves_out_a_key_that_is_gone_and_done() {
    let outcome = run(&[(0, "live"), (0, "gone"), (10, "*")]).await;
    assert_eq!((outcome.times("live"), outcome.times("gone")), (vec![0, 10], vec![0]));
}

#[tokio::test(start_paused = true)]
async fn a_reconcile_waits_for_room_but_not_for_calls_that_are_stuck() {
    for (kind, start) in [("calling", 300), ("hooked", 5000)] {
        let names: Vec<_> = (0..16).map(|number| format!("{kind}-{number}")).collect();
        let wakes: Vec<_> = names.iter().map(|it| (0, it.as_str())).chain([(1, "live")]).collect();
        assert_eq!(run(&wakes).await.times("live"), [start]);
    }
}
