//! What the node's files say of one member.

use std::collections::BTreeMap;
use std::{
    fs, io,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use quorate_launcher::durable::At;
use quorate_launcher::fence::VOTERS_FILE;
use quorate_launcher::settings::{HANG_UP_FILE, PEERS_FILE, PERMIT_FILE};
use quorate_launcher::{DataFolder, REFUSED_EXIT_CODE, Survey, Verdict, presence, restorer};

use crate::host::{self, Home};
use crate::manifest::{Found, Manifest};
use crate::record::Record;
use crate::tls::Tls;
use crate::trial::Trial;
use crate::{archive, hand_back};

/// The kubelet refuses a larger file.
const MAX_MANIFEST_BYTES: u64 = 10 << 20;

#[derive(Clone, Debug, Default)]
pub struct Disk {
    pub record: Option<Record>,
    pub manifest: Option<Found>,
    /// The other files that the kubelet reads, by name.
    pub neighbours: BTreeMap<String, Manifest>,
    /// The copy of kubeadm's last manifest.
    pub adopted: Option<Manifest>,
    pub data: Survey,
    pub archives: Vec<(u32, PathBuf)>,
    /// The bytes that are free on the file system of the data.
    pub free: Option<u64>,
    /// The tokens that have a folder, each with the revision that runs under it.
    pub launchers: BTreeMap<String, Option<String>>,
    pub permit: Option<String>,
    pub peers: Option<String>,
    /// What the launcher has been told of the other voters.
    pub voters: Option<String>,
    pub hang_up: Option<String>,
    pub verdict: Option<Verdict>,
    /// Why no recovery would work with the image that last ran.
    pub cannot_restore: Option<String>,
    /// What kubeadm would miss on this node, if it were to keep the member again.
    pub kubeadm_lacks: Option<String>,
    pub tls: Tls,
    pub trial: Option<Trial>,
}

impl Disk {
    pub fn read(home: &Home) -> io::Result<Self> {
        let mut disk = Self {
            record: Record::load(home)?,
            manifest: manifest(home)?,
            neighbours: neighbours(home)?,
            adopted: pod_in(&home.kubeadm_copy()),
            data: DataFolder::new(&home.data).survey()?,
            archives: archive::list(home)?,
            free: rustix::fs::statvfs(&home.data)
                .ok()
                .map(|it| it.f_bavail.saturating_mul(it.f_frsize)),
            tls: Tls::read(&home.tls())?,
            trial: Trial::load(&home.host, &home.manifest_name())?,
            ..Self::default()
        };
        let trusted = disk.tls.installed.as_ref().filter(|_| home.kubeadm);
        disk.kubeadm_lacks =
            trusted.and_then(|installed| hand_back::lack(&home.host, &installed.ca));
        for token in host::entries(&home.states())?.into_iter().filter(|it| host::is_plain_name(it))
        {
            let running = presence::running(&home.state(&token))?;
            disk.launchers.insert(token, running);
        }
        if let Some(Record { token, .. }) = &disk.record {
            disk.permit = host::read(&home.state(token).join(PERMIT_FILE))?;
            disk.peers = host::read(&home.state(token).join(PEERS_FILE))?;
            disk.voters = host::read(&home.state(token).join(VOTERS_FILE))?;
            disk.hang_up = host::read(&home.state(token).join(HANG_UP_FILE))?;
            disk.cannot_restore = restorer::lack(&home.state(token))?;
            disk.verdict = host::read(&home.verdict(token))?
                .and_then(|text| Verdict::from_termination(REFUSED_EXIT_CODE.into(), &text));
        }
        Ok(disk)
    }

    /// The revision that the record's launcher, or its etcd, runs now.
    pub fn running(&self) -> Option<&str> {
        self.launchers.get(&self.record.as_ref()?.token)?.as_deref()
    }
}

fn manifest(home: &Home) -> io::Result<Option<Found>> {
    let path = home.manifest();
    let Some(text) = host::read(&path)? else { return Ok(None) };
    // The time is read last, so a file that is being written never looks old.
    let modified = fs::metadata(&path).and_then(|it| it.modified()).if_present(&path)?;
    let at = |time| Timestamp::try_from(time).unwrap_or_default();
    Ok(modified.map(|time| Found::new(home, text, at(time))))
}

fn neighbours(home: &Home) -> io::Result<BTreeMap<String, Manifest>> {
    let folder = &home.host.manifest_dir;
    let mut names = host::entries(folder)?;
    names.retain(|name| !name.starts_with('.') && *name != home.manifest_name());
    let parsed = |name: String| pod_in(&folder.join(&name)).map(|pod| (name, pod));
    Ok(names.into_iter().filter_map(parsed).collect())
}

/// Someone else's file that cannot be read must not keep a member from its order.
fn pod_in(path: &Path) -> Option<Manifest> {
    fs::metadata(path).ok().filter(|it| it.is_file() && it.len() <= MAX_MANIFEST_BYTES)?;
    Manifest::parse(&host::read(path).ok()??)
}
