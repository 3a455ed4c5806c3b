//! Makes one database of a stopped member's data. Its own database can lag behind its log.

use std::{
    fs,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    process::Stdio,
};

use crate::{
    data::DataFolder,
    durable::{self, At},
    restore::spawn,
};

const READY: &str = "ready to serve client requests";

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

    let mut etcd = spawn("etcd", |command| {
        command.current_dir(scratch).stderr(Stdio::piped()).args([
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
    })?;
    let mut log = etcd.stderr.take().map(|it| BufReader::new(it).lines());
    let mut cause = None;
    let is_ready = log.iter_mut().flatten().map_while(Result::ok).any(|line| {
        let is_ready = line.contains(READY);
        if ["\"fatal\"", "\"panic\"", "panic:"].iter().any(|it| line.contains(it)) {
            cause.get_or_insert(line);
        }
        is_ready
    });
    etcd.kill()?;
    let status = etcd.wait()?;
    let cause = cause.unwrap_or(status.to_string());
    let failure = || {
        io::Error::other(format!(
            "cannot rebuild: etcd does not start on the survivor's data: {cause}"
        ))
    };
    is_ready.then(|| copy.member().join("snap/db")).ok_or_else(failure)
}
