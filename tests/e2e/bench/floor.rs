//! The floor: etcd's Pods made directly, and etcd's calls repeated until they are accepted.
//!
//! It has a Service and a claim for each member and mutual TLS, as Quorate has. It has no launcher,
//! budget, permit or status, shares one certificate that is made beforehand, and spares no client.

mod keeping;

use anyhow::{Context, Result};
use etcd_client::MemberAddOptions;
use quorate_core::names;
use quorate_e2e::api::{CLAIMS, PODS, SECRETS, SERVICES};
use quorate_e2e::{Cluster, Member, Scenario, Writer, until_every};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};
use xtask::tools::DEFAULT_ETCD_VERSION;

use crate::POLL;
use crate::changes::Operator;

pub struct Floor {
    cluster: Cluster,
    in_memory: bool,
    data_dir: &'static str,
    voters: Vec<Member>,
    made: usize,
}

fn soon<T>(attempt: impl FnMut() -> Result<T>) -> Result<T> {
    until_every(POLL, "", attempt)
}

impl Floor {
    fn name_one(&mut self) -> Member {
        self.made += 1;
        self.cluster.member(&format!("{}-{}", self.cluster.name, self.made))
    }

    fn service(&self, name: &str, selector: Value, is_peer: bool) -> Result<()> {
        let ports = json!([{"name": "client", "port": 2379}, {"name": "peer", "port": 2380}]);
        let spec =
            json!({"selector": selector, "ports": ports, "publishNotReadyAddresses": is_peer});
        self.cluster
            .api
            .create(SERVICES, &json!({"metadata": {"name": name}, "spec": spec}))
            .map(drop)
    }

    fn furnish(&self, member: &Member) -> Result<()> {
        self.service(&member.name, json!({"member": member.name}), true)?;
        if !self.in_memory {
            let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
            self.cluster
                .api
                .create(CLAIMS, &json!({"metadata": {"name": member.name}, "spec": spec}))?;
        }
        Ok(())
    }

    fn make(&self, member: &Member, peers: &[Member], state: &str) -> Result<()> {
        self.furnish(member).and_then(|()| self.start(member, peers, state))
    }

    fn start(&self, member: &Member, peers: &[Member], state: &str) -> Result<()> {
        self.cluster.api.create(PODS, &self.pod(member, peers, state)).map(drop)
    }

    fn pod(&self, member: &Member, peers: &[Member], state: &str) -> Value {
        let peers: Vec<_> =
            peers.iter().map(|it| format!("{}={}", it.name, it.peer_url())).collect();
        let mut command = vec![
            "etcd".to_owned(),
            format!("--data-dir={}", self.data_dir),
            format!("--name={}", member.name),
            format!("--initial-cluster={}", peers.join(",")),
            format!("--initial-cluster-state={state}"),
            format!("--initial-advertise-peer-urls={}", member.peer_url()),
            format!("--advertise-client-urls=https://{}:2379", member.host()),
        ];
        let fixed = "--listen-client-urls=https://0.0.0.0:2379 \
            --listen-peer-urls=https://0.0.0.0:2380 --listen-metrics-urls=http://0.0.0.0:2381 \
            --peer-skip-client-san-verification";
        command.extend(fixed.split(' ').map(str::to_owned));
        for flag in [
            "client-cert-auth",
            "trusted-ca-file=/tls/ca.crt",
            "cert-file=/tls/tls.crt",
            "key-file=/tls/tls.key",
        ] {
            command.extend([format!("--{flag}"), format!("--peer-{flag}")]);
        }
        let data = match self.in_memory {
            true => json!({"name": "data", "emptyDir": {"medium": "Memory"}}),
            false => json!({"name": "data", "persistentVolumeClaim": {"claimName": member.name}}),
        };
        json!({
            "metadata": {"name": member.name, "labels": {"floor": self.cluster.name, "member": member.name}},
            "spec": {
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "fsGroup": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
                "volumes": [data, {"name": "tls", "secret": {"secretName": names::client_secret(&self.cluster.name)}}],
                "containers": [{
                    "name": "etcd",
                    "image": format!("gcr.io/etcd-development/etcd:v{DEFAULT_ETCD_VERSION}"),
                    "command": command,
                    "readinessProbe": {"httpGet": {"path": "/readyz", "port": 2381}, "periodSeconds": 1, "failureThreshold": 5},
                    "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
                    "volumeMounts": [{"name": "data", "mountPath": "/data"}, {"name": "tls", "mountPath": "/tls"}],
                }],
            },
        })
    }

    fn serves(&self) -> Result<()> {
        soon(|| self.cluster.serves(&self.voters))
    }

    /// A member's ID, and whether it leads.
    fn standing(member: &Member) -> Result<(u64, bool)> {
        let status = soon(|| member.dial()?.call(async |it| it.status().await))?;
        let id = status.header().context("no header")?.member_id();
        Ok((id, status.leader() == id))
    }

