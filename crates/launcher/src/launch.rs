//! Observes, decides, and runs etcd.

use std::{
    ffi::OsString,
    fs::{self, File},
    io,
    path::Path,
    process::Command,
    thread,
    time::Duration,
};

use crate::{
    Decision, Facts, Permit, Start, Verdict, catch_up,
    data::DataFolder,
    decide::{decide, refuse_copy},
    durable::{self, At},
    presence, program, progress, restore, restorer,
    settings::{
        ETCD_INITIAL_CLUSTER, PEERS_FILE, PENDING, PERMIT_FILE, PERMIT_USED_FILE, SEED_FILE,
        Settings,
    },
    supervisor::Life,
};

const POLL: Duration = Duration::from_millis(20);

pub enum Outcome {
    /// etcd has run, and this is the code to exit with.
    Ended(u8),
    Refused(Verdict),
}

pub fn launch(settings: &Settings, flags: &[OsString], life: &Life) -> io::Result<Outcome> {
    // Both the lock and the verdict only inform, so neither may keep etcd from starting.
    let complain = |error: io::Error| eprintln!("launcher: {error}");
    let presence = settings.revision.as_ref().and_then(|revision| {
        presence::announce(&settings.state_dir, revision).map_err(complain).ok()
    });
    if settings.revision.is_some() {
        restorer::announce(&settings.state_dir).unwrap_or_else(complain);
    }
    let folder = DataFolder::new(&settings.data_dir);
    let marker = settings.state_dir.join(PERMIT_USED_FILE);
    let (mut label, mut peers) = (settings.permit.clone(), settings.peers.clone());
    let mut must_catch_up = settings.joins;
    let mut answering = None;
    loop {
        let found = folder.inspect(&settings.identity)?;
        let facts = Facts {
            permit: match label.as_str() {
                PENDING => Permit::Pending,
                uid if uid == settings.pod_uid => Permit::Granted,
                _ => Permit::Withheld,
            },
            permit_used: marker.try_exists().at(&marker)?,
            ticket: found.ticket,
            owner: found.owner(),
            data: found.data(),
        };
        if settings.is_copy {
            return Ok(Outcome::Refused(refuse_copy(&facts, &settings.identity.peer_url)));
        }
        match decide(&facts) {
            Decision::Refuse(verdict) => return Ok(Outcome::Refused(verdict)),
            Decision::Wait => (label, peers) = await_permit(&settings.pod_info_dir)?,
            Decision::Start(start) => {
                let takes_time = settings.joins || settings.seeded || settings.survivor.is_some();
                if start == Start::First && takes_time && answering.is_none() {
                    answering = Some(progress::of_first_start(settings, flags));
                }
                match start {
                    Start::First if settings.seeded || settings.survivor.is_some() => {
                        if let Some(verdict) = restore::run(settings)? {
                            return Ok(Outcome::Refused(verdict));
                        }
                    }
                    Start::First => folder.prepare_first_start(&settings.identity)?,
                    Start::Resume => {}
                }
                // Also on own data: a permit that outlived its marker must not stay usable.
                if !facts.permit_used && facts.permit != Permit::Withheld {
                    durable::write(&marker, b"{\"version\":1}\n", 0o600)?;
                }
                durable::remove(&settings.scratch_dir.join(SEED_FILE)).unwrap_or_else(complain);
                // A static pod's verdict is a file that outlives the container.
                if settings.revision.is_some() {
                    durable::remove(&settings.verdict_file).unwrap_or_else(complain);
                }
                let mut etcd = etcd(flags, &peers, presence.as_ref())?;
                if start == Start::First && std::mem::take(&mut must_catch_up) {
                    catch_up::run(etcd, &settings.state_dir).unwrap_or_else(complain);
                    continue;
                }
                drop(answering.take());
                etcd.args(take_flag(settings).map_err(complain).unwrap_or_default());
                if let Some(code) = life.run(&mut etcd, settings, folder.member(), flags)? {
                    // Saying so now saves the wait for a new Pod. An agent sees for itself.
                    let is_wiped = settings.revision.is_none()
                        && folder.member().try_exists().is_ok_and(|exists| !exists);
                    if !is_wiped {
                        return Ok(Outcome::Ended(code));
                    }
                    // With no permit, the next decision is a refusal.
                    label.clear();
                }
            }
        }
    }
}

/// The flag that is for one start only, unless that start has been.
fn take_flag(settings: &Settings) -> io::Result<Option<OsString>> {
    let Some(flag) = &settings.flag_once else { return Ok(None) };
    let marker = settings.state_dir.join("flag-used");
    let mark = format!("{}\n", serde_json::json!({"version": 1, "revision": settings.revision}));
    if fs::read_to_string(&marker).if_present(&marker)?.as_ref() == Some(&mark) {
        return Ok(None);
    }
    durable::write(&marker, mark.as_bytes(), 0o600).map(|()| Some(flag.into()))
}

/// The permit once it is decided, and the peers that go with it.
fn await_permit(pod_info: &Path) -> io::Result<(String, String)> {
    eprintln!("launcher: waiting for the permit to start without data");
    let read = |name| {
        let path = pod_info.join(name);
        fs::read_to_string(&path).if_present(&path)
    };
    loop {
        // A file is briefly absent while the kubelet swaps the folder. Both change in one swap,
        // so peers that are read after the permit are at least as new.
        if let Some(permit) = read(PERMIT_FILE)?.filter(|permit| permit.trim() != PENDING)
            && let Some(peers) = read(PEERS_FILE)?
        {
            return Ok((permit.trim().to_owned(), peers.trim().to_owned()));
        }
        thread::sleep(POLL);
    }
}

fn etcd(flags: &[OsString], peers: &str, presence: Option<&File>) -> io::Result<Command> {
    let mut etcd = program::command("etcd")?;
    etcd.args(flags).envs((!peers.is_empty()).then_some((ETCD_INITIAL_CLUSTER, peers)));
    if let Some(file) = presence {
        // etcd holds the lock as its standard input, which it never reads.
        etcd.stdin(file.try_clone()?);
    }
    Ok(etcd)
}
