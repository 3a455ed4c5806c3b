//! What runs from a manifest on a node: static members, kubeadm's, old ones, and API servers.

mod api_server;
mod faults;
mod manifests;
mod recover;
pub mod release;

use std::{collections::BTreeMap, rc::Rc, sync::LazyLock};

pub use api_server::ApiServer;
use manifests::Files;
use quorate_core::{
    Adopt, Endpoint, EtcdCluster, EtcdClusterSpec, Join, Ledger, Medium, MemberId, PeerUrl, Ports,
    StaticPods, names,
};
use quorate_planner::{Hosts, Remains, Target};
use quorate_static_pod_agent as agent;

use crate::{
    api::Pod,
    etcd::Seat,
    kubelet::{Disk, Sandbox},
    scheduler::{NOT_READY, NodeState},
    world::World,
};

/// The client port of static pods that join an etcd, which may be on the same nodes.
const OTHER_PORT: u16 = 3379;

/// How a run's cluster begins, and what its members are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Setting {
    #[default]
    Pods,
    StaticPods,
    Adoption,
    JoinAsPods,
    JoinAsStaticPods,
}

impl Setting {
    pub fn of(seed: u64) -> Self {
        match seed % 20 {
            15 => Self::StaticPods,
            16 | 17 => Self::Adoption,
            18 => Self::JoinAsPods,
            19 => Self::JoinAsStaticPods,
            _ => Self::Pods,
        }
    }
}

/// A node and a client port. The peer port is the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Home {
    pub node: usize,
    port: u16,
}

#[derive(Default)]
pub struct Site {
    pub setting: Setting,
    /// By member name, of each that is not an ordinary Pod. So are the IDs and the archives.
    pub homes: BTreeMap<String, Home>,
    pub ids: BTreeMap<String, MemberId>,
    /// The data that agents have set aside.
    pub archives: BTreeMap<String, Disk>,
    /// The static pods that ran on when their EtcdCluster was deleted.
    pub outlived: Vec<String>,
    /// By node.
    pub files: BTreeMap<usize, Files>,
    /// The old members of a joined etcd.
    pub old: Vec<String>,
    pub api_servers: Vec<ApiServer>,
}

impl Site {
    /// The paths that the agents put into their manifests. Nothing opens them.
    pub fn agent_home(&self) -> &'static agent::Home {
        static HOMES: LazyLock<[agent::Home; 2]> = LazyLock::new(|| {
            let host = agent::Host {
                manifest_dir: "/manifests".into(),
                state_dir: "/state".into(),
                kubeadm_data_dir: "/etcd".into(),
                pki_dir: "/pki".into(),
                launcher: "/launcher".into(),
            };
            [false, true].map(|kubeadm| host.home("c", kubeadm).expect("a plain name"))
        });
        &HOMES[usize::from(self.setting == Setting::Adoption)]
    }
}

impl Home {
    pub fn endpoint(self) -> Endpoint {
        Endpoint::new(&address(self.node), ports(self.port))
    }

    fn at(host: &str, port: u16) -> Option<Self> {
        Some(Self { node: host.strip_prefix("10.0.0.")?.parse().ok()?, port })
    }
}

fn address(node: usize) -> String {
    format!("10.0.0.{node}")
}

fn ports(client: u16) -> Ports {
    Ports { client, peer: client + 1, metrics: client + 2 }
}

impl Setting {
    pub fn shape(self, spec: &mut EtcdClusterSpec) {
        let endpoints = vec![Home { node: 0, port: names::CLIENT_PORT }.endpoint().client_url()];
        let on = |port| Some(StaticPods { ports: ports(port), ..StaticPods::default() });
        let join = Some(Join { endpoints, complete: false });
        match self {
            Self::Pods => return,
            Self::StaticPods => spec.static_pods = on(OTHER_PORT),
            Self::Adoption => {
                (spec.static_pods, spec.bootstrap.adopt) =
                    (on(names::CLIENT_PORT), Some(Adopt::default()))
            }
            Self::JoinAsPods => spec.bootstrap.join = join,
            Self::JoinAsStaticPods => {
                (spec.static_pods, spec.bootstrap.join) = (on(OTHER_PORT), join)
            }
        }
        spec.storage.medium = Medium::Disk;
    }
}

impl World {
    /// Makes what is there before the EtcdCluster is.
    pub fn build_site(&mut self) {
        let (setting, replicas) = (self.site.setting, self.api.cluster.spec.target());
        let running = match setting {
            Setting::Pods => return,
            Setting::StaticPods => 0,
            Setting::Adoption => replicas,
            Setting::JoinAsPods | Setting::JoinAsStaticPods => self.dice.one_of([1, 3, 3]),
        };
        note!(self, "{setting:?}, beside {running} that run");
        for node in self.nodes.iter_mut().skip(replicas) {
            node.selected = self.dice.percent(50);
        }
        self.etcd.lists_client_urls = self.api.cluster.spec.bootstrap.join.is_some();
        self.start_running_etcd(running);
        if self.is_static() {
            self.start_api_servers(running);
            if self.dice.percent(75) {
                self.manage_api_servers(true);
            }
        }
        if self.dice.percent(25) {
            self.complete_join();
        }
    }

