//! Runs the programs of etcd's image.

use std::{
    env,
    io::{self, BufRead, BufReader},
    process::{Command, Stdio},
};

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
        if ["\"fatal\"", "\"panic\"", "panic:"].iter().any(|it| line.contains(it)) {
            cause.get_or_insert(line.to_string());
        }
        is_done(&line)
    });
    child.kill()?;
    let status = child.wait()?;
    Ok(has_arrived.then_some(()).ok_or_else(|| cause.unwrap_or(status.to_string())))
}
