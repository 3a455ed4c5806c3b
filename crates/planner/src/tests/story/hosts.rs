//! Stories of static pods and of old members. A host's name is also its address, and stands for the
//! member on it.

use super::*;

const HOSTS: [&str; 5] = ["a", "b", "c", "d", "e"];

/// A cluster of static pods that has just been applied, with as many nodes as replicas.
pub fn on_nodes(count: usize) -> Story {
    let mut story = Story::new(count).spec(|spec| spec.static_pods = Some(StaticPods::default()));
    story.cluster.metadata.namespace = Some(names::SYSTEM_NAMESPACE.into());
    HOSTS.into_iter().take(count).fold(story, Story::spare)
}

/// Static pods that have met their spec.
pub fn static_voters(count: usize) -> Story {
    on_nodes(count).settled()
}

/// kubeadm's etcd, and a cluster that has just been applied to adopt it.
pub fn kubeadm(count: usize) -> Story {
    let story = on_nodes(count).spec(|spec| spec.bootstrap.adopt = Some(Adopt::default()));
    story.with_running_etcd(count)
}

/// Someone else's etcd, and a cluster of Pods that has just been applied to join it.
pub fn beside_old(count: usize, replicas: usize) -> Story {
    let join = Join { endpoints: vec![url("a")], complete: false };
    Story::new(replicas).spec(|spec| spec.bootstrap.join = Some(join)).with_running_etcd(count)
}

pub fn url(host: &str) -> String {
    names::url(host, names::CLIENT_PORT)
}

fn peer_url(host: &str) -> PeerUrl {
    PeerUrl(names::url(host, names::PEER_PORT))
}

pub(super) fn client_url(entry: &Listed) -> Option<(MemberId, String)> {
    Some((entry.id, url(names::host_and_port(&entry.peer_urls.first()?.0)?.0)))
}

impl Story {
    /// The name of the member on this host, or else `name` itself.
    pub fn named(&self, name: &str) -> String {
        let mut records = self.ledger().members.iter();
        let placed = records.find(|it| it.place.endpoint().is_some_and(|at| at.host == name));
        placed.map_or(name, |record| &record.name).to_owned()
    }

    pub(super) fn id_at(&self, host: &str) -> MemberId {
        let entry = self.list.iter().find(|entry| entry.peer_urls.contains(&peer_url(host)));
        entry.map_or(id(host), |entry| entry.id)
    }

    /// A member that comes with no first start is kubeadm's.
    pub(super) fn place(&mut self, name: &str, spec: EtcdMemberSpec, assignment: &Assignment) {
        let order = assignment.order.as_ref().unwrap();
        let member = self.object(name);
        member.spec = spec;
        let runtime = member.status.as_mut().unwrap().runtime.as_mut().unwrap();
        (runtime.size, runtime.lacks_launcher) = (None, order.first_start.is_none());
        runtime.revision = order.first_start.as_ref().map(|_| order.config.revision());
    }

    fn with_running_etcd(self, count: usize) -> Self {
        let hosts = HOSTS.into_iter().take(count);
        hosts.fold(self, |story, host| story.listed_at(host, Role::Voter).up(host))
    }

    /// Someone else adds or promotes a member on this host.
    pub fn listed_at(self, host: &str, role: Role) -> Self {
        let mut story = self.unlisted(host);
        story.list.push(Listed { id: id(host), peer_urls: vec![peer_url(host)], role });
        story
    }

    /// Another cluster, of one member on this host, takes the place of the old one.
    pub fn rebuilt_at(mut self, host: &str) -> Self {
        self.cluster_id.0 += 1;
        let url = self.members.get(host).map_or(peer_url(host), |it| it.spec.peer_url.clone());
        let id =
            if self.members.contains_key(host) { id(host) } else { MemberId(self.cluster_id.0) };
        self.list = vec![Listed { id, peer_urls: vec![url], role: Role::Voter }];
        self.up(host)
    }

