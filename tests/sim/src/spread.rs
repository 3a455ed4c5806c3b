//! Zones, the places that member-pods would offer, and whether the voters could be further apart.

use quorate_core::{Crowd, EtcdCluster, Spot};

use crate::{scheduler::NodeState, site::Setting, world::World};

impl World {
    pub fn zone(&self, node: usize) -> Option<&'static str> {
        node.checked_rem(self.zones).map(|zone| ["a", "b", "c"][zone])
    }

    pub fn better_spots(&self, cluster: &EtcdCluster, member: &str) -> Option<Vec<Spot>> {
        let crowd = Crowd::around(quorate_planner::ledger(cluster), member)?;
        let is_better = |index: &usize| {
            let node = &self.nodes[*index];
            crowd.gain(&node.name, self.zone(*index)).is_some()
                && self.looks_ready(*index)
                && !node.cordoned
        };
        let spot = |index: usize| Spot {
            node: self.nodes[index].name.clone(),
            zone: self.zone(index).map(str::to_owned),
        };
        let spots = (0..self.nodes.len()).filter(is_better).map(spot).collect();
        cluster.spec.pod_template.node_selector.is_empty().then(|| crowd.best_of(spots))
    }

    /// By brute force: no voter could go to another node and leave fewer pairs in one zone or on one
    /// node, without making more of the other.
    pub fn is_spread_at_best(&self) -> bool {
        let ledger = self.api.ledger();
        let is_directed =
            self.api.cluster.spec.static_pods.as_ref().is_none_or(|pods| pods.manage_api_servers);
        let has_failed = ledger.rebalance.as_ref().is_some_and(|rebalance| rebalance.failures > 0);
        // A node may still hold the files of an earlier cluster.
        let is_tied = self.site.setting == Setting::Adoption
            || !is_directed
            || (self.is_static() && has_failed);
        if is_tied || self.old_seats().next().is_some() {
            return true;
        }
        let homes: Vec<_> = ledger
            .own_voters()
            .filter_map(|voter| Some(self.sandboxes.get(&voter.name)?.node))
            .collect();
        let pairs = |homes: &[usize]| {
            let all = || homes.iter().flat_map(|a| homes.iter().map(move |b| (*a, *b)));
            (
                all().filter(|(a, b)| self.zone(*a) == self.zone(*b)).count(),
                all().filter(|(a, b)| a == b).count(),
            )
        };
        let is_open = |index: &usize| {
            let node = &self.nodes[*index];
            let is_vacant = || {
                node.selected
                    && ledger.members.iter().all(|it| it.node.as_ref() != Some(&node.name))
            };
            node.state == NodeState::Up && (!self.is_static() || is_vacant())
        };
        let now = pairs(&homes);
        (0..self.nodes.len()).filter(is_open).all(|node| {
            (0..homes.len()).all(|voter| {
                let mut moved = homes.clone();
                moved[voter] = node;
                let then = pairs(&moved);
                then == now || then.0 > now.0 || then.1 > now.1
            })
        })
    }
}
