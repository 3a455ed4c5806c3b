//! Reading many keys without holding up writes.

use crate::{Page, Span};

const PAGE_BYTES: usize = 1 << 20;
/// A read is limited in keys and not in bytes, and the next keys may all be as large as etcd allows.
const PAGE_KEYS: usize = 32;
/// etcd counts every key of a read's range, whatever its limit, and no write passes meanwhile.
pub const WIDE: i64 = 4096;
const DEEPEST: usize = 128;

/// Walks the keyspace in order, in ranges that are narrow enough to be counted quickly.
pub struct Cursor {
    /// The first key that is left out, if any is.
    until: Option<Vec<u8>>,
    from: Vec<u8>,
    /// The range ends with the keys that share so many bytes with `from`.
    depth: usize,
    limit: usize,
}

impl Default for Cursor {
    fn default() -> Self {
        Self::under(&[])
    }
}

impl Cursor {
    /// Over the keys that begin with `prefix`.
    pub fn under(prefix: &[u8]) -> Self {
        let from = if prefix.is_empty() { vec![0] } else { prefix.to_vec() };
        Self { until: after(prefix), from, depth: 0, limit: 1 }
    }

    pub fn span(&self) -> Span {
        let end = after(&self.from[..self.depth.min(self.from.len())]);
        Span {
            from: self.from.clone(),
            end: end.into_iter().chain(self.until.clone()).min(),
            limit: self.limit,
        }
    }

    /// For a page that was too large.
    pub fn take_one(&mut self) {
        self.limit = 1;
    }

    /// Moves past `page`, the answer to [`Self::span`]. Returns whether any keys may be left.
    pub fn pass(&mut self, page: &Page) -> bool {
        if let Some(each) = page.bytes().checked_div(page.entries.len()) {
            self.limit = (self.limit * 2).min(PAGE_BYTES / each.max(1)).clamp(1, PAGE_KEYS);
        }
        match (&page.entries[..], self.span().end) {
            ([.., last], _) if page.more => {
                if page.count > WIDE {
                    let pairs = page.entries[0].key.iter().zip(&last.key);
                    let shared = pairs.take_while(|(a, b)| a == b).count();
                    self.depth = shared.max(self.depth + 1).min(DEEPEST);
                }
                self.from = [&last.key[..], &[0]].concat();
            }
            (_, Some(end)) if self.until.as_ref() != Some(&end) => {
                (self.depth, self.from) = (end.len() - 1, end)
            }
            _ => return false,
        }
        true
    }
}

/// The first key that does not begin with `prefix`.
fn after(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|byte| *byte < u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}
