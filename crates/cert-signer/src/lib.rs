//! Keeps each cluster's CAs and certificates.

mod applicant;
mod clock;
pub mod decide;
mod flags;
mod leftovers;
mod news;
mod profile;
mod reconcile;
mod round;
mod secrets;
mod users;

pub use applicant::place;
pub use flags::Flags;
pub use reconcile::CertSigner;
pub use round::{KeyringSecret, Round, may_run, needs_certificates};
