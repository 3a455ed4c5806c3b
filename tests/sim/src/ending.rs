//! After the faults stop: the cluster must reach its spec, leak nothing, and fall quiet.

use quorate_core::{Medium, MemberConfig, Role, WhenDeleted, condition};
use quorate_planner::Request;

use crate::{
    Millis,
    faults::mend,
    scheduler::NodeState,
    site::{Setting, release::RELEASED},
    world::{Actor, World},
};

const SETTLED: &str = "the spec is met";
const HIBERNATED: &str = "hibernated";
const LOST: &str = "faults destroyed a majority, and status says so";
const BESIDE_OLD: &str = "the spec is met, beside old members";
const DELETED: &str = "deleted after a join";
pub const ENDINGS: [&str; 6] = [SETTLED, BESIDE_OLD, HIBERNATED, LOST, DELETED, RELEASED];

/// Long enough for a crash back-off of 300 s, a back-off of joins as long, and the repairs.
const DEADLINE: Millis = 1_200_000;
/// Longer than the grace and the interval between comparisons of hashes.
const QUIET: Millis = 30_000;
const STRIDE: Millis = 5000;

impl World {
    pub fn calm(&mut self) {
        note!(self, "the faults stop");
        (self.weather.mishaps, self.is_calm) = (0, true);
        self.edit_spec(mend);
        if !self.site.old.is_empty() && !self.weather.is_brief() && self.dice.percent(60) {
            self.complete_join();
        }
        // Each of up to four moves waits for a grace.
        let grace = self.api.cluster.spec.healing.grace.0.as_millis() as Millis;
        let deadline = self.now + DEADLINE + 4 * grace;
        let mut reached = None;
        while self.violation.is_none() {
            self.run_until(self.now + STRIDE);
            self.do_as_status_says();
            self.see_recovery_through();
            self.look_after_site();
            self.write_as_client();
            let ending = self.ending();
            // To save time, kubelets rest while nothing changes. Real ones probe for ever.
            if ending.is_err() && self.now + DEADLINE / 2 > deadline {
                self.wake(Actor::Kubelet);
            }
            reached = ending.is_ok().then(|| reached.unwrap_or(self.now));
            // A member without a quorum may crash for ever, and its restarts are reported.
            let changed = if ending == Ok(LOST) { 0 } else { self.written_at };
            let is_quiet = reached.is_some_and(|at| self.now >= changed.max(at) + QUIET);
            match ending {
                Ok(ending) if is_quiet => {
                    self.count("ending", ending);
                    if ending == SETTLED && self.site.setting == Setting::Adoption {
                        self.release_to_kubeadm();
                    }
                    return;
                }
                _ if self.now < deadline => {}
                Ok(_) => self.fail("the cluster never falls quiet".to_owned()),
                Err(lack) => {
                    let ready = condition::find(&self.api.ledger().conditions, condition::READY);
                    let says = ready.map_or("nothing", |ready| &ready.message);
                    self.fail(format!("stuck: {lack}. Status says: {says}"));
                }
            }
        }
    }

