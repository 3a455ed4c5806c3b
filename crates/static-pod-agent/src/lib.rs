//! Runs a node's EtcdMembers as static pods. It carries out each member's order and reports what is
//! true. A missing object is never an order: with the API or the cluster gone, etcd runs on.

mod act;
pub mod api_server;
mod archive;
mod controller;
pub mod decide;
mod hand_back;
mod host;
mod lookup;
pub mod manifest;
mod observe;
pub mod record;
pub mod recover;
pub mod render;
mod service_account;
mod stored;
#[cfg(test)]
mod tests;
mod tls;
pub mod trial;
mod watchdog;

pub use archive::Worth;
pub use controller::Agent;
pub use host::{Home, Host};
pub use lookup::{Lookups, Mirror};
pub use observe::Disk;
pub use trial::Trial;
