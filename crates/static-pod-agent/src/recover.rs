//! `static-pod-agent recover`: a new cluster of one on this node, with no API server.
//!
//! The member keeps its address and its certificates. Its new name tells the controllers of it.

mod rehearsal;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;
use quorate_core::{FirstStart, Peer, PeerUrl, Period, recovered_name};
use quorate_launcher::durable::{self, At};
use quorate_launcher::{Identity, probe, progress, settings};
use quorate_workload::etcd::{self, SURVIVOR_DIR};
use quorate_workload::{cipher::Identities, seed::SeedFile};
use serde_json::{Value, json};

use self::rehearsal::Rehearsal;
use crate::api_server::{self, ApiServer};
use crate::archive::Worth;
use crate::host::{Home, Host, text};
use crate::manifest::{Manifest, REVISION_ANNOTATION, set_named, set_survivor};
use crate::observe::Disk;
use crate::record::{Held, Ownership, Record, new_token};
use crate::trial::Trial;
use crate::{act, archive};

/// No configuration has this revision, so the member is restarted once the cluster has grown.
const REVISION: &str = "recovered";
const POLL: Duration = Duration::from_millis(200);

/// Rebuilds a cluster that has lost its quorum from this node's data or from a snapshot, with no API
/// server. It shows its plan and asks first. If it is cut short, run it again
#[derive(Parser)]
#[command(name = "recover", bin_name = "static-pod-agent recover")]
pub(crate) struct Recover {
    /// The name of the EtcdCluster
    #[arg(long)]
    cluster: String,
    /// One of Quorate's snapshots, or what `etcdctl snapshot save` made, in place of this node's data
    #[arg(long)]
    snapshot: Option<PathBuf>,
    /// The file with the age key, for a snapshot that is encrypted
    #[arg(long, requires = "snapshot")]
    identity: Option<PathBuf>,
    /// Another image of the same etcd release, if the member's own has no etcdutl
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// Do not try the source first, as when the disk has no room for that
    #[arg(long)]
    untried: bool,
    /// Do not ask. The other members' nodes are off or wiped
    #[arg(long)]
    yes: bool,
    /// Seconds that the trial, the old etcd's stop or the new one's start may go without progress.
    /// Each Gi of data adds 100
    #[arg(long, default_value_t = 600)]
    wait_seconds: u64,
    #[command(flatten)]
    host: Host,
}

/// What the node has, once it is known to be enough.
pub(crate) struct Plan {
    home: Home,
    old: Record,
    held: Held,
    url: String,
    metrics: String,
    image: Option<String>,
    has_data: bool,
    /// What an earlier run that was cut short has set aside.
    archive: Option<PathBuf>,
}

pub fn main(arguments: impl Iterator<Item = OsString>) -> ExitCode {
    match Recover::parse_from(arguments).run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("static-pod-agent recover: {error:#}");
            ExitCode::FAILURE
        }
    }
}

impl Recover {
    fn run(&self) -> Result<()> {
        let plan = self.plan()?;
        println!("{}", self.describe(&plan)?);
        if !self.yes {
            print!("Type {} to confirm that they are, and to go on: ", self.cluster);
            let mut answer = String::new();
            io::stdout().flush().and_then(|()| io::stdin().read_line(&mut answer))?;
            ensure!(answer.trim() == self.cluster, "not confirmed, so nothing was changed");
        }
        // The quorum may have come back while the question stood.
        let plan = self.plan()?;
        self.carry_out(&plan)?;
        println!("Wrote {}. Waiting for etcd to serve.", text(&plan.home.manifest()));
        self.wait(&plan.home, "etcd to serve: see its container's log", || {
            Ok(probe::ready(&plan.metrics).is_ok())
        })?;
        println!(
            "etcd serves at {}. Once the API is back, the controllers join the other nodes to it.",
            plan.url
        );
        Ok(())
    }

