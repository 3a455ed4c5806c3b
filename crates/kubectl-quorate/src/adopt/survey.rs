//! kubeadm's etcd, as its mirror Pods show it, and whether it can be adopted.

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use quorate_core::condition::is_pod_ready;
use quorate_core::kubeadm::flag;
use quorate_core::{PeerUrl, Ports, Version, kubeadm, names};

use crate::pods::flags_of;

#[derive(Debug)]
pub struct Member {
    pub node: String,
    pub peer_url: PeerUrl,
    pub ports: Ports,
    pub image: String,
    pub version: Version,
    pub own_flags: Vec<String>,
}

impl Member {
    /// Kubernetes' builds of etcd had no etcdutl before 3.6.5, and from 3.6 etcdctl cannot restore.
    pub fn cannot_restore(&self) -> bool {
        (Version::new(6, 0)..Version::new(6, 5)).contains(&self.version)
            && self.image.contains(&format!(":{}-", self.version))
    }
}

pub fn members(control_planes: &[Node], mirrors: &[Pod]) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    for node in control_planes.iter().map(ResourceExt::name_any) {
        let mirror = mirrors.iter().find(|pod| pod.name_any() == format!("etcd-{node}"));
        let mirror = mirror.with_context(|| {
            format!("kubeadm runs no etcd on the control plane {node}. For an external etcd, use bootstrap.join")
        })?;
        members.push(
            member(&node, mirror).with_context(|| format!("cannot adopt the etcd on {node}"))?,
        );
    }
    ensure!(
        members.windows(2).all(|it| it[0].ports == it[1].ports),
        "the members listen on different ports"
    );
    Ok(members)
}

fn member(node: &str, pod: &Pod) -> Result<Member> {
    ensure!(is_pod_ready(pod), "it is not ready");
    let containers = &pod.spec.as_ref().context("it has no spec")?.containers;
    let flags = flags_of(pod);
    let url = |name| flag(&flags, name).and_then(|urls| urls.split(',').next());
    let port = |name| url(name).and_then(names::host_and_port).map(|(_, port)| port);
    let peer_url = url("initial-advertise-peer-urls").context("it advertises no peer URL")?;
    let usual = Ports::default();
    let image = containers
        .iter()
        .find(|it| it.name == names::ETCD_CONTAINER)
        .and_then(|it| it.image.clone())
        .unwrap_or_default();
    let version = Version::of_image(&image);
    Ok(Member {
        node: node.to_owned(),
        peer_url: PeerUrl(peer_url.to_owned()),
        ports: Ports {
            client: port("advertise-client-urls").unwrap_or(usual.client),
            peer: port("initial-advertise-peer-urls").unwrap_or(usual.peer),
            metrics: port("listen-metrics-urls").unwrap_or(usual.metrics),
        },
        version: version
            .with_context(|| format!("the tag of {image} names no release of etcd 3"))?,
        image,
        own_flags: kubeadm::adoptable(containers.len(), flags.clone())
            .map_err(|why| anyhow!(why))?,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn survey(node: &str, ready: &str, flag: &str) -> Result<Vec<Member>> {
        let command = ["etcd", "--initial-advertise-peer-urls", "https://10.0.0.1:3380", flag];
        let pod = json!({
            "metadata": {"name": "etcd-n1"},
            "spec": {"containers": [{"name": "etcd", "image": "mirror.test:5000/etcd:3.6.5-0", "command": command}]},
            "status": {"conditions": [{"type": "Ready", "status": ready}]},
        });
        members(&[from_value(json!({"metadata": {"name": node}}))?], &[from_value(pod)?])
    }

    #[test]
    fn knows_the_images_that_no_recovery_could_use() {
        for (tag, lacks) in
            [("3.5.21-0", false), ("3.6.4-0", true), ("v3.6.4", false), ("3.6.5-0", false)]
        {
            let mut found = survey("n1", "True", "--a").unwrap().remove(0);
            found.image = format!("mirror.test/etcd:{tag}");
            found.version = tag.split('-').next().unwrap().parse().unwrap();
            assert_eq!(found.cannot_restore(), lacks, "{tag}");
        }
    }

    #[test]
    fn reads_a_member_and_names_what_keeps_one_out() {
        let found = survey("n1", "True", "--snapshot-count=5").unwrap().remove(0);
        assert_eq!((found.version, found.ports.peer), (Version::new(6, 5), 3380));
        assert_eq!(found.own_flags, ["--snapshot-count=5"]);
        for (result, cause) in [
            (survey("n2", "True", "--a"), "no etcd on the control plane n2"),
            (survey("n1", "False", "--a"), "on n1: it is not ready"),
            (survey("n1", "True", "--wal-dir=/a"), "--wal-dir"),
        ] {
            let error = format!("{:#}", result.unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }
}
