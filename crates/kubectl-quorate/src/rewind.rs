//! `rewind` and `verify`: the requests that read a cluster's own backups.

use anyhow::{Context, Result, ensure};
use clap::Args;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::ResourceExt;
use kube::api::LogParams;
use quorate_core::{Backup, EtcdCluster, Moment, RewindStage, condition, labels};
use quorate_planner::ledger;
use quorate_workload::mover::REWIND;
use serde_json::json;

use crate::{
    api::{Session, full_name},
    cli::{self, Consent, Subject},
    exit::Exit,
    follow::{self, Progress},
    out, requests,
};

#[derive(Args)]
pub struct When {
    /// A time with its zone, such as 2027-01-05T10:15:00Z, or how long ago, such as 10m
    #[arg(long, value_parser = cli::time, value_name = "TIME", allow_hyphen_values = true)]
    at: Option<Timestamp>,
    /// A revision of etcd's, in place of a time
    #[arg(long, value_parser = clap::value_parser!(i64).range(1..), conflicts_with = "at")]
    revision: Option<i64>,
}

impl When {
    pub fn moment(&self) -> Moment {
        Moment { at: self.at.map(MicroTime), revision: self.revision }
    }
}

#[derive(Args)]
pub struct Key {
    /// The Secret with the age key in `identity` [default: that of backup.encryption]
    #[arg(long, value_parser = cli::name, value_name = "NAME")]
    pub identity_secret: Option<String>,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("moment").args(["at", "revision", "snapshot"]).required(true))]
pub struct Rewind {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    when: When,
    /// An EtcdSnapshot of the cluster, in place of a time
    #[arg(long, value_parser = cli::snapshot)]
    snapshot: Option<String>,
    /// Put back only the keys that begin with this [default: stop and rebuild the whole cluster]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    prefix: Option<String>,
    /// Change nothing. With --prefix, list the keys that would change
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    key: Key,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    key: Key,
}

/// The settings, if the backups can be opened with them or with `key`.
fn readable<'a>(cluster: &'a EtcdCluster, key: &Key) -> Result<&'a Backup> {
    let name = full_name(cluster);
    let backup = cluster
        .spec
        .backup
        .as_ref()
        .with_context(|| format!("{name} has no backup: set spec.backup.store"))?;
    let has_key =
        backup.encryption.is_none() || key.identity_secret.is_some() || backup.identity().is_some();
    ensure!(
        has_key,
        "the backups of {name} are encrypted: name the Secret with a private key as --identity-secret"
    );
    Ok(backup)
}

pub async fn rewind(session: &Session, flags: Rewind) -> Result<Exit> {
    let Rewind { subject, when, snapshot, prefix, dry_run, key, consent } = flags;
    let cluster = requests::running(session, &subject.cluster).await?;
    let name = full_name(&cluster);
    readable(&cluster, &key)?;
    ensure!(
        cluster.rewind().is_none(),
        "{name} is being rewound already: wait, or remove spec.requests.rewind"
    );
    ensure!(when.at.is_none_or(|at| at <= Timestamp::now()), "that time is still to come");
    let ticket = cluster.backup().and_then(|it| it.ticket.clone());
    let ticket = ticket.with_context(|| {
        format!("{name} has no status.backup.ticket yet: see that snapshot-manager runs")
    })?;
    if !dry_run {
        let to = when
            .at
            .map(|at| at.to_string())
            .or(when.revision.map(|it| format!("revision {it}")))
            .or(snapshot.clone())
            .unwrap_or_default();
        let what = match &prefix {
            Some(prefix) => format!("Take the keys under {prefix:?} in {name} back to {to}?"),
            None => format!("Stop {name}, and rebuild all of it as it was at {to}?"),
        };
        out::confirm(&consent, &format!("{what} The present is saved first."))?;
    }
    // Each field is named, so that none of an earlier request's stays.
    let request = json!({
        "ticket": ticket, "at": when.moment().at, "revision": when.revision, "snapshot": snapshot,
        "prefix": prefix, "dryRun": dry_run.then_some(true), "identitySecretName": key.identity_secret,
    });
    let mut cluster = session.change(&cluster, json!({"requests": {"rewind": request}})).await?;
    if subject.waiting.no_wait {
        out::result(session.flags.output, &json!({"cluster": name, "ticket": ticket}), || {
            format!("{name}: requested\n")
        })?;
        return Ok(Exit::Done);
    }
    let own =
        |now: &EtcdCluster| now.backup()?.rewind.clone().filter(|it| it.request.ticket == ticket);
    let judge = |now: &EtcdCluster| {
        let Some(status) = own(now) else {
            return Ok(Progress::Stuck(
                "waiting for snapshot-manager to take the request up".to_owned(),
            ));
        };
        let ready = condition::find(&ledger(now).conditions, condition::READY)
            .filter(|_| !follow::is_ready(now));
        Ok(match (status.stage, ready.filter(|_| prefix.is_none() && !dry_run)) {
            (RewindStage::Failed, _) => Progress::Done,
            (RewindStage::Rewinding | RewindStage::Done, Some(ready))
                if ready.reason == "RecoveryBlocked" =>
            {
                Progress::Stuck(ready.message.clone())
            }
            (RewindStage::Rewinding | RewindStage::Done, Some(ready)) => {
                Progress::Working(ready.message.clone())
            }
            (RewindStage::Done, None) => Progress::Done,
            _ if status.message.is_empty() => {
                Progress::Working(format!("{:?}", status.stage).to_lowercase())
            }
            _ => Progress::Working(status.message),
        })
    };
    cluster = follow::until(session, &session.beside(&cluster), &cluster, &subject.waiting, judge)
        .await?;
    let status = own(&cluster).context("another request has taken its place")?;
    // What stayed would be merged with the next request from Git.
    if cluster.spec.requests.rewind.as_ref().is_some_and(|it| it.ticket == ticket) {
        session.change(&cluster, json!({"requests": {"rewind": null}})).await?;
    }
    ensure!(status.stage == RewindStage::Done, "{name} is not rewound: {}", status.message);
    let keys = match dry_run && prefix.is_some() {
        true => listed(session, &cluster)
            .await
            .inspect_err(|error| out::note(format!("cannot list the keys: {error:#}")))
            .unwrap_or_default(),
        false => Vec::new(),
    };
    out::result(
        session.flags.output,
        &json!({"cluster": name, "rewind": status, "keys": keys}),
        || {
            let undo = status.undo.iter().map(|undo| {
                let prefix = prefix.as_ref().map(|_| " and the same --prefix").unwrap_or_default();
                format!("To undo this, rewind with --snapshot {undo}{prefix}")
            });
            keys.iter()
                .cloned()
                .chain([format!("{name}: {}", status.message)])
                .chain(undo)
                .map(|line| out::plain(&line) + "\n")
                .collect()
        },
    )?;
    Ok(Exit::Done)
}

