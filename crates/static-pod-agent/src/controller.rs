//! Observe, decide, act, report: for each cluster's member on this node.

mod consumers;

use std::net::UdpSocket;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;
use kube::{Client, ResourceExt};
use quorate_core::{CertificateRequest, EtcdCluster, EtcdMember, Problem, ProblemReason, Runtime};
use quorate_launcher::durable;
use quorate_runtime::{Cache, Events, Key, Next, Precondition, Reconciler, Setup};
use serde_json::json;

use crate::act::act;
use crate::decide::{
    Decision, Facts, Member, Step, decide, decide_unattended, is_live, report, request,
};
use crate::hand_back;
use crate::host::{Home, Host, text};
use crate::lookup::Lookups;
use crate::observe::Disk;
use crate::record::new_token;
use crate::watchdog::{self, Mounts};

/// More than any order takes. It ends a fight with something that undoes each change.
const MAX_STEPS: usize = 20;
/// No watch shows a file change or a process end.
const AT_REST: Duration = Duration::from_secs(1);
const IN_FLIGHT: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Flags {
    /// The name of this node's Node
    #[arg(long, env = "NODE_NAME", value_parser = NonEmptyStringValueParser::new())]
    node_name: String,
    #[command(flatten)]
    host: Host,
    /// How many former members' data folders are kept for each cluster. Fenced and suspect ones
    /// are always kept, and do not count
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..))]
    archives: u8,
    /// Seconds that a restarted API server, or one of at most two voters, has to become ready
    /// before its old manifest is put back. Each Gi of a voter's database adds 100
    #[arg(long, default_value_t = 180, value_parser = clap::value_parser!(u32).range(10..))]
    rollback_seconds: u32,
}

pub struct Agent {
    node: String,
    host: Host,
    archives: usize,
    mounts: Mounts,
    client: Client,
    events: Events,
    clusters: Cache<EtcdCluster>,
    members: Cache<EtcdMember>,
}

#[derive(Default)]
pub struct State {
    lookups: Lookups,
    /// The ServiceAccount's token, and when to get the next.
    token: Option<(String, Instant)>,
    /// Why the API server's order cannot be followed, as the last Event said it.
    complaint: Option<String>,
}

impl Reconciler for Agent {
    type Kind = EtcdCluster;
    type State = State;

    fn reconciled(&self) -> &Cache<EtcdCluster> {
        &self.clusters
    }

    async fn reconcile(
        &self,
        key: &Key,
        cluster: Option<Arc<EtcdCluster>>,
        state: &mut State,
    ) -> Result<Next> {
        let Some(cluster) = cluster.filter(|it| is_live(it)) else { return Ok(Next::Done) };
        let home = self.host.home(&key.name, cluster.spec.bootstrap.adopt.is_some())?;
        let mut members = self.members.of(key);
        members
            .retain(|it| cluster.owns(&it.metadata) && it.spec.node.as_ref() == Some(&self.node));

        if cluster.status.as_ref().is_some_and(|status| status.ledger.released) {
            return self.leave(&home, &cluster, &members).await.map(|()| Next::Done);
        }

        // One job's failure holds up no other.
        let mut waits = Vec::new();
        for member in &members {
            let wait =
                self.follow(&home, cluster.clone(), Some(member.clone()), &mut state.lookups);
            waits.push(wait.await.with_context(|| format!("member {}", member.name_any())));
        }
        let bootstrap = self.host.bootstrap_home(&key.name)?;
        let unattended = [Some(&bootstrap), members.is_empty().then_some(&home)];
        for home in unattended.into_iter().flatten().filter(|home| home.record().exists()) {
            waits.push(self.follow(home, cluster.clone(), None, &mut Lookups::default()).await);
        }
        waits.push(self.serve_api_server(&cluster, &members, state).await);
        waits.push(
            self.serve_static_pods(&home, &cluster, !members.is_empty(), state)
                .await
                .map(|()| None),
        );
        let waits = waits.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(waits.into_iter().flatten().min().map_or(Next::Done, Next::After))
    }
}

