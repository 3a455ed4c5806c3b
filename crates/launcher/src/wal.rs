//! The format of a segment of etcd's write-ahead log.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    path::Path,
};

const METADATA_RECORD: u64 = 1;
const ENTRY_RECORD: u64 = 2;
const STATE_RECORD: u64 = 3;
const CHECKSUM_RECORD: u64 = 4;
const SNAPSHOT_RECORD: u64 = 5;
const SECTOR: u64 = 512;
/// Far above any request that etcd takes. It keeps a garbled length from using up the memory.
const MAX_RECORD: u64 = 256 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Segment {
    Sound {
        /// Whether etcd has taken a snapshot, and so will not replay the entries before it.
        snapshot: bool,
    },
    Damaged {
        offset: u64,
    },
}

/// What [`salvage`] finds.
pub enum Record<'a> {
    /// A change of members has no request.
    Entry {
        index: u64,
        term: u64,
        request: Option<&'a [u8]>,
    },
    Commit(u64),
    Snapshot(u64),
    /// Records that fail their checksum.
    Gap,
}

/// Finds proof that etcd will refuse the segment. It follows etcd's own decoder: whatever that
/// repairs or passes over is not damage here.
///
/// Only the `last` segment is still written to, so only it can end in a torn write.
pub fn check(file: File, last: bool) -> io::Result<Segment> {
    let length = file.metadata()?.len();
    let mut input = BufReader::with_capacity(1 << 18, file);
    let (mut offset, mut checksum, mut snapshot) = (0, 0, false);
    let mut frame = Vec::new();
    while length - offset >= 8 {
        let mut header = [0; 8];
        input.read_exact(&mut header)?;
        let header = u64::from_le_bytes(header);
        let (size, padding) = lengths(header);
        if header == 0 || size > MAX_RECORD || size + padding > length - offset - 8 {
            break;
        }
        frame.resize((size + padding) as usize, 0);
        input.read_exact(&mut frame)?;

        let record = Message::parse(&frame[..size as usize]).filter(|record| {
            let [kind, stored] = record.numbers;
            kind == CHECKSUM_RECORD
                || stored == u64::from(crc32c::crc32c_append(checksum, record.data))
        });
        let Some(Message { numbers: [kind, stored], data }) = record else {
            if last && is_torn(&frame, offset + 8) {
                break;
            }
            return Ok(Segment::Damaged { offset });
        };
        checksum = stored as u32;
        snapshot |= kind == SNAPSHOT_RECORD
            && Message::parse(data).is_some_and(|Message { numbers: [index, _], .. }| index > 0);
        offset += 8 + size + padding;
    }
    // etcd syncs a segment's first records before it gives the file its name.
    Ok(if offset == 0 { Segment::Damaged { offset } } else { Segment::Sound { snapshot } })
}

/// Shows each record that is proven sound, also beyond damage. Returns the offset and the checksum
/// at which the last of them ends.
pub fn salvage<'a>(segment: &'a [u8], mut show: impl FnMut(Record<'a>)) -> (usize, u32) {
    const BLOCK: [u8; 4096] = [0; 4096];
    let blocks = segment.chunks(BLOCK.len()).rposition(|block| *block != BLOCK[..block.len()]);
    let used = blocks.map_or(0, |last| (last + 1) * BLOCK.len());
    let (mut offset, mut checksum) = (0, 0);
    let follows = |record: &Message, checksum: u32| {
        record.numbers[1] == u64::from(crc32c::crc32c_append(checksum, record.data))
    };
    loop {
        let is_sound = |(record, _): &(Message, usize)| {
            (offset == 0 && record.numbers[0] == CHECKSUM_RECORD) || follows(record, checksum)
        };
        if let Some((record, next)) = frame(segment, offset).filter(is_sound) {
            decode(&record).into_iter().for_each(&mut show);
            (offset, checksum) = (next, record.numbers[1] as u32);
            continue;
        }
        // Each record holds the checksum so far, so one that follows on from its neighbour is sound.
        let resumed = (offset..used).step_by(8).find_map(|at| {
            let (before, next) = frame(segment, at)?;
            let ((record, _), checksum) = (frame(segment, next)?, before.numbers[1] as u32);
            (!record.data.is_empty() && follows(&record, checksum)).then_some((next, checksum))
        });
        if resumed.is_some() || segment.iter().take(used).skip(offset).any(|byte| *byte != 0) {
            show(Record::Gap);
        }
        let Some(resumed) = resumed else { return (offset, checksum) };
        (offset, checksum) = resumed;
    }
}

/// The record at an offset, sound or not, and where the next begins.
fn frame(segment: &[u8], offset: usize) -> Option<(Message<'_>, usize)> {
    let (header, rest) = segment.get(offset..)?.split_first_chunk()?;
    let (size, padding) = lengths(u64::from_le_bytes(*header));
    let record = rest.get(..usize::try_from(size).ok()?).filter(|it| !it.is_empty())?;
    Some((Message::parse(record)?, offset + 8 + record.len() + padding as usize))
}