/// The keys are in the log of the dry run's Pod. Status is for more eyes.
async fn listed(session: &Session, cluster: &EtcdCluster) -> Result<Vec<String>> {
    let (api, selector) = (
        session.beside::<Pod>(cluster),
        format!("{}={},{}=rewind", labels::BACKUP_OF, cluster.name_any(), labels::ERRAND),
    );
    let pods = session.list(&api, &selector).await?;
    let pod = pods
        .iter()
        .filter(|pod| pod.metadata.deletion_timestamp.is_none())
        .max_by_key(|pod| pod.creation_timestamp())
        .context("its Pod is gone")?;
    let log = session
        .call(api.logs(
            &pod.name_any(),
            &LogParams { container: Some(REWIND.to_owned()), ..LogParams::default() },
        ))
        .await?;
    let is_key =
        |line: &&str| ["create ", "revert ", "delete "].iter().any(|verb| line.starts_with(verb));
    Ok(log.lines().filter(is_key).map(str::to_owned).collect())
}

pub async fn verify(session: &Session, Verify { subject, key }: Verify) -> Result<Exit> {
    let cluster = requests::running(session, &subject.cluster).await?;
    let (name, id) = (full_name(&cluster), Timestamp::now().to_string());
    readable(&cluster, &key)?;
    ensure!(
        cluster.backup().is_some_and(|it| it.last.is_some() || it.restorable.is_some()),
        "{name} has stored no backup yet"
    );
    let request = json!({"id": id, "identitySecretName": key.identity_secret});
    let mut cluster = session.change(&cluster, json!({"requests": {"verify": request}})).await?;
    let own = |now: &EtcdCluster| {
        now.backup()?.verified.clone().filter(|it| it.request.as_ref() == Some(&id))
    };
    if !subject.waiting.no_wait {
        let judge = |now: &EtcdCluster| {
            Ok(match now.backup().and_then(|it| it.problem.as_ref()) {
                _ if own(now).is_some() => Progress::Done,
                Some(problem) => Progress::Stuck(problem.to_string()),
                None => Progress::Working("restoring the newest backup on the side".to_owned()),
            })
        };
        cluster =
            follow::until(session, &session.beside(&cluster), &cluster, &subject.waiting, judge)
                .await?;
    }
    let proof = own(&cluster);
    let (outcome, exit) = match &proof {
        None => ("requested".to_owned(), Exit::Done),
        Some(proof) if proof.passed => {
            (format!("the backup is whole: {}", proof.message), Exit::Done)
        }
        Some(proof) => (format!("the backup has failed: {}", proof.message), Exit::NotReady),
    };
    out::result(session.flags.output, &json!({"cluster": name, "verified": proof}), || {
        out::plain(&format!("{name}: {outcome}")) + "\n"
    })?;
    Ok(exit)
}
