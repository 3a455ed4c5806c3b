//! Keeps drains from costing quorum, with one PodDisruptionBudget for each cluster.

mod decide;
mod manifest;
mod reconcile;

pub use decide::{Budget, Decision, Facts, Ledger, Step, decide};
pub use quorate_runtime::Standing;
pub use reconcile::PdbManager;
