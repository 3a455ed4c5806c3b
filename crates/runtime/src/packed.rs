//! Objects as a cache keeps them: JSON, compressed against an example of their kind.
//!
//! A parsed object is several times larger than its JSON, and most of that JSON is the same in all.

use std::rc::Rc;

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A longer object is unlike the others.
const LONGEST_EXAMPLE: usize = 32 << 10;

pub(crate) struct Packed {
    example: Rc<[u8]>,
    bytes: Box<[u8]>,
}

/// Its example is the longest object so far, or nearly. So few examples are ever in use.
#[derive(Default)]
pub(crate) struct Packer(Rc<[u8]>);

impl Packer {
    /// None if it could not be read back. A cache must count that as malformed, not as deleted.
    pub fn pack<K: Serialize + DeserializeOwned>(&mut self, object: &K) -> Option<Packed> {
        let json = serde_json::to_vec(object).ok()?;
        if (self.0.len() + self.0.len() / 8..LONGEST_EXAMPLE).contains(&json.len()) {
            self.0 = json.as_slice().into();
        }
        let bytes = compress_prepend_size_with_dict(&json, &self.0).as_slice().into();
        Some(Packed { example: self.0.clone(), bytes }).filter(|it| it.unpack::<K>().is_some())
    }
}

impl Packed {
    pub fn unpack<K: DeserializeOwned>(&self) -> Option<K> {
        let json = decompress_size_prepended_with_dict(&self.bytes, &self.example).ok()?;
        serde_json::from_slice(&json).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_of_any_size_come_back_whole_after_the_example_has_changed() {
        let mut packer = Packer::default();
        let objects = [0, 1, 900, 3, 40_000, 900, 40_001].map(|count| Vec::from_iter(0..count));
        let packed = objects.each_ref().map(|it| packer.pack::<Vec<u32>>(it).unwrap());
        assert_eq!(packed.map(|it| it.unpack::<Vec<u32>>().unwrap()), objects);
    }

    #[test]
    fn one_that_is_like_the_example_takes_little_room() {
        let mut packer = Packer::default();
        let sizes =
            [0..900, 1..901].map(|it| packer.pack(&Vec::from_iter(it)).unwrap().bytes.len());
        assert!(sizes[1] < packer.0.len() / 20, "{sizes:?}");
    }
}
