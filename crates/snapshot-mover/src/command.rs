//! The command line. With no verb it does the job that a controller has given its Pod.

use std::path::{Path, PathBuf};
use std::{fs, io, process::ExitCode};

use anyhow::{Context, Result, bail};
use clap::{Parser, Subcommand};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::{Moment, Seed, Store};
use quorate_launcher::durable::At;
use quorate_launcher::settings::SEED_FILE;
use quorate_workload::cipher::Identities;
use quorate_workload::mover::{Job, SECRET_DIR, VOLUME_DIR};
use quorate_workload::pod::TERMINATION_LOG;

use crate::fetch::Fetcher;
use crate::progress::{Progress, STALL};
use crate::secrets::Secrets;
use crate::store::Folder;
use crate::{inquiry, job};

#[derive(Parser)]
#[command(name = "snapshot-mover", version)]
struct Cli {
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(Subcommand)]
enum Verb {
    /// Write one moment of a store on this machine as a snapshot, with no Kubernetes and no etcd
    Export {
        /// The store's folder, or a copy of it
        folder: PathBuf,
        /// The snapshot to make
        file: PathBuf,
        /// The name of the EtcdCluster, or of its log's folder, if several wrote there
        #[arg(long, default_value = "")]
        of: String,
        /// A time, such as 2027-01-05T10:15:00Z [default: the last moment]
        #[arg(long)]
        at: Option<Timestamp>,
        /// A revision, in place of a time
        #[arg(long, conflicts_with = "at")]
        revision: Option<i64>,
        /// The file with the age key
        #[arg(long)]
        identity: Option<PathBuf>,
    },
    /// For the plugin, in the Pod that writes the log. Standard input has the age key, or nothing
    #[command(hide = true)]
    History {
        #[arg(long)]
        key: String,
        #[arg(long)]
        prefix: bool,
        #[arg(long)]
        since: Timestamp,
    },
    #[command(hide = true)]
    List,
}

pub fn main() -> ExitCode {
    let (verb, secrets) = (Cli::parse().verb, Secrets::new(Path::new(SECRET_DIR)));
    let Some(verb) = verb else {
        let outcome = job::from_environment().and_then(job::run);
        let code = ExitCode::from(outcome.as_ref().err().map_or(0, job::exit_code));
        let answer = outcome.unwrap_or_else(|error| secrets.explain(&error));
        eprintln!("{answer}");
        return fs::write(TERMINATION_LOG, answer).map_or(ExitCode::FAILURE, |()| code);
    };
    job::block_on(run(verb, &secrets)).map_or_else(
        |error| {
            eprintln!("{}", secrets.explain(&error));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn run(verb: Verb, secrets: &Secrets) -> Result<()> {
    let followed = || {
        let Job::Follow(job) = job::from_environment()? else { bail!("this Pod writes no log") };
        Ok((Folder::open(&job.store, secrets, Path::new(VOLUME_DIR), STALL / 3)?, job))
    };
    let none = Identities::none("give the file with its private key as --identity");
    match verb {
        Verb::Export { folder, file, of, at, revision, identity } => {
            let read = |path: &PathBuf| {
                Identities::parse(&fs::read_to_string(path).at(path)?, &path.display().to_string())
            };
            let identities = identity.as_ref().map_or(Ok(none), read)?;
            println!(
                "{}",
                export(
                    (&folder, &of),
                    Moment { at: at.map(MicroTime), revision },
                    &identities,
                    &file
                )
                .await?
            );
        }
        Verb::History { key, prefix, since } => {
            let ((folder, job), text) = (followed()?, io::read_to_string(io::stdin())?);
            let identities =
                if text.is_empty() { none } else { Identities::parse(&text, "--identity")? };
            let is_wanted = |found: &[u8]| {
                if prefix { found.starts_with(key.as_bytes()) } else { found == key.as_bytes() }
            };
            inquiry::history(
                &job,
                &folder,
                &identities,
                since,
                is_wanted,
                &mut io::stdout().lock(),
            )
            .await?;
        }
        Verb::List => {
            let (folder, job) = followed()?;
            println!("{}", serde_json::to_string(&inquiry::contents(&job, &folder).await?)?);
        }
    }
    Ok(())
}

pub async fn export(
    (path, of): (&Path, &str),
    moment: Moment,
    identities: &Identities,
    file: &Path,
) -> Result<String> {
    anyhow::ensure!(!file.exists(), "{} exists already", file.display());
    let store = Store { url: "pvc://local".to_owned(), ..Store::default() };
    let mut folder = Folder::open(&store, &Secrets::new(Path::new(SECRET_DIR)), path, STALL)
        .with_context(|| format!("cannot read {}", path.display()))?;
    folder.url = path.display().to_string();
    let beside = std::path::absolute(file)?.with_file_name("");
    let scratch = tempfile::tempdir_in(&beside).at(&beside)?;
    let seed = Seed {
        store,
        moment,
        file: Some(of.to_owned()).filter(|it| quorate_workload::catalog::is_log(it)),
        ..Seed::default()
    };
    let fetcher = Fetcher {
        seed: &seed,
        cluster: of,
        folder: &folder,
        identities,
        scratch: scratch.path(),
        progress: &Progress::unwatched(),
    };
    let source = fetcher.deliver().await?;
    fs::rename(scratch.path().join(SEED_FILE), file).at(file)?;
    Ok(source)
}
