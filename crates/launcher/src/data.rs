//! etcd's data folder, and the launcher's two files in it.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use crate::{
    Data, Owner, backend,
    durable::{self, At},
    identity::{Found, Identity},
    presence,
    wal::{self, Segment},
};

/// etcd keeps five segments of 64 MB unless its snapshots lag. Older ones go unchecked, which
/// bounds the delay of a start.
const CHECKED_SEGMENTS: usize = 6;
const FIRST_SEGMENT: &str = "0000000000000000-0000000000000000.wal";

pub struct DataFolder {
    root: PathBuf,
    member: PathBuf,
    identity: PathBuf,
    log: PathBuf,
    /// etcd replaces the log's folder when it creates the log, and the ticket goes with it.
    ticket: PathBuf,
    snapshots: PathBuf,
}

/// What can be told of the data while etcd runs on it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    /// Whom the identity file names, if there is one that can be read.
    pub identity: Option<Identity>,
    /// Whether there is any file of a member at all.
    pub occupied: bool,
    pub has_log: bool,
    pub has_database: bool,
    /// etcd's ID of the member that wrote the log.
    pub member_id: Option<u64>,
    /// Whether an etcd has the database open.
    pub in_use: bool,
}

pub struct Inspection {
    owner: Found,
    pub ticket: bool,
    has_log: bool,
    has_state: bool,
    damage: Option<String>,
}

impl Inspection {
    pub fn owner(&self) -> Owner<'_> {
        match &self.owner {
            Found::Nobody => Owner::Nobody,
            Found::Us => Owner::Us,
            Found::Copy(original) => Owner::Copy(original),
            Found::Other(owner) => Owner::Other(owner),
        }
    }

    pub fn data(&self) -> Data<'_> {
        match &self.damage {
            Some(damage) => Data::Damaged(damage),
            None if self.has_log => Data::Log,
            None if self.has_state => Data::NoLog,
            None => Data::Empty,
        }
    }
}

impl DataFolder {
    pub fn new(root: &Path) -> Self {
        let member = root.join("member");
        Self {
            root: root.to_owned(),
            identity: member.join("quorate-identity.json"),
            log: member.join("wal"),
            ticket: member.join("wal/quorate-ticket"),
            snapshots: member.join("snap"),
            member,
        }
    }

    /// The folder that holds all of a member's files.
    pub fn member(&self) -> &Path {
        &self.member
    }

    pub fn database(&self) -> PathBuf {
        self.snapshots.join("db")
    }

    /// Its own database, and any that a leader sent and etcd has yet to take up.
    pub(crate) fn databases(&self) -> io::Result<Vec<PathBuf>> {
        let (mut all, own) = (files(&self.snapshots, "db")?, self.database());
        all.extend(own.try_exists().at(&own)?.then_some(own));
        Ok(all)
    }

    /// The files of the log, the oldest first.
    pub(crate) fn segments(&self) -> io::Result<Vec<PathBuf>> {
        files(&self.log, "wal")
    }

    /// Changes nothing, and holds no lock that etcd would wait for.
    pub fn survey(&self) -> io::Result<Survey> {
        for path in [&self.root, &self.member, &self.log, &self.snapshots] {
            // In another container a link leads elsewhere, and the data would look lost.
            if fs::symlink_metadata(path).if_present(path)?.is_some_and(|it| it.is_symlink()) {
                return Err(io::Error::other("it is a symbolic link: use a mount")).at(path);
            }
        }
        let segments = files(&self.log, "wal")?;
        let mut member_id = None;
        // etcd may purge a segment at any time.
        for path in segments.iter().rev().take(CHECKED_SEGMENTS) {
            if member_id.is_none() {
                member_id = File::open(path).and_then(wal::member_id).if_present(path)?.flatten();
            }
        }
        let database = self.database();
        Ok(Survey {
            identity: Identity::read(&self.identity)?.flatten(),
            occupied: self.member.try_exists().at(&self.member)?,
            has_log: !segments.is_empty(),
            has_database: database.try_exists().at(&database)?,
            member_id,
            in_use: presence::is_locked(&database)?,
        })
    }

    /// Names the owner of data that etcd made without the launcher.
    pub fn stamp(&self, identity: &Identity) -> io::Result<()> {
        identity.write(&self.identity)
    }

    pub fn unstamp(&self) -> io::Result<()> {
        crate::durable::remove(&self.identity)
    }

    /// Changes nothing.
    pub(crate) fn inspect(&self, identity: &Identity) -> io::Result<Inspection> {
        // A volume that is not mounted is not an empty one.
        if let Some(mount) = self.root.parent() {
            fs::read_dir(mount).at(mount)?;
        }
        let database = self.lock_database()?;
        let owner = identity.compare(&self.identity)?;
        let segments = files(&self.log, "wal")?;
        let has_snapshot = !files(&self.snapshots, "snap")?.is_empty();
        let damage = if owner == Found::Us && !segments.is_empty() {
            find_damage(&segments, database.as_ref(), has_snapshot)?
        } else {
            None
        };
        Ok(Inspection {
            owner,
            ticket: self.ticket.try_exists().at(&self.ticket)?,
            has_log: !segments.is_empty(),
            has_state: database.is_some() || has_snapshot,
            damage,
        })
    }

    /// The ticket comes first, so an identity without a ticket proves that there has been a log.
    pub(crate) fn prepare_first_start(&self, identity: &Identity) -> io::Result<()> {
        for folder in [&self.root, &self.member, &self.log] {
            durable::create_folder(folder)?;
        }
        durable::write(&self.ticket, b"{\"version\":1}\n", 0o600)?;
        identity.write(&self.identity)
    }

    /// The etcd of a force-deleted Pod may still run, and what it is writing can look damaged.
    fn lock_database(&self) -> io::Result<Option<File>> {
        let path = self.database();
        let Some(database) = File::open(&path).if_present(&path)? else { return Ok(None) };
        match database.try_lock_shared() {
            Ok(()) => Ok(Some(database)),
            Err(TryLockError::WouldBlock) => Err(io::Error::other("another etcd has it open")),
            Err(TryLockError::Error(error)) => Err(error),
        }
        .at(&path)
    }
}

fn find_damage(
    segments: &[PathBuf],
    database: Option<&File>,
    has_snapshot: bool,
) -> io::Result<Option<String>> {
    let mut compacted = has_snapshot || !segments.iter().any(|path| path.ends_with(FIRST_SEGMENT));
    for (age, path) in segments.iter().rev().take(CHECKED_SEGMENTS).enumerate() {
        match File::open(path).and_then(|file| wal::check(file, age == 0)).at(path)? {
            Segment::Sound { snapshot } => compacted |= snapshot,
            Segment::Damaged { offset } => {
                let name = path.file_name().unwrap_or_default().display();
                return Ok(Some(format!("the write-ahead log {name} is damaged at byte {offset}")));
            }
        }
    }
    match database {
        Some(database) if database.metadata()?.len() > 0 => {
            backend::damage(database).at(Path::new("member/snap/db"))
        }
        // Until its first snapshot, etcd rebuilds the database from the log.
        _ => {
            Ok(compacted.then(|| "the database is gone, and the log cannot rebuild it".to_owned()))
        }
    }
}

/// The files with an extension, in the order of their names.
pub(crate) fn files(folder: &Path, extension: &str) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).if_present(folder)?.into_iter().flatten() {
        let path = entry.at(folder)?.path();
        if path.extension().is_some_and(|found| found == extension) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}
