//! Runs a node's EtcdMembers as static pods. It carries out each member's order and reports what is
//! true. A missing object is never an order: with the API or the cluster gone, etcd runs on.

mod act;
mod api_server;
mod archive;
mod controller;
mod decide;
mod host;
mod lookup;
mod manifest;
mod observe;
mod record;
pub mod recover;
pub mod render;
mod service_account;
mod stored;
#[cfg(test)]
mod tests;
mod tls;
mod trial;
mod watchdog;

pub use controller::Agent;
pub use host::Host;
pub use observe::Disk;
pub use trial::Trial;
