//! An adopted etcd that has settled goes back to kubeadm, under the same invariants.

use quorate_core::{condition, kubeadm};

use crate::{Millis, world::World};

pub const RELEASED: &str = "released to kubeadm";

const DEADLINE: Millis = 1_200_000;
const STRIDE: Millis = 5000;

impl World {
    pub fn release_to_kubeadm(&mut self) {
        note!(self, "a person releases it");
        self.edit_spec(|spec| spec.bootstrap.adopt.iter_mut().for_each(|it| it.release = true));
        self.weather.mishaps = self.dice.one_of([0, 20, 50]);
        let deadline = self.now + DEADLINE;
        while self.violation.is_none() && !self.api.ledger().released {
            self.run_until(self.now + STRIDE);
            self.write_as_client();
            let ready = condition::find(&self.api.ledger().conditions, condition::READY);
            // It asks a person for a node, another member or an API server's list.
            let is_blocked = |reason| {
                reason == "ReleaseBlocked"
                    || (reason == "APIServerDepends" && !self.manages_api_servers())
            };
            if ready.is_some_and(|ready| is_blocked(ready.reason.as_str())) {
                return self.count("work", "releases that were blocked");
            }
            if self.now > deadline {
                let says = ready.map_or("nothing", |ready| &ready.message);
                return self.fail(format!("the release is stuck. Status says: {says}"));
            }
        }
        match self.lack_of_release() {
            Some(lack) if self.violation.is_none() => self.fail(lack.to_owned()),
            _ => self.count("ending", RELEASED),
        }
    }

    fn manages_api_servers(&self) -> bool {
        self.api.cluster.static_pods().is_some_and(|it| it.manage_api_servers)
    }

    fn lack_of_release(&self) -> Option<&'static str> {
        let manages = self.manages_api_servers();
        self.api.ledger().members.iter().find_map(|member| {
            let (name, home) = (&member.name, self.site.homes[&member.name]);
            let beside = self.site.api_servers.iter().find(|it| manages && it.node == home.node);
            let own = [kubeadm::local_url(&home.endpoint())];
            if self.etcd.serves(name) != self.witness.log {
                Some("a released member does not serve")
            } else if !self.sandboxes[name].pod.is_foreign() {
                Some("a released member runs the launcher")
            } else if beside.is_some_and(|server| server.mirror.etcd_servers != own) {
                Some("an API server is not back at its own member")
            } else {
                None
            }
        })
    }
}
