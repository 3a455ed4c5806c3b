//! What every Quorate controller shares: flags, logs, metrics, probes, leader election, caches, a
//! work queue and guarded writes.
//!
//! A controller's `main` calls [`main`] with a function that asks [`Setup`] for its caches and
//! returns a [`Reconciler`]. Everything runs on one thread, so nothing here needs to be `Send`.

mod cache;
mod deletion;
mod election;
mod error;
mod events;
mod eviction;
mod flags;
mod index;
mod key;
mod load;
mod metrics;
mod ownership;
mod packed;
mod process;
mod product;
mod queue;
mod server;
mod setup;
mod watch;
mod write;

pub use cache::{Cache, Object};
pub use error::ApiError;
pub use events::Events;
pub use flags::NoFlags;
pub use key::Key;
pub use ownership::{Claim, claim, is_owned_by, owned_meta, owner_reference, restore_meta};
pub use process::{main, node_main};
pub use product::{Failures, Standing, kept, name_taken};
pub use queue::{Next, Reconciler, Trigger};
pub use setup::Setup;
pub use write::Guard;