fn decode<'a>(record: &Message<'a>) -> Option<Record<'a>> {
    let (mut numbers, mut bytes) = ([0; 3], &[][..]);
    fields(record.data, |field, value| match (field, value) {
        (1..=3, Value::Number(number)) => numbers[field as usize - 1] = number,
        (4, Value::Bytes(found)) => bytes = found,
        _ => {}
    })?;
    match (record.numbers[0], numbers) {
        (ENTRY_RECORD, [kind, term, index]) => {
            Some(Record::Entry { index, term, request: (kind == 0).then_some(bytes) })
        }
        (STATE_RECORD, [_, _, commit]) => Some(Record::Commit(commit)),
        (SNAPSHOT_RECORD, [index, ..]) => Some(Record::Snapshot(index)),
        _ => None,
    }
}

/// Adds entries to the log of a stopped cluster of one, which commits them once it leads again.
pub fn append(path: &Path, requests: &[Vec<u8>]) -> io::Result<()> {
    let mut last = None;
    let (end, mut checksum) = salvage(&fs::read(path)?, |record| {
        if let Record::Entry { index, term, .. } = record {
            last = Some((index, term));
        }
    });
    let (last, term) = last.ok_or_else(|| io::Error::other("it has no entry to go on from"))?;
    let mut output = BufWriter::new(OpenOptions::new().write(true).open(path)?);
    output.seek(SeekFrom::Start(end as u64))?;
    for (index, request) in (last + 1..).zip(requests) {
        let entry = encode(&[0, term, index], request);
        output.write_all(&framed(ENTRY_RECORD, &entry, &mut checksum))?;
    }
    output.flush()
}

fn framed(kind: u64, data: &[u8], checksum: &mut u32) -> Vec<u8> {
    *checksum = crc32c::crc32c_append(*checksum, data);
    let record = encode(&[kind, u64::from(*checksum)], data);
    let padding = record.len().wrapping_neg() % 8;
    let flag = if padding == 0 { 0 } else { (0x80 | padding as u64) << 56 };
    [&(record.len() as u64 | flag).to_le_bytes()[..], &record, &[0; 8][..padding]].concat()
}

/// A protobuf message whose first fields are these numbers, and whose next is these bytes.
fn encode(numbers: &[u64], bytes: &[u8]) -> Vec<u8> {
    let tagged = (1..).zip(numbers).flat_map(|(field, number)| [field << 3, *number]);
    let length = [(numbers.len() as u64 + 1) << 3 | 2, bytes.len() as u64];
    let mut output = Vec::new();
    for mut value in tagged.chain(length) {
        while value >= 0x80 {
            output.push(value as u8 | 0x80);
            value >>= 7;
        }
        output.push(value as u8);
    }
    output.extend_from_slice(bytes);
    output
}

/// The member that wrote a segment. Each one starts with a checksum and then this.
pub fn member_id(file: File) -> io::Result<Option<u64>> {
    let mut head = Vec::new();
    file.take(SECTOR).read_to_end(&mut head)?;
    let mut rest = head.as_slice();
    let mut records = std::iter::from_fn(|| {
        let (size, padding) = lengths(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?));
        let frame = rest.split_off(..usize::try_from(size + padding).ok()?)?;
        Message::parse(&frame[..size as usize])
    });
    let mut metadata = || {
        let (Message { numbers: [_, checksum], .. }, record) = (records.next()?, records.next()?);
        let checksum = crc32c::crc32c_append(checksum as u32, record.data);
        (record.numbers == [METADATA_RECORD, checksum.into()]).then_some(record.data)
    };
    Ok(metadata().and_then(Message::parse).map(|Message { numbers: [id, _], .. }| id))
}

/// The lengths of a record and of its padding, from the header of its frame.
fn lengths(header: u64) -> (u64, u64) {
    (header & ((1 << 56) - 1), if header >> 63 == 1 { (header >> 56) & 7 } else { 0 })
}

/// A segment starts out as zeros, so a sector that was never written still is.
fn is_torn(frame: &[u8], offset: u64) -> bool {
    let (head, rest) = frame.split_at(frame.len().min((SECTOR - offset % SECTOR) as usize));
    let mut sectors = [head].into_iter().chain(rest.chunks(SECTOR as usize));
    sectors.any(|sector| sector.iter().all(|byte| *byte == 0))
}

/// A protobuf message whose fields 1 and 2 are numbers and whose field 3 is bytes. A record (type,
/// checksum, data) and a snapshot (index, term, members) both have this shape.
#[derive(Default)]
struct Message<'a> {
    numbers: [u64; 2],
    data: &'a [u8],
}

