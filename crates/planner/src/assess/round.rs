//! One round's working state, and the questions that the rules ask of it.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::{
    Cause, EtcdClusterSpec, Ledger, Medium, MemberConfig, MemberRecord, Period, Phase, PodState,
    Role, Version, quorum,
};

use super::agreement::{Agreement, Quorum};
use super::member::Member;
use super::{agreement, origin, quota, upgrade};
use crate::decision::{Conflict, Wait};
use crate::observe::{Observed, ledger};

pub(crate) struct Round<'a> {
    pub seen: &'a Observed<'a>,
    pub spec: &'a EtcdClusterSpec,
    /// The ledger that was read, as this round changes it.
    pub ledger: Ledger,
    pub agreement: Agreement<'a>,
    pub verdict: Verdict,
    /// What members should run: the spec's, unless it asks for a version that they cannot go to.
    pub config: MemberConfig,
    pub revision: String,
    pub version_blocked: Option<Wait>,
    /// Why the disks or the data keep the members from the size or the quota in the spec.
    pub room_blocked: Option<Wait>,
    /// In whole microseconds, as the API stores it.
    pub now: Timestamp,
}

/// What this round learned about the voters' data.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// Nothing new: what was known stands.
    Unknown,
    /// Hashes were asked for, and some are missing or cannot be compared.
    Incomplete,
    Equal,
    /// A majority agrees, and these do not.
    Minority {
        members: Vec<String>,
        alarm: bool,
    },
    /// Something differs, and nothing shows who is right.
    NoMajority(Conflict),
}

impl<'a> Round<'a> {
    pub fn new(seen: &'a Observed<'a>) -> Self {
        let ledger = ledger(seen.cluster);
        let agreement = agreement::find(seen, ledger);
        let ledger = Ledger {
            inherited_args: inherited_args(seen, ledger),
            downgrade: upgrade::prepared_downgrade(seen, ledger, &agreement),
            restart_request: (seen.cluster.spec.requests.restart.clone())
                .or_else(|| ledger.restart_request.clone()),
            etcd_repository: seen.etcd_repository.map(str::to_owned),
            image: upgrade::known_image(seen, ledger),
            ..ledger.clone()
        };
        let (mut config, version_blocked) = upgrade::reachable_config(seen, &ledger);
        config.restart.clone_from(&ledger.restart_request);
        match ledger.rebuilding().map(|it| origin::choose(seen, &ledger, &it.survivors)) {
            _ if matches!(agreement, Agreement::Quorum(_)) => {}
            Some(Ok(origin)) => origin.apply(&mut config),
            _ if ledger.founded => {}
            _ => config.seed = seen.cluster.seed(),
        }
        if config.seed.is_some() {
            config.fetch_env.clone_from(&seen.cluster.spec.mover.env);
        }
        let mirrored = seen.etcd_repository.map(|it| format!("{it}:v{}", config.version));
        let adopted =
            seen.cluster.spec.bootstrap.adopt.as_ref().and_then(|adopt| adopt.image.clone());
        let adopted = adopted.filter(|image| Version::of_image(image) == Some(config.version));
        config.image = config.image.or(adopted).or(mirrored);
        config.trust_epoch = seen.cluster.tls().map_or(0, |tls| tls.epoch);
        config.revoked_at = seen.cluster.access().and_then(|access| access.revoked_at.clone());
        if let Some(host) = &mut config.host {
            host.inherited_args = ledger.inherited_args.clone().unwrap_or_default();
            host.hand_back = seen.cluster.is_handing_back();
        }
        let room_blocked = quota::hold_quota(seen, &ledger, &mut config);
        // With status lost, the old members of a joined etcd show as strangers.
        config.open_peers |= ledger.members.iter().any(|it| it.is_external() && !it.is_removed())
            || (seen.cluster.spec.bootstrap.join.is_some()
                && ledger.strangers.iter().any(|stranger| stranger.role == Role::Voter));
        config.edition = upgrade::affordable_edition(&ledger, &config);
        Self {
            seen,
            spec: &seen.cluster.spec,
            agreement,
            verdict: Verdict::Unknown,
            ledger,
            revision: config.revision(),
            config,
            version_blocked,
            room_blocked,
            now: Timestamp::from_microsecond(seen.now.as_microsecond()).unwrap_or(seen.now),
        }
    }

