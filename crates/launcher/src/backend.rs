//! Finds proof that etcd's bbolt database cannot be opened. It reads the two meta pages only.

use std::{fs::File, io, os::unix::fs::FileExt};

const MAGIC: u32 = 0xED0C_DAED;
/// A page header, a meta record, and the record's checksum.
const HEADER: usize = 16;
const RECORD: usize = 56;
const META: usize = HEADER + RECORD + 8;

struct Meta {
    page_size: u64,
    /// The number of pages in use. bbolt grows and syncs the file before it raises this.
    pages: u64,
    transaction: u64,
}

pub fn damage(database: &File) -> io::Result<Option<String>> {
    let length = database.metadata()?.len();
    let first = read_meta(database, 0, length)?;
    // The second page lies one page in, and only a meta page tells how long a page is.
    let mut second = None;
    for page_size in (10..=24).map(|shift| 1 << shift) {
        second = read_meta(database, page_size, length)?.filter(|meta| meta.page_size == page_size);
        if second.is_some() {
            break;
        }
    }
    let Some(meta) = first.into_iter().chain(second).max_by_key(|meta| meta.transaction) else {
        return Ok(Some("neither meta page of the database is valid".to_owned()));
    };
    let needed = meta.pages.saturating_mul(meta.page_size);
    Ok((length < needed).then(|| format!("the database is cut off at {length} of {needed} bytes")))
}

fn read_meta(database: &File, offset: u64, length: u64) -> io::Result<Option<Meta>> {
    if offset + META as u64 > length {
        return Ok(None);
    }
    let mut page = [0; META];
    database.read_exact_at(&mut page, offset)?;
    let record = &page[HEADER..];
    let word = |at: usize| u32::from_ne_bytes(std::array::from_fn(|i| record[at + i]));
    let long = |at: usize| u64::from_ne_bytes(std::array::from_fn(|i| record[at + i]));
    let valid = word(0) == MAGIC && long(RECORD) == fnv1a(&record[..RECORD]);
    Ok(valid.then(|| Meta { page_size: word(8).into(), pages: long(40), transaction: long(48) }))
}

fn fnv1a(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
