//! What is issued is checked by rustls's verifiers, which share no code with the signing.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;

use super::*;
use crate::decide::{Issued, Progress};
use crate::profile::{Profile, Profiles, Slot};

pub const ROOT: &str = include_str!("../testdata/rsa-root.crt");
pub const ROOT_PKCS1: &str = include_str!("../testdata/rsa-pkcs1.key");
const ROOT_PKCS8: &str = include_str!("../testdata/rsa-pkcs8.key");
pub const INTERMEDIATE: &str = include_str!("../testdata/ec-intermediate.crt");
const REPEATED_NAME: &str = include_str!("../testdata/ec-repeated-name.crt");
pub const SEC1: &str = include_str!("../testdata/ec-sec1.key");
const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// In 2033, when the test data is valid.
fn now() -> Timestamp {
    Timestamp::from_second(2_000_000_000).unwrap()
}

fn profiles(extra_sans: &[String]) -> Profiles<'_> {
    Profiles { cluster: "demo", namespace: "ns", incarnation: "i", domain: "k8s.test", extra_sans }
}

fn member() -> Vec<Slot> {
    let extra = ["*.Example.test", "192.0.2.7", "2001:db8::7"].map(str::to_owned);
    profiles(&extra).member("demo-m")
}

fn stored(authority: &Authority) -> Secret {
    let mut secret = Secret::default();
    Keyring::write(&mut secret, authority, None, &Progress::default()).unwrap();
    secret
}

fn own_secret() -> Secret {
    stored(&Authority::generate("i", now(), HOUR * 24).unwrap())
}

fn own() -> Keyring {
    Keyring::read(&own_secret()).unwrap()
}

/// A user's Secret.
pub fn offer(certificate: &str, key: &str) -> Secret {
    let mut secret = Secret::default();
    set(&mut secret, "tls.crt", certificate.to_owned());
    set(&mut secret, "tls.key", key.to_owned());
    set(&mut secret, "ca.crt", "cert-manager puts the root here".to_owned());
    secret
}

fn users(certificate: &str, key: &str) -> Result<Keyring, Fault> {
    Keyring::read(&stored(&Authority::offered(&offer(certificate, key))?))
}

fn issue(keyring: &Keyring, slots: &[Slot]) -> Secret {
    let mut secret = Secret::default();
    keyring.terms(true).issue(&mut secret, slots, now(), HOUR).unwrap();
    secret
}

/// What a member's Secret holds, against what `slots` and `keyring` ask for.
fn inspect(secret: &Secret, slots: &[Slot], keyring: &Keyring) -> Issued {
    let profiles = slots.iter().map(|slot| &slot.profile);
    Contents::read(secret, &member()).unwrap().issued(profiles, Some(keyring.terms(true)))
}

pub fn text<'a>(secret: &'a Secret, key: &'static str) -> &'a str {
    std::str::from_utf8(field(secret, key).unwrap()).unwrap()
}

/// Whether one who trusts `ca` takes `chain` for the server `name`, or with none for a client.
#[expect(deprecated, reason = "rustls wants a provider with post-quantum key exchange")]
pub fn accepts(ca: &str, chain: &str, name: Option<&str>) -> bool {
    let parse = |pem: &str| -> Vec<_> {
        CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::unwrap).collect()
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(parse(ca));
    let (roots, chain) = (Arc::new(roots), parse(chain));
    // The verifier's clock lags by a minute.
    let at = UnixTime::since_unix_epoch(Duration::from_secs(now().as_second() as u64 - 60));
    match name {
        Some(name) => WebPkiServerVerifier::builder(roots)
            .build()
            .unwrap()
            .verify_server_cert(&chain[0], &chain[1..], &name.try_into().unwrap(), &[], at)
            .is_ok(),
        None => WebPkiClientVerifier::builder(roots)
            .build()
            .unwrap()
            .verify_client_cert(&chain[0], &chain[1..], at)
            .is_ok(),
    }
}

#[test]
fn a_server_certificate_is_good_for_each_of_its_names_and_no_other() {
    let secret = issue(&own(), &member());
    let serves = |name| accepts(text(&secret, "ca.crt"), text(&secret, "server.crt"), Some(name));
    let names = "demo-m demo-m.ns demo-m.ns.svc demo-m.ns.svc.k8s.test demo-client \
        demo-client.ns.svc demo-client.ns.svc.k8s.test localhost 127.0.0.1 ::1 a.example.test \
        192.0.2.7 2001:db8::7";
    names.split(' ').for_each(|name| assert!(serves(name), "{name}"));
    assert!(!serves("demo-other.ns.svc"));
}

#[test]
fn only_a_peer_certificate_passes_the_peer_ca() {
    let authority = own();
    let (member, client) =
        (issue(&authority, &member()), issue(&authority, &profiles(&[]).client()));
    let passes = |ca, chain| accepts(text(&member, ca), chain, None);
    for (chain, as_client, as_peer) in [
        (text(&client, "tls.crt"), true, false),
        (text(&member, "server.crt"), true, false),
        (text(&member, "metrics.crt"), false, false),
        (text(&member, "peer.crt"), false, true),
        (text(&member, "peer-client.crt"), false, true),
        (text(&issue(&own(), &profiles(&[]).client()), "tls.crt"), false, false),
    ] {
        assert_eq!((passes("ca.crt", chain), passes("peer-ca.crt", chain)), (as_client, as_peer));
    }
    assert!(accepts(
        text(&member, "peer-ca.crt"),
        text(&member, "peer.crt"),
        Some("demo-m.ns.svc")
    ));
}

