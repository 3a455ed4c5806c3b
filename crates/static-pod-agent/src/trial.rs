//! A change to a manifest that is undone unless its server comes back. The API may hang on that
//! server, so all that the undoing needs is in one file on the node.

use std::{io, path::PathBuf, time::Duration};

use jiff::Timestamp;
use quorate_core::Period;
use quorate_launcher::durable::{self, At};
use quorate_launcher::{DataFolder, presence};
use serde::{Deserialize, Serialize};

use crate::host::{self, Host};
use crate::stored;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    /// The manifest's name.
    pub file: String,
    /// What it was made for. The trial is kept, so that each order is tried once.
    pub order: String,
    pub previous: String,
    pub next: String,
    /// Where the server says that it is ready.
    pub url: String,
    /// Set for a member, and not for an API server.
    pub restart: Option<Restart>,
    /// For an API server, from its order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_to_load: Option<Period>,
    pub since: Timestamp,
    pub stage: Stage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restart {
    /// The launcher's folder, which tells what runs.
    pub state: PathBuf,
    pub data: PathBuf,
    pub revision: String,
    /// Whether the new manifest runs no launcher.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hands_back: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// The old server may still be the one that answers.
    Begun,
    /// The old server is gone.
    Replaced,
    Passed,
    Undoing,
    Undone,
    /// Undone, and an Event has said so.
    Announced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Ready,
    Unready,
    /// Nothing listens.
    Refused,
}

impl Trial {
    pub fn new(
        file: String,
        order: String,
        change: [String; 2],
        url: String,
        since: Timestamp,
    ) -> Self {
        let [previous, next] = change;
        Self {
            file,
            order,
            previous,
            next,
            url,
            restart: None,
            time_to_load: None,
            since,
            stage: Stage::Begun,
        }
    }

    fn path(host: &Host, file: &str) -> PathBuf {
        host.trials().join(format!("{file}.json"))
    }

    pub fn load(host: &Host, file: &str) -> io::Result<Option<Self>> {
        let path = Self::path(host, file);
        match stored::load::<Self>(&path)? {
            Some(trial) if trial.file != file => {
                Err(io::Error::other("it is about another file: delete it")).at(&path)
            }
            trial => Ok(trial),
        }
    }

    /// The manifests that have a trial.
    pub fn files(host: &Host) -> io::Result<Vec<String>> {
        let names = host::entries(&host.trials())?;
        let files = names.iter().filter_map(|name| name.strip_suffix(".json"));
        Ok(files.filter(|file| host::is_plain_name(file)).map(str::to_owned).collect())
    }

    pub fn save(&self, host: &Host) -> io::Result<()> {
        durable::create_folder(&host.trials())?;
        stored::save(&Self::path(host, &self.file), self)
    }

    pub fn remove(host: &Host, file: &str) -> io::Result<()> {
        durable::remove(&Self::path(host, file))
    }

    pub fn is_open(&self) -> bool {
        matches!(self.stage, Stage::Begun | Stage::Replaced | Stage::Undoing)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.stage, Stage::Undoing | Stage::Undone | Stage::Announced)
    }

    /// Whether the old server is known to be gone. Ask before the server, or it may be the old
    /// one that answered.
    pub fn is_replaced(&self) -> io::Result<bool> {
        let Some(restart) = &self.restart else { return Ok(self.stage == Stage::Replaced) };
        Ok(presence::running(&restart.state)?.as_ref()
            == Some(&restart.revision).filter(|_| !restart.hands_back))
    }

    /// The stage that follows, with `current` in the manifest. `None` if the trial is to be dropped.
    pub fn next_stage(
        &self,
        current: Option<&String>,
        seen: Seen,
        limit: Duration,
    ) -> Option<Stage> {
        // A clock that was set back must not put the deadline off.
        let expired = seen.now.duration_since(self.since).unsigned_abs() >= limit;
        let (ready, is_member) = (seen.answer == Answer::Ready, self.restart.is_some());
        Some(match self.stage {
            Stage::Undoing => Stage::Undoing,
            // The agent was killed before it wrote the manifest, so the order is still to be tried.
            Stage::Begun if current == Some(&self.previous) => return None,
            // Someone else has changed the file since, and theirs stands. A member's is put back.
            _ if current != Some(&self.next) && (!is_member || expired) => Stage::Passed,
            // The agent may have been away for the whole restart.
            _ if ready && (seen.replaced || expired && !is_member) => Stage::Passed,
            _ if expired && !seen.in_doubt => Stage::Undoing,
            _ if seen.answer == Answer::Refused => Stage::Replaced,
            stage => stage,
        })
    }

    /// Takes the trial as far as it can go now.
    pub fn advance(mut self, host: &Host, seen: Seen, limit: Duration) -> io::Result<()> {
        let path = host.manifest_dir.join(&self.file);
        let current = host::read(&path)?;
        let limit = limit + self.time_for_database(seen.answer);
        let Some(stage) = self.next_stage(current.as_ref(), seen, limit) else {
            return Self::remove(host, &self.file);
        };
        self.stage = stage;
        // A full disk must not stand in the way of the rollback, nor of trying it.
        let saved = self.save(host);
        if self.stage != Stage::Undoing {
            return saved;
        }
        if current.as_ref() == Some(&self.next) && self.may_undo()? {
            tracing::warn!("{} did not become ready, so its last change is undone", self.file);
            durable::write(&path, self.previous.as_bytes(), 0o600)?;
        }
        Self { stage: Stage::Undone, ..self }.save(host)
    }

    /// An API server listens while it loads, so one that does not has another fault.
    fn time_for_database(&self, answer: Answer) -> Duration {
        let Some(restart) = &self.restart else {
            let time = self.time_to_load.filter(|_| answer != Answer::Refused);
            return time.map_or(Duration::ZERO, |time| time.0);
        };
        let database = DataFolder::new(&restart.data).database();
        Period::for_database(database.metadata().map_or(0, |found| found.len())).0
    }

    /// The previous manifest may be kubeadm's, which without a log would found a cluster.
    fn may_undo(&self) -> io::Result<bool> {
        let Some(restart) = &self.restart else { return Ok(true) };
        Ok(DataFolder::new(&restart.data).survey()?.has_log)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Seen {
    /// [`Trial::is_replaced`], from before the server was asked.
    pub replaced: bool,
    pub answer: Answer,
    /// Whether this process has asked too few times to be sure that the server is down.
    pub in_doubt: bool,
    pub now: Timestamp,
}
