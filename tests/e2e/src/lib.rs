//! What the end-to-end tests are written with. It runs on the lab's network: `cargo xtask e2e`.
//!
//! Everything blocks, so that a test reads as its story and clean-up runs on every way out.

pub mod api;
mod backups;
mod cluster;
mod controllers;
mod diagnostics;
mod enforcer;
pub mod etcd;
mod firewall;
pub mod fleet;
mod hosted;
pub mod hosts;
pub mod manual;
mod member;
mod mock;
mod plugin;
mod prometheus;
pub mod relay;
mod reply_thief;
mod s3;
mod scenario;
pub mod soak;
mod tls;
mod upkeep;
mod user;
mod waiting;
mod webhook;
mod writer;

pub use backups::without_log;
pub use cluster::Cluster;
pub use controllers::{CONTROLLERS, Controllers, MEMBERSHIP};
pub use hosted::HostedServer;
pub use manual::runbook;
pub use member::Member;
pub use mock::Mock;
pub use plugin::{Outcome, Plugin};
pub use prometheus::Prometheus;
pub use reply_thief::ReplyThief;
pub use s3::S3;
pub use scenario::{Scenario, Undo, scenario};
pub use upkeep::new_ca;
pub use user::{User, is_denied};
pub use waiting::{Background, past_dead_connections, patiently, throughout, until, until_every};
pub use webhook::Webhook;
pub use writer::{Record, Writer};
