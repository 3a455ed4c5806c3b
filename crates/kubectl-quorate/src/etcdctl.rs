//! `etcdctl`: runs the etcdctl of a member's own image.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::Args;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::ResourceExt;
use quorate_core::names::{self, secret_key};
use quorate_core::{EtcdCluster, EtcdUser, Health, Phase, kubeadm::flag};
use quorate_planner::ledger;
use serde_json::{Value, json};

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
    /// Act as this EtcdUser, with its Secret
    #[arg(long, value_name = "[NAMESPACE/]NAME", value_parser = cli::user)]
    as_user: Option<(Option<String>, String)>,
    /// etcdctl's arguments. Its exit code becomes this command's
    #[arg(last = true, required = true)]
    arguments: Vec<OsString>,
}

pub async fn run(session: &Session, flags: Flags) -> Result<Exit> {
    let cluster = session.cluster(flags.cluster.as_deref()).await?;
    let mut etcdctl = Etcdctl::new(session, &cluster, flags.member.as_deref()).await?;
    if let Some((namespace, name)) = flags.as_user {
        let namespace = namespace.or(cluster.namespace()).unwrap_or_default();
        let user = session.get::<EtcdUser>(&session.within(&namespace), &name).await?;
        ensure!(
            user.is_some_and(|user| crate::users::is_of(&user, &cluster)),
            "{} has no EtcdUser {name} in the namespace {namespace}",
            full_name(&cluster)
        );
        etcdctl.secret = Some((namespace, names::user_secret(&name)));
    } else if is_given(&flags.arguments, "--cert") {
        etcdctl.secret = None;
    }
    let status = etcdctl.start(&flags.arguments, io::stdin(), Stdio::inherit).await?.wait()?;
    etcdctl.check_launcher(status.code())?;
    std::process::exit(status.code().unwrap_or(Exit::Failed as i32))
}

fn is_given(arguments: &[OsString], flag: &str) -> bool {
    arguments.iter().any(|it| it.to_string_lossy().split('=').next() == Some(flag))
}

pub struct Etcdctl<'a> {
    session: &'a Session,
    pod: Pod,
    /// The namespace and the name of the Secret to log in with. Without one, it uses the member's own certificate.
    secret: Option<(String, String)>,
}

impl<'a> Etcdctl<'a> {
    /// It has all rights.
    pub async fn new(
        session: &'a Session,
        cluster: &EtcdCluster,
        member: Option<&str>,
    ) -> Result<Self> {
        let member = match member {
            Some(name) => requests::member(cluster, name)?,
            None => {
                let voters =
                    ledger(cluster).members.iter().filter(|it| it.is_voter() && !it.is_external());
                let answering = voters.filter(|it| it.health != Health::Silent);
                let best = answering
                    .min_by_key(|it| (it.health != Health::Healthy, it.phase != Phase::Active));
                best.ok_or_else(|| {
                    Exit::Unavailable
                        .because(format!("no member of {} answers", full_name(cluster)))
                })?
            }
        };
        let (namespace, name) = pod_of(cluster, member);
        let pod = session.get::<Pod>(&session.within(&namespace), &name).await?;
        let pod = pod.with_context(|| format!("{} has no Pod now", member.name))?;
        let secret = cluster
            .access()
            .and(cluster.namespace())
            .map(|home| (home, names::client_secret(&cluster.name_any())));
        Ok(Self { session, pod, secret })
    }

    fn exec(&self) -> Command {
        self.session.exec(&self.pod.namespace().unwrap_or_default(), &self.pod.name_any(), "etcd")
    }

    fn launcher(&self) -> Command {
        let etcd =
            self.pod.spec.iter().flat_map(|spec| &spec.containers).filter(|it| it.name == "etcd");
        let mut kubectl = self.exec();
        kubectl.args(etcd.flat_map(|it| it.command.iter().flatten()).take(1));
        kubectl
    }

    async fn login(&self, (namespace, name): &(String, String)) -> Result<Value> {
        let secret = self.session.get::<Secret>(&self.session.within(namespace), name).await?;
        let data = secret.and_then(|it| it.data).unwrap_or_default();
        let text = |key| str::from_utf8(&data.get(key)?.0).ok();
        let (cert, key) = text(secret_key::CERT)
            .zip(text(secret_key::KEY))
            .with_context(|| format!("the Secret {namespace}/{name} has no certificate yet"))?;
        let user = text(secret_key::USERNAME).zip(text(secret_key::PASSWORD));
        Ok(
            json!({"cert": cert, "key": key, "user": user.map(|(name, password)| format!("{name}:{password}"))}),
        )
    }

    pub async fn start(
        &self,
        arguments: &[OsString],
        mut input: impl Read + Send + 'static,
        output: fn() -> Stdio,
    ) -> Result<Child> {
        let (mut kubectl, login, count) = match &self.secret {
            Some(secret) => (self.launcher(), self.login(secret).await?.to_string(), 2),
            None => (self.exec(), String::new(), 4),
        };
        kubectl.arg("etcdctl");
        let own = flags_of(&self.pod);
        let taken_over = [
            ("--endpoints", "advertise-client-urls"),
            ("--cacert", "trusted-ca-file"),
            ("--cert", "cert-file"),
            ("--key", "key-file"),
        ];
        for (etcdctls, etcds) in
            taken_over.into_iter().take(count).filter(|(it, _)| !is_given(arguments, it))
        {
            let value = flag(&own, etcds)
                .with_context(|| format!("the Pod {} has no --{etcds}", self.pod.name_any()))?;
            kubectl.arg(format!("{etcdctls}={value}"));
        }
        kubectl.args(arguments).stdin(Stdio::piped()).stdout(output()).stderr(output());
        let mut child = kubectl.spawn().context("cannot run kubectl")?;
        let mut pipe = child.stdin.take().context("kubectl has no input")?;
        // If the pipe breaks, kubectl says why.
        std::thread::spawn(move || {
            pipe.write_all(login.as_bytes()).and_then(|()| io::copy(&mut input, &mut pipe))
        });
        Ok(child)
    }

    /// A launcher ends with 2 at a verb that it does not know, as etcdctl does for other causes.
    pub fn check_launcher(&self, code: Option<i32>) -> Result<()> {
        if code == Some(2) && self.secret.is_some() {
            let help = self.launcher().arg("--help").output().context("cannot run kubectl")?;
            ensure!(
                !help.status.success() || String::from_utf8_lossy(&help.stdout).contains("etcdctl"),
                "{} was started by an older Quorate, and cannot log in as a user: run kubectl quorate restart",
                self.pod.name_any()
            );
        }
        Ok(())
    }
}
