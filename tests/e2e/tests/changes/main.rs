//! Planned changes to a cluster of Pods, one at a time, under writers that must see no outage.

mod certificates;
mod drains;
mod rollouts;
mod space;

/// The stops and the one move of leadership in a rollout of three members.
const ROLLOUT: usize = 4;
