//! `release`: gives an adopted etcd back to kubeadm. Cut short anywhere, it can be run again.

use anyhow::{Context, Result, ensure};
use clap::{ArgAction, Args};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, Preconditions};
use kube::{Api, ResourceExt};
use quorate_core::names::SYSTEM_NAMESPACE;
use quorate_core::{EtcdCluster, condition, names};
use quorate_planner::ledger;
use serde_json::json;

use crate::{
    api::{Kind, Session, full_name, selector},
    cli::{self, Consent, Waiting},
    exit::Exit,
    follow::{self, Progress},
    out,
    plan::{self, Plan},
};

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// The EtcdCluster, in quorate-system [default: the adopted one]
    #[arg(value_parser = cli::cluster)]
    cluster: Option<String>,
    /// Give each kube-apiserver only its own node's member, which restarts them one at a time
    #[arg(long, default_value_t = true, action = ArgAction::Set, value_name = "BOOL")]
    manage_api_servers: bool,
    /// Only check, and show what would change
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn run(session: &Session, flags: Flags) -> Result<Exit> {
    let is_home = session.flags.namespace.as_deref().is_none_or(|it| it == SYSTEM_NAMESPACE);
    ensure!(is_home, "static pods are run only from {SYSTEM_NAMESPACE}: leave out -n");
    let api = session.within::<EtcdCluster>(SYSTEM_NAMESPACE);
    let (adopted, others): (Vec<_>, Vec<_>) =
        session.list(&api, "").await?.into_iter().partition(|it| {
            it.spec.bootstrap.adopt.is_some()
                && flags.cluster.as_ref().is_none_or(|name| *name == it.name_any())
        });
    let named = flags.cluster.as_ref().map(|name| format!(" named {name}")).unwrap_or_default();
    let live = adopted.first().with_context(|| {
        format!("{SYSTEM_NAMESPACE} has no EtcdCluster{named} that was adopted from kubeadm")
    })?;
    let name = full_name(live);
    ensure!(!live.spec.paused, "{name} is paused: resume it first");
    ensure!(
        live.rotation().is_none(),
        "{name} is changing its CA, which must end first: a shorter tls.caOverlap ends it sooner"
    );

    let request = json!({"bootstrap": {"adopt": {"release": true}}, "staticPods": {"manageAPIServers": flags.manage_api_servers}});
    let wanted = session.merge(live, request.clone(), true).await?;
    let plan = Plan::of(Some(live), plan::start(session, Some(live), wanted).await?);
    let ca = live.spec.tls.ca_secret_name.clone().unwrap_or_default();
    let sharer = others.iter().find(|it| it.spec.tls.ca_secret_name.as_ref() == Some(&ca));
    let text = plan.text() + &consequences(live, &ca, sharer);
    if flags.dry_run || plan.is_blocked() {
        out::result(session.flags.output, &json!({"plan": plan}), || text)?;
        return Ok(if plan.is_blocked() { Exit::NotReady } else { Exit::Done });
    }
    text.lines().for_each(out::note);
    out::confirm(
        &flags.consent,
        "Quorate takes no snapshot for this. Do you have one, and want to go on?",
    )?;

    let cluster = session.change(live, request).await?;
    let mut outcome = "requested. Run this again to finish".to_owned();
    if !flags.waiting.no_wait {
        let is_released = |now: &EtcdCluster| {
            Ok(condition::find(&ledger(now).conditions, condition::READY)
                .is_some_and(|it| it.reason == "Released"))
        };
        follow::request(session, &cluster, &flags.waiting, is_released).await?;
        forget(session, &cluster, sharer.is_none().then_some(&ca), &flags.waiting).await?;
        outcome = "released. kubeadm keeps this etcd again".to_owned();
    }
    let result = json!({"cluster": name, "released": !flags.waiting.no_wait});
    out::result(session.flags.output, &result, || {
        out::plain(&format!("{name}: {outcome}")) + "\n"
    })?;
    Ok(Exit::Done)
}

fn consequences(cluster: &EtcdCluster, ca: &str, sharer: Option<&EtcdCluster>) -> String {
    let service = names::client_service(&cluster.name_any());
    let mut text = format!(
        "The EtcdCluster is then deleted, with the Service {service} and its clients' Secret.\n"
    );
    text += &match sharer {
        None => {
            format!("The Secret {ca} is deleted, so only the control planes have the CA's key.\n")
        }
        Some(other) => format!(
            "The Secret {ca} stays, with the CA's key, because {} uses it.\n",
            other.name_any()
        ),
    };
    if cluster.spec.backup.is_some() {
        text += "Backups end. The stored snapshots stay.\n";
    }
    if cluster.static_pods().is_some_and(|it| it.service_account_files) {
        text += "The files of staticPods.serviceAccountFiles go too.\n";
    }
    text
}

/// The EtcdCluster names the CA's Secret, so that goes first.
async fn forget(
    session: &Session,
    cluster: &EtcdCluster,
    ca: Option<&String>,
    waiting: &Waiting,
) -> Result<()> {
    let secrets = session.beside::<Secret>(cluster);
    if let Some(name) = ca
        && let Some(secret) = session.get(&secrets, name).await?
    {
        delete(session, &secrets, &secret, waiting).await?;
    }
    delete(session, &session.beside(cluster), cluster, waiting).await?;
    for secret in session
        .list(&secrets, &selector(cluster))
        .await?
        .iter()
        .filter(|it| cluster.owns(&it.metadata))
    {
        delete(session, &secrets, secret, waiting).await?;
    }
    Ok(())
}

async fn delete<K: Kind>(
    session: &Session,
    api: &Api<K>,
    object: &K,
    waiting: &Waiting,
) -> Result<()> {
    let only_it = DeleteParams::default()
        .preconditions(Preconditions { uid: object.uid(), resource_version: None });
    session.call(api.delete_opt(&object.name_any(), &only_it)).await?;
    let what = format!("waiting for the {} {} to go", K::kind(&()), object.name_any());
    match follow::until(session, api, object, waiting, |_| Ok(Progress::Stuck(what.clone()))).await
    {
        Err(error) if !error.is::<follow::Deleted>() => Err(error),
        _ => Ok(()),
    }
}
