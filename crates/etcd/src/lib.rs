//! Typed access to one etcd member.
//!
//! etcd-client balances over its endpoints and has no deadlines. A [`Connection`] reaches exactly
//! one member, and each of its calls but a [`Watch`] ends in bounded time.

mod accounts;
mod channel;
mod connection;
mod credentials;
mod cursor;
mod data;
mod error;
mod page;
mod status;
mod watch;

pub use accounts::{Accounts, AuthChange, Password, Permission};
pub use connection::{Connection, Hash, ListedMember, Snapshot};
pub use credentials::Credentials;
pub use cursor::{Cursor, WIDE};
pub use data::AuthMark;
pub use error::Error;
pub use page::{Entry, Page, Span};
pub use status::Status;
pub use watch::Watch;
