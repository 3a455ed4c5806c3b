//! The kube-apiservers that keep their data in the cluster, and so whether there is an API at all.

use quorate_core::names;
use quorate_static_pod_agent::{
    Trial, api_server as agent,
    manifest::Manifest,
    trial::{Answer, Stage},
};
use serde_json::json;

use super::{Home, Setting};
use crate::{
    Millis,
    scheduler::NodeState,
    world::{Actor, World},
};

const LOOPBACK: &str = "127.0.0.1";
const KUBEADM_CA: &str = "ca.crt";

pub struct ApiServer {
    pub node: usize,
    /// Where its list leads.
    pub homes: Vec<Home>,
    list: Vec<String>,
    ca_file: Option<String>,
    /// Until then it restarts.
    back_at: Millis,
    /// The last change that its agent made.
    trial: Option<Trial>,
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

    fn manifest(&self) -> String {
        let servers = format!("--etcd-servers={}", self.list.join(","));
        let ca_file = format!("--etcd-cafile={}", self.ca_file.as_deref().unwrap_or(KUBEADM_CA));
        json!({"kind": "Pod", "spec": {"containers": [{"command": ["kube-apiserver", servers, ca_file]}]}})
            .to_string()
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
            let (homes, trial) = (Vec::new(), None);
            let mut server = ApiServer {
                node,
                homes,
                list: Vec::new(),
                ca_file: None,
                back_at: 0,
                trial,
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

    /// An agent's own decision on the order for its API server.
    pub fn redirect_api_server(&mut self) -> Option<()> {
        let cluster = self.api.cluster.clone();
        let (index, order) =
            self.site.api_servers.iter().enumerate().find_map(|(index, server)| {
                let order = agent::order(&cluster, &server.mirror.node);
                Some((index, order.filter(|_| self.nodes[server.node].reaches_api())?))
            })?;
        let (server, now) = (&self.site.api_servers[index], self.timestamp(self.now));
        let (ca, last) = (order.ca_file.as_deref(), server.trial.as_ref());
        let trial =
            agent::ApiServer::parse(server.manifest())?.plan("c", order, ca, last, now).ok()??;
        let before = self.api_stands();
        self.restart_api_server(index, &trial.next);
        self.site.api_servers[index].trial = Some(trial);
        self.judge_api_restart(before, index);
        Some(())
    }

    fn restart_api_server(&mut self, index: usize, manifest: &str) -> Option<()> {
        let (manifest, delay) = (Manifest::parse(manifest)?, self.dice.within(1000..12_000));
        let server = &mut self.site.api_servers[index];
        server.point_at(manifest.flag("etcd-servers")?.split(',').map(str::to_owned).collect());
        server.ca_file = manifest.flag("etcd-cafile");
        server.back_at = self.now + delay;
        note!(self, "the API server on n{} restarts with {:?}", server.node, server.list);
        self.wake(Actor::Kubelet);
        self.after(delay, |world| world.wake(Actor::Kubelet));
        Some(())
    }

    pub(super) fn watch_api_server_trials(&mut self) {
        for index in 0..self.site.api_servers.len() {
            let server = &self.site.api_servers[index];
            let is_watched = |it: &&Trial| it.is_open() && self.nodes[server.node].has_kubelet();
            let Some(mut trial) = server.trial.as_ref().filter(is_watched).cloned() else {
                continue;
            };
            // It listens only once it has reached etcd.
            let answer = if self.is_serving(server) { Answer::Ready } else { Answer::Refused };
            let (current, replaced) = (server.manifest(), trial.stage == Stage::Replaced);
            let stage = self.advance_trial(&trial, Some(&current), replaced, answer);
            trial.stage = stage.unwrap_or(trial.stage);
            if trial.stage == Stage::Undoing {
                self.restart_api_server(index, &trial.previous);
                trial.stage = Stage::Undone;
            }
            self.site.api_servers[index].trial = stage.map(|_| trial);
        }
    }

    pub fn has_untrusting_api_server(&self) -> bool {
        let mut serving = self.site.api_servers.iter().filter(|server| self.is_serving(server));
        serving.any(|server| server.ca_file != self.keyring().map(|keyring| keyring.ca_file()))
    }

    /// No agent can, on a node that is dead or has no member, or for a server that is not managed.
    pub fn give_ca_by_hand(&mut self, advice: &str) {
        let is_named = |it: &&mut ApiServer| advice.contains(&format!(" {} ", it.mirror.node));
        let ca_file = self.keyring().map(|keyring| keyring.ca_file());
        for server in self.site.api_servers.iter_mut().filter(is_named) {
            server.ca_file.clone_from(&ca_file);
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
