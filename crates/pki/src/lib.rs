//! X.509: reading certificates and keys, and signing. Errors describe a fault and never quote
//! their input, since they end up in status.

mod certificate;
mod fingerprint;
mod key;
mod profile;
mod public_key;
mod signer;

pub use certificate::Certificate;
pub use fingerprint::Fingerprint;
pub use key::PrivateKey;
pub use profile::Profile;
pub use public_key::{PublicKey, public_key_pem};
pub use signer::{BACKDATE, Pair, Signer};

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("it has no {0}")]
    Missing(&'static str),
    #[error("{0} holds no PEM certificate that can be read")]
    Certificate(&'static str),
    #[error(
        "{0} holds no unencrypted PEM key of a supported kind: RSA of 2048 to 4096 bits, ECDSA \
         P-256 or P-384, or Ed25519"
    )]
    Key(&'static str),
    #[error(
        "certificateRequest.{0} is no PEM public key of a supported kind: RSA of at least 2048 \
         bits, ECDSA P-256 or P-384, or Ed25519"
    )]
    PublicKey(&'static str),
    #[error("{0} is not the key of any certificate in {1}")]
    Mismatch(&'static str, &'static str),
    #[error("its certificate is not a CA's: it needs basicConstraints CA:TRUE")]
    NotACa,
    #[error("its certificate's keyUsage lacks keyCertSign")]
    CannotSign,
    #[error("its certificate's extendedKeyUsage must allow both serverAuth and clientAuth")]
    Restricted,
    #[error(
        "its certificate's subject repeats an attribute or has a multi-valued one, which Quorate \
         cannot name as an issuer: use an intermediate CA with a plain subject"
    )]
    Subject,
    #[error("its peer CA was not made together with its client CA")]
    Unpaired,
    #[error("its rotation.json is damaged, or does not fit its CAs")]
    Progress,
    #[error("it has a format that this version of Quorate does not know")]
    Format,
    #[error("signing failed: {0}")]
    Signing(#[from] rcgen::Error),
}

/// 128 random bits, as text that needs no quoting anywhere.
pub fn password() -> Result<String, Fault> {
    let random = ring::rand::generate(&ring::rand::SystemRandom::new());
    let bytes = random.map_err(|_| rcgen::Error::RingUnspecified)?.expose();
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

fn to_pem(tag: &str, der: &[u8]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(tag, der), config)
}
