//! Reads the little of etcd's bbolt database that shows whether it opens, and how far it has come.

use std::{fs::File, io, os::unix::fs::FileExt};

const MAGIC: u32 = 0xED0C_DAED;
/// A page header, a meta record, and the record's checksum.
const HEADER: usize = 16;
const RECORD: usize = 56;
const META: usize = HEADER + RECORD + 8;
/// A page has a header, and then one such element for each of its keys.
const ELEMENT: usize = 16;
const BRANCH_PAGE: u16 = 1;
const LEAF_PAGE: u16 = 2;
/// Far above any real tree. A garbled one may have a cycle.
const MAX_DEPTH: usize = 16;
/// Far above the pages that list the buckets and hold etcd's own few keys.
const MAX_PAGE: u64 = 16 << 20;

/// The last entry of the log that a database has applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Applied {
    pub index: u64,
    pub term: u64,
}

struct Meta {
    /// The page that lists the buckets.
    root: u64,
    page_size: u64,
    /// The number of pages in use. bbolt grows and syncs the file before it raises this.
    pages: u64,
    transaction: u64,
}

/// Proof that it cannot be opened, from the two meta pages alone.
pub fn damage(database: &File) -> io::Result<Option<String>> {
    Ok(current_meta(database)?.err())
}

/// The inner error is proof of damage.
pub fn applied(database: &File) -> io::Result<Result<Applied, String>> {
    let meta = match current_meta(database)? {
        Ok(meta) => meta,
        Err(damage) => return Ok(Err(damage)),
    };
    let tree = Tree { database, meta };
    let read = || {
        let bucket = tree.get(tree.page(tree.meta.root)?, b"meta")?.ok_or_else(garbled)?;
        let number = |key: &[u8]| -> io::Result<u64> {
            // A small bucket has its only page in its own value.
            let page = match u64::from_ne_bytes(array(&bucket, 0)?) {
                0 => bucket.get(HEADER..).ok_or_else(garbled)?.to_vec(),
                root => tree.page(root)?,
            };
            tree.get(page, key)?.map_or(Ok(0), |value| array(&value, 0).map(u64::from_be_bytes))
        };
        io::Result::Ok(Applied { index: number(b"consistent_index")?, term: number(b"term")? })
    };
    match read() {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Ok(Err(error.to_string())),
        other => other.map(Ok),
    }
}

struct Tree<'a> {
    database: &'a File,
    meta: Meta,
}

impl Tree<'_> {
    /// With the pages that it overflows into.
    fn page(&self, id: u64) -> io::Result<Vec<u8>> {
        let read = |pages: u64| {
            let length = pages.saturating_mul(self.meta.page_size);
            if id.saturating_add(pages) > self.meta.pages || length > MAX_PAGE {
                return Err(garbled());
            }
            let mut page = vec![0; length as usize];
            self.database.read_exact_at(&mut page, id * self.meta.page_size).map(|()| page)
        };
        read(1 + u64::from(u32::from_ne_bytes(array(&read(1)?, 12)?)))
    }

    fn get(&self, mut page: Vec<u8>, wanted: &[u8]) -> io::Result<Option<Vec<u8>>> {
        for _ in 0..MAX_DEPTH {
            let word = |at| array(&page, at).map(|it| u32::from_ne_bytes(it) as usize);
            let bytes = |at: usize, length: usize| page.get(at..at + length).ok_or_else(garbled);
            let kind = u16::from_ne_bytes(array(&page, 8)?);
            let count = usize::from(u16::from_ne_bytes(array(&page, 10)?));
            let mut child = None;
            for at in (0..count).map(|index| HEADER + index * ELEMENT) {
                if kind == LEAF_PAGE {
                    let (key, length) = (at + word(at + 4)?, word(at + 8)?);
                    if bytes(key, length)? == wanted {
                        return Ok(Some(bytes(key + length, word(at + 12)?)?.to_vec()));
                    }
                } else if child.is_none() || bytes(at + word(at)?, word(at + 4)?)? <= wanted {
                    child = Some(u64::from_ne_bytes(array(&page, at + 8)?));
                }
            }
            page = match (kind, child) {
                (LEAF_PAGE, _) => return Ok(None),
                (BRANCH_PAGE, Some(child)) => self.page(child)?,
                _ => break,
            };
        }
        Err(garbled())
    }
}

fn array<const N: usize>(bytes: &[u8], at: usize) -> io::Result<[u8; N]> {
    bytes.get(at..).and_then(<[u8]>::first_chunk).copied().ok_or_else(garbled)
}

fn garbled() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the database has a garbled page")
}

fn current_meta(database: &File) -> io::Result<Result<Meta, String>> {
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
        return Ok(Err("neither meta page of the database is valid".to_owned()));
    };
    let needed = meta.pages.saturating_mul(meta.page_size);
    if length < needed {
        return Ok(Err(format!("the database is cut off at {length} of {needed} bytes")));
    }
    Ok(Ok(meta))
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
    Ok(valid.then(|| Meta {
        root: long(16),
        page_size: word(8).into(),
        pages: long(40),
        transaction: long(48),
    }))
}

fn fnv1a(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
