//! `etcdctl`: runs the etcdctl of a member's own image, so no key leaves the member.

use std::{ffi::OsString, process::Command};

use anyhow::{Context, Result};
use clap::Args;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use quorate_core::{EtcdCluster, Health, MemberRecord, Phase, kubeadm};
use quorate_planner::ledger;

use crate::{
    api::{Session, full_name},
    cli,
    exit::Exit,
    requests,
};

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// The EtcdCluster [default: the only one]
    #[arg(value_parser = cli::name)]
    cluster: Option<String>,
    /// The member to ask, or its node [default: a healthy voter]
    #[arg(long, value_parser = cli::name)]
    member: Option<String>,
    /// etcdctl's arguments. Its exit code becomes this command's
    #[arg(last = true, required = true)]
    arguments: Vec<OsString>,
}

/// The flags of a Pod's etcd.
pub fn flags_of(pod: &Pod) -> Vec<String> {
    let etcd = pod.spec.iter().flat_map(|spec| &spec.containers).filter(|it| it.name == "etcd");
    kubeadm::flags(
        etcd.flat_map(|it| it.command.iter().chain(&it.args).flatten()).map(String::as_str),
    )
}

pub fn flag<'a>(flags: &'a [String], name: &str) -> Option<&'a str> {
    flags.iter().rev().find_map(|it| it.strip_prefix("--")?.strip_prefix(name)?.strip_prefix('='))
}

/// The namespace and the name of a member's Pod, or of its mirror Pod.
pub fn pod_of(cluster: &EtcdCluster, member: &MemberRecord) -> (String, String) {
    let Some(node) = member.place.as_ref().and_then(|place| place.node.as_ref()) else {
        return (cluster.namespace().unwrap_or_default(), member.name.clone());
    };
    let name = match cluster.spec.bootstrap.adopt {
        Some(_) => format!("etcd-{node}"),
        None => format!("quorate-{}-{node}", cluster.name_any()),
    };
    ("kube-system".to_owned(), name)
}

pub async fn run(session: &Session, flags: Flags) -> Result<Exit> {
    let cluster = session.cluster(flags.cluster.as_deref()).await?;
    let member = match &flags.member {
        Some(name) => requests::member(&cluster, name)?,
        None => {
            let voters =
                ledger(&cluster).members.iter().filter(|it| it.is_voter() && !it.is_external());
            let answering = voters.filter(|it| it.health != Health::Silent);
            let best = answering
                .min_by_key(|it| (it.health != Health::Healthy, it.phase != Phase::Active));
            best.ok_or_else(|| {
                Exit::Unavailable.because(format!("no member of {} answers", full_name(&cluster)))
            })?
        }
    };
    let (namespace, name) = pod_of(&cluster, member);
    let pod = session.get::<Pod>(&session.within(&namespace), &name).await?;
    let own = flags_of(&pod.with_context(|| format!("{} has no Pod now", member.name))?);

    let mut kubectl = Command::new("kubectl");
    let Session { flags: global, .. } = session;
    kubectl.args(global.context.iter().map(|it| format!("--context={it}")));
    kubectl.args(global.user.iter().map(|it| format!("--as={it}")));
    if let Some(file) = &global.kubeconfig {
        kubectl.arg("--kubeconfig").arg(file);
    }
    kubectl.args([
        "exec",
        "--stdin",
        "--namespace",
        &namespace,
        &name,
        "--container=etcd",
        "--",
        "etcdctl",
    ]);
    for (etcdctls, etcds) in [
        ("--endpoints", "advertise-client-urls"),
        ("--cacert", "trusted-ca-file"),
        ("--cert", "cert-file"),
        ("--key", "key-file"),
    ] {
        let is_given = |it: &OsString| it.to_string_lossy().split('=').next() == Some(etcdctls);
        if !flags.arguments.iter().any(is_given) {
            let value =
                flag(&own, etcds).with_context(|| format!("the Pod {name} has no --{etcds}"))?;
            kubectl.arg(format!("{etcdctls}={value}"));
        }
    }
    let status = kubectl.args(&flags.arguments).status().context("cannot run kubectl")?;
    std::process::exit(status.code().unwrap_or(Exit::Failed as i32))
}
