//! Static pod manifests: reading anyone's, and making ours. Nothing here does I/O.

mod build;
mod flags;
mod for_kubeadm;
mod kubeadm;

pub use build::{Blueprint, REVISION_ANNOTATION, TOKEN_ANNOTATION, set_named, set_survivor};
pub use flags::is_portable;
use jiff::Timestamp;
pub use kubeadm::Kubeadm;
use quorate_core::Version;
use quorate_core::names::MIRROR_NAMESPACE;
use quorate_launcher::{Identity, settings};
use serde_json::Value;

use crate::host::Home;
use crate::record::Held;

/// A Pod as a file has it. It is read loosely, since people edit these.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest(Value);

impl Manifest {
    pub fn parse(text: &str) -> Option<Self> {
        let pod: Value =
            serde_json::from_str(text).ok().or_else(|| serde_saphyr::from_str(text).ok())?;
        (pod["kind"] == "Pod" && pod["spec"]["containers"][0].is_object()).then_some(Self(pod))
    }

    pub fn defines(&self, pod: &str) -> bool {
        self.0["metadata"]["name"] == pod && self.0["metadata"]["namespace"] == MIRROR_NAMESPACE
    }

    fn container(&self) -> &Value {
        &self.0["spec"]["containers"][0]
    }

    /// The first container's program and arguments.
    pub fn command_line(&self) -> Vec<&str> {
        let words = |key: &str| items(&self.container()[key]).filter_map(Value::as_str);
        words("command").chain(words("args")).collect()
    }

    /// The first container's flags, each as `--name` or `--name=value`.
    pub fn flags(&self) -> Vec<String> {
        quorate_core::kubeadm::flags(self.command_line())
    }

    pub fn flag(&self, name: &str) -> Option<String> {
        quorate_core::kubeadm::flag(&self.flags(), name).map(str::to_owned)
    }

    fn variable(&self, name: &str) -> Option<String> {
        let variable = items(&self.container()["env"]).find(|variable| variable["name"] == name)?;
        variable["value"].as_str().map(str::to_owned)
    }

    /// The ports on the node that it listens on, if it runs etcd.
    pub fn etcd_ports(&self) -> Vec<u16> {
        let lists = ["client", "peer", "metrics"].map(|it| self.flag(&format!("listen-{it}-urls")));
        let urls = lists.iter().flatten().flat_map(|list| list.split(','));
        let ports = urls.filter_map(|url| url.rsplit(':').next()?.parse().ok());
        ports.filter(|_| self.0["spec"]["hostNetwork"] == true).collect()
    }

    /// Where the kubelet asks whether it is ready.
    pub fn readiness_address(&self) -> Option<String> {
        let probe = &self.container()["readinessProbe"]["httpGet"];
        Some(format!("{}:{}", probe["host"].as_str()?, probe["port"].as_u64()?))
    }

    fn etcd_version(&self) -> Option<Version> {
        self.container()["image"].as_str()?.split('@').next()?.rsplit(':').next()?.parse().ok()
    }

    fn with_launcher(&self) -> Option<WithLauncher> {
        Some(WithLauncher {
            token: self.variable(settings::POD_UID)?,
            revision: self.variable(settings::REVISION)?,
            identity: Identity {
                incarnation: self.variable(settings::INCARNATION)?,
                member: self.variable(settings::ETCD_NAME)?,
                peer_url: self.variable(settings::ETCD_PEER_URL)?,
            },
            own_args: quorate_core::kubeadm::users_own(self.flags()),
        })
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The file at the path of a member's manifest.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub text: String,
    pub modified: Timestamp,
    pub etcd: Option<Version>,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// It runs the launcher.
    WithLauncher(WithLauncher),
    Kubeadm(Kubeadm),
    /// An etcd that cannot be taken over, and why.
    Unfit(String),
    /// Anything else.
    Garbled,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WithLauncher {
    pub token: String,
    pub revision: String,
    pub identity: Identity,
    pub own_args: Vec<String>,
}

impl Found {
    pub fn new(home: &Home, text: String, modified: Timestamp) -> Self {
        let manifest = Manifest::parse(&text);
        let kind = match manifest.as_ref().map(|manifest| (manifest, manifest.with_launcher())) {
            Some((_, Some(ours))) => Kind::WithLauncher(ours),
            Some((manifest, None)) if home.kubeadm => {
                Kubeadm::read(manifest, &home.data).map_or_else(Kind::Unfit, Kind::Kubeadm)
            }
            _ => Kind::Garbled,
        };
        Self { text, modified, etcd: manifest.and_then(|it| it.etcd_version()), kind }
    }

    pub fn with_launcher(&self) -> Option<&WithLauncher> {
        if let Kind::WithLauncher(ours) = &self.kind { Some(ours) } else { None }
    }

    pub fn held(&self) -> Held {
        let revision = self.with_launcher().map(|ours| ours.revision.clone());
        let modified = revision.is_none().then_some(self.modified);
        Held { text: self.text.clone(), revision, etcd: self.etcd, modified }
    }
}