    /// The leader goes last, and hands over first.
    fn in_turn(&self, work: impl Fn(&Member) -> Result<()>) -> Result<()> {
        let mut order = self.voters.clone();
        order.sort_by_cached_key(|member| Self::standing(member).is_ok_and(|(_, leads)| leads));
        for member in &order {
            if Self::standing(member)?.1 && *member != order[0] {
                let (next, _) = Self::standing(&order[0])?;
                member.dial()?.call(async |it| it.move_leader(next).await)?;
            }
            work(member)?;
            self.serves()?;
        }
        Ok(())
    }

    fn take_down(&self, member: &Member) -> Result<()> {
        member.delete_pod()?;
        soon(|| {
            self.cluster
                .api
                .find(PODS, &member.name)?
                .is_none()
                .then_some(())
                .context("it is there")
        })
    }

    fn take_follower(&mut self) -> Result<(Member, u64)> {
        let last = self.voters.len() - 1;
        let at = if Self::standing(&self.voters[last])?.1 { last - 1 } else { last };
        let member = self.voters.remove(at);
        Self::standing(&member).map(|(id, _)| (member, id))
    }

    fn remove(&self, id: u64) -> Result<()> {
        soon(|| self.voters[0].dial()?.call(async |it| it.member_remove(id).await)).map(drop)
    }

    fn join(&mut self) -> Result<()> {
        let (member, via) = (self.name_one(), self.voters[0].clone());
        let learner = || Some(MemberAddOptions::new().with_is_learner());
        let added = soon(|| {
            via.dial()?.call(async |it| it.member_add([member.peer_url()], learner()).await)
        })?;
        let id = added.member().context("no member")?.id();
        self.voters.push(member.clone());
        self.make(&member, &self.voters, "existing")?;
        soon(|| via.dial()?.call(async |it| it.member_promote(id).await)).map(drop)
    }
}

impl Floor {
    /// With its Secrets, its client Service and the names of three members.
    fn planned(s: &Scenario, name: &str, in_memory: bool) -> Result<Self> {
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.distinguished_name.push(DnType::CommonName, "floor");
        let (ca, key) =
            (CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?, KeyPair::generate()?);
        let leaf = CertificateParams::new([names::service_host("*", s.namespace())])?
            .signed_by(&key, &ca)?;
        let files =
            json!({"ca.crt": ca.pem(), "tls.crt": leaf.pem(), "tls.key": key.serialize_pem()});
        for secret in [names::client_secret(name), names::operator_secret(name)] {
            s.api.create(SECRETS, &json!({"metadata": {"name": secret}, "stringData": files}))?;
        }
        let mut floor = Self {
            cluster: Cluster::new(s, name),
            in_memory,
            data_dir: "/data/etcd",
            voters: Vec::new(),
            made: 0,
        };
        floor.voters = (0..3).map(|_| floor.name_one()).collect();
        floor.service(&names::client_service(name), json!({"floor": name}), false).map(|()| floor)
    }
}

impl Operator for Floor {
    fn found(s: &Scenario, name: &str, in_memory: bool) -> Result<Self> {
        let floor = Self::planned(s, name, in_memory)?;
        floor.voters.iter().try_for_each(|member| floor.make(member, &floor.voters, "new"))?;
        floor.serves().map(|()| floor)
    }

    fn resize(&mut self, voters: usize) -> Result<()> {
        for _ in self.voters.len()..voters {
            self.join()?;
        }
        for _ in voters..self.voters.len() {
            let (member, id) = self.take_follower()?;
            self.remove(id)?;
            member.delete_pod()?;
        }
        self.serves()
    }

    fn roll(&mut self) -> Result<()> {
        self.in_turn(|member| {
            self.take_down(member)?;
            self.start(member, &self.voters, "existing")
        })
    }

    fn lose_one(&mut self, has_volume: bool) -> Result<()> {
        let (member, id) = self.take_follower()?;
        if has_volume {
            member.wipe()?;
        }
        member.delete_pod()?;
        self.remove(id)?;
        self.join()?;
        self.serves()
    }

    /// etcd reads CA files only as it starts, so trusting, switching and dropping take a restart each.
    fn rotate(&mut self, _: &Writer) -> Result<()> {
        (0..3).try_for_each(|_| self.roll())
    }

    fn rest(&self) -> Result<()> {
        let is_bare = |pods: Vec<String>| {
            (pods.len() == self.voters.len()).then_some(()).context("a Pod is left")
        };
        soon(|| is_bare(self.cluster.api.names(PODS, &format!("floor={}", self.cluster.name))?))
    }

    fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    fn stop(self) -> Result<()> {
        self.voters.iter().try_for_each(Member::delete_pod)?;
        self.cluster.api.none_left(PODS, &format!("floor={}", self.cluster.name))
    }
}
