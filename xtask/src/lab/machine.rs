//! A set of namespaces, held by their PID 1. Killing it ends everything inside.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use super::{Lab, PATIENCE};
use crate::files;
use crate::process::{Run, tail, wait_for};

pub struct Machine {
    folder: PathBuf,
}

impl Machine {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Starts the lab's copy of xtask as PID 1 of new namespaces, detached from the caller, and
    /// waits until it has called [`Self::announce_started`].
    pub fn start(&self, lab: &Lab, namespaces: &[&str], arguments: &[&str]) -> Result<()> {
        let (log_path, started) = (self.folder.join("init.log"), self.folder.join("started"));
        files::create_folder(&self.folder)?;
        files::remove(&started)?;
        files::remove(self.folder.join("pid"))?;
        let log = File::create(&log_path)?;
        Command::new("setsid")
            .args(["--fork", "unshare", "--fork", "--pid", "--mount", "--net"])
            .args(namespaces)
            .arg(lab.folder.join("xtask"))
            .args(arguments)
            .current_dir(&lab.folder)
            .env_clear()
            .env("PATH", Self::search_path(lab))
            .env("HOME", &self.folder)
            .env("QUORATE_LAB", &lab.folder)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .run()?;
        let waited = wait_for("its first process", PATIENCE, || {
            let has_died = self.folder.join("pid").exists() && self.pid().is_none();
            let was_refused = files::read(&log_path)?.starts_with("unshare:");
            ensure!(started.exists() || has_died || was_refused, "no sign of it");
            Ok(())
        });
        waited?;
        ensure!(
            started.exists(),
            "{} did not start:\n{}",
            self.folder.display(),
            tail(&files::read(&log_path)?, 20)
        );
        Ok(())
    }

    pub fn search_path(lab: &Lab) -> String {
        let system = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
        format!("{}:{system}", lab.tools)
    }

    /// PID 1 records itself, so that it can be found even if whoever started it has crashed.
    /// It must still see the host's /proc.
    pub fn announce_pid(&self) -> Result<()> {
        let pid: i32 = fs::read_link("/proc/self")?.to_string_lossy().parse()?;
        let staged = self.folder.join("pid.new");
        files::write(&staged, format!("{pid} {}", birth(pid)?))?;
        Ok(fs::rename(staged, self.folder.join("pid"))?)
    }

    pub fn announce_started(&self) -> Result<()> {
        files::write(self.folder.join("started"), "")
    }

    /// The host's ID of PID 1, if that very process still runs.
    pub fn pid(&self) -> Option<i32> {
        let record = files::read(self.folder.join("pid")).ok()?;
        let (pid, born) = record.split_once(' ')?;
        let pid = pid.parse().ok()?;
        (birth(pid).ok()? == born).then_some(pid)
    }

    /// `nsenter`, awaiting a program and its arguments.
    pub fn enter(&self, namespaces: &[&str]) -> Result<Command> {
        let name = self.folder.file_name().unwrap_or_default().display();
        let pid = self.pid().with_context(|| format!("{name} is off"))?;
        let mut command = Command::new("nsenter");
        command.arg(format!("--target={pid}")).args(namespaces);
        Ok(command)
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        match self.pid().and_then(Pid::from_raw) {
            Some(pid) => match kill_process(pid, signal) {
                Err(Errno::SRCH) => Ok(()),
                other => Ok(other?),
            },
            None => Ok(()),
        }
    }

    /// The kernel lets PID 1 finish dying only after every other process of its namespace.
    pub fn kill(&self) -> Result<()> {
        self.signal(Signal::KILL)?;
        let what = format!("{} to stop", self.folder.display());
        wait_for(&what, Duration::from_secs(120), || {
            ensure!(self.pid().is_none(), "it still runs");
            Ok(())
        })
    }
}

/// When a live process started. It tells the process from a later one that reuses its ID.
fn birth(pid: i32) -> Result<String> {
    let stat = files::read(format!("/proc/{pid}/stat"))?;
    let (_, fields) = stat.rsplit_once(") ").context("malformed stat")?;
    let fields: Vec<_> = fields.split(' ').collect();
    let (threads, ticks) = fields.get(17).zip(fields.get(19)).context("short stat")?;
    // A main thread shows as a zombie while the other threads still take the namespace down.
    ensure!(fields[0] != "Z" || *threads != "1", "it has exited");
    let boot = files::read("/proc/sys/kernel/random/boot_id")?;
    Ok(format!("{ticks} {}", boot.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn never_takes_a_reused_process_id_for_its_own() {
        let folder = tempfile::tempdir().unwrap();
        let machine = Machine::at(folder.path().to_owned());
        machine.announce_pid().unwrap();
        let pid = machine.pid().unwrap();

        files::write(folder.path().join("pid"), format!("{pid} 1 earlier")).unwrap();
        assert_eq!(machine.pid(), None);
    }
}