    /// The hosts that etcd lists, sorted.
    pub fn listed_hosts(&self) -> Vec<&'static str> {
        let is_listed = |host| self.list.iter().any(|it| it.peer_urls.contains(&peer_url(host)));
        HOSTS.into_iter().filter(|host| is_listed(host)).collect()
    }

    pub fn spare(mut self, name: &str) -> Self {
        let (name, address) = (name.into(), Some(name.into()));
        let node = Node { name, address, zone: None, selected: true, ready: true, cordoned: false };
        self.hosts.nodes.push(node);
        self
    }

    pub fn node(mut self, name: &str, change: impl FnOnce(&mut Node)) -> Self {
        change(self.hosts.nodes.iter_mut().find(|node| node.name == name).unwrap());
        self
    }

    pub fn agentless(mut self, node: &str) -> Self {
        self.hosts.agentless.insert(node.into(), "install one".into());
        self
    }

    pub fn without_static_pod_rights(mut self) -> Self {
        self.hosts.is_partial = true;
        self
    }

    /// The static pod of an earlier namesake runs on this node.
    pub fn left_on(mut self, node: &str, incarnation: &str) -> Self {
        self.hosts.remains.push(crate::Remains {
            member: format!("old-{node}"),
            incarnation: incarnation.into(),
            node: node.into(),
            is_adopted: false,
        });
        self
    }

    pub fn dead(self, node: &str) -> Self {
        self.down(node).node(node, |it| it.ready = false)
    }

    pub fn node_deleted(mut self, name: &str) -> Self {
        self.hosts.nodes.retain(|node| node.name != name);
        self
    }

    pub fn uncertified(mut self, name: &str) -> Self {
        self.object(name).status.as_mut().unwrap().certificate = None;
        self
    }

    /// Its agent reports these flags of kubeadm's manifest.
    pub fn own_args(self, node: &str, flags: &[&str]) -> Self {
        self.runtime(node, |it| it.own_args = Some(flags.iter().map(|&it| it.into()).collect()))
    }

    /// The node's kube-apiserver is ready, and lists these hosts.
    pub fn api_server(mut self, node: &str, hosts: &[&str]) -> Self {
        let etcd_servers = hosts.iter().map(|host| url(host)).collect();
        self.hosts.api_servers.retain(|server| server.node != node);
        self.hosts.api_servers.push(ApiServer {
            node: node.into(),
            etcd_servers,
            ca_file: None,
            ready: true,
        });
        self
    }

    pub fn api_server_unready(mut self, node: &str) -> Self {
        let servers = self.hosts.api_servers.iter_mut().filter(|server| server.node == node);
        servers.for_each(|server| server.ready = false);
        self
    }

    pub fn api_server_trusts(mut self, node: &str, file: &str) -> Self {
        let servers = self.hosts.api_servers.iter_mut().filter(|server| server.node == node);
        servers.for_each(|server| server.ca_file = Some(file.into()));
        self
    }

    pub fn managing(self) -> Self {
        self.spec(|spec| spec.static_pods.as_mut().unwrap().manage_api_servers = true)
    }

    pub fn complete(self) -> Self {
        self.spec(|spec| spec.bootstrap.join.as_mut().unwrap().complete = true)
    }

    /// Its guard Pod is evicted for the order with this serial.
    pub fn yielded(mut self, name: &str, serial: u64) -> Self {
        let name = self.named(name);
        let budget = self.cluster.status.as_mut().unwrap().budget.as_mut().unwrap();
        budget.yielded.insert(name, serial);
        self
    }

    /// Every order is carried out, where the node is alive.
    fn obeyed(mut self) -> Self {
        forecast::world::restart_api_server(&self.cluster, &mut self.hosts);
        self.members.clone().iter().fold(self, |story, (name, member)| story.obey(name, member))
    }

    fn obey(self, name: &str, member: &EtcdMember) -> Self {
        let (order, runtime) = (member.order().unwrap(), member.runtime().unwrap());
        let (host, start) = (member.spec.address.as_deref().unwrap_or(name), &order.first_start);
        let stays = runtime.loss.is_some()
            || start.as_ref().is_some_and(|start| start.permit.is_none())
            || (runtime.lacks_launcher && order.interruption != Some(Interruption::Restart));
        let hands_back =
            order.config.hands_back() && order.interruption == Some(Interruption::Restart);
        let is_done = self.servers.contains_key(host)
            && (runtime.handed_back || !hands_back)
            && runtime.revision == Some(order.config.revision());
        let is_static = member.spec.node.is_some();
        match order.action {
            Action::Evict if is_static => self.yielded(name, order.serial),
            _ if is_static && self.hosts.node(host).is_none_or(|node| !node.ready) => self,
            Action::Run if stays || is_done => self,
            Action::Run => {
                let founds = start.as_ref().is_some_and(|start| start.token.is_some());
                let story = match founds {
                    true if self.ledger().rebuilding().is_some() => self.rebuilt_at(host),
                    true => self.listed_at(host, Role::Voter),
                    false => self,
                };
                story.up(host).runtime(name, |it| {
                    (it.pod, it.lacks_launcher, it.handed_back) =
                        (PodState::Running, false, hands_back);
                    it.revision = Some(order.config.revision());
                })
            }
            Action::Evict | Action::Stop => self.pod_gone(host),
            Action::SetAside | Action::DeleteData => {
                self.pod_gone(host).runtime(name, |it| it.released = true)
            }
        }
    }

    /// Goes on, with every order carried out, until the planner has no more steps.
    pub fn run(mut self) -> (Self, Vec<Step>) {
        let (mut steps, mut idle) = (Vec::new(), 0);
        for _ in 0..400 {
            idle += 1;
            if let Decision::Step(step) = self.plan().decision {
                steps.push(step);
                idle = 0;
            } else if idle > 4 {
                return (self, steps);
            }
            self = self.round().obeyed().after(2);
        }
        panic!("the steps never end: {steps:?}");
    }

    #[track_caller]
    pub fn settled(self) -> Self {
        let (story, _) = self.run();
        assert_eq!(story.plan().decision, Decision::Settled);
        story
    }
}