impl Agent {
    pub fn new(flags: Flags, setup: &mut Setup) -> Result<Self> {
        let Flags { node_name: node, host, archives, rollback_seconds } = flags;
        let mounts = Mounts::new(&host)?;
        // No failure here may cost the watchdog its start. A step that needs them fails by itself.
        let chores = [
            durable::clear_drafts(&host.manifest_dir),
            host.is_in_use()
                .and_then(|is_in_use| if is_in_use { host.install_programs() } else { Ok(()) }),
        ];
        chores.into_iter().filter_map(Result::err).for_each(|error| tracing::error!("{error}"));
        setup.set_duty(watchdog::run(mounts.clone(), Duration::from_secs(rollback_seconds.into())));
        Ok(Self {
            client: setup.client(),
            events: setup.events(),
            clusters: setup.reconciled(),
            members: setup.watch_where(&format!("spec.node={node}")),
            archives: archives.into(),
            node,
            host,
            mounts,
        })
    }

    /// Returns when to look again if nothing changes.
    async fn follow(
        &self,
        home: &Home,
        mut cluster: Arc<EtcdCluster>,
        mut object: Option<Arc<EtcdMember>>,
        lookups: &mut Lookups,
    ) -> Result<Option<Duration>> {
        let (mut live, token) = (false, new_token());
        for _ in 0..MAX_STEPS {
            let member = object.as_deref().and_then(Member::of);
            let (Some(incarnation), Some(status)) = (cluster.incarnation(), &cluster.status) else {
                return Ok(None);
            };
            if object.is_some() && member.is_none() {
                return Ok(None);
            }
            let disk = match Disk::read(home) {
                Ok(disk) => disk,
                Err(error) => return self.fail(object.as_deref(), error).await,
            };
            self.mounts.check()?;
            let (ledger, now) = (&status.ledger, Timestamp::now());
            let facts =
                Facts { home, incarnation, ledger, disk: &disk, lookups, token: &token, now };
            let decision =
                member.map_or_else(|| decide_unattended(&facts), |it| decide(&facts, &it));

            match &decision {
                Decision::Do(step) if cluster.spec.paused && step.waits_in_pause() => {}
                Decision::Do(step) if step.needs_live_view() && !live => {
                    let Some(fetched) = self.live(&cluster, object.as_deref()).await? else {
                        return Ok(None);
                    };
                    ((cluster, object), live) = (fetched, true);
                    continue;
                }
                Decision::Do(step) => {
                    // While a cluster is rebuilt, no healthy one has what the archives have.
                    let archives = ledger.rebuilding().map_or(self.archives, |_| usize::MAX);
                    if let Err(error) = act(home, &disk, step, archives) {
                        return self.fail(object.as_deref(), error).await;
                    }
                    self.announce(&cluster, home, step);
                    if *step == Step::Stop {
                        *lookups = Lookups::default();
                    }
                    continue;
                }
                _ if lookups.are_due(&disk, member.as_ref()) => {
                    *lookups = Lookups::gather(&self.client, &self.node, home).await;
                    continue;
                }
                _ => {}
            }
            let Some(member) = member else {
                return Ok((decision != Decision::Rest).then_some(AT_REST));
            };
            let runtime = Runtime {
                address_gone: is_gone(member.address),
                ..report(&facts, &member, &decision)
            };
            let request = request(&facts, &member, &runtime);
            let request = request
                .map(|it| CertificateRequest { api_server: self.api_server_key(&cluster), ..it });
            let is_moving = runtime.problem.is_none()
                && (decision == Decision::Wait
                    || member.order.first_start.is_some()
                    || member.is_restarting());
            self.publish(member.object, runtime, request).await?;
            return Ok(Some(if is_moving { IN_FLIGHT } else { AT_REST }));
        }
        bail!("its files do not settle: something undoes each change")
    }

