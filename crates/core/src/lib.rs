//! The API that Quorate's controllers share: CRD types, labels, names, conditions and quorum
//! arithmetic. Nothing here does I/O.

// Clippy takes the `type_ = "string"` of two printer columns for one attribute written twice.
#![allow(clippy::duplicated_attributes)]

mod admission;
pub mod budget;
mod cluster;
pub mod condition;
pub mod crd;
pub mod etcd_flags;
mod id;
pub mod kubeadm;
pub mod labels;
mod member;
mod migration;
pub mod names;
pub mod node;
mod pod_rules;
mod problem;
pub mod quorum;
pub mod scheduling;
mod snapshot;
mod units;
mod user;
mod version;

pub use admission::is_owned_flag;
pub use cluster::*;
pub use id::{ClusterId, MemberId, PeerUrl, fingerprint};
pub use member::*;
pub use problem::{Problem, ProblemReason};
pub use snapshot::*;
pub use units::{Period, Size, amount};
pub use user::*;
pub use version::Version;

/// The API group and version of every Quorate kind.
pub const API_VERSION: &str = "etcd.quorate.dev/v1alpha1";

/// Text that is not a valid value of one of the API's scalar types.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct ParseError {
    text: String,
    expected: &'static str,
}

impl ParseError {
    fn new(text: &str, expected: &'static str) -> Self {
        Self { text: text.to_owned(), expected }
    }
}

/// Stores a type in the API as the string that its `Display` and `FromStr` agree on.
macro_rules! stored_as_text {
    ($type:ty, max_length = $max:expr) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                $crate::text_or_number(input)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "maxLength": $max })
            }
        }
    };
}
pub(crate) use stored_as_text;

/// YAML makes a number of digits that are not in quotes.
fn text_or_number<'de, D: serde::Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    #[derive(serde::Deserialize)]
    #[serde(untagged, expecting = "expected text or a whole number")]
    enum Written {
        Text(String),
        Number(u64),
    }
    Ok(match serde::Deserialize::deserialize(input)? {
        Written::Text(text) => text,
        Written::Number(number) => number.to_string(),
    })
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
