//! A CA that can sign.

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PublicKeyData, SanType, SigningKey,
};
use ring::rand::{SecureRandom, SystemRandom};
use time::OffsetDateTime;
use x509_parser::extensions::ParsedExtension;

use crate::{Certificate, Fault, PrivateKey, Profile, PublicKey};

/// Certificates are valid from this long before they are made, for machines whose clocks lag.
pub const BACKDATE: SignedDuration = SignedDuration::from_mins(5);

/// A certificate and its key, as PEM.
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

pub struct Signer {
    pub certificate: Certificate,
    issuer: Issuer<'static, PrivateKey>,
    has_key_id: bool,
    /// What follows each leaf, for those who trust only the root above this CA.
    intermediates: String,
}

impl Signer {
    /// Makes a self-signed CA.
    pub fn generate(
        common_name: &str,
        unit: Option<&str>,
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<Pair, Fault> {
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let certificate = Self::self_sign(&key, common_name, unit, now, lifetime)?;
        Ok(Pair { certificate, key: key.serialize_pem() })
    }

    /// The same for a key that exists.
    pub fn self_sign(
        key: &impl SigningKey,
        common_name: &str,
        unit: Option<&str>,
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<String, Fault> {
        let mut params = params(common_name, now, later(now, lifetime))?;
        if let Some(unit) = unit {
            params.distinguished_name.push(DnType::OrganizationalUnitName, unit);
        }
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(params.self_signed(key)?.pem())
    }

    /// Takes the certificate in `chain` that `key` belongs to. `names` are for the error.
    pub fn new(
        chain: Vec<Certificate>,
        key: PrivateKey,
        (cert_name, key_name): (&'static str, &'static str),
    ) -> Result<Self, Fault> {
        let certificate = chain.iter().find(|certificate| key.belongs_to(certificate));
        let certificate = certificate.ok_or(Fault::Mismatch(key_name, cert_name))?.clone();
        let x509 = certificate.x509().ok_or(Fault::Certificate(cert_name))?;
        if !x509.is_ca() {
            return Err(Fault::NotACa);
        }
        if x509.key_usage().ok().flatten().is_some_and(|usage| !usage.value.key_cert_sign()) {
            return Err(Fault::CannotSign);
        }
        let usage = x509.extended_key_usage().ok().flatten().map(|usage| usage.value);
        if usage.is_some_and(|usage| !(usage.any || usage.server_auth && usage.client_auth)) {
            return Err(Fault::Restricted);
        }
        // rcgen keeps one value for each attribute, so its leaves would name another issuer.
        let attributes: Vec<_> =
            x509.subject().iter_attributes().map(|it| it.attr_type()).collect();
        if (1..attributes.len()).any(|index| attributes[..index].contains(&attributes[index])) {
            return Err(Fault::Subject);
        }
        let has_key_id = x509
            .iter_extensions()
            .any(|it| matches!(it.parsed_extension(), ParsedExtension::SubjectKeyIdentifier(_)));
        let issuer = Issuer::from_ca_cert_der(&certificate.der, key).map_err(|_| Fault::Subject)?;
        let above = chain.iter().filter(|other| **other != certificate);
        let intermediates = std::iter::once(&certificate).chain(above).filter(|it| !it.is_root());
        let intermediates = intermediates.map(Certificate::pem).collect();
        Ok(Self { certificate: certificate.clone(), issuer, has_key_id, intermediates })
    }

    /// Makes a key and a certificate, which never outlives this CA.
    pub fn issue(
        &self,
        profile: &Profile,
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<Pair, Fault> {
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        Ok(Pair { certificate: self.sign(&key, profile, now, lifetime)?, key: key.serialize_pem() })
    }

    /// Makes a certificate, as PEM, for a key that someone else holds.
    pub fn certify(
        &self,
        key: &PublicKey,
        profile: &Profile,
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<String, Fault> {
        self.sign(&key.0, profile, now, lifetime)
    }

    pub fn sign(
        &self,
        key: &impl PublicKeyData,
        profile: &Profile,
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<String, Fault> {
        let not_after = later(now, lifetime).min(self.certificate.not_after);
        let mut params = params(&profile.common_name, now, not_after)?;
        for host in &profile.hosts {
            params.subject_alt_names.push(SanType::DnsName(host.as_str().try_into()?));
        }
        params.subject_alt_names.extend(profile.addresses.iter().copied().map(SanType::IpAddress));
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        let server = profile.server.then_some(ExtendedKeyUsagePurpose::ServerAuth);
        let client = profile.client.then_some(ExtendedKeyUsagePurpose::ClientAuth);
        params.extended_key_usages = server.into_iter().chain(client).collect();
        params.use_authority_key_identifier_extension = self.has_key_id;
        // rcgen would derive it from the key, which a node keeps over a renewal.
        let mut serial = [0; 16];
        SystemRandom::new().fill(&mut serial).map_err(|_| rcgen::Error::RingUnspecified)?;
        params.serial_number = Some(serial.to_vec().into());
        Ok(params.signed_by(key, &self.issuer)?.pem() + &self.intermediates)
    }
}

fn later(now: Timestamp, by: SignedDuration) -> Timestamp {
    now.checked_add(by).unwrap_or(Timestamp::MAX)
}

fn params(name: &str, now: Timestamp, not_after: Timestamp) -> Result<CertificateParams, Fault> {
    let time = |at: Timestamp| {
        OffsetDateTime::from_unix_timestamp(at.as_second()).map_err(|_| rcgen::Error::Time)
    };
    let mut params = CertificateParams::default();
    params.not_before = time(later(now, -BACKDATE))?;
    params.not_after = time(not_after)?;
    params.distinguished_name = DistinguishedName::new();
    match name {
        // Some libraries refuse a certificate with no subject at all.
        "" => params.distinguished_name.push(DnType::OrganizationName, "quorate"),
        name => params.distinguished_name.push(DnType::CommonName, name),
    }
    Ok(params)
}
