//! Takes, schedules and prunes snapshots, keeps the log of changes, rewinds and verifies, and finds the one that a cluster is to begin from. The
//! data goes through Pods of snapshot-mover, and never through this process.

mod attempt;
mod due;
mod following;
mod interruptions;
mod lineage;
mod mover;
mod mover_pod;
mod receipt;
mod reconcile;
mod rehearsal;
mod restore;
mod rewind;
#[cfg(test)]
mod tests;

pub use attempt::{Scene, may_try};
pub use due::before_upgrade;
pub use lineage::Lineage;
pub use mover::State as MoverState;
pub use reconcile::{Flags, SnapshotManager};