#[test]
fn common_names_tell_root_clients_and_peers_apart() {
    let authority = users(ROOT, ROOT_PKCS1).unwrap();
    let name = |slots: Vec<Slot>, key| {
        certificates(&issue(&authority, &slots), key).unwrap().remove(0).profile.common_name
    };
    assert_eq!(name(profiles(&[]).operator(), "tls.crt"), "root");
    assert_eq!(name(profiles(&[]).client(), "tls.crt"), "demo-client");
    assert_eq!(name(member(), "peer.crt"), "quorate-peer-i");
    assert_eq!(name(member(), "server.crt"), "demo-m");
}

#[test]
fn the_certificate_for_dialling_peers_names_no_host() {
    let dialling = certificates(&issue(&own(), &member()), "peer-client.crt").unwrap().remove(0);
    let common_name = "quorate-peer-i".to_owned();
    assert_eq!(dialling.profile, Profile { common_name, client: true, ..Profile::default() });
}

#[test]
fn a_users_ca_works_in_each_encoding() {
    let crlf = |pem: &str| pem.replace('\n', "\r\n");
    for (certificate, key) in [
        (ROOT.to_owned(), ROOT_PKCS8.to_owned()),
        (crlf(ROOT), crlf(ROOT_PKCS1)),
        (format!("{INTERMEDIATE}{ROOT}"), SEC1.to_owned()),
        (format!("{ROOT}{INTERMEDIATE}"), crlf(SEC1)),
    ] {
        let keyring = users(&certificate, &key).unwrap();
        let secret = issue(&keyring, &member());
        for trusted in [text(&secret, "ca.crt"), ROOT] {
            assert!(accepts(trusted, text(&secret, "server.crt"), Some("localhost")));
        }
        assert!(accepts(text(&secret, "peer-ca.crt"), text(&secret, "peer.crt"), None));
        let issued = inspect(&secret, &member(), &keyring);
        assert!(issued.as_specified && !issued.has_peer_ca);
    }
}

#[test]
fn an_intermediate_does_not_let_in_what_its_root_signed() {
    let member = issue(&users(&format!("{INTERMEDIATE}{ROOT}"), SEC1).unwrap(), &member());
    let outsider = issue(&users(ROOT, ROOT_PKCS1).unwrap(), &profiles(&[]).operator());
    assert!(!accepts(text(&member, "ca.crt"), text(&outsider, "tls.crt"), None));
}

#[test]
fn a_bad_ca_is_refused_with_its_fault() {
    let leaf = issue(&own(), &profiles(&[]).client());
    for (certificate, key, fault) in [
        ("", SEC1, "tls.crt holds no PEM certificate"),
        (ROOT, &ROOT_PKCS1[..300], "tls.key holds no unencrypted PEM key"),
        (ROOT, SEC1, "tls.key is not the key of any certificate in tls.crt"),
        (text(&leaf, "tls.crt"), text(&leaf, "tls.key"), "not a CA's"),
        (REPEATED_NAME, SEC1, "subject repeats an attribute"),
    ] {
        let error = users(certificate, key).err().unwrap().to_string();
        assert!(error.contains(fault), "{error}");
    }
}

#[test]
fn our_own_ca_is_refused_with_another_peer_ca_or_format() {
    let (mut mixed, other) = (own_secret(), own_secret());
    for key in ["peer-ca.crt", "peer-ca.key"] {
        set(&mut mixed, key, text(&other, key).to_owned());
    }
    assert!(matches!(Keyring::read(&mixed), Err(Fault::Unpaired)));
    let mut halfway = other.clone();
    set(&mut halfway, "next-tls.crt", ROOT.to_owned());
    set(&mut halfway, "next-tls.key", ROOT_PKCS1.to_owned());
    assert!(matches!(Keyring::read(&halfway), Err(Fault::Progress)));
    let mut newer = other;
    newer.annotations_mut().insert(FORMAT.into(), "2".into());
    assert!(matches!(Keyring::read(&newer), Err(Fault::Format)));
}

#[test]
fn a_secret_reads_back_as_issued_and_never_outlives_its_ca() {
    let (keyring, mut secret) = (own(), Secret::default());
    keyring.terms(true).issue(&mut secret, &member(), now(), HOUR * 1000).unwrap();
    let issued = inspect(&secret, &member(), &keyring);
    assert_eq!((issued.at, issued.not_after), (now(), now() + HOUR * 24));
    assert_eq!(issued.by, keyring.current.facts().trust);
    assert!(issued.as_specified && issued.has_peer_ca);
    assert!(!inspect(&secret, &profiles(&[]).member("demo-m"), &keyring).as_specified);
    assert!(!inspect(&secret, &member(), &own()).as_specified);
}

#[test]
fn losing_or_swapping_any_entry_is_damage() {
    let (secret, other) = (issue(&own(), &member()), issue(&own(), &member()));
    let entries = other.data.unwrap();
    assert_eq!(entries.len(), 10);
    for (key, value) in entries {
        let (mut lost, mut swapped) = (secret.clone(), secret.clone());
        lost.data.as_mut().unwrap().remove(&key);
        swapped.data.as_mut().unwrap().insert(key.clone(), value);
        for damaged in [lost, swapped] {
            assert_eq!(Contents::read(&damaged, &member()), None, "{key}");
        }
    }
}
