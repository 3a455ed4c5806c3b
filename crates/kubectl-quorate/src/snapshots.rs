//! `snapshot`, `snapshots`, `delete-snapshot` and `restore`.

use anyhow::{Context, Result, ensure};
use clap::Args;
use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use quorate_core::{
    DELETE_FAILED, DELETE_FILE, EtcdCluster, EtcdClusterSpec, EtcdSnapshot, EtcdSnapshotSpec,
    Store, Version, condition, labels, names,
};
use quorate_workload::catalog::Entry;
use serde_json::{Value, json};

use crate::{
    api::{Session, full_name},
    cli::{self, Consent, Subject, Waiting},
    exit::Exit,
    follow::{self, Progress},
    history, out,
    rewind::{Key, When},
};

#[derive(Args)]
pub struct Take {
    #[command(flatten)]
    subject: Subject,
    /// The name of the EtcdSnapshot [default: the cluster's, and a random end]
    #[arg(long, value_parser = cli::name)]
    name: Option<String>,
}

#[derive(Args)]
pub struct Delete {
    /// The EtcdSnapshot
    #[arg(value_parser = cli::snapshot)]
    snapshot: String,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(Args)]
#[command(mut_arg("cluster", |it| it.help("The name of the new EtcdCluster")))]
pub struct Restore {
    #[command(flatten)]
    subject: Subject,
    /// An EtcdSnapshot in this namespace
    #[arg(long, value_parser = cli::snapshot, required_unless_present = "store")]
    #[arg(conflicts_with_all = ["store", "file", "secret", "service_account", "endpoint", "region", "virtual_host", "at", "revision"])]
    snapshot: Option<String>,
    /// A store, such as s3://bucket/path or pvc://claim/path
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// A file in that store [default: the newest]
    #[arg(long)]
    file: Option<String>,
    #[command(flatten)]
    when: When,
    #[command(flatten)]
    key: Key,
    /// The Secret with the store's credentials
    #[arg(long, value_parser = cli::name)]
    secret: Option<String>,
    /// The ServiceAccount whose cloud identity reaches the store
    #[arg(long, value_parser = cli::name, value_name = "NAME")]
    service_account: Option<String>,
    /// Put the bucket's name before the server's, and not into the path
    #[arg(long)]
    virtual_host: bool,
    /// The URL of a compatible server
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// The bucket's region
    #[arg(long)]
    region: Option<String>,
    /// Copy the size, storage, flags and Pod template of this cluster [default: the snapshot's]
    #[arg(long, value_parser = cli::cluster, value_name = "CLUSTER")]
    like: Option<String>,
    /// The number of voters [default: that cluster's, or 3]
    #[arg(long, value_parser = clap::value_parser!(i32).range(1..=9))]
    replicas: Option<i32>,
    /// The release of etcd [default: the snapshot's, or that cluster's]
    #[arg(long)]
    version: Option<Version>,
}

fn ready(snapshot: &EtcdSnapshot) -> Option<&condition::Condition> {
    condition::find(&snapshot.status.as_ref()?.conditions, condition::READY)
}

pub async fn take(session: &Session, Take { subject, name }: Take) -> Result<Exit> {
    let cluster = session.cluster(Some(&subject.cluster)).await?;
    let has_store = cluster.spec.backup.is_some();
    ensure!(
        has_store,
        "{} has nowhere to keep a snapshot: set spec.backup.store",
        full_name(&cluster)
    );
    let mut snapshot = EtcdSnapshot::new("", EtcdSnapshotSpec { cluster: cluster.name_any() });
    snapshot.metadata.generate_name = name.is_none().then(|| format!("{}-", cluster.name_any()));
    snapshot.metadata.name = name;
    let api = session.beside(&cluster);
    snapshot = session.create(&api, &snapshot, false).await?;
    if !subject.waiting.no_wait {
        let judge = |now: &EtcdSnapshot| {
            Ok(match (now.failure(), ready(now)) {
                _ if now.stored().is_some() => Progress::Done,
                (Some(failure), _) => Progress::Stuck(failure.problem.to_string()),
                (None, Some(ready)) => Progress::Working(ready.message.clone()),
                (None, None) => Progress::Stuck("waiting for snapshot-manager".to_owned()),
            })
        };
        snapshot = follow::until(session, &api, &snapshot, &subject.waiting, judge).await?;
    }
    out::result(session.flags.output, &snapshot, || {
        let outcome = snapshot.stored().map_or("requested".to_owned(), |it| {
            format!(
                "revision {}, {}, in {}",
                it.revision,
                out::bytes(it.size),
                it.store.url_of(&it.file)
            )
        });
        out::plain(&format!("{}: {outcome}", snapshot.name_any())) + "\n"
    })?;
    Ok(Exit::Done)
}

