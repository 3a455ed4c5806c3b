//! Makes one database of a stopped member's data. Its own database can lag behind its log.
//!
//! The newest sound database is restored as a private cluster of one, whose log is then given the
//! requests that the database lacks. etcd never reads the old log, so neither damage to it nor the
//! old cluster's members, learners and versions can keep it from starting.

use std::{
    cmp::Reverse,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use crate::{
    backend::{self, Applied},
    data::DataFolder,
    durable::{self, At},
    program,
    restorer::Restorer,
    tail::Tail,
    wal,
};

const FLAGS: [&str; 2] = [
    // Each entry reaches the file as it is applied, so a kill loses none.
    "--backend-batch-limit=1",
    "--unsafe-no-fsync",
];

/// Only reads `survivor`, and works in `scratch`. Returns the database, or proof that there can be none.
pub(crate) fn run(
    restorer: Restorer,
    survivor: &Path,
    scratch: &Path,
) -> io::Result<Result<PathBuf, String>> {
    // A folder that is not mounted is not an empty one.
    fs::read_dir(survivor).at(survivor)?;
    let from = DataFolder::new(survivor);
    if from.survey()?.in_use {
        return Err(io::Error::other("cannot rebuild: the survivor's data is still in use"));
    }
    let found = newest_database(restorer, &from)?;
    let applied = found.as_ref().map(|(_, applied)| *applied).unwrap_or_default();
    let tail = Tail::read(&from.segments()?, applied)?;
    let database = match found {
        Ok((database, _)) => database,
        Err(_) if tail.is_whole() => empty_database(scratch)?,
        Err(fault) => return Ok(Err(format!("its log cannot stand in for its database: {fault}"))),
    };
    if tail.lost() > 0 {
        eprintln!("launcher: the last {} entries are lost to a hole in the log", tail.lost());
    }

    let data = scratch.join("data");
    restorer.restore(&database, &data, &["--skip-hash-check".to_owned()])?;
    let copy = DataFolder::new(&data);
    let segment = copy.segments()?.pop();
    let segment = segment.ok_or_else(|| io::Error::other("the restore has made no log"))?;
    wal::append(&segment, &tail.into_requests()).at(&segment)?;
    program::run_privately(&data, scratch, &FLAGS)?;
    Ok(Ok(copy.database()))
}

/// The inner error says why there is none.
fn newest_database(
    restorer: Restorer,
    folder: &DataFolder,
) -> io::Result<Result<(PathBuf, Applied), String>> {
    let (mut found, mut fault) = (Vec::new(), "the database is gone".to_owned());
    for path in folder.databases()? {
        match File::open(&path).and_then(|file| backend::applied(&file)).at(&path)? {
            Ok(applied) => found.push((path, applied)),
            Err(damage) => fault = damage,
        }
    }
    found.sort_by_key(|(_, applied)| Reverse(applied.index));
    for (path, applied) in found {
        match restorer.revision(&path)? {
            Ok(_) => return Ok(Ok((path, applied))),
            Err(damage) => fault = format!("the database is damaged ({damage})"),
        }
    }
    Ok(Err(fault))
}

fn empty_database(scratch: &Path) -> io::Result<PathBuf> {
    let data = scratch.join("empty");
    durable::create_folder(&data)?;
    program::run_privately(&data, scratch, &FLAGS)?;
    Ok(DataFolder::new(&data).database())
}
