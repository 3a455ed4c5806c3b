//! What it takes to run a member, in a Pod or in a static pod: how etcd is configured, and how to
//! read what became of it. The same for snapshot-mover. Nothing here does I/O.

pub mod catalog;
pub mod etcd;

mod log;
pub mod mover;
pub mod pod;
pub mod snapshot;
pub mod trouble;
