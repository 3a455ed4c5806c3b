//! The command line.

use std::{ffi::OsString, fs, io, path::Path, process::ExitCode, sync::Arc, time::Duration};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::{
    REFUSED_EXIT_CODE, Verdict, durable,
    durable::At,
    etcdctl, fence,
    launch::{Outcome, launch},
    probe, program, progress, rehearsal, restore,
    settings::Settings,
    supervisor::Life,
};

/// kube-proxy syncs at most once a second.
const LINGER: Duration = Duration::from_millis(1300);

const USAGE: &str = "\
Usage: launcher run [ETCD FLAG]...   run etcd, if the data and the permit allow it
       launcher prepare [ETCD FLAG]  make a founder's data from its source, ahead of the permit
       launcher rehearse             the same, but keep only the outcome, in the state folder
       launcher install DEST         copy this program to DEST
       launcher probe IP:PORT        succeed if etcd's /readyz does
       launcher linger FILE          take a moment, if FILE says true
       launcher etcdctl [ARGUMENT]   run etcdctl with the login that its input begins with
       launcher idle                  do nothing until told to end";

pub fn run(arguments: &[OsString]) -> ExitCode {
    let outcome = match arguments {
        [verb, flags @ ..] if verb == "run" => start(flags),
        [verb, flags @ ..] if verb == "prepare" => prepare(flags),
        [verb] if verb == "rehearse" => rehearse(),
        [verb, path] if verb == "install" => install(Path::new(path)).map(|()| ExitCode::SUCCESS),
        [verb, address] if verb == "probe" => {
            probe::ready(&address.to_string_lossy()).map(|()| ExitCode::SUCCESS)
        }
        [verb, path] if verb == "linger" => linger(Path::new(path)),
        [verb, arguments @ ..] if verb == "etcdctl" => etcdctl::exec(arguments),
        [verb] if verb == "idle" => idle(),
        [verb] if verb == "--help" => {
            println!("{USAGE}");
            Ok(ExitCode::SUCCESS)
        }
        _ => {
            eprintln!("{USAGE}");
            Ok(ExitCode::from(2))
        }
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("launcher: {error}");
        ExitCode::FAILURE
    })
}

/// PID 1 ignores a signal that it has no handler for.
fn end_on_signals(exit_code: fn(i32) -> i32) -> io::Result<()> {
    for signal in [SIGTERM, SIGINT] {
        let always = Arc::new(true.into());
        signal_hook::flag::register_conditional_shutdown(signal, exit_code(signal), always)?;
    }
    Ok(())
}

/// Holds off etcd's stop while the nodes still send it new connections.
fn linger(serving: &Path) -> io::Result<ExitCode> {
    if fs::read_to_string(serving).at(serving)?.trim() == "true" {
        std::thread::sleep(LINGER);
    }
    Ok(ExitCode::SUCCESS)
}

fn idle() -> io::Result<ExitCode> {
    end_on_signals(|_| 0)?;
    loop {
        std::thread::park();
    }
}

fn start(flags: &[OsString]) -> io::Result<ExitCode> {
    let life = Life::catch_signals()?;
    let settings = Settings::from_env()?;
    fence::check(&settings, flags)?;
    program::check_minor()?;
    Ok(match launch(&settings, flags, &life)? {
        Outcome::Ended(code) => ExitCode::from(code),
        Outcome::Refused(verdict) => refuse(&settings, &verdict),
    })
}

fn prepare(flags: &[OsString]) -> io::Result<ExitCode> {
    end_on_signals(|signal| 128 + signal)?;
    let settings = Settings::from_env()?;
    let _answering = progress::of_first_start(&settings, flags);
    Ok(restore::prepare(&settings)?
        .map_or(ExitCode::SUCCESS, |verdict| refuse(&settings, &verdict)))
}

fn rehearse() -> io::Result<ExitCode> {
    end_on_signals(|signal| 128 + signal)?;
    rehearsal::run(&Settings::from_env()?).map(|()| ExitCode::SUCCESS)
}

fn refuse(settings: &Settings, verdict: &Verdict) -> ExitCode {
    // The kubelet falls back on the end of the log, so the verdict arrives even on a full disk.
    if let Err(error) = fs::write(&settings.verdict_file, verdict.to_json()) {
        eprintln!("launcher: {}: {error}", settings.verdict_file.display());
    }
    eprintln!("{}", verdict.to_json());
    ExitCode::from(REFUSED_EXIT_CODE)
}

fn install(destination: &Path) -> io::Result<()> {
    let program = std::env::current_exe()?;
    durable::write(destination, &fs::read(&program).at(&program)?, 0o755)
}
