//! The kube-apiservers that keep their data in the cluster, and so whether there is an API at all.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::names;

use super::{Home, Setting};
use crate::{
    Millis,
    scheduler::NodeState,
    world::{Actor, World},
};

const LOOPBACK: &str = "127.0.0.1";

pub struct ApiServer {
    pub node: usize,
    /// Where its list leads.
    pub homes: Vec<Home>,
    list: Vec<String>,
    ca_file: Option<String>,
    /// Until then it restarts.
    back_at: Millis,
    /// The last order that its agent carried out.
    obeyed: Option<MicroTime>,
    pub(super) mirror: quorate_planner::ApiServer,
}

impl ApiServer {
    fn point_at(&mut self, list: Vec<String>) {
        let home = |url: &String| match names::host_and_port(url)? {
            (LOOPBACK, port) => Some(Home { node: self.node, port }),
            (host, port) => Home::at(host, port),
        };
        self.homes = list.iter().filter_map(home).collect();
        self.list = list;
    }
}

impl World {
    /// One beside each member that runs already, which lists that member alone.
    pub(super) fn start_api_servers(&mut self, count: usize) {
        let has_spare = self.site.setting == Setting::Adoption && self.dice.percent(30);
        for node in 0..count + usize::from(has_spare) {
            let list = vec![names::url(LOOPBACK, names::CLIENT_PORT)];
            let (name, etcd_servers) = (self.nodes[node].name.clone(), list.clone());
            let mirror = quorate_planner::ApiServer {
                node: name,
                etcd_servers,
                ca_file: None,
                ready: false,
            };
            let (homes, obeyed) = (Vec::new(), None);
            let mut server = ApiServer {
                node,
                homes,
                list: Vec::new(),
                ca_file: None,
                back_at: 0,
                obeyed,
                mirror,
            };
            server.point_at(list);
            self.site.api_servers.push(server);
        }
    }

    /// Whether it is up, and gets through to a member that is `good`.
    pub fn gets_through(&self, server: &ApiServer, good: impl Fn(&String) -> bool) -> bool {
        let is_open = |node: usize| {
            self.nodes[node].has_power() && self.nodes[node].state != NodeState::Isolated
        };
        let mut homes = server.homes.iter().filter(|home| is_open(home.node));
        is_open(server.node)
            && self.now >= server.back_at
            && homes.any(|home| self.listener(*home).is_some_and(&good))
    }

    fn is_serving(&self, server: &ApiServer) -> bool {
        self.gets_through(server, |name| self.etcd.serves(name) == self.witness.log)
    }

    /// A cluster that has no API server of its own is managed through another etcd's.
    pub fn has_api(&self) -> bool {
        let servers = &self.site.api_servers;
        servers.is_empty() || servers.iter().any(|server| self.is_serving(server))
    }

    /// The kubelets report on their API servers.
    pub(super) fn update_mirrors(&mut self) {
        for index in 0..self.site.api_servers.len() {
            let server = &self.site.api_servers[index];
            if self.nodes[server.node].reaches_api() {
                let ready = self.is_serving(server);
                let ApiServer { mirror, list, ca_file, .. } = &mut self.site.api_servers[index];
                if (mirror.ready, &mirror.etcd_servers, &mirror.ca_file) != (ready, list, ca_file) {
                    mirror.ca_file.clone_from(ca_file);
                    (mirror.ready, mirror.etcd_servers) = (ready, list.clone());
                    self.wake(Actor::Leader);
                }
            }
        }
    }

    /// An agent carries out each order once, and only for a list that is published.
    pub fn redirect_api_server(&mut self) -> Option<()> {
        let cluster = self.api.cluster.clone();
        cluster.static_pods().filter(|it| it.manage_api_servers && !cluster.spec.paused)?;
        let order = quorate_planner::ledger(&cluster).api_server.as_ref()?;
        let published = cluster.status.as_ref()?.endpoints.as_ref()?.etcd_servers.as_ref()?;
        let index = self.site.api_servers.iter().position(|server| {
            server.mirror.node == order.node
                && self.nodes[server.node].reaches_api()
                && server.obeyed.as_ref() != Some(&order.since)
                && (server.list != order.etcd_servers
                    || (order.ca_file.is_some() && server.ca_file != order.ca_file))
                && order.etcd_servers.iter().all(|url| published.split(',').any(|it| it == url))
        })?;
        let (before, delay) = (self.api_stands(), self.dice.within(1000..12_000));
        note!(self, "the API server on {} restarts with {:?}", order.node, order.etcd_servers);
        let server = &mut self.site.api_servers[index];
        server.point_at(order.etcd_servers.clone());
        server.ca_file = order.ca_file.clone().or(server.ca_file.take());
        (server.back_at, server.obeyed) = (self.now + delay, Some(order.since.clone()));
        self.judge_api_restart(before, index);
        self.wake(Actor::Kubelet);
        self.after(delay, |world| world.wake(Actor::Kubelet));
        Some(())
    }

    pub fn has_untrusting_api_server(&self) -> bool {
        let mut serving = self.site.api_servers.iter().filter(|server| self.is_serving(server));
        serving.any(|server| server.ca_file != Some(self.keyring.ca_file()))
    }

    /// No agent can, on a node that is dead or has no member, or for a server that is not managed.
    pub fn give_ca_by_hand(&mut self, advice: &str) {
        let is_named = |it: &&mut ApiServer| advice.contains(&format!(" {} ", it.mirror.node));
        for server in self.site.api_servers.iter_mut().filter(is_named) {
            server.ca_file = Some(self.keyring.ca_file());
            server.mirror.ca_file.clone_from(&server.ca_file);
        }
    }

    /// Without an API nothing can mend the lists, so a person does.
    pub(super) fn point_api_servers_by_hand(&mut self) {
        let serving =
            self.etcd.servers.keys().filter(|it| self.etcd.serves(it) == self.witness.log);
        let homes = serving.filter_map(|name| self.site.homes.get(name));
        let mut list: Vec<_> = homes.map(|home| home.endpoint().client_url()).collect();
        list.sort();
        if list.is_empty() {
            return;
        }
        note!(self, "a person points the API servers at {list:?}");
        self.count("work", "API servers mended by hand");
        let live = self.nodes.iter().position(|node| node.state == NodeState::Up);
        if let Some(node) =
            live.filter(|_| self.site.api_servers.iter().all(|it| self.nodes[it.node].is_gone()))
        {
            let server = &mut self.site.api_servers[0];
            (server.node, server.mirror.node) = (node, self.nodes[node].name.clone());
        }
        self.site.api_servers.iter_mut().for_each(|server| server.point_at(list.clone()));
        self.wake(Actor::Kubelet);
    }
}
