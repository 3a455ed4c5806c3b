//! What endpoint-publisher and pdb-manager do for static pods: the roster and the guards.

use std::collections::BTreeMap;

use quorate_core::{EndpointsStatus, Role};
use quorate_endpoint_publisher::Roster;
use quorate_launcher::Permit;
use quorate_pdb_manager::{Duty, GuardFacts, GuardPod, GuardStep, Standing, decide_guard};

use crate::{
    api::{Objects, Pod, is_current},
    cache::Object,
    world::{Actor, World},
};

impl World {
    pub(super) fn publish_roster(&mut self, seen: &Objects) -> Option<()> {
        let was =
            seen.cluster.status.as_ref().and_then(|all| all.endpoints.clone()).unwrap_or_default();
        let objects: Vec<_> = seen.own_members().map(|(_, member)| &**member).collect();
        let Roster { etcd_servers, backends } = Roster::of(&seen.cluster, &objects);
        let members = backends.map(|all| all.into_iter().map(|it| it.member).collect());
        let members: Vec<_> = members.unwrap_or_else(|| was.members.clone());
        members
            .iter()
            .filter(|it| !was.members.contains(it))
            .for_each(|it| self.check_published(it));
        let status = EndpointsStatus { etcd_servers, members, ..Default::default() };
        if status != was {
            self.report(Actor::Publisher, &seen.cluster, |all| all.endpoints = Some(status))?;
        }
        Some(())
    }

    /// Returns the guards that have yielded. A guard has its member's name here.
    pub(super) fn keep_guards(&mut self, seen: &Objects) -> Option<BTreeMap<String, u64>> {
        const ME: Actor = Actor::Budgeter;
        let mut yielded = BTreeMap::new();
        for (name, member) in seen.own_members().filter(|(_, it)| it.spec.node.is_some()) {
            let pod = seen.pods.get(name);
            let facts = GuardFacts {
                paused: seen.cluster.spec.paused,
                duty: Duty::of(&seen.cluster, member),
                standing: pod.map_or(Standing::Absent, |_| Standing::Intact),
                pod: GuardPod {
                    ready: pod.is_some_and(|pod| pod.status.ready),
                    terminating: pod.is_some_and(|pod| pod.terminating),
                    ..GuardPod::default()
                },
            };
            yielded.extend(facts.yielded().map(|serial| (name.clone(), serial)));
            let step = decide_guard(&facts);
            let is_fresh = pod.is_some_and(|pod| is_current(&self.api.pods, name, pod));
            let is_due = match step {
                GuardStep::Keep | GuardStep::Relabel => continue,
                GuardStep::Create => !self.api.pods.contains_key(name),
                GuardStep::Evict => is_fresh && pod.is_some_and(|pod| self.may_evict(pod)),
                GuardStep::Delete => is_fresh,
            };
            let Some(order) = member.order().filter(|_| is_due) else {
                self.wake_at(ME, self.now + 2000);
                continue;
            };
            self.attempt(ME, |world| {
                note!(world, "pdb-manager: {step:?} the guard of {name}");
                if step == GuardStep::Create {
                    let guard = Pod::new(
                        world.unique(),
                        Some(member),
                        order,
                        Some(Role::Voter),
                        Permit::Withheld,
                    );
                    world.put_pod(name, Some(guard));
                } else {
                    world.edit_pod(name, |pod| pod.terminating = true);
                }
                Some(())
            })?;
            self.cache_reply(ME, Object::Pod(name));
        }
        Some(yielded)
    }
}
