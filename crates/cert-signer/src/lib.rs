//! Keeps each cluster's CAs and certificates.

mod applicant;
mod decide;
mod flags;
mod pki;
mod profile;
mod reconcile;
mod round;
mod secrets;

pub use decide::{
    Ca, CaFacts, CaStep, Decision, Facts, Fingerprint, Issued, LeafFacts, LeafStep, Source, Trust,
    decide, decide_deletion,
};
pub use flags::Flags;
pub use quorate_runtime::Standing;
pub use reconcile::CertSigner;
