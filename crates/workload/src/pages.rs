//! Reads a bbolt database, and checks it as etcd does when it opens one. etcd makes a snapshot's checksum as it
//! sends it, so that vouches for a damaged page too.
//!
//! `etcdutl` could tell, but its image is the user's choice and may lack it.

use std::{fs::File, os::unix::fs::FileExt};

use anyhow::{Context, Result, bail, ensure};
use quorate_core::fingerprint;

pub const MAGIC: u64 = 0xED0C_DAED;
/// The lengths of a page's header, an element, a bucket's header and a meta record.
pub const HEADER: usize = 16;
pub const ELEMENT: usize = 16;
const BUCKET: usize = 16;
const META: usize = 64;
pub const BRANCH: u64 = 0x01;
pub const LEAF: u64 = 0x02;
const FREELIST: u64 = 0x10;
pub const NO_FREELIST: u64 = u64::MAX;
pub const HOLDS_BUCKET: u64 = 0x01;
/// A page holds a few values. A length beyond this is damage, and would not fit in our memory.
const LONGEST_PAGE: u64 = 128 << 20;
/// The bucket of etcd's keys, and the other that every database of etcd's has.
pub const KEYS: &[u8] = b"key";
pub const STATE: &[u8] = b"meta";

/// A page to visit, and what its parent says of it.
#[derive(Default)]
struct Visit {
    id: u64,
    /// The name of its bucket. The root has none.
    bucket: Option<Vec<u8>>,
    /// Its keys are from this one up to, and without, that one.
    from: Vec<u8>,
    until: Option<Vec<u8>>,
}

struct Database<'a> {
    file: &'a File,
    page_size: u64,
    is_reached: Vec<bool>,
    visits: Vec<Visit>,
    buckets: Vec<Vec<u8>>,
    is_wanted: &'a dyn Fn(&[u8]) -> bool,
    take: &'a mut dyn FnMut(Row<'_>) -> Result<()>,
}

pub struct Row<'a> {
    pub bucket: &'a [u8],
    pub key: &'a [u8],
    pub value: &'a [u8],
}

/// Calls `advanced` now and then.
pub fn check(file: &File, advanced: impl FnMut()) -> Result<()> {
    walk(file, |_| true, |_| Ok(()), advanced).map(drop)
}

