//! `kubectl quorate`. It acts only through API objects, with the user's own rights.

mod adopt;
mod api;
mod cli;
mod completion;
mod etcdctl;
mod exit;
mod follow;
mod history;
mod out;
mod plan;
mod pods;
mod recover;
mod release;
mod report;
mod requests;
mod rewind;
mod snapshots;
mod status;
mod users;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
pub use completion::complete;

use crate::{
    api::Session,
    cli::{Cli, Verb},
    exit::Exit,
};

pub fn main() -> ExitCode {
    let code = block_on(run(Cli::parse())).unwrap_or_else(|error| {
        out::note(format!("error: {error:#}"));
        Exit::of(&error)
    });
    ExitCode::from(code as u8)
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A name lookup that hangs cannot be cancelled.
    runtime.shutdown_background();
    result
}

async fn run(Cli { global, verb }: Cli) -> Result<Exit> {
    if let Verb::Completion { shell } = verb {
        return completion::script(shell);
    }
    let session = &Session::open(global).await?;
    match verb {
        Verb::Status(flags) => status::run(session, flags).await,
        Verb::Plan(flags) => plan::run(session, flags).await,
        Verb::Restart(it) => requests::restart(session, it).await,
        Verb::Replace(flags) => requests::replace(session, flags).await,
        Verb::MoveLeader(flags) => requests::move_leader(session, flags).await,
        Verb::Defrag(it) => requests::defragment(session, it).await,
        Verb::RotateCa(it) => requests::rotate_ca(session, it).await,
        Verb::Pause(it) => requests::pause(session, it, true).await,
        Verb::Resume(it) => requests::pause(session, it, false).await,
        Verb::Snapshot(flags) => snapshots::take(session, flags).await,
        Verb::Snapshots { cluster } => snapshots::list(session, cluster).await,
        Verb::DeleteSnapshot(flags) => snapshots::delete(session, flags).await,
        Verb::Restore(flags) => snapshots::restore(session, flags).await,
        Verb::History(flags) => history::run(session, flags).await,
        Verb::Rewind(flags) => rewind::rewind(session, flags).await,
        Verb::Verify(flags) => rewind::verify(session, flags).await,
        Verb::Recover(flags) => recover::run(session, flags).await,
        Verb::Adopt(flags) => adopt::run(session, flags).await,
        Verb::Release(flags) => release::run(session, flags).await,
        Verb::Users { cluster } => users::list(session, cluster).await,
        Verb::Etcdctl(flags) => etcdctl::run(session, flags).await,
        Verb::Report(flags) => report::run(session, flags).await,
        Verb::Completion { shell } => completion::script(shell),
    }
}
