//! A controller's life, from its flags to its exit code.

use std::hash::{BuildHasher, RandomState};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::{Args, FromArgMatches};
use futures::future::{join_all, select_all};
use kube::{Api, Client, Config};
use quorate_core::names::SYSTEM_NAMESPACE;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::election::Elector;
use crate::flags::{self, Flags, LogFormat};
use crate::metrics::Metrics;
use crate::server::{Pages, listen, serve};
use crate::watch::SILENCE;
use crate::{Reconciler, Setup, Trigger, controller};

enum End {
    ToldToStop,
    LeaseInDoubt(&'static str),
}

/// Runs a controller until it is told to stop. If its Lease is in doubt, it starts over as a standby.
///
/// `name` is also its field manager and the name of its Lease. `build` gets the controller's own
/// flags, or [`crate::NoFlags`].
pub fn main<Own: Args, R: Reconciler>(
    name: &'static str,
    about: &'static str,
    build: impl FnOnce(Own, &mut Setup) -> Result<R>,
) -> ExitCode {
    start(name, flags::command::<Own>(name, about), None, build)
}

/// [`main`] for an agent that runs on every node. It elects no leader, listens on `listen` unless
/// told otherwise, and watches only Quorate's own namespace.
pub fn node_main<Own: Args, R: Reconciler>(
    name: &'static str,
    about: &'static str,
    listen: &'static str,
    build: impl FnOnce(Own, &mut Setup) -> Result<R>,
) -> ExitCode {
    let command = flags::on_node(flags::command::<Own>(name, about), listen);
    start(name, command, Some(SYSTEM_NAMESPACE), build)
}

fn start<Own: Args, R: Reconciler>(
    name: &'static str,
    command: clap::Command,
    namespace: Option<&'static str>,
    build: impl FnOnce(Own, &mut Setup) -> Result<R>,
) -> ExitCode {
    let matches = command.get_matches();
    let mut flags = Flags::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if let Some(namespace) = namespace {
        (flags.leader_election, flags.watch_namespaces) = (false, vec![namespace.to_owned()]);
    }
    let own = Own::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    start_logging(&flags);
    allow_open_files();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.context("cannot start tokio").and_then(|runtime| {
        let result = runtime.block_on(run(name, flags, |setup| build(own, setup)));
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        result
    });
    let error = match result {
        Ok(End::ToldToStop) => return ExitCode::SUCCESS,
        Ok(End::LeaseInDoubt(why)) => {
            tracing::warn!("starting over, because the Lease is in doubt: {why}");
            start_over()
        }
        Err(error) => error,
    };
    tracing::error!("{error:#}");
    ExitCode::FAILURE
}

/// Replaces this process with a new run of the program, and returns only if that fails.
///
/// As with an exit, no task, cache or connection survives. But the kubelet sees no crash, so a
/// series of API outages builds up no back-off.
fn start_over() -> anyhow::Error {
    let error = match std::env::current_exe() {
        Ok(program) => Command::new(program).args(std::env::args_os().skip(1)).exec(),
        Err(error) => error,
    };
    anyhow!(error).context("cannot start over")
}

/// There is a connection to every member, and container runtimes start a process with room for 1,024.
fn allow_open_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("cannot raise the limit of open files: {error}");
    }
}

fn start_logging(flags: &Flags) {
    let filter = Targets::new()
        .with_default(flags.log_level.min(LevelFilter::WARN))
        .with_target("quorate", flags.log_level)
        // It logs whole replies that it cannot parse, and those may be Secrets.
        .with_target("kube_client", LevelFilter::OFF);
    let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let layer = match flags.log_format {
        LogFormat::Text => layer.boxed(),
        LogFormat::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(filter).init();
}

async fn connect() -> Result<Client> {
    let mut config = Config::infer().await.context("cannot find the Kubernetes API")?;
    config.connect_timeout = Some(Duration::from_secs(5));
    // An API server that lost power closes nothing. Without this, each of its connections that is
    // idle in the pool would cost some later call its whole deadline.
    config.read_timeout = Some(SILENCE);
    config.reset_reader_on_write = true;
    // A reconcile retries on a fresh view. The client would retry an old decision, unseen.
    config.default_retry = false;
    Client::try_from(config).context("cannot set up the Kubernetes client")
}

async fn run<R: Reconciler>(
    name: &'static str,
    flags: Flags,
    build: impl FnOnce(&mut Setup) -> Result<R>,
) -> Result<End> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let client = connect().await?;
    let identity = flags.identity.filter(|identity| !identity.is_empty());
    let identity =
        identity.unwrap_or_else(|| format!("{name}-{:x}", RandomState::new().hash_one(name)));

    let (trigger, wakes) = Trigger::new();
    let namespaces = flags.watch_namespaces.into_iter().collect();
    let mut setup = Setup::new(client.clone(), name, &identity, namespaces, trigger.clone());
    let reconciler = build(&mut setup)?;
    let metrics = Metrics::register(setup.registry());
    let Setup { registry, watches, filled, duty, .. } = setup;

    let listener = listen(flags.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", flags.listen))?;
    let pages = Arc::new(Pages { registry, ready: AtomicBool::new(false) });
    tokio::spawn(serve(listener, pages.clone()));
    let set_ready = |ready| pages.ready.store(ready, Ordering::Relaxed);
    tracing::info!(version = env!("CARGO_PKG_VERSION"), identity, "{name} started");

    // The caches fill only now, so that they show all that the last leader wrote.
    let work = async {
        metrics.leader.set(1);
        set_ready(false);
        let reconcile = async {
            join_all(filled).await;
            set_ready(true);
            tracing::info!("the caches are filled");
            controller::run(reconciler, metrics.clone(), (trigger, wakes)).await
        };
        tokio::select! {
            biased;
            (never, ..) = select_all(watches) => never,
            never = reconcile => never,
        }
    };
    let leases = Api::namespaced(client, &flags.lease_namespace);
    let mut elector =
        flags.leader_election.then(|| Elector::new(leases, name, identity, flags.lease_seconds));
    let lead = async {
        let Some(elector) = &mut elector else { match work.await {} };
        // A standby is ready, or a rolling update would wait for it while it waits for the Lease.
        elector.acquire(|| set_ready(true)).await;
        tracing::info!("leading");
        // The Lease is looked at first, so no reconcile takes a step after its deadline.
        tokio::select! {
            biased;
            why = elector.hold() => why,
            never = work => match never {},
        }
    };
    tokio::select! {
        biased;
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        error = duty => return Err(error),
        why = lead => return Ok(End::LeaseInDoubt(why)),
    }
    tracing::info!("shutting down");
    if let Some(elector) = &elector {
        elector.release().await;
    }
    Ok(End::ToldToStop)
}
