//! Faults of the network that take more than one node, or strike more than once.

use crate::{
    Millis,
    scheduler::NodeState,
    world::{Actor, World},
};

const FLAP: Millis = 6000;

impl World {
    pub(super) fn block_probes(&mut self) -> Option<()> {
        let duration = self.duration();
        self.probes_blocked = true;
        self.after(duration, |world| {
            world.probes_blocked = false;
            world.wake(Actor::Runner);
        });
        Some(())
    }

    pub(super) fn flap(&mut self) -> Option<()> {
        let (node, cut) =
            (self.busy_node()?, self.dice.one_of([NodeState::Isolated, NodeState::PeersCut]));
        for turn in 0..2 * self.dice.within(2..5) {
            let (from, to) =
                if turn % 2 == 0 { (NodeState::Up, cut) } else { (cut, NodeState::Up) };
            self.after(turn * FLAP, move |world| {
                if world.nodes[node].state == from {
                    world.set_node(node, to);
                    world.witness.harmed_at = world.now;
                }
            });
        }
        Some(())
    }

    /// For longer than the grace.
    pub(super) fn lose_zone(&mut self) -> Option<()> {
        let node = self.busy_node()?;
        let (zone, duration) = (self.zone(node)?, self.dice.within(30_000..90_000));
        for node in 0..self.nodes.len() {
            if self.zone(node) == Some(zone) && self.nodes[node].state == NodeState::Up {
                self.set_node(node, NodeState::Isolated);
                self.after(duration, move |world| world.set_node(node, NodeState::Up));
            }
        }
        Some(())
    }
}