    /// After a release. A namesake may have adopted the etcd anew, so the cache is not believed.
    async fn leave(
        &self,
        home: &Home,
        cluster: &EtcdCluster,
        members: &[Arc<EtcdMember>],
    ) -> Result<()> {
        if self.live(cluster, None).await?.is_none() {
            return Ok(());
        }
        self.mounts.check()?;
        if let Err(error) = hand_back::leave(home, &cluster.name_any()) {
            return self.fail(members.first().map(Arc::as_ref), error).await.map(drop);
        }
        for member in members {
            let last = member.runtime().cloned().unwrap_or_default();
            self.publish(member, Runtime { released: true, problem: None, ..last }, None).await?;
        }
        Ok(())
    }

    /// None if either is gone, or has been replaced by a namesake.
    async fn live(
        &self,
        cluster: &EtcdCluster,
        member: Option<&EtcdMember>,
    ) -> Result<Option<(Arc<EtcdCluster>, Option<Arc<EtcdMember>>)>> {
        let namespace = cluster.namespace().unwrap_or_default();
        let mut fetched = None;
        if let Some(member) = member {
            fetched = self.members.fetch(&namespace, &member.name_any()).await?;
            if fetched.as_ref().is_none_or(|it| it.uid() != member.uid()) {
                return Ok(None);
            }
        }
        let live = self.clusters.fetch(&namespace, &cluster.name_any()).await?;
        let is_same = |it: &Arc<EtcdCluster>| {
            is_live(it) && it.uid() == cluster.uid() && it.incarnation() == cluster.incarnation()
        };
        Ok(live.filter(is_same).map(|cluster| (cluster, fetched)))
    }

    async fn publish(
        &self,
        member: &EtcdMember,
        runtime: Runtime,
        request: Option<CertificateRequest>,
    ) -> Result<()> {
        let asked = member.status.as_ref().and_then(|status| status.certificate_request.as_ref());
        if member.runtime() == Some(&runtime) && asked == request.as_ref() {
            return Ok(());
        }
        let mut status = json!({"runtime": runtime});
        if let Some(request) = request {
            status["certificateRequest"] = json!(request);
        }
        self.members.apply_status(member, &status, Precondition::SameObject).await?;
        let was = member.runtime().and_then(|last| last.problem.as_ref());
        self.events.problem(member, was, runtime.problem.as_ref());
        Ok(())
    }

    /// An error on the node proves nothing, so the rest of the last report stands.
    async fn fail(
        &self,
        member: Option<&EtcdMember>,
        error: std::io::Error,
    ) -> Result<Option<Duration>> {
        if let Some(member) = member {
            let message = format!("the agent on {} cannot go on: {error}", self.node);
            let problem = Some(Problem::new(ProblemReason::StartFailed, message));
            let runtime = Runtime { problem, ..member.runtime().cloned().unwrap_or_default() };
            let request = member.status.as_ref().and_then(|it| it.certificate_request.clone());
            self.publish(member, runtime, request).await.with_context(|| error.to_string())?;
        }
        Err(error.into())
    }

    fn announce(&self, cluster: &EtcdCluster, home: &Home, step: &Step) {
        let (node, manifest) = (&self.node, text(&home.manifest()));
        match step {
            Step::Claim(record) => tracing::info!("{} is the member on this node", record.member),
            Step::Install(_) => tracing::info!("installed certificates in {}", text(&home.tls())),
            Step::Write(..) => tracing::info!("wrote {manifest}"),
            Step::Stop => tracing::info!("removed {manifest}"),
            Step::PutBack(_) => {
                let note = format!("{manifest} on {node} was edited or deleted, and is put back");
                self.events.warning(cluster, "ManifestRestored", &note);
            }
            Step::Archive(member, _) => {
                let note = format!("the data of {member} is set aside on {node}");
                self.events.normal(cluster, "DataSetAside", &note);
            }
            Step::Note(_)
            | Step::Stamp(_)
            | Step::MakeKeys
            | Step::Permit { .. }
            | Step::Voters { .. }
            | Step::HangUp { .. }
            | Step::Forget => {}
        }
    }
}

/// Whether the node has lost this address. The agent is on the node's own network.
fn is_gone(address: &str) -> bool {
    UdpSocket::bind((address, 0))
        .is_err_and(|error| error.kind() == std::io::ErrorKind::AddrNotAvailable)
}