pub async fn list(session: &Session, cluster: Option<String>) -> Result<Exit> {
    let mut all: Vec<EtcdSnapshot> = session.list(&session.chosen(), "").await?;
    all.retain(|it| cluster.as_ref().is_none_or(|name| it.spec.cluster == *name));
    all.sort_by_key(|it| (it.namespace(), it.creation_timestamp()));
    // Snapshots outlive their cluster, so its name is in doubt only if there are none.
    let live = match &cluster {
        Some(name) if all.is_empty() => Some(session.cluster(Some(name)).await?),
        Some(name) => session.cluster(Some(name)).await.ok(),
        None => None,
    };
    let store = live.as_ref().and_then(|it| Some(&it.spec.backup.as_ref()?.store));
    let contents = match live.as_ref().filter(|_| store.is_some()) {
        Some(live) => history::contents(session, live)
            .await
            .inspect_err(|error| out::note(format!("the store was not listed: {error:#}")))
            .ok(),
        None => None,
    };
    let is_missing = |it: &EtcdSnapshot| match (it.stored(), store.zip(contents.as_ref())) {
        (Some(stored), Some((store, contents))) if store.is_same_folder(&stored.store) => {
            !contents.snapshots.contains_key(&stored.file)
        }
        _ => it.is_missing(),
    };
    let is_known =
        |file: &String| all.iter().any(|it| it.stored().is_some_and(|stored| stored.file == *file));
    let bare = contents.iter().flat_map(|it| &it.snapshots).filter(|(file, _)| !is_known(file));
    let bare: Vec<_> = bare
        .filter_map(|(file, size)| {
            let entry = Entry::parse(file)?;
            let scheduled =
                if entry.series.is_some_and(|it| it.is_scheduled) { "yes" } else { "no" };
            Some([
                "-".to_owned(),
                full_name(live.as_ref()?),
                out::span(Timestamp::now().duration_since(entry.taken_at)),
                entry.revision.to_string(),
                out::bytes(*size),
                scheduled.to_owned(),
                store?.url_of(file),
            ])
        })
        .collect();
    if all.is_empty() && bare.is_empty() {
        out::note(format!("there are no snapshots in {}", session.place()));
    }
    let row = |it: &EtcdSnapshot| {
        let stored = it.stored();
        let age =
            it.creation_timestamp().map(|made| out::span(Timestamp::now().duration_since(made.0)));
        let lack = if is_missing(it) { "missing: " } else { "" };
        let place = stored.map(|it| format!("{lack}{}", it.store.url_of(&it.file)));
        [
            it.name_any(),
            format!("{}/{}", it.namespace().unwrap_or_default(), it.spec.cluster),
            age.unwrap_or_default(),
            stored.map(|it| it.revision.to_string()).unwrap_or_default(),
            stored.map(|it| out::bytes(it.size)).unwrap_or_default(),
            if it.status.as_ref().is_some_and(|it| it.scheduled) { "yes" } else { "no" }.to_owned(),
            place
                .or_else(|| Some(format!("not stored: {}", ready(it)?.message)))
                .unwrap_or_default(),
        ]
    };
    out::result(session.flags.output, &json!({"items": all, "store": contents}), || {
        let rows: Vec<_> = bare.iter().cloned().chain(all.iter().map(row)).collect();
        let table = (!rows.is_empty()).then(|| {
            out::table(["NAME", "CLUSTER", "AGE", "REVISION", "SIZE", "SCHEDULED", "FILE"], rows)
        });
        let windows = contents.iter().flat_map(|it| &it.windows).map(|(log, window)| {
            out::plain(&format!("Any moment from {window} is in {log}")) + "\n"
        });
        table.into_iter().chain(windows).collect()
    })?;
    Ok(Exit::Done)
}

pub async fn delete(session: &Session, flags: Delete) -> Result<Exit> {
    ensure!(!session.flags.all_namespaces, "say which namespace, with -n in place of -A");
    let (name, api) = (&flags.snapshot, session.chosen::<EtcdSnapshot>());
    let snapshot = session.get(&api, name).await?;
    let snapshot = snapshot
        .with_context(|| format!("there is no EtcdSnapshot {name} in {}", session.place()))?;
    let stored = snapshot.stored().with_context(|| {
        format!("{name} is not stored: remove it with `kubectl delete etcdsnapshot {name}`")
    })?;
    let url = stored.store.url_of(&stored.file);
    out::confirm(&flags.consent, &format!("Delete {name} and its file {url} for good?"))?;

    let uid = snapshot.uid();
    let request = json!({"metadata": {"uid": uid, "annotations": {DELETE_FILE: uid}}});
    session.call(api.patch(name, &PatchParams::default(), &Patch::Merge(request))).await?;
    if !flags.waiting.no_wait {
        let judge = |now: &EtcdSnapshot| {
            Ok(match ready(now).filter(|it| it.status != "True") {
                Some(it) if it.reason == DELETE_FAILED => Progress::Stuck(it.message.clone()),
                Some(it) => Progress::Working(it.message.clone()),
                None => Progress::Stuck("waiting for snapshot-manager".to_owned()),
            })
        };
        // snapshot-manager deletes the object once the file is gone.
        match follow::until(session, &api, &snapshot, &flags.waiting, judge).await {
            Err(error) if !error.is::<follow::Deleted>() => return Err(error),
            _ => {}
        }
    }
    let outcome = if flags.waiting.no_wait { "requested to delete" } else { "deleted" };
    let text = || out::plain(&format!("{name}: {outcome} {url}")) + "\n";
    out::result(session.flags.output, &snapshot, text)?;
    Ok(Exit::Done)
}

