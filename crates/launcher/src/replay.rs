//! Makes one database of a stopped member's data. Its own database can lag behind its log.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::{
    data::DataFolder,
    durable::{self, At},
    program::{self, READY},
};

/// Works on a copy in `scratch`, with an etcd that listens only there. Returns the database.
pub fn run(survivor: &Path, scratch: &Path) -> io::Result<PathBuf> {
    let (from, data) = (DataFolder::new(survivor), scratch.join("data"));
    let found = from.survey()?;
    if !found.has_log || found.in_use {
        let fault = if found.in_use { "is still in use" } else { "has no write-ahead log" };
        return Err(io::Error::other(format!("cannot rebuild: the survivor's data {fault}")));
    }
    fs::remove_dir_all(scratch).if_present(scratch)?;
    let copy = DataFolder::new(&data);
    [scratch, &data, copy.member()].into_iter().try_for_each(durable::create_folder)?;
    for folder in ["wal", "snap"] {
        let (from, to) = (from.member().join(folder), copy.member().join(folder));
        durable::create_folder(&to)?;
        for entry in fs::read_dir(&from).at(&from)? {
            let path = entry.at(&from)?.path();
            if let Some(name) =
                path.file_name().filter(|_| path.extension().is_none_or(|it| it != "tmp"))
            {
                fs::copy(&path, to.join(name)).at(&path)?;
            }
        }
    }

    let mut etcd = program::bare("etcd")?;
    etcd.current_dir(scratch).args([
        "--data-dir=data",
        "--force-new-cluster",
        "--listen-peer-urls=unix://peer:1",
        "--listen-client-urls=unix://client:1",
        "--advertise-client-urls=unix://client:1",
        "--quota-backend-bytes=-1",
        "--election-timeout=500",
        // Each entry reaches the file as it is applied, so a kill loses none.
        "--backend-batch-limit=1",
        "--unsafe-no-fsync",
    ]);
    program::run_until(&mut etcd, |line| line.contains(READY))?.map_err(|cause| {
        io::Error::other(format!(
            "cannot rebuild: etcd does not start on the survivor's data: {cause}"
        ))
    })?;
    Ok(copy.member().join("snap/db"))
}