    /// What a person does where Quorate asks for one.
    fn do_as_status_says(&mut self) {
        let ledger = self.api.ledger();
        let stranger = ledger.strangers.first().map(|stranger| stranger.id);
        let ready = condition::find(&ledger.conditions, condition::READY);
        let reason = ready.map_or("", |ready| ready.reason.as_str());
        let is_helpless = condition::holds(&ledger.conditions, condition::AVAILABLE) != Some(true)
            || matches!(reason, "Indispensable" | "Inconsistent");
        let is_disputed = reason == "Inconsistent";
        let can_restart_one = self.api.cluster.spec.storage.medium == Medium::Disk
            && ledger.voters() > 2
            && ledger.without_launcher.is_empty()
            && ledger.strangers.is_empty()
            && self.site.old.is_empty();
        let is_unreadable = matches!(reason, "StartFailed" | "DataRefused" | "NameTaken")
            && ledger.cluster_id.is_none()
            && self.log().is_some_and(|log| log.minor > self.api.cluster.spec.version.minor);
        let is_unreadable = is_unreadable
            || (!ledger.founded && self.has_snapshot_beyond(self.api.cluster.spec.version.minor));
        let must_relink = reason == "EtcdRefused" && !can_restart_one;
        let untrusting =
            ready.filter(|_| reason == "APIServerUntrusting").map(|it| it.message.clone());
        let is_wrong = |name: &&String| {
            let store = self.disks.get(*name).and_then(|disk| disk.store);
            let store = store.map(|store| &self.etcd.stores[store]);
            match reason {
                "Inconsistent" => {
                    let is_down = !self.etcd.servers.contains_key(*name) && self.events.is_empty();
                    is_down || store.is_some_and(|store| store.flaw != 0)
                }
                "RolloutHalted" | "EtcdRefused" => {
                    self.disks.get(*name).is_some_and(|disk| disk.damaged)
                }
                "SplitBrain" => {
                    let seceded = store.is_some_and(|store| Some(store.log) != self.witness.log);
                    self.log().is_some() && (seceded || self.seat_of(name).is_none())
                }
                _ => false,
            }
        };
        for name in self.api.members.keys().filter(is_wrong).cloned().collect::<Vec<_>>() {
            self.delete_member(&name);
        }
        // Nothing but the data says which version a restored cluster has.
        if is_unreadable {
            self.edit_spec(|spec| spec.version = quorate_core::Version::new(6, 17));
        }
        if must_relink {
            self.etcd.servers.values_mut().for_each(|server| server.doubts_links = false);
        }
        if let Some(advice) = untrusting {
            self.give_ca_by_hand(&advice);
        }
        let unmanaged = self.nodes.iter().position(|node| node.state == NodeState::KubeletDead);
        if let Some(node) = unmanaged.filter(|_| is_helpless) {
            self.set_node(node, NodeState::Up);
        }
        // A lone voter has nobody to differ from.
        let lone = self.witness.log.map(|log| &mut self.etcd.logs[log]);
        if let Some(log) = lone.filter(|log| is_disputed && log.voters().count() == 1) {
            log.corrupt.clear();
        }
        if let Some(id) = stranger
            && let Some(via) = self.serving_member(1)
            && self.etcd.call(&via, &Request::Remove(id)).is_ok()
        {
            note!(self, "a person removes the stranger {id}");
            // Its files are that person's to clear away.
            let forgotten = self.site.ids.iter().filter(|(_, own)| **own == id);
            self.site.outlived.extend(forgotten.map(|(name, _)| name.clone()));
            self.wake(Actor::Kubelet);
        }
    }

    /// How the run ends, or what keeps it from ending.
    fn ending(&self) -> Result<&'static str, &'static str> {
        let conditions = &self.api.ledger().conditions;
        let available = condition::holds(conditions, condition::AVAILABLE);
        require(self.events.is_empty(), "a fault has not passed")?;
        if !self.api.has_cluster() {
            require(self.api.members.is_empty(), "an EtcdMember outlives its cluster")?;
            return self.nothing_leaks().map(|()| DELETED);
        }
        require(self.api.cluster.metadata.deletion_timestamp.is_none(), "the deletion hangs")?;
        let has_old = self.old_seats().next().is_some();
        if self.api.cluster.spec.replicas == 0 && !(has_old && self.api.ledger().founded) {
            require(
                self.etcd.servers.keys().all(|name| self.site.old.contains(name)),
                "a member runs in hibernation",
            )?;
            return require(available == Some(false), "hibernation is not reported")
                .map(|()| HIBERNATED);
        }
        let ready = condition::holds(conditions, condition::READY) == Some(true);
        if self.is_lost() {
            require(!(self.means_to_rebuild() && self.could_be_rebuilt()), "it is not rebuilt")?;
            return require(
                !self.has_api() || (!ready && available != Some(true)),
                "the loss is not reported",
            )
            .map(|()| LOST);
        }
        require(ready, "it is not Ready")?;
        require(
            condition::holds(conditions, condition::DEGRADED) == Some(false),
            "it is Degraded",
        )?;
        for type_ in [condition::AVAILABLE, condition::SINGLE_CLUSTER, condition::CONSISTENT] {
            require(condition::holds(conditions, type_) == Some(true), "a condition is not true")?;
        }
        self.spec_is_met()?;
        require(self.is_spread_at_best(), "the voters could be further apart")?;
        self.lack_of_backups().map_or(Ok(()), Err)?;
        self.nothing_leaks().map(|()| if has_old { BESIDE_OLD } else { SETTLED })
    }

