//! What a release to kubeadm does on a node, apart from the manifest.

use std::io::{self, Error};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::{fs, path::Path};

use jiff::{SignedDuration, Timestamp};
use quorate_core::{kubeadm::CA_FILE, names};
use quorate_launcher::DataFolder;
use quorate_launcher::durable::{self, At};
use quorate_pki::{Certificate, PrivateKey, Profile, Signer};

use crate::api_server::{self, ApiServer};
use crate::archive;
use crate::host::{self, Home, Host, text};
use crate::manifest::Manifest;
use crate::record::Record;
use crate::tls::Tls;
use crate::trial::Trial;

const CA_KEY: &str = "ca.key";
/// kubeadm's own.
const LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
/// A certificate that has less left is not kept.
const LEAST_LIFE: SignedDuration = SignedDuration::from_hours(90 * 24);

/// Why kubeadm could not keep a member here whose CA is the first of `trusted`.
pub fn lack(host: &Host, trusted: &str) -> Option<String> {
    let (folder, read) = (host.etcd_pki(), |path: &Path| host::read(path).ok().flatten());
    if !host.manifest_dir.join(api_server::FILE).exists() {
        return Some(
            "there is no control plane: lower replicas, or select only control planes".to_owned(),
        );
    }
    let found = read(&folder.join(CA_FILE)).and_then(|pem| Certificate::first(&pem));
    // Afterwards the nodes have the only copies of its key.
    let is_whole = found == Certificate::first(trusted) && folder.join(CA_KEY).exists();
    (!is_whole).then(|| {
        format!(
            "{} lacks the CA of tls.caSecretName: put it there, as {CA_FILE} and {CA_KEY}",
            text(&folder)
        )
    })
}

/// Nobody has renewed kubeadm's certificates of etcd since the adoption, and a rotation may have
/// left them void. Each that would not do is signed anew with the node's copy of the CA.
pub fn renew_certificates(home: &Home, record: &Record, now: Timestamp) -> io::Result<()> {
    let (host, folder) = (&home.host, home.host.etcd_pki());
    let trusted =
        Tls::read(&home.tls())?.installed.map(|installed| installed.ca).unwrap_or_default();
    if let Some(lack) = lack(host, &trusted) {
        return Err(Error::other(lack));
    }
    let [chain, key] =
        [CA_FILE, CA_KEY].map(|name| fs::read(folder.join(name)).at(&folder.join(name)));
    let (chain, key) = (chain?, key?);
    let signer = Certificate::all(&chain, CA_FILE)
        .and_then(|chain| Signer::new(chain, PrivateKey::read(&key, CA_KEY)?, (CA_FILE, CA_KEY)))
        .map_err(Error::other)
        .at(&folder)?;

    let manifest = record.manifest.as_ref().and_then(|held| Manifest::parse(&held.text));
    let node = manifest.and_then(|manifest| manifest.flag("name")).unwrap_or_default();
    let address = names::host_and_port(&record.identity.peer_url)
        .and_then(|(host, _)| host.parse::<IpAddr>().ok());
    let of_member = Profile {
        hosts: [node.clone(), "localhost".to_owned()].into(),
        addresses: address
            .into_iter()
            .chain([Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()])
            .collect(),
        server: true,
        ..Profile::of_client(node)
    };
    for (stem, profile) in [
        (folder.join("server"), of_member.clone()),
        (folder.join("peer"), of_member),
        (
            folder.join("healthcheck-client"),
            Profile::of_client("kube-etcd-healthcheck-client".to_owned()),
        ),
        (host.pki_dir.join("apiserver-etcd-client"), Profile::api_server()),
    ] {
        renew(&stem, profile, &signer, now)?;
    }
    Ok(())
}

/// A key that is there stays, so a reader never meets a pair that does not match.
fn renew(stem: &Path, mut profile: Profile, signer: &Signer, now: Timestamp) -> io::Result<()> {
    let [certificate_file, key_file] = ["crt", "key"].map(|end| stem.with_extension(end));
    let key = host::read(&key_file)?.and_then(|pem| PrivateKey::read(pem.as_bytes(), "").ok());
    if let Some(old) = host::read(&certificate_file)?.and_then(|pem| Certificate::first(&pem)) {
        let is_sound = old.is_signed_by(&signer.certificate)
            && key.as_ref().is_some_and(|key| key.belongs_to(&old));
        if is_sound
            && old.not_after.duration_since(now) >= LEAST_LIFE
            && old.profile.addresses.is_superset(&profile.addresses)
        {
            return Ok(());
        }
        // These may come from kubeadm's configuration.
        profile.hosts.extend(old.profile.hosts);
        profile.addresses.extend(old.profile.addresses);
    }
    let certificate = match key {
        Some(key) => signer.sign(&key, &profile, now, LIFETIME).map_err(Error::other)?,
        None => {
            let pair = signer.issue(&profile, now, LIFETIME).map_err(Error::other)?;
            durable::write(&key_file, pair.key.as_bytes(), 0o600)?;
            pair.certificate
        }
    };
    durable::write(&certificate_file, certificate.as_bytes(), 0o644)
}

/// Removes all that is Quorate's, but for data that was set aside and may hold the last copy of a write.
pub fn leave(home: &Home, cluster: &str) -> io::Result<()> {
    let host = &home.host;
    // It would not start again without these files.
    if host::read(&home.manifest())?.is_some_and(|manifest| manifest.contains(&text(&home.root))) {
        return Err(Error::other("it still runs Quorate's launcher")).at(&home.manifest());
    }
    archive::prune(home, 0)?;
    for folder in home.archives() {
        // It fails unless the folder is empty.
        let _ = fs::remove_dir(folder);
    }
    DataFolder::new(&home.data).unstamp()?;
    let server = ApiServer::read(host)?;
    for folder in [host.etcd_pki(), host.pki_dir.clone()] {
        let is_spent = |name: &String| {
            names::is_ca_file(name) && server.as_ref().is_none_or(|it| !it.uses(name))
        };
        host::entries(&folder)?
            .into_iter()
            .filter(is_spent)
            .try_for_each(|name| durable::remove(&folder.join(name)))?;
    }
    Trial::remove(host, &home.manifest_name())?;
    if Trial::load(host, api_server::FILE)?
        .is_some_and(|it| it.order.starts_with(&api_server::order_prefix(cluster)))
    {
        Trial::remove(host, api_server::FILE)?;
    }
    fs::remove_dir_all(&home.root).if_present(&home.root)?;
    if !host.is_in_use()? {
        for folder in [host.programs(), host.trials()] {
            fs::remove_dir_all(&folder).if_present(&folder)?;
        }
    }
    Ok(())
}
