//! Runs etcdctl as another user than the member. Its key reaches neither a disk nor a command line.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Read, Write},
    os::{
        fd::{AsFd, AsRawFd},
        unix::process::CommandExt,
    },
};

use rustix::fs::{MemfdFlags, memfd_create};
use serde::Deserialize;

use crate::program;

const LONGEST: u64 = 64 << 10;

/// Standard input begins with this, as JSON. The rest is etcdctl's.
#[derive(Deserialize)]
struct Login {
    cert: String,
    key: String,
    /// NAME:PASSWORD
    user: Option<String>,
}

/// It returns only if it fails.
pub(crate) fn exec<T>(arguments: &[OsString]) -> io::Result<T> {
    // A buffer would swallow what follows it.
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?).take(LONGEST);
    let login = Login::deserialize(&mut serde_json::Deserializer::from_reader(input))
        .map_err(|_| io::Error::other("standard input does not begin with a login"))?;
    let mut etcdctl = program::bare("etcdctl")?;
    let mut files = Vec::new();
    for (flag, text) in [("--cert", login.cert), ("--key", login.key)] {
        let mut file = File::from(memfd_create(flag, MemfdFlags::empty())?);
        file.write_all(text.as_bytes())?;
        etcdctl.arg(format!("{flag}=/proc/self/fd/{}", file.as_raw_fd()));
        files.push(file);
    }
    Err(etcdctl.envs(login.user.map(|user| ("ETCDCTL_USER", user))).args(arguments).exec())
}
