//! `etcdctl`: runs the etcdctl of a member's own image, so no key leaves the member.

use std::ffi::OsString;

use anyhow::{Context, Result};
use clap::Args;
use k8s_openapi::api::core::v1::Pod;
use quorate_core::{Health, Phase, kubeadm::flag};
use quorate_planner::ledger;

use crate::{
    api::{Session, full_name},
    cli,
    exit::Exit,
    pods::{flags_of, pod_of},
    requests,
};

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// The EtcdCluster [default: the only one]
    #[arg(value_parser = cli::cluster)]
    cluster: Option<String>,
    /// The member to ask, or its node [default: a healthy voter]
    #[arg(long, value_parser = cli::member)]
    member: Option<String>,
    /// etcdctl's arguments. Its exit code becomes this command's
    #[arg(last = true, required = true)]
    arguments: Vec<OsString>,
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

    let mut kubectl = session.exec(&namespace, &name, "etcd");
    kubectl.arg("etcdctl");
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
