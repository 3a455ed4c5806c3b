//! Tells clients where the voters are: the client Service, the ConfigMap that names it, and the
//! label by which it selects a Pod. Static pods are published by their addresses, in the ConfigMap
//! and in EndpointSlices.

mod decide;
mod manifest;
mod network_policy;
mod reconcile;
mod roster;
mod slice;

pub use decide::{Decision, Facts, PodFacts, Step, decide};
pub use quorate_runtime::Standing;
pub use reconcile::Publisher;
pub use roster::{Backend, Roster, step_towards};
