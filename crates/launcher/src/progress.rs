//! Says how much data has arrived, while a first start takes its time and no etcd answers.
//!
//! It uses etcd's client port, which the controllers can reach already. Becoming etcd closes it.

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, Write},
    net::TcpListener,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread,
};

/// Answers each connection with the number of bytes in `folders`.
pub(crate) fn serve(flags: &[OsString], folders: &[PathBuf; 2]) -> io::Result<()> {
    let flag = flags.iter().rev().find_map(|it| it.to_str()?.strip_prefix("--listen-client-urls="));
    let urls = flag.map(str::to_owned).or_else(|| env::var("ETCD_LISTEN_CLIENT_URLS").ok());
    for url in urls.iter().flat_map(|urls| urls.split(',')) {
        let Some((_, address)) = url.split_once("://") else { continue };
        let (listener, folders) = (TcpListener::bind(address)?, folders.clone());
        thread::spawn(move || {
            for mut asker in listener.incoming().map_while(Result::ok) {
                let bytes: u64 = folders.iter().map(|folder| bytes_in(folder)).sum();
                // One that has hung up wanted etcd.
                let _ = asker.write_all(format!("{bytes}\n").as_bytes());
            }
        });
    }
    Ok(())
}

/// Files come and go meanwhile, and one that cannot be read counts for nothing.
pub fn bytes_in(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => bytes_in(&entry.path()),
        Ok(found) => found.blocks() * 512,
        Err(_) => 0,
    };
    entries.map(size).sum()
}
