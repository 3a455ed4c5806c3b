//! Tells clients where the voters are: the client Service, the ConfigMap that names it, and the
//! label by which it selects a Pod.

mod decide;
mod manifest;
mod reconcile;

pub use decide::{Decision, Facts, PodFacts, Step, decide};
pub use quorate_runtime::Standing;
pub use reconcile::Publisher;