    pub fn quorum(&self) -> Option<&Quorum<'a>> {
        match &self.agreement {
            Agreement::Quorum(quorum) => Some(quorum),
            _ => None,
        }
    }

    /// How many voters of our own there should be. Admission refuses 0 in memory, where it would
    /// erase all, and for static pods, where it could stop the API server.
    pub fn target(&self) -> usize {
        let must_run = self.spec.storage.medium == Medium::Memory || self.config.host.is_some();
        self.seen
            .cluster
            .wanted_voters()
            .max(usize::from(must_run && self.externals().next().is_none()))
    }

    /// Beside old members, 0 means to leave them. Stopping ours could cost them their quorum.
    pub fn should_hibernate(&self) -> bool {
        self.target() == 0
            && self.externals().next().is_none()
            && !self.seen.cluster.is_held_by_join()
    }

    pub fn members(&self) -> impl Iterator<Item = Member<'_>> {
        self.ledger.members.iter().map(|record| Member::new(record, self.seen))
    }

    pub fn member(&self, name: &str) -> Option<Member<'_>> {
        self.ledger.member(name).map(|record| Member::new(record, self.seen))
    }

    /// The voters that have a record. [`Ledger::voters`] counts strangers too.
    pub fn voters(&self) -> impl Iterator<Item = Member<'_>> {
        self.members().filter(|member| member.is_voter())
    }

    pub fn own_voters(&self) -> impl Iterator<Item = Member<'_>> {
        self.voters().filter(|voter| !voter.is_external())
    }

    /// The old members of a joined etcd.
    pub fn externals(&self) -> impl Iterator<Item = Member<'_>> {
        self.voters().filter(|voter| voter.is_external())
    }

    /// Whether the old members may go: the user says so, and ours have all joined.
    pub fn is_handed_over(&self) -> bool {
        self.spec.bootstrap.join.as_ref().is_some_and(|join| join.complete)
            && self.seen.cluster.metadata.deletion_timestamp.is_none()
            && self.own_voters().filter(|voter| !voter.is_leaving()).count() >= self.target().max(1)
    }

    pub fn joiners(&self) -> impl Iterator<Item = Member<'_>> {
        self.members().filter(|member| member.is_joining())
    }

    pub fn others<'r>(&'r self, member: Member<'r>) -> impl Iterator<Item = Member<'r>> {
        self.voters().filter(move |other| other.name != member.name)
    }

    /// Whether the others can be counted on for a quorum while `member` is stopped but listed.
    pub fn survives_stop_of(&self, member: Member<'_>) -> bool {
        self.dependable_others(member) >= quorum::of(self.ledger.voters())
    }

    /// Whether the others can be counted on for a quorum once `member` is no longer listed.
    pub fn survives_removal_of(&self, member: Member<'_>) -> bool {
        !member.is_voter() || self.dependable_others(member) >= quorum::of(self.ledger.voters() - 1)
    }

    /// Whether the member's removal would leave a quorum that hangs on volumes which are being deleted.
    pub fn needs_data_of(&self, member: Member<'_>) -> bool {
        let lost = self.others(member).filter(|other| other.loss().is_some()).count();
        let left = self.ledger.voters().saturating_sub(1);
        member.loss().is_none() && lost > 0 && left - lost < quorum::of(left)
    }

    fn dependable_others(&self, member: Member<'_>) -> usize {
        self.others(member).filter(Member::is_dependable).count()
    }

    /// Whether the member is fenced, but runs on because the new cluster may have to copy its data.
    pub fn is_read_live(&self, member: Member<'_>) -> bool {
        let Some(recovery) = self.ledger.rebuilding() else { return false };
        let chosen = self.config.survivor.as_ref().filter(|it| it.live);
        // As many others are spared as can make no quorum, in case the first choice fails.
        let others = recovery
            .survivors
            .iter()
            .filter(|it| it.live && it.revision.is_some() && Some(*it) != chosen);
        let count = recovery.harmless.max(chosen.iter().count());
        chosen.into_iter().chain(others).take(count).any(|it| it.member == member.name)
    }

    pub fn is_published(&self, member: Member<'_>) -> bool {
        self.seen.cluster.endpoints().is_some_and(|endpoints| endpoints.selects(&member.name))
    }

    /// Whether the member serves clients, and nothing is on its way to it.
    pub fn is_steady(&self, member: Member<'_>) -> bool {
        let is_ready = member.obeyed().is_some_and(|it| it.ready && it.role == member.role);
        member.phase == Phase::Active
            && member.is_healthy()
            && (!member.follows_orders() || (is_ready && self.is_published(member)))
    }

    /// Whether the member needs a new Pod to run the configuration that it should.
    pub fn is_outdated(&self, member: Member<'_>) -> bool {
        let running = member.runtime().and_then(|runtime| runtime.revision.as_ref());
        !member.is_external()
            && (!self.is_cleared(member)
                || running.is_some_and(|it| MemberConfig::shared_part(it) != self.revision)
                || member.lacks_launcher()
// A joiner needs the launcher, whatever its configuration says.
|| (self.config.hands_back() && member.is_voter() && !member.is_joining() && !member.is_handed_back()))
    }

    /// Whether the member has been cleared to run the configuration that it should.
    pub fn is_cleared(&self, member: Member<'_>) -> bool {
        member.revision.as_deref().map(MemberConfig::shared_part) == Some(&self.revision)
    }

    /// Whether the member's volume is of another StorageClass than it should be.
    pub fn is_on_wrong_class(&self, member: Member<'_>) -> bool {
        let ordered = member.config().map(|config| config.storage_class_name.as_ref());
        let real = member.runtime().and_then(|runtime| runtime.storage_class_name.as_ref());
        match (&self.config.storage_class_name, ordered) {
            (_, None) => false,
            (None, Some(ordered)) => ordered.is_some(),
            (Some(wanted), Some(ordered)) => real.or(ordered) != Some(wanted),
        }
    }

    /// Whether the member's volume is smaller than it should be.
    pub fn is_cramped(&self, member: Member<'_>) -> bool {
        quota::volume(member).is_some_and(|size| size < self.config.size)
    }

    /// Why a member must give way to a new member, even while it is healthy.
    pub fn replacement_cause(&self, member: Member<'_>) -> Option<Cause> {
        if member.is_external() {
            return self.is_handed_over().then_some(Cause::HandedOver);
        }
        let restart_erases = self.config.medium == Medium::Memory && self.is_outdated(member);
        let cannot_grow = member.runtime().is_some_and(|runtime| runtime.cannot_grow);
        let outdated = restart_erases || cannot_grow || self.is_on_wrong_class(member);
        let retired = member.is_node_retired().then_some(Cause::NodeRetired);
        let cordoned = self.is_threatened(member).then_some(Cause::NodeCordoned);
        let moves = self.ledger.moving().is_some_and(|moving| moving.member == member.name);
        let planned =
            outdated.then_some(Cause::Outdated).or(cordoned).or(moves.then_some(Cause::Crowded));
        member.removal_cause().or(retired).or(planned)
    }

    /// Whether a drain is likely to come, and would take its data with it.
    pub fn is_threatened(&self, member: Member<'_>) -> bool {
        self.config.medium == Medium::Memory && member.is_cordoned()
    }

    /// Whether a founder or a joiner has come no further for `healing.joinDeadline`.
    pub fn has_stalled(&self, member: Member<'_>) -> bool {
        // A founder's Pod fetches the data before the launcher runs. A fetch that stalls fails by itself.
        // After a trial, it waits for the old members to be fenced.
        let is_tried = member.pod() == PodState::Running && member.is_blank();
        let is_fetching = (member.pod() == PodState::Starting || is_tried)
            && !member.is_static()
            && member.problem().is_none()
            && member.config().is_some_and(|it| it.seed.is_some() || it.survivor.is_some());
        let moved = self.seen.progress.last_moved(&member.name);
        let last = moved.map_or(member.since.0, |moved| moved.max(member.since.0));
        let deadline = self.spec.healing.join_deadline.0 + self.time_to_catch_up(member);
        !is_fetching && self.witnessed(&MicroTime(last)) >= deadline
    }

    /// The size of the database that the member may be at work on, unless something else explains its silence.
    fn bytes_at_work(&self, member: Member<'_>) -> u64 {
        let may_work = !member.is_healthy()
            && member.pod() == PodState::Running
            && member.start_problem().is_none()
            && !member.is_node_down();
        // The fenced members of a recovery show what its founder has to read.
        let largest = || self.members().filter_map(|other| other.db_size).max().unwrap_or(0);
        let bytes =
            member.db_size.unwrap_or_else(largest).max(self.seen.progress.bytes(&member.name));
        if may_work { bytes } else { 0 }
    }

    pub fn time_to_open(&self, member: Member<'_>) -> Duration {
        Period::for_database(self.bytes_at_work(member)).0
    }

    pub fn time_to_catch_up(&self, member: Member<'_>) -> Duration {
        Period::to_catch_up(self.bytes_at_work(member)).0
    }

    /// How long the member may be silent.
    pub fn grace(&self, member: Member<'_>) -> Duration {
        self.spec.healing.grace.0 + self.time_to_catch_up(member)
    }

    /// Whether kubeadm has put a newer etcd on it than the spec names.
    pub fn is_ahead_of_spec(&self, member: Member<'_>) -> bool {
        member.lacks_launcher() && member.version.is_some_and(|runs| runs > self.config.version)
    }

    pub fn since(&self, time: &MicroTime) -> Duration {
        self.now.duration_since(time.0).try_into().unwrap_or_default()
    }

    /// How long this observer has seen something last that began at `time`.
    pub fn witnessed(&self, time: &MicroTime) -> Duration {
        self.since(&MicroTime(time.0.max(self.seen.watching_since)))
    }

    pub fn edit(&mut self, name: &str, change: impl FnOnce(&mut MemberRecord)) {
        if let Some(record) = self.ledger.members.iter_mut().find(|record| record.name == name) {
            change(record);
        }
    }
}

/// The user's own flags, from the first agent that reports any or from an earlier order. They are
/// checked again here, since one node must not be able to say where another listens or keeps data.
fn inherited_args(seen: &Observed<'_>, ledger: &Ledger) -> Option<Vec<String>> {
    if seen.cluster.spec.bootstrap.adopt.is_none() || ledger.inherited_args.is_some() {
        return ledger.inherited_args.clone();
    }
    let ordered = seen.members.iter().find_map(|member| {
        member.runtime()?.revision.as_ref()?;
        Some(&member.order()?.config.host.as_ref()?.inherited_args).filter(|it| !it.is_empty())
    });
    let reported = || seen.members.iter().find_map(|member| member.runtime()?.own_args.as_ref());
    let flags = ordered.or_else(reported)?.iter();
    Some(flags.filter(|flag| !quorate_core::is_owned_flag(flag)).cloned().collect())
}
