//! Keeps drains from costing quorum, with one PodDisruptionBudget for each cluster, and a guard
//! Pod for each static pod that votes.

mod decide;
mod guard;
mod guard_pod;
mod manifest;
mod reconcile;

pub use decide::{Budget, Decision, Facts, Step, decide};
pub use guard::{Duty, GuardFacts, GuardPod, GuardStep, decide_guard};
pub use quorate_runtime::Standing;
pub use reconcile::{Flags, PdbManager};
