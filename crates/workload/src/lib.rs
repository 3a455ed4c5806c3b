//! What it takes to run a member, in a Pod or in a static pod: how etcd is configured, and how to
//! read what became of it. The same for snapshot-mover, and the snapshots that both read.

pub mod catalog;
pub mod cipher;
pub mod etcd;
mod log;
pub mod mover;
pub mod pages;
pub mod pod;
pub mod seed;
pub mod snapshot;
pub mod trouble;
