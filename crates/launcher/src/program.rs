//! Runs the programs of etcd's image.

use std::{
    env,
    io::{self, BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use crate::{last_words::LastWords, settings};

/// What etcd logs once it has published itself.
pub const READY: &str = "ready to serve client requests";

pub fn command(program: &str) -> io::Result<Command> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/local/bin".into()]);
    let found = folders.map(|folder| folder.join(program)).find(|path| path.is_file());
    found.map(Command::new).ok_or_else(|| {
        io::Error::other(format!(
            "the image has no {program}, neither on its PATH nor in /usr/local/bin"
        ))
    })
}

/// Without the variables that are meant for the member's own etcd.
pub fn bare(program: &str) -> io::Result<Command> {
    let mut command = command(program)?;
    let kept = ["PATH", "ETCD_UNSUPPORTED_ARCH"].into_iter();
    command.env_clear().envs(kept.filter_map(|it| Some((it, env::var_os(it)?))));
    Ok(command)
}

/// Runs etcd on a cluster of one until it has applied its log. It listens only in `scratch`.
pub fn run_privately(data: &Path, scratch: &Path, flags: &[&str]) -> io::Result<()> {
    let mut etcd = bare("etcd")?;
    etcd.current_dir(scratch).arg("--data-dir").arg(data).args(flags).args([
        "--listen-peer-urls=unix://peer:1",
        "--listen-client-urls=unix://client:1",
        "--advertise-client-urls=unix://client:1",
        "--quota-backend-bytes=-1",
        "--election-timeout=500",
    ]);
    run_until(&mut etcd, |line| line.contains(READY))?
        .map_err(|cause| io::Error::other(format!("etcd does not start on that data: {cause}")))
}

/// Runs etcd, and kills it at the first line of its log that `is_done` accepts. If it ends before
/// that, the inner error says why.
pub fn run_until(
    etcd: &mut Command,
    mut is_done: impl FnMut(&str) -> bool,
) -> io::Result<Result<(), String>> {
    let mut child = etcd.stderr(Stdio::piped()).spawn()?;
    let mut log = child.stderr.take().map(|it| BufReader::new(it).split(b'\n'));
    let mut cause = None;
    let has_arrived = log.iter_mut().flatten().map_while(Result::ok).any(|line| {
        let line = String::from_utf8_lossy(&line);
        cause = cause.take().or_else(|| Some(LastWords::of(&line)?.cause));
        is_done(&line)
    });
    child.kill()?;
    let status = child.wait()?;
    Ok(has_arrived.then_some(()).ok_or_else(|| cause.unwrap_or(status.to_string())))
}

/// Another minor version would change the data for good, before any controller could see that it runs.
pub fn check_minor() -> io::Result<()> {
    let Ok(wanted) = env::var(settings::MINOR) else { return Ok(()) };
    let printed = bare("etcd")?.arg("--version").output()?.stdout;
    let printed = String::from_utf8_lossy(&printed);
    match printed.lines().find_map(|line| line.strip_prefix("etcd Version: ")) {
        Some(holds) if !holds.starts_with(&format!("{wanted}.")) => Err(io::Error::other(format!(
            "the image holds etcd {holds}, but spec.version asks for {wanted}"
        ))),
        _ => Ok(()),
    }
}
