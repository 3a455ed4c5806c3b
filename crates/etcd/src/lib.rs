//! Typed access to one etcd member.
//!
//! etcd-client balances over its endpoints and has no deadlines. A [`Connection`] reaches exactly
//! one member, and each of its calls ends in bounded time.

mod connection;
mod error;
mod status;

pub use connection::{Connection, Credentials, Hash, ListedMember, Snapshot};
pub use error::Error;
pub use status::Status;