    fn spec_is_met(&self) -> Result<(), &'static str> {
        let (spec, log) = (&self.api.cluster.spec, self.log().ok_or("it was never founded")?);
        let old = self.old_seats().count();
        let members = || self.api.members.iter().filter(|(name, _)| !self.is_left_behind(name));
        require(old == 0 || !self.is_complete() || spec.replicas == 0, "an old member stays")?;
        require(log.seats.len() == spec.target() + old, "etcd lists too many or too few")?;
        require(members().count() == spec.target(), "there are too many or too few members")?;
        require(log.corrupt.is_empty() && log.no_space.is_empty(), "an alarm is raised")?;
        require(
            self.keyring().is_some_and(|it| it.progress.stage.is_none()),
            "a rotation is under way",
        )?;
        require(
            !self.witness.log.is_some_and(|it| self.etcd.is_downgrading(it)),
            "a downgrade is enabled",
        )?;
        require(old > 0 || log.minor == spec.version.minor, "the cluster has another version")?;
        require(
            self.api.ledger().members.iter().all(|it| !(it.is_voter() && it.defragment_due)),
            "a defragment is due",
        )?;
        let mut flaw = None;
        for (name, member) in members() {
            require(member.metadata.deletion_timestamp.is_none(), "a deleted member stays")?;
            require(self.etcd.serves(name) == self.witness.log, "a member does not serve")?;
            let store = self.etcd.store_of(name).ok_or("a member does not run")?;
            require(store.applied >= self.witness.acknowledged, "an acknowledged write is lost")?;
            require(*flaw.get_or_insert(store.flaw) == store.flaw, "the members' data differs")?;
            if self.is_static() {
                self.lack_of_static_pod(name).map_or(Ok(()), Err)?;
                continue;
            }
            let pod = self.api.pods.get(name).ok_or("a member has no Pod")?;
            require(self.is_current(&pod.revision), "a Pod runs an old configuration")?;
            require(pod.serving && pod.role == Some(Role::Voter), "a Pod's labels are wrong")?;
            let class = spec.storage.storage_class_name.as_ref();
            let fits = self.api.claims.get(name).is_some_and(|claim| {
                !claim.terminating
                    && !claim.set_aside
                    && claim.size == spec.storage.size
                    && class.is_none_or(|it| *it == claim.class)
            });
            require(fits || spec.storage.medium == Medium::Memory, "a member's claim is wrong")?;
        }
        let budget = self.api.budget.map(|(budget, _)| budget.min_available);
        let kept = if spec.storage.medium == Medium::Memory { spec.target() } else { log.quorum() };
        require(old > 0 || budget == spec.budget.enabled.then_some(kept), "the budget is wrong")
    }

    /// Whether a member of this revision runs what the spec asks for.
    pub fn is_current(&self, revision: &str) -> bool {
        let mut config = self.api.cluster.spec.member_config();
        config.open_peers |= self.old_seats().next().is_some();
        config.trust_epoch = self.keyring().map_or(0, |keyring| keyring.progress.epoch);
        if let Some(host) = &mut config.host {
            host.inherited_args = self.api.ledger().inherited_args.clone().unwrap_or_default();
        }
        MemberConfig::shared_part(revision) == config.revision()
    }

    /// A Pod on a dead node stays terminating, and pins its claim, until the Node is deleted.
    fn nothing_leaks(&self) -> Result<(), &'static str> {
        let is_spare = |name: &String| !self.api.members.contains_key(name);
        let mut pods = self.api.pods.iter().filter(|(name, _)| is_spare(name));
        require(pods.all(|(_, pod)| pod.terminating && !pod.status.ready), "a Pod leaks")?;
        let mut claims = self.api.claims.iter().filter(|(name, _)| is_spare(name));
        let is_retained = !self.api.has_cluster()
            && self.api.cluster.spec.storage.when_deleted == WhenDeleted::Retain;
        require(
            is_retained || claims.all(|(_, claim)| claim.set_aside || claim.terminating),
            "a claim leaks",
        )?;
        let kept = self.site.files.values().filter(|files| files.disk.record.is_some());
        let mut kept =
            kept.map(|files| &files.member).filter(|it| !self.site.outlived.contains(it));
        require(!kept.any(|it| is_spare(it) && !self.is_left_behind(it)), "a manifest leaks")?;
        let expected = self.api.members.len() + self.old_seats().count();
        require(
            !self.api.has_cluster() || self.api.ledger().members.len() == expected,
            "a record leaks",
        )
    }
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(otherwise)
}
