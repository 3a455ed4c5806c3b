//! How CAs and certificates are laid out in Secrets.

mod authority;
mod keyring;
mod leaf;
#[cfg(test)]
pub mod tests;

pub use authority::Authority;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
pub use keyring::{Keyring, Terms};
use kube::ResourceExt;
pub use leaf::Contents;

use quorate_pki::{Certificate, Fault, PrivateKey};

/// The annotation that holds the version of a Secret's layout.
const FORMAT: &str = "quorate.dev/format";
const VERSION: &str = "1";

fn field<'a>(secret: &'a Secret, key: &'static str) -> Result<&'a [u8], Fault> {
    let value = secret.data.as_ref().and_then(|data| data.get(key));
    value.map(|value| value.0.as_slice()).ok_or(Fault::Missing(key))
}

fn certificates(secret: &Secret, key: &'static str) -> Result<Vec<Certificate>, Fault> {
    Certificate::all(field(secret, key)?, key)
}

fn private_key(secret: &Secret, key: &'static str) -> Result<PrivateKey, Fault> {
    PrivateKey::read(field(secret, key)?, key)
}

pub fn set(secret: &mut Secret, key: &str, text: String) {
    secret.data.get_or_insert_default().insert(key.to_owned(), ByteString(text.into_bytes()));
}

fn set_format(secret: &mut Secret) {
    secret.annotations_mut().insert(FORMAT.to_owned(), VERSION.to_owned());
}

/// A tool that drops annotations does not make a Secret unreadable.
fn check_format(secret: &Secret) -> Result<(), Fault> {
    match secret.annotations().get(FORMAT) {
        Some(version) if version != VERSION => Err(Fault::Format),
        _ => Ok(()),
    }
}