    pub(crate) fn plan(&self) -> Result<Plan> {
        let home = self.host.home(&self.cluster, false)?;
        let old = Record::load(&home)?;
        let old = old.with_context(|| {
            format!(
                "this node has no member of {}: {} is missing",
                self.cluster,
                text(&home.record())
            )
        })?;
        let home = self.host.home(&self.cluster, old.kubeadm)?;
        let disk = Disk::read(&home)?;
        let held = old
            .manifest
            .clone()
            .filter(|held| held.revision.is_some() && disk.tls.installed.is_some());
        let held =
            held.context("Quorate has not started this node's member yet: use another node")?;
        let manifest = Manifest::parse(&held.text).context("its record has no manifest")?;
        let url =
            manifest.flag("advertise-client-urls").context("its manifest has no client URL")?;
        let metrics = manifest.readiness_address().context("its manifest has no probe")?;
        if disk.data.in_use && probe::ready(&metrics).is_ok() {
            bail!("its etcd has a quorum, so there is nothing to recover");
        }

        ensure!(
            disk.cannot_restore.is_none() || self.image.is_some(),
            "nothing was changed: this member's image has no etcdutl. Give one that has with --image"
        );

        let has_data = match old.ownership(&disk.data) {
            Ownership::Stamped => disk.data.has_log || disk.data.has_database,
            Ownership::Foreign => disk.data.has_log && old.is_recovered(),
            Ownership::Unstamped => true,
            Ownership::Vacant => false,
        };
        let archive =
            archive::find(&disk.archives, &old.member).filter(|_| old.is_recovered()).cloned();
        ensure!(
            self.snapshot.is_some() || has_data || archive.is_some(),
            "{} has none of this member's data: use another node, or --snapshot",
            text(&home.data)
        );
        Ok(Plan { home, old, held, url, metrics, image: self.image.clone(), has_data, archive })
    }

    fn describe(&self, plan: &Plan) -> Result<String> {
        let (from, lost) = match (&self.snapshot, &plan.archive) {
            (Some(file), _) => (text(file), "Every write after that snapshot is lost."),
            (None, Some(archive)) if !plan.has_data => {
                (text(archive), "Writes that had not reached this node are lost.")
            }
            (None, _) => (
                "a copy of that data".to_owned(),
                "Writes that had not reached this node are lost.",
            ),
        };
        let server = ApiServer::read(&self.host)?.and_then(|it| it.pointed_at(&plan.url));
        let server = server.map(|_| {
            format!("\n  3. Restart this node's kube-apiserver with --etcd-servers={}", plan.url)
        });
        Ok(format!(
            "To recover {}{}:
  1. Stop this node's etcd, and move its data from {} into {}
  2. Start a new cluster of one member from {from}{}
{lost}
The nodes of the other members must be off or wiped, or there may be two clusters.",
            self.cluster,
            if self.untried { "" } else { ", once the source has passed a trial" },
            text(&plan.home.data),
            text(&plan.home.archives()[0]),
            server.unwrap_or_default(),
        ))
    }

    /// The record comes first, since the agent may be running and would put the old manifest back.
    pub(crate) fn carry_out(&self, plan: &Plan) -> Result<()> {
        let Plan { home, old, .. } = plan;
        let token = new_token();
        // Until it has founded a cluster, the name must go on leading to its archive.
        let name = match old.is_recovered() && !plan.has_data {
            true => old.member.clone(),
            false => recovered_name(&old.incarnation, Timestamp::now().as_second()),
        };
        let identity = Identity {
            incarnation: old.incarnation.clone(),
            member: name.clone(),
            ..old.identity.clone()
        };
        let peers = vec![Peer { name: name.clone(), url: PeerUrl(identity.peer_url.clone()) }];
        let start = FirstStart {
            token: Some(token.clone()),
            peers,
            permit: None,
            replaces: Vec::new(),
            destination: None,
        };
        act::grant(home, &token, &token, &etcd::initial_cluster(&start))?;
        self.check_source(plan, &identity, &start)
            .inspect_err(|_| drop(fs::remove_dir_all(home.state(&token))))
            .context("nothing was changed")?;
        let record = |held| Record {
            manifest: Some(held),
            own_args: old.own_args.clone(),
            ..Record::new(home, identity.clone(), &token)
        };
        record(plan.manifest(&identity, &start, None)?).save(home)?;
        Trial::remove(&self.host, &home.manifest_name())?;
        self.wait(&plan.home, "the kubelet to stop the old etcd", || {
            durable::remove(&home.manifest())?;
            let disk = Disk::read(home)?;
            Ok(!disk.data.in_use && disk.launchers.values().all(Option::is_none))
        })?;

        let disk = Disk::read(home)?;
        let mut source = plan.archive.clone().filter(|_| !plan.has_data);
        if disk.data.occupied {
            archive::set_aside(
                home,
                if source.is_some() { "unfinished" } else { &name },
                Worth::Kept,
            )?;
            source = source.or(archive::find(&archive::list(home)?, &name).cloned());
        }
        if let Some(manifest) = ApiServer::read(&self.host)?.and_then(|it| it.pointed_at(&plan.url))
        {
            Trial::remove(&self.host, api_server::FILE)?;
            durable::write(
                &self.host.manifest_dir.join(api_server::FILE),
                manifest.as_bytes(),
                0o600,
            )?;
        }
        let source = source.filter(|_| self.snapshot.is_none());
        let record = record(plan.manifest(&identity, &start, source.as_deref())?);
        record.save(home)?;
        let manifest = record.manifest.map(|held| held.text).unwrap_or_default();
        Ok(durable::write(&home.manifest(), manifest.as_bytes(), 0o600)?)
    }

