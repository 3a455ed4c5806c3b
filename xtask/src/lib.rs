//! Builds, checks and runs Quorate. Each verb of `cargo xtask` is a module.
//!
//! Tests link [`tools`] for etcd's programs, and [`lab`] and [`apiserver`] for a real cluster.
//! It drives Kubernetes through kubectl and depends on no other crate of the workspace, so that
//! it builds in seconds and without `protoc`.

pub mod apiserver;
pub mod bench;
pub mod cargo;
pub mod chart;
pub mod cli;
mod demo;
pub mod dist;
mod e2e;
mod generate;
pub mod images;
pub mod install;
pub mod lab;
pub mod release;
pub mod soak;
mod test;
pub mod tools;

mod archive;
mod elf;
mod files;
mod interrupt;
pub mod process;
mod stage;