    fn start_running_etcd(&mut self, count: usize) -> Option<()> {
        let homes = (0..count).map(|node| Home { node, port: names::CLIENT_PORT });
        let peers: Vec<_> = homes.clone().map(|home| home.endpoint().peer_url).collect();
        let pod = Rc::new(Pod::foreign(self.api.cluster.spec.member_config()));
        for (home, url) in homes.zip(&peers) {
            let (name, store) = (names::external_member(url), self.etcd.found("old", &peers, url));
            let disk = Disk { store, ..Disk::default() };
            self.site.ids.insert(name.clone(), self.etcd.stores[store?].id);
            self.site.homes.insert(name.clone(), home);
            self.disks.insert(name.clone(), disk);
            self.sandboxes.insert(name.clone(), Sandbox::new(home.node, &pod, 0));
            if self.site.setting == Setting::Adoption {
                self.site.files.insert(home.node, Files::of_kubeadm(&name, &url.0, pod.clone()));
            } else {
                self.site.old.push(name);
            }
            self.witness.log = Some(0);
        }
        self.run_manifests();
        Some(())
    }

    pub fn is_static(&self) -> bool {
        self.api.cluster.spec.static_pods.is_some()
    }

    pub fn is_complete(&self) -> bool {
        self.api.cluster.spec.bootstrap.join.as_ref().is_some_and(|join| join.complete)
    }

    /// The old members that etcd still lists.
    pub fn old_seats(&self) -> impl Iterator<Item = (&String, &Seat)> {
        self.site.old.iter().filter_map(|name| Some((name, self.seat_of(name)?)))
    }

    pub fn peer_url(&self, name: &str) -> PeerUrl {
        match self.site.homes.get(name) {
            Some(home) => home.endpoint().peer_url,
            None => names::peer_url(name, crate::world::NAMESPACE),
        }
    }

    /// The etcd that listens there.
    fn listener(&self, home: Home) -> Option<&String> {
        self.etcd.servers.keys().find(|name| self.site.homes.get(*name) == Some(&home))
    }

    /// The etcd that a probe of `target` gets through to.
    pub fn reached<'a>(&'a self, target: &Target<'a>) -> Option<&'a str> {
        let name = match target.pinned {
            true => self.listener(Home::at(target.address, target.port)?)?,
            false => target.name,
        };
        let sandbox = self.sandboxes.get(name)?;
        let is_there = target.pinned || sandbox.status.ip.as_deref() == Some(target.address);
        (is_there && !self.probes_blocked && self.nodes[sandbox.node].answers_probes())
            .then_some(name)
    }

    /// Notes where new records are. The model knows an adopted etcd by its record's name from now on.
    pub fn learn_places(&mut self, ledger: &Ledger) {
        fn rename<T>(table: &mut BTreeMap<String, T>, from: &str, to: &str) {
            let moved = table.remove(from);
            table.extend(moved.map(|it| (to.to_owned(), it)));
        }
        for record in ledger.members.iter().filter(|it| !it.is_external()) {
            let home = record.place.endpoint().and_then(|it| Home::at(&it.host, it.client_port));
            let name = &record.name;
            let Some(home) = home.filter(|_| !self.site.homes.contains_key(name)) else { continue };
            self.site.homes.insert(name.clone(), home);
            let known = self.site.ids.iter().find(|(_, id)| Some(**id) == record.id);
            if let Some(former) = known.map(|(former, _)| former.clone()) {
                rename(&mut self.site.ids, &former, name);
                let files = self.site.files.values_mut().filter(|files| files.member == former);
                files.for_each(|files| files.member.clone_from(name));
                rename(&mut self.disks, &former, name);
                rename(&mut self.sandboxes, &former, name);
                rename(&mut self.etcd.servers, &former, name);
                self.witness.had_data.extend(record.id.map(|id| (name.clone(), id)));
            }
        }
    }

    /// What the Node object says, which lags a fault.
    pub fn looks_ready(&self, node: usize) -> bool {
        let node = &self.nodes[node];
        node.reaches_api()
            || (node.state != NodeState::Deleted && self.now < node.since + NOT_READY)
    }

    pub fn census(&self, cluster: &EtcdCluster) -> Hosts {
        if !self.is_static() {
            return Hosts::default();
        }
        let exists = |node: &usize| self.nodes[*node].state != NodeState::Deleted;
        let node = |index: usize| quorate_planner::Node {
            name: self.nodes[index].name.clone(),
            address: Some(address(index)),
            zone: self.zone(index).map(str::to_owned),
            selected: self.nodes[index].selected,
            ready: self.looks_ready(index),
            cordoned: self.nodes[index].cordoned,
        };
        let servers = self.site.api_servers.iter().filter(|server| exists(&server.node));
        let mirror = |(node, files): (&usize, &Files)| {
            self.sandboxes.get(&files.member).filter(|_| exists(node))?;
            let identity = &files.disk.manifest.as_ref()?.with_launcher()?.identity;
            Some(Remains {
                member: identity.member.clone(),
                incarnation: identity.incarnation.clone(),
                node: self.nodes[*node].name.clone(),
                is_adopted: self.site.setting == Setting::Adoption,
            })
        };
        let remains = Remains::selector(cluster).map(|_| self.site.files.iter().filter_map(mirror));
        Hosts {
            remains: remains.into_iter().flatten().collect(),
            nodes: (0..self.nodes.len()).filter(exists).map(node).collect(),
            api_servers: servers.map(|server| server.mirror.clone()).collect(),
            ..Hosts::default()
        }
    }
}
