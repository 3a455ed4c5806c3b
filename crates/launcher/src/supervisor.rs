//! Runs etcd as a child: passes on its log and our signals, and does the chores beside it.

use std::{
    ffi::OsString,
    io::{self, BufRead, BufReader, Write},
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{self, Command, ExitStatus, Stdio},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::{
    consts::{SIGINT, SIGQUIT, SIGTERM},
    iterator::Signals,
};

use crate::{
    DATA_EXIT_CODE, LAST_WORDS, hang_up, last_words::LastWords, program::READY, settings::Settings,
    trim,
};

#[derive(Default)]
struct State {
    etcd: Option<Pid>,
    is_stopping: bool,
}

/// Whether etcd runs, for the threads that work beside it.
#[derive(Default)]
pub(crate) struct Life {
    state: Mutex<State>,
    ended: Condvar,
}

impl Life {
    /// From now on a signal goes to etcd. While there is none it ends the launcher, whose every step
    /// is safe to be cut short. PID 1 would ignore a signal that it had no handler for.
    pub fn catch_signals() -> io::Result<Arc<Self>> {
        let (life, mut signals) =
            (Arc::<Self>::default(), Signals::new([SIGTERM, SIGINT, SIGQUIT])?);
        let shared = life.clone();
        thread::spawn(move || {
            for signal in &mut signals {
                shared.state().is_stopping = true;
                if !Signal::from_named_raw(signal).is_some_and(|signal| shared.send(signal)) {
                    process::exit(128 + signal);
                }
            }
        });
        Ok(life)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The lock keeps etcd from being reaped meanwhile, so its ID cannot be another process's.
    fn send(&self, signal: Signal) -> bool {
        self.state().etcd.is_some_and(|etcd| kill_process(etcd, signal).is_ok())
    }

    /// Sleeps, and returns whether etcd still runs. Its end cuts the sleep short.
    pub fn lasts(&self, time: Duration) -> bool {
        let waited =
            self.ended.wait_timeout_while(self.state(), time, |state| state.etcd.is_some());
        waited.is_ok_and(|(state, _)| state.etcd.is_some())
    }

    /// Returns the code to exit with, or `None` if etcd was ended in order to start again.
    pub fn run(
        &self,
        etcd: &mut Command,
        settings: &Settings,
        member: &Path,
        flags: &[OsString],
    ) -> io::Result<Option<u8>> {
        let order = hang_up::last_order(&settings.pod_info_dir);
        let mut child = {
            let mut state = self.state();
            let child = etcd.stderr(Stdio::piped()).spawn();
            let child = child.map_err(|error| {
                io::Error::new(error.kind(), format!("cannot run etcd: {error}"))
            })?;
            state.etcd = Some(Pid::from_child(&child));
            child
        };
        let (end, has_hung_up) = thread::scope(|scope| {
            scope.spawn(|| {
                trim::run(member, flags, self)
                    .unwrap_or_else(|error| eprintln!("launcher: {error}"))
            });
            let listener = scope.spawn(|| {
                hang_up::await_order(&settings.pod_info_dir, order, flags, self)
                    && self.send(Signal::KILL)
            });
            let end = child.stderr.take().map(relay).unwrap_or_default();
            self.state().etcd = None;
            self.ended.notify_all();
            (end, listener.join().unwrap_or_default())
        });
        let status = child.wait()?;
        if has_hung_up && !self.state().is_stopping {
            eprintln!(
                "launcher: restarting etcd, which is cut off from its peers, so that its clients move"
            );
            return Ok(None);
        }
        Ok(Some(end.exit_code(status)))
    }
}

/// What etcd's log has shown.
#[derive(Default)]
struct End {
    has_served: bool,
    last_words: Option<LastWords>,
}

/// Returns once etcd has ended.
fn relay(log: impl io::Read) -> End {
    let mut end = End::default();
    for mut line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
        let text = String::from_utf8_lossy(&line);
        end.has_served = end.has_served || text.contains(READY);
        end.last_words = end.last_words.or_else(|| LastWords::of(&text));
        line.push(b'\n');
        // A log that nobody takes must not stop etcd.
        let _ = io::stderr().write_all(&line);
    }
    end
}

impl End {
    fn exit_code(self, status: ExitStatus) -> u8 {
        let code = status.code().or(status.signal().map(|signal| 128 + signal));
        let code = code.and_then(|code| code.try_into().ok()).unwrap_or(1);
        let Some(words) = self.last_words.filter(|_| code != 0) else { return code };
        eprintln!("{LAST_WORDS}{}", words.cause);
        if words.blames_data(self.has_served) { DATA_EXIT_CODE } else { code }
    }
}
