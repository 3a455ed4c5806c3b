//! Running other programs, with errors that name the command.

use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::interrupt;

/// How long a wait goes without saying what it is for.
const SILENCE: Duration = Duration::from_secs(10);

/// Longer than a cold build on a small machine: it only ends a command that hangs.
const COMMAND_LIMIT: Duration = Duration::from_secs(3 * 3600);

pub trait Run {
    /// Runs on the caller's terminal.
    fn run(&mut self) -> Result<()>;
    /// Feeds `input` and returns standard output. Standard error shows only on failure.
    fn read_with_input(&mut self, input: &str) -> Result<String>;
    /// Returns standard output. Standard error shows only on failure.
    fn read(&mut self) -> Result<String> {
        self.read_with_input("")
    }
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = finish(self)?;
        ensure!(status.success(), "`{}` failed ({status})", describe(self));
        Ok(())
    }

    fn read_with_input(&mut self, input: &str) -> Result<String> {
        // Files cannot fill up and block the child, as pipes would.
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        self.stdin(Stdio::from(stdin)).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let status = finish(self)?;
        let stdout = contents(stdout)?;
        if !status.success() {
            let output = stdout + &contents(stderr)?;
            bail!("`{}` failed ({status}):\n{}", describe(self), tail(&output, 30));
        }
        Ok(stdout)
    }
}

fn contents(mut file: std::fs::File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn finish(command: &mut Command) -> Result<ExitStatus> {
    interrupt::check()?;
    let mut child =
        command.spawn().with_context(|| format!("cannot start `{}`", describe(command)))?;
    let started = Instant::now();
    while started.elapsed() < COMMAND_LIMIT && interrupt::check().is_ok() {
        if let Some(status) = child.try_wait()? {
            interrupt::check()?;
            return Ok(status);
        }
        let pause = started.elapsed() / 10;
        thread::sleep(pause.clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
    stop(&mut child)?;
    interrupt::check()?;
    bail!("`{}` did not finish", describe(command))
}

fn stop(child: &mut Child) -> Result<()> {
    kill_process(Pid::from_child(child), Signal::TERM)?;
    for _ in 0..100 {
        if child.try_wait()?.is_some() {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(20));
    }
    child.kill()?;
    child.wait()?;
    Ok(())
}

/// Ends a child and its own children at once, as the end of a container does, and waits for all.
pub fn kill_with_children(child: &mut Child) -> Result<()> {
    if child.try_wait()?.is_some() {
        return Ok(());
    }
    // So that it neither starts nor reaps another meanwhile.
    kill_process(Pid::from_child(child), Signal::STOP)?;
    let parent = format!("\nPPid:\t{}\n", child.id());
    for entry in fs::read_dir("/proc")? {
        let folder = entry?.path();
        let status = || fs::read_to_string(folder.join("status")).unwrap_or_default();
        let id = folder.file_name().and_then(|name| Pid::from_raw(name.to_str()?.parse().ok()?));
        let Some(id) = id.filter(|_| status().contains(&parent)) else { continue };
        kill_process(id, Signal::KILL)?;
        wait_for("a process to end", Duration::from_secs(60), || {
            let status = status();
            ensure!(
                status.is_empty()
                    || (status.contains("zombie") && status.contains("\nThreads:\t1\n"))
            );
            Ok(())
        })?;
    }
    child.kill()?;
    Ok(child.wait().map(drop)?)
}

fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    words.join(" ")
}

/// The last `count` lines of `text`.
pub fn tail(text: &str, count: usize) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

/// Finds a program on PATH, or in the `sbin` folders that a user's PATH often lacks.
pub fn find(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain(["/usr/sbin", "/sbin"].map(PathBuf::from))
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

pub fn require(program: &str, package: &str) -> Result<PathBuf> {
    find(program).with_context(|| {
        format!("`{program}` is missing: install your distribution's `{package}` package")
    })
}

/// Repeats `attempt` until it succeeds. After `limit`, fails with its last error.
pub fn wait_for<T>(
    what: &str,
    limit: Duration,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let (started, mut said) = (Instant::now(), Instant::now());
    loop {
        interrupt::check()?;
        match attempt() {
            Ok(value) => return Ok(value),
            Err(error) if started.elapsed() >= limit => {
                return Err(error.context(format!("waited {limit:?} for {what}")));
            }
            Err(error) if said.elapsed() >= SILENCE => {
                eprintln!("    waiting for {what}: {}", tail(&error.root_cause().to_string(), 1));
                said = Instant::now();
            }
            Err(_) => {}
        }
        let pause = started.elapsed() / 4;
        thread::sleep(pause.clamp(Duration::from_millis(10), Duration::from_millis(700)));
    }
}

/// Runs `job` on every item at once, and returns the first error when all have ended.
pub fn in_parallel<T: Sync>(items: &[T], job: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| job(item))).collect();
        threads.into_iter().try_for_each(|thread| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_names_the_command_and_shows_its_output() {
        let error = Command::new("sh")
            .args(["-c", "cat >&2; exit 3"])
            .read_with_input("no such luck")
            .unwrap_err()
            .to_string();
        assert!(error.starts_with("`sh -c"), "{error}");
        assert!(error.ends_with("no such luck"), "{error}");
    }

    #[test]
    fn a_wait_that_runs_out_keeps_the_last_cause() {
        let error = wait_for::<()>("dawn", Duration::ZERO, || bail!("still dark")).unwrap_err();
        assert_eq!(format!("{error:#}"), "waited 0ns for dawn: still dark");
    }
}
