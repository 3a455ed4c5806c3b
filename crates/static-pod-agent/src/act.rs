//! Carries out one step. Cut short anywhere, each leaves a node that boots, and is safe to repeat.

use std::{fs, io, path::Path};

use jiff::Timestamp;
use quorate_launcher::DataFolder;
use quorate_launcher::durable::{self, At};
use quorate_launcher::fence::VOTERS_FILE;
use quorate_launcher::settings::{HANG_UP_FILE, PEERS_FILE, PERMIT_FILE};

use crate::decide::Step;
use crate::host::{self, Home};
use crate::observe::Disk;
use crate::record::Record;
use crate::trial::Trial;
use crate::{archive, hand_back, service_account, tls};

pub fn act(home: &Home, disk: &Disk, step: &Step, archives: usize) -> io::Result<()> {
    match step {
        Step::Claim(record) => claim(home, disk, record),
        Step::Note(record) => note(home, record),
        Step::Stamp(identity) => DataFolder::new(&home.data).stamp(identity),
        Step::MakeKeys => tls::keep_keys(&home.tls()).map(drop),
        Step::Install(issued) => tls::install(&home.tls(), issued),
        Step::Permit { token, permit, peers } => grant(home, token, permit, peers),
        Step::Voters { token, text } => {
            host::keep(&home.state(token).join(VOTERS_FILE), text, 0o600)
        }
        Step::HangUp { token, text } => {
            host::keep(&home.state(token).join(HANG_UP_FILE), text, 0o600)
        }
        Step::Write(record, trial) => write(home, disk, record, trial.as_deref()),
        Step::PutBack(text) => put(home, disk, text),
        Step::Stop => stop(home, disk),
        Step::Archive(member, worth) => archive::set_aside(home, member, *worth),
        Step::Forget => forget(home, archives),
    }
}

pub fn claim(home: &Home, disk: &Disk, record: &Record) -> io::Result<()> {
    durable::create_folder(&home.root)?;
    // A manifest that is taken over still uses its folders.
    if !disk.launchers.contains_key(&record.token) {
        clear(home)?;
    }
    note(home, record)
}

fn note(home: &Home, record: &Record) -> io::Result<()> {
    if let Some(held) = record.manifest.as_ref().filter(|_| record.lacks_launcher()) {
        host::keep(&home.kubeadm_copy(), &held.text, 0o600)?;
    }
    record.save(home)
}

/// The launcher reads the permit first, so the peers are written first.
pub fn grant(home: &Home, token: &str, permit: &str, peers: &str) -> io::Result<()> {
    let state = home.state(token);
    durable::create_folder(&home.states())?;
    durable::create_folder(&state)?;
    host::keep(&state.join(PEERS_FILE), peers, 0o600)?;
    host::keep(&state.join(PERMIT_FILE), permit, 0o600)
}

/// The way back is on disk before the manifest is.
pub fn write(home: &Home, disk: &Disk, record: &Record, trial: Option<&Trial>) -> io::Result<()> {
    let Some(held) = &record.manifest else { return Ok(()) };
    match record.handed_back {
        Some(_) => hand_back::renew_certificates(home, record, Timestamp::now())?,
        None => home.host.install_programs()?,
    }
    durable::create_folder(&home.data)?;
    match trial {
        Some(trial) => trial.save(&home.host)?,
        None => Trial::remove(&home.host, &home.manifest_name())?,
    }
    put(home, disk, &held.text)?;
    record.save(home)
}

/// It replaces only the file that the decision was made on.
fn put(home: &Home, disk: &Disk, text: &str) -> io::Result<()> {
    match &disk.manifest {
        None => durable::create(&home.manifest(), text.as_bytes(), 0o600),
        Some(found) => {
            expect_unchanged(&home.manifest(), &found.text)?;
            host::keep(&home.manifest(), text, 0o600)
        }
    }
}

pub fn expect_unchanged(path: &Path, seen: &str) -> io::Result<()> {
    match host::read(path)?.as_deref() == Some(seen) {
        true => Ok(()),
        false => Err(io::Error::other("someone else is changing it")).at(path),
    }
}

/// The permit goes first, so a launcher that the kubelet starts late cannot use it.
fn stop(home: &Home, disk: &Disk) -> io::Result<()> {
    let (Some(record), Some(found)) = (&disk.record, &disk.manifest) else { return Ok(()) };
    grant(home, &record.token, "", disk.peers.as_deref().unwrap_or_default())?;
    expect_unchanged(&home.manifest(), &found.text)?;
    durable::remove(&home.manifest())
}

/// The record goes last, so a crash leaves nothing behind for good.
fn forget(home: &Home, archives: usize) -> io::Result<()> {
    archive::prune(home, archives)?;
    service_account::remove(home)?;
    clear(home)?;
    durable::remove(&home.record())
}

fn clear(home: &Home) -> io::Result<()> {
    Trial::remove(&home.host, &home.manifest_name())?;
    durable::remove(&home.kubeadm_copy())?;
    for folder in [home.tls(), home.states(), home.rehearsals()] {
        fs::remove_dir_all(&folder).if_present(&folder)?;
    }
    Ok(())
}
