//! `adopt`: takes over the etcd that kubeadm runs on the control planes.

mod survey;

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgAction, Args};
use k8s_openapi::{
    ByteString,
    api::{apps::v1::DaemonSet, core::v1::Secret},
};
use kube::ResourceExt;
use quorate_core::names::MIRROR_NAMESPACE;
use quorate_core::{
    Adopt, EtcdCluster, EtcdClusterSpec, StaticPods, Version, labels,
    names::{SYSTEM_NAMESPACE, secret_key},
};
use quorate_planner::Hosts;
use serde_json::json;

use crate::{
    api::Session,
    cli::{self, Consent, Waiting},
    exit::Exit,
    follow, out,
    plan::{self, Plan},
};

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// The name of the new EtcdCluster, in quorate-system
    #[arg(default_value = "control-plane", value_parser = cli::name)]
    name: String,
    /// The Secret for kubeadm's etcd CA. If it is missing, it is made from the two files
    #[arg(long, default_value = "kubeadm-etcd-ca", value_parser = cli::name, value_name = "NAME")]
    ca_secret: String,
    /// That CA's certificate
    #[arg(long, default_value = "/etc/kubernetes/pki/etcd/ca.crt", value_name = "FILE")]
    ca_cert: PathBuf,
    /// Its key
    #[arg(long, default_value = "/etc/kubernetes/pki/etcd/ca.key", value_name = "FILE")]
    ca_key: PathBuf,
    /// Run etcd's own image of this release [default: keep kubeadm's image, until spec.version changes]
    #[arg(long)]
    version: Option<Version>,
    /// Give each kube-apiserver all members, which restarts them one at a time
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
    if let Some(it) =
        session.list(&api, "").await?.iter().find(|it| it.spec.bootstrap.adopt.is_some())
    {
        bail!("kubeadm's etcd is already adopted, as {}", it.name_any());
    }
    let agents = session.get::<DaemonSet>(&session.within(SYSTEM_NAMESPACE), Hosts::AGENTS).await?;
    ensure!(
        agents.is_some(),
        "Quorate was installed without static pods. Turn them on with `helm upgrade --set \
         staticPods.enabled=true`, or with `kubectl apply --server-side -f deploy/static-pods.yaml`"
    );
    let nodes = session.list(&session.everywhere(), labels::CONTROL_PLANE).await?;
    let mirrors = session.list(&session.within(MIRROR_NAMESPACE), "component=etcd").await?;
    let found = survey::members(&nodes, &mirrors)?;
    let newest =
        found.iter().max_by_key(|it| it.version).context("no control plane runs kubeadm's etcd")?;
    ensure!(
        flags.version.is_some() || !newest.cannot_restore(),
        "{} has no etcdutl, so it could not recover from a lost quorum: give --version {} or later, \
         which runs etcd's own image",
        newest.image,
        newest.version
    );

    let mut spec =
        EtcdClusterSpec::new(found.len().try_into()?, flags.version.unwrap_or(newest.version));

    spec.static_pods = Some(StaticPods {
        node_selector: [(labels::CONTROL_PLANE.to_owned(), String::new())].into(),
        ports: newest.ports,
        manage_api_servers: flags.manage_api_servers,
        ..StaticPods::default()
    });
    spec.tls.ca_secret_name = Some(flags.ca_secret.clone());
    spec.bootstrap.adopt = Some(Adopt {
        image: flags.version.is_none().then(|| newest.image.clone()),
        release: false,
    });
    let cluster = EtcdCluster::new(&flags.name, spec);

    let secrets = session.within::<Secret>(SYSTEM_NAMESPACE);
    let secret = match session.get(&secrets, &flags.ca_secret).await? {
        Some(old) => {
            let certificate = |it: &Secret| it.data.as_ref()?.get(secret_key::CERT).cloned();
            let differs = ca_secret(&flags).is_ok_and(|new| certificate(&new) != certificate(&old));
            let (name, file) = (&flags.ca_secret, flags.ca_cert.display());
            ensure!(
                !differs,
                "the Secret {name} has another CA than {file}: delete it, or name another with --ca-secret"
            );
            None
        }
        None => Some(ca_secret(&flags)?),
    };
    let mut start = plan::start(session, None, session.create(&api, &cluster, true).await?).await?;
    start.running = found.iter().map(|it| (it.peer_url.clone(), it.version)).collect();
    let plan = Plan::of(None, start);

    let row = |it: &survey::Member| {
        [it.node.clone(), it.peer_url.0.clone(), it.image.clone(), it.own_flags.join(" ")]
    };
    let mut text =
        out::table(["NODE", "PEER URL", "IMAGE", "FLAGS THAT STAY"], found.iter().map(row));
    text += &format!("\n{}", plan.text());
    if secret.is_some() {
        text += &format!("The CA and its key are copied into the Secret {}.\n", flags.ca_secret);
    }
    if flags.dry_run || plan.is_blocked() {
        out::result(session.flags.output, &json!({"cluster": cluster, "plan": plan}), || text)?;
        return Ok(if plan.is_blocked() { Exit::NotReady } else { Exit::Done });
    }
    text.lines().for_each(out::note);
    out::confirm(
        &flags.consent,
        "Quorate takes no snapshot for this. Do you have one, and want to go on?",
    )?;
    if let Some(secret) = &secret {
        session.create(&secrets, secret, false).await?;
    }
    let cluster = session.create(&api, &cluster, false).await?;
    let done = |_: &EtcdCluster| {
        "adopted. From now on, give `kubeadm upgrade` --etcd-upgrade=false".to_owned()
    };
    follow::cluster(session, cluster, &flags.waiting, |now| Ok(follow::is_ready(now)), done).await
}

fn ca_secret(flags: &Flags) -> Result<Secret> {
    let read = |path: &PathBuf, holds: &str| {
        let shown = path.display();
        let text = fs::read_to_string(path).with_context(|| {
            format!("kubeadm's etcd CA is on the control planes: run this there, or give --ca-cert and --ca-key: cannot read {shown}")
        })?;
        ensure!(text.contains(&format!("{holds}-----")), "{shown} has no {holds} in PEM");
        Ok(ByteString(text.into_bytes()))
    };
    let data = [
        (secret_key::CERT.to_owned(), read(&flags.ca_cert, "CERTIFICATE")?),
        (secret_key::KEY.to_owned(), read(&flags.ca_key, "PRIVATE KEY")?),
    ];
    let mut secret = Secret { type_: Some("kubernetes.io/tls".to_owned()), ..Secret::default() };
    (secret.metadata.name, secret.data) = (Some(flags.ca_secret.clone()), Some(data.into()));
    Ok(secret)
}
