//! Keeps etcd's users and roles as the EtcdUsers ask.
//!
//! It holds no CA key. It writes into a user's status that the cluster admits it, and cert-signer
//! then writes the Secret.

mod admission;
mod keep;
mod link;
mod plan;
mod reconcile;
mod report;

pub use reconcile::UserManager;
