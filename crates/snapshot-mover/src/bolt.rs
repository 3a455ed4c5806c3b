//! Writes a new bbolt database from rows that come in order, in one pass.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use quorate_core::fingerprint;
use quorate_workload::pages::{BRANCH, ELEMENT, HEADER, HOLDS_BUCKET, LEAF, MAGIC, NO_FREELIST};

const PAGE: usize = 4096;
const META: u64 = 0x04;
const FORMAT: u32 = 2;
/// bbolt panics when it rebalances a branch with fewer children.
const FEWEST_CHILDREN: usize = 2;

/// A key, and its value or the number of its child's page.
type Item = (Vec<u8>, Vec<u8>);

pub struct Writer<'a> {
    out: BufWriter<&'a File>,
    next_page: u64,
    /// The pages that are being filled, from the leaf up, each with its size so far.
    levels: Vec<(Vec<Item>, usize)>,
    roots: BTreeMap<Vec<u8>, u64>,
}

fn header(id: u64, kind: u64, count: usize, overflow: usize) -> Vec<u8> {
    [
        &id.to_le_bytes()[..],
        &(kind as u16).to_le_bytes(),
        &(count as u16).to_le_bytes(),
        &(overflow as u32).to_le_bytes(),
    ]
    .concat()
}

fn size_of((key, value): &Item, level: usize) -> usize {
    ELEMENT + key.len() + if level == 0 { value.len() } else { 0 }
}

impl<'a> Writer<'a> {
    pub fn new(file: &'a File) -> io::Result<Self> {
        let mut out = BufWriter::with_capacity(1 << 20, file);
        out.write_all(&[0; 2 * PAGE])?;
        Ok(Self { out, next_page: 2, levels: Vec::new(), roots: BTreeMap::new() })
    }

    pub fn put(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.push(0, (key.to_vec(), value.to_vec()))
    }

    /// Makes a bucket of the rows since the last.
    pub fn end_bucket(&mut self, name: &[u8]) -> io::Result<()> {
        let mut level = 0;
        // A page that is written may add a level above it.
        while level + 1 < self.levels.len() {
            self.spill(level, 0)?;
            level += 1;
        }
        let (items, _) = std::mem::take(&mut self.levels).pop().unwrap_or_default();
        let root = self.write(level, &items, 0)?;
        self.roots.insert(name.to_vec(), root);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        let bucket =
            |(name, root): (Vec<u8>, u64)| (name, [root, 0].map(u64::to_le_bytes).concat());
        let buckets = Vec::from_iter(std::mem::take(&mut self.roots).into_iter().map(bucket));
        let root = self.write(0, &buckets, HOLDS_BUCKET)?;
        self.out.flush()?;
        for id in [0, 1] {
            let mut meta = [MAGIC as u32, FORMAT, PAGE as u32, 0].map(u32::to_le_bytes).concat();
            meta.extend([root, 0, NO_FREELIST, self.next_page, id].map(u64::to_le_bytes).concat());
            meta.extend(fingerprint(&meta).to_le_bytes());
            self.out
                .get_ref()
                .write_all_at(&[header(id, META, 0, 0), meta].concat(), id * PAGE as u64)?;
        }
        Ok(())
    }

    /// A page ends once little of it is left over. So large values share pages that overflow, and the
    /// file is no larger than etcd's own.
    fn push(&mut self, level: usize, item: Item) -> io::Result<()> {
        if level == self.levels.len() {
            self.levels.push((Vec::new(), HEADER));
        }
        let kept = if level == 0 { 0 } else { FEWEST_CHILDREN - 1 };
        let (items, size) = &self.levels[level];
        let room = size.next_multiple_of(PAGE);
        if size + size_of(&item, level) > room
            && (room - size) * 8 <= room
            && items.len() > 2 * kept
        {
            self.spill(level, kept)?;
        }
        let (items, size) = &mut self.levels[level];
        *size += size_of(&item, level);
        items.push(item);
        Ok(())
    }

    /// Writes the page of `level`, but for its last `kept` items.
    fn spill(&mut self, level: usize, kept: usize) -> io::Result<()> {
        let (mut items, _) = std::mem::take(&mut self.levels[level]);
        let rest = items.split_off(items.len() - kept);
        let size = HEADER + rest.iter().map(|item| size_of(item, level)).sum::<usize>();
        self.levels[level] = (rest, size);
        let id = self.write(level, &items, 0)?;
        self.push(level + 1, (items.swap_remove(0).0, id.to_le_bytes().into()))
    }

    fn write(&mut self, level: usize, items: &[Item], flags: u64) -> io::Result<u64> {
        let size = HEADER + items.iter().map(|item| size_of(item, level)).sum::<usize>();
        let (id, pages) = (self.next_page, size.div_ceil(PAGE));
        self.out.write_all(&header(
            id,
            if level == 0 { LEAF } else { BRANCH },
            items.len(),
            pages - 1,
        ))?;
        // Each element says how far from itself its key lies.
        let mut distance = items.len() * ELEMENT;
        for item @ (key, value) in items {
            let [at, length] = [distance, key.len()].map(|number| (number as u32).to_le_bytes());
            let element: [&[u8]; 4] = match level {
                0 => [
                    &(flags as u32).to_le_bytes(),
                    &at,
                    &length,
                    &(value.len() as u32).to_le_bytes(),
                ],
                _ => [&at, &length, value, &[]],
            };
            element.into_iter().try_for_each(|part| self.out.write_all(part))?;
            distance = distance + size_of(item, level) - 2 * ELEMENT;
        }
        for (key, value) in items {
            self.out.write_all(key)?;
            self.out.write_all(if level == 0 { value } else { &[] })?;
        }
        self.out.write_all(&[0; PAGE][..pages * PAGE - size])?;
        self.next_page += pages as u64;
        Ok(id)
    }
}

#[cfg(test)]
mod tests {
    use quorate_workload::pages::{self, STATE};

    use super::*;

    #[test]
    fn rows_of_any_number_and_size_are_read_back_from_a_file_with_little_waste() {
        for (count, size) in [
            (0, 0),
            (1, 5),
            (200, 0),
            (131, 4000),
            (132, 4000),
            (40_000, 300),
            (600, 2100),
            (5, 300_000),
        ] {
            let file = tempfile::tempfile().unwrap();
            let rows: Vec<_> = (0..count)
                .map(|it: u32| (it.to_be_bytes().to_vec(), vec![it as u8; size]))
                .collect();
            let mut writer = Writer::new(&file).unwrap();
            rows.iter().for_each(|(key, value)| writer.put(key, value).unwrap());
            for bucket in [STATE, pages::KEYS] {
                writer.end_bucket(bucket).unwrap();
            }
            writer.finish().unwrap();
            let mut found = Vec::new();
            let take = |row: pages::Row<'_>| {
                found.push((row.key.to_vec(), row.value.to_vec()));
                Ok(())
            };
            pages::walk(&file, |_| true, take, || ()).unwrap();
            assert!(found == rows, "{count} of {size}");
            assert!(
                file.metadata().unwrap().len() as usize
                    <= count as usize * (size + 20) * 6 / 5 + 6 * PAGE
            );
        }
    }
}
