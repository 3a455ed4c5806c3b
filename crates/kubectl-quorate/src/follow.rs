//! Showing progress until a request is met.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use kube::{Api, ResourceExt};
use quorate_core::{EtcdCluster, condition};
use quorate_planner::ledger;

use crate::{
    api::{Kind, Refused, Session, full_name},
    cli::Waiting,
    exit::Exit,
    out, status,
};

const PACE: Duration = Duration::from_millis(250);
/// How long a wait that needs a person must last before it is believed.
const PATIENCE: Duration = Duration::from_secs(60);

pub enum Progress {
    Done,
    Working(String),
    Stuck(String),
}

/// The object that was followed is gone.
#[derive(Debug)]
pub struct Deleted(String);

impl std::fmt::Display for Deleted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} was deleted", self.0)
    }
}

impl std::error::Error for Deleted {}

/// Reads `object` again until `judge` says that it is done. The API may be away meanwhile, since it
/// may run on the very cluster that is being changed.
pub async fn until<K: Kind>(
    session: &Session,
    api: &Api<K>,
    object: &K,
    waiting: &Waiting,
    mut judge: impl FnMut(&K) -> Result<Progress>,
) -> Result<K> {
    let (name, began) = (object.name_any(), Instant::now());
    let (mut shown, mut moved) = (String::new(), began);
    loop {
        let progress = match session.get(api, &name).await {
            Ok(Some(now)) if now.uid() == object.uid() => match judge(&now)? {
                Progress::Done => return Ok(now),
                other => other,
            },
            Ok(_) => bail!(Deleted(name)),
            // An API server that has just started refuses what it has yet to load the rules for.
            Err(error) if error.is::<Refused>() => Progress::Stuck(error.to_string()),
            Err(error) => Progress::Working(error.to_string()),
        };
        let message = match progress {
            Progress::Stuck(why) if moved.elapsed() > PATIENCE => {
                return Err(
                    Exit::NotReady.because(format!("the request stands, but is held up: {why}"))
                );
            }
            Progress::Stuck(why) => why,
            Progress::Working(what) => {
                moved = Instant::now();
                what
            }
            Progress::Done => String::new(),
        };
        if message != shown {
            out::note(format!("{:>4}s  {message}", began.elapsed().as_secs()));
            shown = message;
        }
        if began.elapsed() > waiting.timeout {
            return Err(
                Exit::TimedOut.because(format!("timed out, but the request stands: {shown}"))
            );
        }
        tokio::time::sleep(PACE).await;
    }
}

pub fn is_ready(cluster: &EtcdCluster) -> bool {
    condition::holds(&ledger(cluster).conditions, condition::READY) == Some(true)
}

/// Follows a cluster that has just been changed until `is_done`.
pub async fn request(
    session: &Session,
    changed: &EtcdCluster,
    waiting: &Waiting,
    is_done: impl Fn(&EtcdCluster) -> Result<bool>,
) -> Result<EtcdCluster> {
    let judge = |now: &EtcdCluster| {
        let ledger = ledger(now);
        let ready = condition::find(&ledger.conditions, condition::READY);
        let Some(ready) =
            ready.filter(|_| ledger.observed_generation >= changed.metadata.generation)
        else {
            return Ok(Progress::Stuck(
                "waiting for cluster-membership to see the request".to_owned(),
            ));
        };
        let moves = condition::holds(&ledger.conditions, condition::PROGRESSING) == Some(true);
        Ok(match ready.message.clone() {
            _ if is_done(now)? => Progress::Done,
            _ if is_ready(now) => {
                Progress::Stuck("waiting for the request to be taken up".to_owned())
            }
            message if moves && ready.reason != "EtcdRefused" => Progress::Working(message),
            message => Progress::Stuck(message),
        })
    };
    until(session, &session.beside(changed), changed, waiting, judge).await
}

/// The same unless --no-wait is given, and then prints `done` or the cluster's summary.
pub async fn cluster(
    session: &Session,
    changed: EtcdCluster,
    waiting: &Waiting,
    is_done: impl Fn(&EtcdCluster) -> Result<bool>,
    done: impl FnOnce(&EtcdCluster) -> String,
) -> Result<Exit> {
    let (cluster, outcome) = if waiting.no_wait {
        (changed, "requested".to_owned())
    } else {
        let cluster = request(session, &changed, waiting, is_done).await?;
        let outcome = done(&cluster);
        (cluster, outcome)
    };
    let summary =
        status::Summary::of(&cluster, &session.members(&cluster).await.unwrap_or_default());
    let text = || out::plain(&format!("{}: {outcome}", full_name(&cluster))) + "\n";
    out::result(session.flags.output, &summary, text)?;
    Ok(Exit::Done)
}