/// Hands over the rows of each bucket that is wanted, in order, and returns the names of all.
pub fn walk(
    file: &File,
    is_wanted: impl Fn(&[u8]) -> bool,
    mut take: impl FnMut(Row<'_>) -> Result<()>,
    mut advanced: impl FnMut(),
) -> Result<Vec<Vec<u8>>> {
    let newest = newest_meta(file)?;
    let meta = |at, length| number(&newest, at, length);
    let (page_size, root, freelist, pages) =
        (meta(8, 4)?, meta(16, 8)?, meta(32, 8)?, meta(40, 8)?);
    ensure!(pages <= file.metadata()?.len() / page_size, "it has fewer than its {pages} pages");

    let mut database = Database {
        file,
        page_size,
        is_reached: vec![false; pages.try_into()?],
        visits: vec![Visit { id: root, ..Visit::default() }],
        buckets: Vec::new(),
        is_wanted: &is_wanted,
        take: &mut take,
    };
    if freelist != NO_FREELIST {
        let page = database.read(freelist).with_context(|| format!("page {freelist}"))?;
        ensure!(number(&page, 8, 2)? == FREELIST, "page {freelist}: it is no list of free pages");
    }
    let mut visited = 0_u64;
    // No page is read twice, so this ends.
    while let Some(visit) = database.visits.pop() {
        let checked = database.read(visit.id).and_then(|page| database.check(&page, &visit));
        checked.with_context(|| format!("page {}", visit.id))?;
        visited += 1;
        if visited.is_multiple_of(64) {
            advanced();
        }
    }
    let has = |name| database.buckets.iter().any(|bucket| bucket == name);
    ensure!(has(KEYS) && has(STATE), "it lacks etcd's buckets");
    Ok(database.buckets)
}

/// The first two pages each have one, and they are written in turn.
fn newest_meta(file: &File) -> Result<[u8; META]> {
    let read = |page: u64| {
        let mut meta = [0; META];
        file.read_exact_at(&mut meta, page + HEADER as u64).ok()?;
        let field = |at, length| number(&meta, at, length).unwrap_or_default();
        let is_sound =
            field(0, 4) == MAGIC && field(8, 4) >= 512 && field(56, 8) == fingerprint(&meta[..56]);
        is_sound.then(|| (field(48, 8), field(8, 4), meta))
    };
    let first = read(0).context("it is no bbolt database")?;
    Ok(read(first.1).filter(|second| second.0 > first.0).unwrap_or(first).2)
}

impl Database<'_> {
    /// The page, with those that it overflows into.
    fn read(&mut self, id: u64) -> Result<Vec<u8>> {
        ensure!((2..self.is_reached.len() as u64).contains(&id), "there is no such page");
        let mut header = [0; HEADER];
        self.file.read_exact_at(&mut header, id * self.page_size)?;
        ensure!(number(&header, 0, 8)? == id, "it is blank, or holds another page");
        let count = number(&header, 12, 4)? + 1;
        let length = count.saturating_mul(self.page_size);
        let marks = self.is_reached.get_mut(id as usize..(id + count) as usize);
        let marks = marks.filter(|_| length <= LONGEST_PAGE).context("it is too long")?;
        ensure!(!marks.contains(&true), "it is in use twice");
        marks.fill(true);
        let mut page = vec![0; length as usize];
        self.file.read_exact_at(&mut page, id * self.page_size)?;
        Ok(page)
    }

    fn check(&mut self, page: &[u8], visit: &Visit) -> Result<()> {
        let (kind, count) = (number(page, 8, 2)?, number(page, 10, 2)? as usize);
        ensure!(kind == LEAF || (kind == BRANCH && count > 0), "it is no branch and no leaf");
        let (mut previous, waiting) = (None, self.visits.len());
        for at in (0..count).map(|index| HEADER + index * ELEMENT) {
            // A leaf's element begins with flags. Both then have the key's offset and its length.
            let fields = if kind == LEAF { at + 4 } else { at };
            let start = at + number(page, fields, 4)? as usize;
            let key = part(page, start, number(page, fields + 4, 4)? as usize)?;
            let is_in_order = previous.map_or(key >= &visit.from[..], |previous| key > previous)
                && visit.until.as_deref().is_none_or(|until| key < until);
            ensure!(is_in_order && !key.is_empty(), "its keys are out of order");
            if kind == LEAF {
                let value = part(page, start + key.len(), number(page, at + 12, 4)? as usize)?;
                match (number(page, at, 4)? & HOLDS_BUCKET != 0, visit.bucket.as_deref()) {
                    (true, None) => self.enter(key, value)?,
                    (true, Some(_)) | (false, None) => bail!("it is not laid out as etcd's are"),
                    (false, Some(bucket)) => {
                        ensure!(bucket != KEYS || is_message(value), "a value in it is garbled");
                        (self.take)(Row { bucket, key, value })?;
                    }
                }
            } else {
                if let Some(sibling) = self.visits.last_mut().filter(|_| previous.is_some()) {
                    sibling.until = Some(key.to_vec());
                }
                self.visits.push(Visit {
                    id: number(page, at + 8, 8)?,
                    bucket: visit.bucket.clone(),
                    from: key.to_vec(),
                    until: visit.until.clone(),
                });
            }
            previous = Some(key);
        }
        // The order of the keys is close to that of the file, which a disk reads fastest.
        self.visits[waiting..].reverse();
        Ok(())
    }

    fn enter(&mut self, name: &[u8], bucket: &[u8]) -> Result<()> {
        self.buckets.push(name.to_vec());
        if !(self.is_wanted)(name) {
            return Ok(());
        }
        let id = number(bucket, 0, 8)?;
        let visit = Visit { id, bucket: Some(name.to_vec()), ..Visit::default() };
        if id == 0 {
            // A small bucket has its one page inside its parent's.
            return self.check(bucket.get(BUCKET..).unwrap_or_default(), &visit);
        }
        self.visits.push(visit);
        Ok(())
    }
}

fn part(bytes: &[u8], at: usize, length: usize) -> Result<&[u8]> {
    bytes.get(at..).and_then(|rest| rest.get(..length)).context("it points beyond its end")
}

/// bbolt writes in the machine's order, which is little-endian wherever Quorate runs.
fn number(bytes: &[u8], at: usize, length: usize) -> Result<u64> {
    Ok(part(bytes, at, length)?.iter().rev().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
}

/// Whether it is protobuf of numbers and byte strings, as a KeyValue is. etcd panics if it is not.
fn is_message(mut bytes: &[u8]) -> bool {
    fn varint(bytes: &mut &[u8]) -> Option<u64> {
        let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
        let digits = bytes.split_off(..length)?;
        Some(digits.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f)))
    }
    fn field(bytes: &mut &[u8]) -> Option<()> {
        let (tag, value) = (varint(bytes).filter(|tag| *tag >= 8)?, varint(bytes)?);
        match tag & 7 {
            0 => Some(()),
            2 => bytes.split_off(..usize::try_from(value).ok()?).map(drop),
            _ => None,
        }
    }
    // A restore that raises the revision leaves a value with no fields.
    while !bytes.is_empty() {
        if field(&mut bytes).is_none() {
            return false;
        }
    }
    true
}
