//! endpoint-publisher and pdb-manager.

use quorate_core::{BudgetStatus, EndpointsStatus, Role};
use quorate_endpoint_publisher as publisher;
use quorate_pdb_manager::{self as pdb, Standing};

use crate::{
    cache::Object,
    world::{Actor, World},
};

impl World {
    pub fn run_publisher(&mut self) {
        self.publish();
    }

    fn publish(&mut self) -> Option<()> {
        const ME: Actor = Actor::Publisher;
        let seen = self.read_cache(ME);
        seen.cluster.incarnation().filter(|_| !seen.cluster.is_ending())?;
        if self.is_static() {
            return self.publish_roster(&seen);
        }
        let standing = if self.has_service { Standing::Intact } else { Standing::Absent };
        let facts = |(name, pod): (&String, &std::rc::Rc<crate::api::Pod>)| {
            let member = seen.members.get(name).map(|member| &**member);
            publisher::PodFacts::new(pod.serving, pod.terminating, member)
        };
        let decision = publisher::decide(&publisher::Facts {
            awaits_users: seen.cluster.awaits_users(),
            founded: seen.ledger().founded,
            paused: seen.cluster.spec.paused,
            service: standing,
            config_map: standing,
            pods: seen.own_pods().map(facts).collect(),
        });
        self.has_service |= decision.service == publisher::Step::Write;
        let mut members = Vec::new();
        for ((name, pod), serving) in seen.own_pods().zip(decision.serving) {
            if pod.serving != serving {
                self.attempt(ME, |world| {
                    world.api.pods.get(name).filter(|live| live.uid == pod.uid)?;
                    world.edit_pod(name, |pod| pod.serving = serving);
                    serving.then(|| world.check_published(name));
                    Some(())
                })?;
                self.cache_reply(ME, Object::Pod(name));
            }
            members.extend(serving.then(|| name.clone()));
        }
        let etcd_servers = self.has_service.then(|| "https://c-client.sim.svc:2379".to_owned());
        let status = EndpointsStatus { etcd_servers, members, ..Default::default() };
        let was = seen.cluster.status.as_ref().and_then(|all| all.endpoints.as_ref());
        if status != *was.unwrap_or(&EndpointsStatus::default()) {
            self.report(ME, &seen.cluster, |all| all.endpoints = Some(status))?;
        }
        Some(())
    }

    pub fn run_pdb_manager(&mut self) {
        self.keep_budget();
    }

    fn keep_budget(&mut self) -> Option<()> {
        const ME: Actor = Actor::Budgeter;
        let seen = self.read_cache(ME);
        seen.cluster.incarnation().filter(|_| !seen.cluster.is_ending())?;
        let labelled =
            seen.own_pods().filter(|(_, it)| !it.terminating && it.role == Some(Role::Voter));
        let mut facts = pdb::Facts::new(&seen.cluster, labelled.count());
        if let Some((budget, observed_at)) = self.api.budget {
            (facts.standing, facts.existing) = (Standing::Intact, Some(budget));
            facts.observed = self.now >= observed_at;
            if !facts.observed {
                self.wake_at(ME, observed_at);
            }
        }
        let decision = pdb::decide(&facts);
        if decision.step != pdb::Step::Keep {
            let budget =
                if let pdb::Step::Write(budget) = decision.step { Some(budget) } else { None };
            self.attempt(ME, |world| {
                note!(world, "pdb-manager: {budget:?}");
                world.put_budget(budget);
                Some(())
            })?;
        }
        let yielded = self.keep_guards(&seen)?;
        let was = seen.cluster.status.as_ref().and_then(|all| all.budget.as_ref());
        if decision.min_available != facts.reported
            || !yielded.iter().eq(was.iter().flat_map(|it| &it.yielded))
        {
            let status =
                BudgetStatus { min_available: decision.min_available, yielded, problem: None };
            self.report(ME, &seen.cluster, |all| all.budget = Some(status))?;
        }
        Some(())
    }
}
