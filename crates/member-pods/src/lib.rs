//! Runs each EtcdMember as a Pod. It carries out the member's order and reports what is true; it
//! never restarts or replaces a member on its own.

mod act;
pub mod build;
mod controller;
mod decide;
mod dry_run;
mod metadata;
mod observe;
#[cfg(test)]
mod samples;
mod volumes;

pub use controller::{Flags, MemberPods};
pub use decide::*;
pub use volumes::{VolumeFate, awaits_volumes, decide_volume, may_have_served};
