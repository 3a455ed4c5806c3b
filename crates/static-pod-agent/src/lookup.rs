//! What is not watched, and is asked for only while it matters. No answer is never a "no".

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{Api, Client, ResourceExt};
use quorate_core::names::MIRROR_NAMESPACE;
use quorate_runtime::ApiError;
use tokio::time::timeout;

use crate::decide::Member;
use crate::host::Home;
use crate::observe::Disk;
use crate::record::Record;

/// The API may be down for want of the very manifest that is to be put back.
const PATIENCE: Duration = Duration::from_secs(2);
const FRESH: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub struct Lookups {
    pub mirror: Mirror,
    /// Whether the Node has kubeadm's label.
    pub control_plane: Option<bool>,
    asked: Option<Instant>,
}

/// The kubelet's copy of the static pod in the API.
#[derive(Clone, Debug, Default)]
pub enum Mirror {
    #[default]
    Unknown,
    Absent,
    Found(Box<Pod>),
}

impl Lookups {
    pub fn are_due(&self, disk: &Disk, member: Option<&Member>) -> bool {
        let matter = match member {
            Some(member) => {
                let is_down = disk.running().is_none() && !disk.data.in_use;
                is_down || !member.is_healthy() || !member.should_run()
            }
            None => {
                disk.manifest.is_none() && disk.record.as_ref().is_some_and(Record::lacks_launcher)
            }
        };
        matter && self.asked.is_none_or(|asked| asked.elapsed() >= FRESH)
    }

    pub async fn gather(client: &Client, node: &str, home: &Home) -> Self {
        let pods = Api::<Pod>::namespaced(client.clone(), MIRROR_NAMESPACE);
        let (nodes, mirror) = (Api::<Node>::all(client.clone()), format!("{}-{node}", home.pod));
        let (pod, node) = tokio::join!(ask(pods.get_opt(&mirror)), ask(nodes.get_metadata(node)));
        Self {
            mirror: match pod {
                None => Mirror::Unknown,
                Some(None) => Mirror::Absent,
                Some(Some(pod)) => Mirror::Found(Box::new(pod)),
            },
            control_plane: node
                .map(|node| node.labels().contains_key(quorate_core::labels::CONTROL_PLANE)),
            asked: Some(Instant::now()),
        }
    }
}

async fn ask<T>(call: impl Future<Output = kube::Result<T>>) -> Option<T> {
    let reply = timeout(PATIENCE, ApiError::call(call)).await.unwrap_or(Err(ApiError::Timeout));
    reply.inspect_err(|error| tracing::debug!("cannot look into a member's state: {error}")).ok()
}
