//! What every Quorate controller adds to kube-runtime: flags, logs, metrics, probes, leader
//! election, a deadline for each reconcile, and writes that cannot land on the wrong object.
//!
//! A controller's `main` calls [`main`] with a function that asks [`Setup`] for its caches and
//! returns a [`Reconciler`]. Everything runs on one thread, so nothing here needs to be `Send`.

mod cache;
mod controller;
mod deletion;
mod election;
mod error;
mod events;
mod eviction;
mod flags;
mod key;
mod load;
mod managed_object;
mod metrics;
mod ownership;
pub mod pod_policy;
mod process;
mod server;
mod setup;
mod store;
mod watch;
mod write;

pub use cache::{Cache, Object, list_well_formed};
pub use controller::{Next, Reconciler, Trigger};
pub use error::ApiError;
pub use events::Events;
pub use flags::NoFlags;
pub use key::Key;
pub use managed_object::{Failures, Standing, kept, name_taken};
pub use ownership::{Claim, claim, is_owned_by, owned_meta, owner_reference, restore_meta};
pub use process::{main, node_main};
pub use setup::Setup;
pub use write::Precondition;
