//! The duties of PID 1: keep daemons running and reap orphans.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};

use crate::files;

const TICK: Duration = Duration::from_millis(200);
const RESTART_PAUSE: Duration = Duration::from_secs(1);

struct Daemon {
    name: &'static str,
    command: Command,
    pid: Option<Pid>,
    not_before: Instant,
}

pub struct Supervisor {
    logs: PathBuf,
    daemons: Vec<Daemon>,
}

impl Supervisor {
    pub fn new(logs: &Path) -> Result<Self> {
        files::create_folder(logs)?;
        Ok(Self { logs: logs.to_owned(), daemons: Vec::new() })
    }

    /// Runs `command` from the next tick on. A name that is already kept is ignored.
    pub fn keep(&mut self, name: &'static str, command: Command) {
        if self.daemons.iter().all(|daemon| daemon.name != name) {
            self.daemons.push(Daemon { name, command, pid: None, not_before: Instant::now() });
        }
    }

    /// Kills a daemon, and forgets it once it has ended. Returns whether it has.
    pub fn stop(&mut self, name: &str) -> bool {
        let Some(index) = self.daemons.iter().position(|it| it.name == name) else { return true };
        let daemon = &mut self.daemons[index];
        let Some(pid) = daemon.pid else {
            self.daemons.remove(index);
            return true;
        };
        daemon.not_before = Instant::now() + RESTART_PAUSE;
        let _ = kill_process(pid, Signal::KILL);
        false
    }

    pub fn restart_all(&mut self) {
        for pid in self.daemons.iter().filter_map(|daemon| daemon.pid) {
            // An unreaped child keeps its ID, so this cannot hit another process.
            let _ = kill_process(pid, Signal::KILL);
        }
    }

    /// Reaps what has ended, starts what is not running, and sleeps for a moment.
    pub fn tick(&mut self) {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if let Some(daemon) = self.daemons.iter_mut().find(|it| it.pid == Some(pid)) {
                eprintln!("{} ended: {status:?}", daemon.name);
                daemon.pid = None;
            }
        }
        for daemon in &mut self.daemons {
            if daemon.pid.is_none() && Instant::now() >= daemon.not_before {
                daemon.not_before = Instant::now() + RESTART_PAUSE;
                if let Err(error) = daemon.start(&self.logs) {
                    eprintln!("cannot start {}: {error:#}", daemon.name);
                }
            }
        }
        std::thread::sleep(TICK);
    }
}

impl Daemon {
    fn start(&mut self, logs: &Path) -> Result<()> {
        let path = logs.join(format!("{}.log", self.name));
        let log = File::options().create(true).append(true).open(path)?;
        let command = self.command.stdin(Stdio::null());
        let child = command.stdout(log.try_clone()?).stderr(log).spawn()?;
        self.pid = Some(Pid::from_child(&child));
        Ok(())
    }
}

/// A command from a line whose words hold no spaces.
pub fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}
