//! What identifies a cluster and a member in etcd.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ParseError, stored_as_text};

macro_rules! hex_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:x}", self.0)
            }
        }

        impl FromStr for $name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                u64::from_str_radix(text, 16)
                    .map(Self)
                    .map_err(|_| ParseError::new(text, "a 64-bit ID in hexadecimal"))
            }
        }

        stored_as_text!($name, max_length = 16);
    };
}

hex_id! {
    /// etcd's ID of a member, in hexadecimal as etcdctl prints it.
    MemberId
}
hex_id! {
    /// etcd's ID of a cluster. It is a hash of the founders and the token, so it is not unique.
    ClusterId
}

/// The URL on which a member's peers reach it.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct PeerUrl(pub String);

impl fmt::Display for PeerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// 64-bit FNV-1a. Its results are stored, so it cannot be std's hasher, which may change.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