pub async fn restore(session: &Session, flags: Restore) -> Result<Exit> {
    ensure!(
        !session.flags.all_namespaces,
        "a new cluster needs one namespace: use -n in place of -A"
    );
    let (name, api) = (&flags.subject.cluster, session.chosen::<EtcdCluster>());
    ensure!(
        session.get(&api, name).await?.is_none(),
        "{name} exists, and a restore never overwrites: give a new name, or use `recover` if it has lost its quorum"
    );
    let (mut like, mut version) = (None, flags.version);
    if let Some(name) = &flags.snapshot {
        let snapshot: Option<EtcdSnapshot> = session.get(&session.chosen(), name).await?;
        let snapshot = snapshot
            .with_context(|| format!("there is no EtcdSnapshot {name} in {}", session.place()))?;
        let stored = snapshot.stored().with_context(|| format!("{name} is not stored yet"))?;
        ensure!(
            stored.store.node().is_none(),
            "{name} is on a node, where only static pods can read it: write a manifest with bootstrap.restore"
        );
        version = version.or(stored.version);
        like = session.get(&api, &snapshot.spec.cluster).await?;
    }
    if flags.like.is_some() {
        like = Some(session.cluster(flags.like.as_deref()).await?);
    }
    let old_name = like.as_ref().map(ResourceExt::name_any).unwrap_or_default();
    let like = like.map(|it| it.spec);
    let version = version.or(like.as_ref().map(|it| it.version));
    let version = version.context("say which release of etcd to run, with --version or --like")?;
    let replicas = flags.replicas.or(like.as_ref().map(|it| it.replicas).filter(|it| *it > 0));
    let identity_secret_name =
        flags.key.identity_secret.clone().or_else(|| like.as_ref()?.backup.as_ref()?.identity());
    let mut spec = EtcdClusterSpec::new(replicas.unwrap_or(3), version);
    if let Some(mut like) = like {
        let mut template = json!(like.pod_template);
        retarget(&mut template, &old_name, name);
        like.pod_template = serde_json::from_value(template)?;
        spec.image = like.image.filter(|_| like.version == version);
        (spec.storage, spec.etcd, spec.pod_template) = (like.storage, like.etcd, like.pod_template);
        (spec.mover, spec.object_metadata, spec.network_policy) =
            (like.mover, like.object_metadata, like.network_policy);
    }
    let Restore {
        snapshot,
        file,
        secret: secret_name,
        service_account: service_account_name,
        endpoint,
        region,
        virtual_host,
        ..
    } = flags;
    let store = flags.store.map(|url| Store {
        url,
        secret_name,
        service_account_name,
        endpoint,
        region,
        virtual_host,
    });
    spec.bootstrap.restore = Some(quorate_core::Restore {
        snapshot,
        store,
        file,
        moment: flags.when.moment(),
        identity_secret_name,
    });
    let cluster = session.create(&api, &EtcdCluster::new(name, spec), false).await?;
    let done = |now: &EtcdCluster| {
        let from =
            now.backup().and_then(|it| it.restored_from.clone()).map(|url| format!(" from {url}"));
        let service = names::client_service(name);
        format!(
            "restored{}. It serves at {service}, and has no backups of its own",
            from.unwrap_or_default()
        )
    };
    follow::cluster(session, cluster, &flags.subject.waiting, |now| Ok(follow::is_ready(now)), done)
        .await
}

/// Rules that spread the old cluster's members must spread the new one's.
fn retarget(value: &mut Value, old: &str, new: &str) {
    let is_term = value["key"] == labels::CLUSTER;
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| retarget(item, old, new)),
        Value::Object(fields) => {
            for (name, field) in fields {
                let names = match field {
                    Value::Array(values) if is_term => &mut values[..],
                    field if name == labels::CLUSTER => std::slice::from_mut(field),
                    field => {
                        retarget(field, old, new);
                        continue;
                    }
                };
                names.iter_mut().filter(|it| *it == old).for_each(|it| *it = new.into());
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_spread_by_its_own_name() {
        let selectors = |name| {
            let term = json!({"key": labels::CLUSTER, "values": [name, "other"]});
            json!([{"matchLabels": {labels::CLUSTER: name, "team": "old"}, "matchExpressions": [term]}])
        };
        let mut copy = selectors("old");
        retarget(&mut copy, "old", "new");
        assert_eq!(copy, selectors("new"));
    }
}
