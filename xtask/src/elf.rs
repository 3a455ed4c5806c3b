//! What a program needs beside itself in order to run.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::Run;

const PT_INTERP: u64 = 3;

/// The loader that a 64-bit little-endian program names, or `None` if it is static.
pub fn interpreter(program: &Path) -> Result<Option<PathBuf>> {
    read_interpreter(program).with_context(|| format!("cannot inspect {}", program.display()))
}

fn read_interpreter(program: &Path) -> Result<Option<PathBuf>> {
    let file = File::open(program)?;
    let number = |offset: u64, width: usize| -> Result<u64> {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes[..width], offset)?;
        Ok(u64::from_le_bytes(bytes))
    };
    ensure!(
        number(0, 6)?.to_le_bytes().starts_with(b"\x7fELF\x02\x01"),
        "not a 64-bit little-endian ELF program"
    );
    let (table, entry_size, entries) = (number(0x20, 4)?, number(0x36, 2)?, number(0x38, 2)?);
    for header in (0..entries).map(|index| table + index * entry_size) {
        if number(header, 4)? == PT_INTERP {
            let mut name = vec![0; number(header + 0x20, 2)? as usize];
            file.read_exact_at(&mut name, number(header + 0x08, 8)?)?;
            return Ok(Some(String::from_utf8(name)?.trim_end_matches('\0').into()));
        }
    }
    Ok(None)
}

/// The loader and the shared libraries of `program`, by their paths on this machine.
pub fn runtime_files(program: &Path) -> Result<Vec<PathBuf>> {
    // ldd calls a position-independent Go program static although it needs the loader.
    let Some(loader) = interpreter(program)? else {
        return Ok(Vec::new());
    };
    let mut ldd = Command::new("ldd");
    let listing = ldd.arg(program).env_remove("LD_LIBRARY_PATH").read()?;
    ensure!(!listing.contains("not found"), "{} lacks a library:\n{listing}", program.display());
    let mut needed: Vec<PathBuf> = listing
        .lines()
        .filter_map(|line| Some(line.split_once(" => ")?.1.rsplit_once(" (")?.0.into()))
        .collect();
    // Before 2.34, glibc loads its resolvers at run time, where ldd does not see them.
    if let Some(libc) = needed.iter().find(|path| path.ends_with("libc.so.6")) {
        let resolvers = ["libnss_dns.so.2", "libnss_files.so.2", "libresolv.so.2"];
        let resolvers = resolvers.map(|name| libc.with_file_name(name));
        needed.extend(resolvers.into_iter().filter(|path| path.exists()));
    }
    needed.push(loader);
    Ok(needed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dynamic_program_needs_its_loader_and_libc() {
        let shell = Path::new("/bin/sh");
        let needed = runtime_files(shell).unwrap();
        assert!(needed.contains(&interpreter(shell).unwrap().unwrap()));
        assert!(needed.iter().any(|path| path.ends_with("libc.so.6")));
    }

    #[test]
    fn rejects_a_file_that_is_no_program() {
        let error = interpreter(&crate::cargo::root().join("Cargo.toml")).unwrap_err();
        assert!(format!("{error:#}").contains("not a 64-bit"), "{error:#}");
    }
}