impl<'a> Message<'a> {
    fn parse(input: &'a [u8]) -> Option<Self> {
        let mut message = Self::default();
        // A field that a later etcd adds is no damage.
        fields(input, |field, value| match (field, value) {
            (1 | 2, Value::Number(number)) => message.numbers[field as usize - 1] = number,
            (3, Value::Bytes(bytes)) => message.data = bytes,
            _ => {}
        })?;
        Some(message)
    }
}

pub enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

/// Shows the fields of a protobuf message. None if it is garbled.
pub fn fields<'a>(mut input: &'a [u8], mut show: impl FnMut(u64, Value<'a>)) -> Option<()> {
    while !input.is_empty() {
        let tag = varint(&mut input)?;
        match (tag >> 3, tag & 7) {
            (0, _) => return None,
            (field, 0) => show(field, Value::Number(varint(&mut input)?)),
            (field, 2) => {
                let length = usize::try_from(varint(&mut input)?).ok()?;
                show(field, Value::Bytes(input.split_off(..length)?));
            }
            (_, 1) => input = input.get(8..)?,
            (_, 5) => input = input.get(4..)?,
            _ => return None,
        }
    }
    Some(())
}

fn varint(input: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = input.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOUND: Segment = Segment::Sound { snapshot: false };

    /// A segment that goes on from an earlier one, with these records.
    fn segment(records: &[(u64, &[u8])]) -> Vec<u8> {
        let mut checksum = 0xdead_beef;
        let all = [(CHECKSUM_RECORD, &[][..])].into_iter().chain(records.iter().copied());
        all.flat_map(|(kind, data)| framed(kind, data, &mut checksum)).collect()
    }

    fn check_bytes(bytes: &[u8], last: bool) -> Segment {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        file.rewind().unwrap();
        check(file, last).unwrap()
    }

    fn entries() -> Vec<u8> {
        segment(&[(2, &[7; 100]), (2, &[8; 3000]), (2, &[9; 701])])
    }

    #[test]
    fn a_write_that_is_torn_at_any_sector_is_no_damage() {
        let whole = entries();
        for cut in (512..whole.len()).step_by(512) {
            let mut torn = whole.clone();
            torn[cut..whole.len().min(cut + 512)].fill(0);
            assert_eq!(check_bytes(&torn, true), SOUND, "a hole at {cut}");
            assert!(matches!(check_bytes(&torn, false), Segment::Damaged { .. }), "{cut}");
            torn[cut..].fill(0);
            assert_eq!(check_bytes(&torn, true), SOUND, "zeros from {cut}");
            assert_eq!(check_bytes(&whole[..cut], true), SOUND, "the end at {cut}");
        }
    }

    #[test]
    fn a_flipped_bit_is_damage() {
        let mut bytes = entries();
        assert_eq!(check_bytes(&bytes, true), SOUND);
        bytes[1000] ^= 1;
        assert_eq!(check_bytes(&bytes, true), Segment::Damaged { offset: 144 });
    }

    #[test]
    fn sound_records_are_found_beyond_any_damage() {
        let entries: Vec<_> = (1..=6).map(|index| encode(&[0, 2, index], &[7; 1000])).collect();
        let whole = segment(&entries.iter().map(|it| (ENTRY_RECORD, &it[..])).collect::<Vec<_>>());
        let found = |damage: std::ops::Range<usize>, byte| {
            let (mut bytes, mut indexes) = ([&whole[..], &[0; 9000]].concat(), Vec::new());
            bytes[damage].fill(byte);
            salvage(&bytes, |record| {
                indexes.push(if let Record::Entry { index, .. } = record { index } else { 0 })
            });
            indexes
        };
        assert_eq!(found(0..0, 0), [1, 2, 3, 4, 5, 6]);
        assert_eq!(found(1500..1501, 9), [1, 0, 3, 4, 5, 6]);
        // The first whole record after these has no neighbour to vouch for it.
        assert_eq!(found(1500..2500, 0), [1, 0, 5, 6]);
        assert_eq!(found(0..500, 0xff), [0, 3, 4, 5, 6]);
        assert_eq!(found(6000..6001, 9), [1, 2, 3, 4, 5, 0]);
    }

    #[test]
    fn an_emptied_segment_is_damage() {
        for bytes in [&[][..], &[0; 4096], &[0xff; 4096]] {
            assert_eq!(check_bytes(bytes, true), Segment::Damaged { offset: 0 });
        }
    }

    #[test]
    fn the_snapshot_record_of_a_new_log_does_not_count() {
        let at = |index| check_bytes(&segment(&[(SNAPSHOT_RECORD, &[0x08, index, 0x10, 0])]), true);
        assert_eq!(at(0), SOUND);
        assert_eq!(at(9), Segment::Sound { snapshot: true });
    }
}
