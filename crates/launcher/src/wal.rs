//! Finds proof that etcd will refuse a segment of its write-ahead log.
//!
//! It follows etcd's own decoder: whatever that repairs or passes over is not damage here.

use std::{
    fs::File,
    io::{self, BufReader, Read},
};

const METADATA_RECORD: u64 = 1;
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
    fn parse(mut input: &'a [u8]) -> Option<Self> {
        let mut message = Self::default();
        while !input.is_empty() {
            let tag = varint(&mut input)?;
            match (tag >> 3, tag & 7) {
                (0, _) => return None,
                (field @ (1 | 2), 0) => message.numbers[field as usize - 1] = varint(&mut input)?,
                (field, 2) => {
                    let length = usize::try_from(varint(&mut input)?).ok()?;
                    let bytes = input.split_off(..length)?;
                    if field == 3 {
                        message.data = bytes;
                    }
                }
                // A field that a later etcd adds is no damage.
                (_, 0) => drop(varint(&mut input)?),
                (_, 1) => input = input.get(8..)?,
                (_, 5) => input = input.get(4..)?,
                _ => return None,
            }
        }
        Some(message)
    }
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
    use std::io::{Seek, Write};

    use super::*;

    const SOUND: Segment = Segment::Sound { snapshot: false };

    fn push_varint(output: &mut Vec<u8>, mut value: u64) {
        while value >= 0x80 {
            output.push(value as u8 | 0x80);
            value >>= 7;
        }
        output.push(value as u8);
    }

    /// A segment that goes on from an earlier one, with these records.
    fn segment(records: &[(u64, &[u8])]) -> Vec<u8> {
        let (mut output, mut checksum) = (Vec::new(), 0xdead_beef);
        for (kind, data) in [(CHECKSUM_RECORD, &[][..])].iter().chain(records) {
            checksum = crc32c::crc32c_append(checksum, data);
            let mut record = Vec::new();
            for number in [0x08, *kind, 0x10, checksum.into(), 0x1a, data.len() as u64] {
                push_varint(&mut record, number);
            }
            record.extend(*data);
            let (size, padding) = (record.len() as u64, record.len().wrapping_neg() as u64 % 8);
            let flag = if padding == 0 { 0 } else { (0x80 | padding) << 56 };
            record.resize((size + padding) as usize, 0);
            output.extend((size | flag).to_le_bytes().into_iter().chain(record));
        }
        output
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
