//! Takes snapshots and the log of changes from etcd to a store, and from there to a founder or back
//! into etcd. It runs in a Pod that a controller makes, talks to no API server, and answers in its
//! termination message.

mod bolt;
mod bucket;
mod command;
mod database;
mod fetch;
mod follow;
mod http;
mod inquiry;
mod job;
mod log;
mod past;
mod progress;
mod proof;
mod replay;
mod rewind;
mod save;
mod secrets;
mod source;
mod store;
#[cfg(test)]
mod tests;

pub use command::main;
