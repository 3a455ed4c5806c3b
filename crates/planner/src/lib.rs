//! Decides the next step for an etcd cluster. It has no client, clock or source of randomness.
//!
//! A round goes like this, and each part may be cut short by a crash:
//!
//! 1. Read the EtcdCluster, and only then probe the [`targets`] and the [`seeds`]. If [`needs_second_look`], probe
//!    again. If [`Audit::due`], collect hashes.
//! 2. Call [`plan`].
//! 3. Write [`Plan::ledger`] by compare-and-swap on the EtcdCluster that was read.
//! 4. Carry out [`Plan::writes`], then [`Plan::call`]. If that fails, keep a [`Refusal`].
//!
//! The layers are `decision`, `observe`, `assess`, `decide`, `act` and `report`, and each imports
//! only earlier ones. docs/architecture.md describes them, and says where a new rule goes.

mod act;
mod assess;
mod decide;
mod decision;
pub mod forecast;
mod observe;
mod plan;
mod report;

#[cfg(test)]
mod tests;

pub use act::orders::MemberWrite;
pub use decision::*;
pub use observe::*;
pub use plan::{Plan, plan, rescue};
pub use report::steps::because;
