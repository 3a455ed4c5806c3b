//! Keeps each cluster's CAs and certificates.

mod applicant;
mod clock;
mod decide;
mod flags;
mod leftovers;
mod news;
mod profile;
mod reconcile;
mod round;
mod secrets;

pub use flags::Flags;
pub use reconcile::CertSigner;
pub use round::{KeyringSecret, Round};
