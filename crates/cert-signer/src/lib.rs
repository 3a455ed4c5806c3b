//! Keeps each cluster's CAs and certificates.

mod applicant;
mod decide;
mod flags;
mod profile;
mod reconcile;
mod round;
mod secrets;

pub use flags::Flags;
pub use reconcile::CertSigner;
pub use round::{KeyringSecret, Round};