    /// Puts a snapshot into the founder's folder, and sees that a cluster comes of the source.
    fn check_source(&self, plan: &Plan, identity: &Identity, start: &FirstStart) -> Result<()> {
        let token = start.token.as_deref().unwrap_or_default();
        let state = plan.home.state(token);
        if let Some(file) = &self.snapshot {
            copy(file, self.identity.as_deref(), &state)
                .with_context(|| format!("cannot restore {}", text(file)))?;
        }
        if self.untried {
            return Ok(());
        }
        let rehearsal = Rehearsal::new(&plan.home, token)?;
        let survivor = match &self.snapshot {
            Some(_) => rehearsal.take_seed(&state).map(|()| None)?,
            None if plan.has_data => Some(
                rehearsal.copy_data().context("cannot copy the data for a trial: see --untried")?,
            ),
            None => plan.archive.clone(),
        };
        let founder = plan.manifest(identity, start, survivor.as_deref())?;
        rehearsal.start(&founder.text, survivor.as_deref())?;
        println!("Trying the source in the static pod {}.", rehearsal.pod());
        self.wait(&plan.home, "the kubelet to run the trial: see its log", || {
            rehearsal.has_passed().context("the source has failed its trial")
        })?;
        // The quorum may have come back meanwhile.
        self.plan().map(drop)
    }

    fn wait(
        &self,
        home: &Home,
        what: &str,
        mut is_done: impl FnMut() -> Result<bool>,
    ) -> Result<()> {
        let (mut moved, mut most) = (Instant::now(), 0);
        while !is_done()? {
            let folders = [home.data.clone(), home.states(), home.rehearsals()];
            // The old data is read from where it was set aside.
            let archives = home.archives().into_iter().filter(|it| !it.starts_with(&home.data));
            let folders = folders.into_iter().chain(archives);

            let bytes = folders.map(|folder| progress::bytes_in(&folder)).sum();
            if bytes > most {
                (moved, most) = (Instant::now(), bytes);
            }
            let limit = self.wait_seconds.saturating_add(Period::for_database(most).0.as_secs());
            ensure!(
                moved.elapsed().as_secs() < limit,
                "with no progress, waited {limit} s (--wait-seconds) for {what}"
            );
            thread::sleep(POLL);
        }
        Ok(())
    }
}

impl Plan {
    /// The old manifest, for a founder. Without `survivor`, that restores the snapshot in its folder.
    fn manifest(
        &self,
        identity: &Identity,
        start: &FirstStart,
        survivor: Option<&Path>,
    ) -> Result<Held> {
        let token = start.token.as_deref().unwrap_or_default();
        let mut pod: Value = serde_json::from_str(&self.held.text.replace(&self.old.token, token))?;
        pod["metadata"]["annotations"][REVISION_ANNOTATION] = json!(REVISION);
        set_survivor(&mut pod, survivor);
        if let Some(image) = &self.image {
            pod["spec"]["containers"][0]["image"] = json!(image);
        }
        let own = etcd::environment(
            &identity.member,
            &identity.peer_url,
            &text(&self.home.data),
            Some(start),
        );
        let chores = [
            (settings::INCARNATION, Some(identity.incarnation.as_str())),
            (settings::REVISION, Some(REVISION)),
            (settings::FLAG_ONCE, None),
            (settings::SURVIVOR, survivor.map(|_| SURVIVOR_DIR)),
            (settings::SEEDED, survivor.is_none().then_some("true")),
        ];
        for (name, value) in
            own.iter().map(|(name, value)| (*name, Some(value.as_str()))).chain(chores)
        {
            let variable =
                value.map(|it| json!({"name": name, "value": quorate_workload::pod::literal(it)}));
            set_named(&mut pod["spec"]["containers"][0]["env"], name, variable);
        }
        Ok(Held {
            text: format!("{pod:#}\n"),
            revision: Some(REVISION.to_owned()),
            ..self.held.clone()
        })
    }
}

fn copy(file: &Path, identity: Option<&Path>, state: &Path) -> Result<()> {
    let identities = match identity {
        Some(path) => Identities::parse(&fs::read_to_string(path).at(path)?, &text(path))?,
        None => Identities::none("give the file with its private key as --identity"),
    };
    let mut seed = SeedFile::new(state, &identities);
    seed.append_all(File::open(file).at(file)?, || ())?;
    seed.finish(|| ())
}
