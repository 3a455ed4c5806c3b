//! How the voters are spread over nodes and zones, and what would be better.

use std::cmp::Reverse;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Ledger, MemberRecord, Problem};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Placement {
    /// Move a voter that shares a node or a zone, once a better place has been free for healing.grace. Its replacement joins first.
    pub rebalance: bool,
    /// The zone that should hold the leader, while it has a healthy voter.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub leader_zone: Option<String>,
}

impl Default for Placement {
    fn default() -> Self {
        Self { rebalance: true, leader_zone: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tolerance {
    /// How many nodes can fail, whichever they are, before the cluster stops.
    pub nodes: usize,
    /// The same for zones. Unset if a voter's node has no topology.kubernetes.io/zone label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zones: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Spot {
    /// The name of the Node.
    pub node: String,
    /// Its zone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rebalance {
    /// Since when a better place has been free, or when the last move was given up.
    pub since: MicroTime,
    /// How many moves in a row have failed. Each doubles the wait for the next.
    #[serde(default)]
    pub failures: u32,
    /// What the last move ran into, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
    /// The move that is under way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moving: Option<Move>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    /// The voter that is being replaced.
    pub member: String,
    /// Where its replacement goes.
    pub to: Destination,
    /// The voters for which that is better, itself included.
    pub voters: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Destination {
    /// The zone of the node. Unset, the node has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// The nodes that would be no better.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub avoid_nodes: Vec<String>,
}

/// One voter's place among the others.
pub struct Crowd {
    own: Spot,
    others: Vec<Spot>,
}

impl Crowd {
    /// `None` unless `member` votes, and each voter's node is known.
    pub fn around(ledger: &Ledger, member: &str) -> Option<Self> {
        let spot = |voter: &MemberRecord| {
            Some(Spot { node: voter.node.clone()?, zone: voter.zone.clone() })
        };
        let others = ledger.own_voters().filter(|voter| voter.name != member);
        let own = spot(ledger.own_voters().find(|voter| voter.name == member)?)?;
        Some(Self { own, others: others.map(spot).collect::<Option<_>>()? })
    }

    /// How many other voters are in the zone, and on the node.
    fn neighbours(&self, node: &str, zone: Option<&str>) -> (usize, usize) {
        let in_zone = self.others.iter().filter(|other| other.zone.as_deref() == zone).count();
        (in_zone, self.others.iter().filter(|other| other.node == node).count())
    }

    /// How many fewer voters would share its zone, and its node, after a move there. `None` unless
    /// one of the two falls and neither rises, so that no series of moves can come full circle.
    pub fn gain(&self, node: &str, zone: Option<&str>) -> Option<(usize, usize)> {
        // A node with no label may be in any zone.
        if zone.is_some() != self.own.zone.is_some() || node == self.own.node {
            return None;
        }
        let here = self.neighbours(&self.own.node, self.own.zone.as_deref());
        let there = self.neighbours(node, zone);
        Some((here.0.checked_sub(there.0)?, here.1.checked_sub(there.1)?))
            .filter(|gain| *gain != (0, 0))
    }

    /// Of each zone, the spot that gains most. The names break a tie, so that the answer holds still.
    pub fn best_of(&self, mut spots: Vec<Spot>) -> Vec<Spot> {
        const MOST: usize = 8;
        let gain = |spot: &Spot| self.gain(&spot.node, spot.zone.as_deref());
        spots.retain(|spot| gain(spot).is_some());
        spots
            .sort_by_cached_key(|spot| (spot.zone.clone(), Reverse(gain(spot)), spot.node.clone()));
        spots.dedup_by(|a, b| a.zone == b.zone);
        spots.sort_by_key(|spot| Reverse(gain(spot)));
        spots.truncate(MOST);
        spots
    }

    /// Any node that is as good as `spot`, so that one full node does not stop the move.
    pub fn destination(&self, spot: &Spot) -> Destination {
        let on = |node: &str| self.neighbours(node, None).1;
        let worse = self.others.iter().filter(|other| on(&other.node) > on(&spot.node));
        let mut avoid_nodes: Vec<_> = worse.map(|other| other.node.clone()).collect();
        avoid_nodes.sort();
        avoid_nodes.dedup();
        Destination { zone: spot.zone.clone(), avoid_nodes }
    }
}

impl Ledger {
    pub fn moving(&self) -> Option<&Move> {
        self.rebalance.as_ref()?.moving.as_ref()
    }
}
