//! The program in etcd's image that makes a data folder of a database.

use std::{ffi::OsStr, fs, io, path::Path};

use serde_json::{Value, json};

use crate::{
    durable::{self, At},
    program,
};

const FILE: &str = "restorer";
const LACK: &str = "the image has no etcdutl, and no etcdctl that can restore a snapshot: \
    set spec.image to one that has, such as the etcd project's own";

#[derive(Clone, Copy)]
pub(crate) struct Restorer(&'static str);

impl Restorer {
    /// Older images of kubeadm have no etcdutl. Until 3.6, etcdctl has the same command.
    pub fn find() -> io::Result<Self> {
        if program::command("etcdutl").is_ok() {
            return Ok(Self("etcdutl"));
        }
        let help = program::bare("etcdctl")
            .and_then(|mut etcdctl| etcdctl.args(["snapshot", "restore", "--help"]).output());
        let help = help.map(|it| [it.stdout, it.stderr].concat()).unwrap_or_default();
        // Without the bump, the caches of clients would go back in time.
        let can_restore = String::from_utf8_lossy(&help).contains("--bump-revision");
        can_restore.then_some(Self("etcdctl")).ok_or_else(|| io::Error::other(LACK))
    }

    /// Checks every page. The inner error is what is wrong with the database.
    pub fn revision(self, database: &Path) -> io::Result<Result<u64, String>> {
        let status = match self.run(database, &["status", "--write-out=json"])? {
            Ok(status) => serde_json::from_slice::<Value>(&status)?,
            Err(fault) => return Ok(Err(fault)),
        };
        Ok(Ok(status["revision"].as_u64().unwrap_or(0)))
    }

    pub fn restore(self, database: &Path, data: &Path, flags: &[String]) -> io::Result<()> {
        fs::remove_dir_all(data).if_present(data)?;
        let own = ["restore".to_owned(), format!("--data-dir={}", data.display())];
        self.run(database, &[&own, flags].concat())?.map(drop).map_err(cannot_restore)
    }

    fn run(
        self,
        database: &Path,
        arguments: &[impl AsRef<OsStr>],
    ) -> io::Result<Result<Vec<u8>, String>> {
        let mut command = program::bare(self.0)?;
        let output = command.arg("snapshot").args(arguments).arg(database).output()?;
        if output.status.success() {
            return Ok(Ok(output.stdout));
        }
        let log = String::from_utf8_lossy(&output.stderr);
        match log.lines().rfind(|it| it.starts_with("Error") || it.starts_with("panic")) {
            Some(cause) if !cause.contains("allocate memory") => Ok(Err(cause.to_owned())),
            // A kill, or a lack of memory, says nothing of the database.
            cause => Err(cannot_restore(cause.map_or(output.status.to_string(), str::to_owned))),
        }
    }
}

pub(crate) fn cannot_restore(cause: String) -> io::Error {
    io::Error::other(format!("cannot restore the snapshot: {cause}"))
}

/// Tells a node's agent, which cannot look into the image, whether a recovery would work.
pub(crate) fn announce(state_dir: &Path) -> io::Result<()> {
    let lack = Restorer::find().err().map(|error| error.to_string());
    let content = format!("{}\n", json!({"version": 1, "lack": lack}));
    durable::write(&state_dir.join(FILE), content.as_bytes(), 0o600)
}

/// Why the image that a static pod last started from cannot restore, if that is known.
pub fn lack(state_dir: &Path) -> io::Result<Option<String>> {
    let path = state_dir.join(FILE);
    let bytes = fs::read(&path).if_present(&path)?.unwrap_or_default();
    let stored: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    Ok(stored["lack"].as_str().map(str::to_owned))
}
