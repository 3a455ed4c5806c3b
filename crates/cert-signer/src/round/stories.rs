//! A cluster's Secrets through deletions, restores and wrong clocks, with real certificates.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use quorate_core::RotationStage::{self, Dropping, Overlapping, Replacing, Trusting};
use quorate_core::labels::INSTANCE;
use quorate_core::{Period, ProblemReason, Runtime, condition};

use super::tests::{can_talk, cluster, member};
use super::*;
use crate::decide::{CaStep, decide};
use crate::leftovers::unheld;
use crate::secrets::tests::{offer, text};

const CA: &str = "a-ca-i";
const SPARE: &str = "a-ca-i-spare";
const CLIENT: &str = "a-client-tls";
const MEMBER: &str = "a-m-tls";
const START: Timestamp = Timestamp::constant(2_000_000_000, 0);

fn day(days: i64) -> Timestamp {
    START + SignedDuration::from_hours(24 * days)
}

/// A founded cluster of one member, and as much of the API server as finalizers take.
#[derive(Clone)]
struct Story {
    cluster: EtcdCluster,
    secrets: BTreeMap<String, Secret>,
    pod: PodState,
    has_waited: bool,
    now: Timestamp,
    latest: Timestamp,
}

impl Story {
    fn new() -> Self {
        Self::founded(START, None)
    }

    fn founded(now: Timestamp, users: Option<Secret>) -> Self {
        let mut cluster = cluster("1", "i");
        cluster.spec.tls.ca_secret_name = users.as_ref().map(|_| "users".to_owned());
        let secrets = users.map(|users| ("users".to_owned(), users)).into_iter().collect();
        let pod = PodState::Running;
        let mut story = Self { cluster, secrets, pod, has_waited: false, now, latest: now };
        story.settle().ledger().founded = true;
        story
    }

    fn ledger(&mut self) -> &mut quorate_core::Ledger {
        &mut self.cluster.status.get_or_insert_default().ledger
    }

    fn tls(&self) -> &TlsStatus {
        self.cluster.tls().unwrap()
    }

    fn stage(&self) -> Option<RotationStage> {
        self.tls().rotation.as_ref().map(|it| it.stage)
    }

    fn overlap_end(&self) -> Timestamp {
        self.tls().rotation.as_ref().unwrap().overlap_until.as_ref().unwrap().0
    }

    fn problem(&self) -> Option<ProblemReason> {
        self.tls().problem.as_ref().map(|it| it.reason)
    }

    fn secret(&self, name: &str) -> Secret {
        self.secrets[name].clone()
    }

    fn put(&mut self, secret: Secret) {
        if secret.metadata.deletion_timestamp.is_some() && secret.finalizers().is_empty() {
            self.secrets.remove(&secret.name_any());
        } else {
            self.secrets.insert(secret.name_any(), secret);
        }
    }

    fn delete(&mut self, names: &[&str]) -> &mut Self {
        for name in names {
            let mut secret = self.secret(name);
            secret.metadata.deletion_timestamp = Some(Time(self.now));
            self.put(secret);
        }
        self
    }

    /// As a backup tool brings it back, or a user applies it again, with no Secret yet.
    fn restored(&self) -> Self {
        let mut story = Self { secrets: BTreeMap::new(), pod: PodState::Absent, ..self.clone() };
        story.cluster.metadata.uid = Some("2".to_owned());
        story.cluster.status.as_mut().unwrap().tls = None;
        story.ledger().trust_epoch = 0;
        story
    }

    fn at(&mut self, time: Timestamp) -> &mut Self {
        (self.now, self.latest) = (time, time);
        self.settle()
    }

    /// One reconcile, which remembers nothing of the last.
    fn reconcile(&mut self) {
        let (cluster, mut member) = (self.cluster.clone(), member("a-m", "i", false, true));
        let runtime = Some(Runtime { pod: self.pod, ..Runtime::default() });
        Arc::make_mut(&mut member).status.get_or_insert_default().runtime = runtime;
        let mut round = Round::new(&cluster, "i", vec![member], "cluster.local", self.now);
        (round.latest, round.has_waited) = (self.latest, self.has_waited);
        let live = |name: &str| self.secrets.get(name).cloned().map(Arc::new);
        for index in 0..round.leaves.len() {
            let live = live(&round.leaves[index].name);
            round.see(index, live, &mut Inspected::new());
        }
        round.see_offer(self.secrets.get("users"));
        round.see_keyrings(live(CA), live(SPARE));
        let written = match decide(&round.facts()).ca {
            CaStep::Write(change) => Some(round.changed_keyring(&change).unwrap()),
            CaStep::WriteOther(change) => Some(round.other_keyring(&change).unwrap()),
            CaStep::Relabel => Some(round.labelled_keyring()),
            CaStep::LetGo => {
                self.put(unheld(&self.secret(CA), "a"));
                None
            }
            CaStep::DropSpare => self.secrets.remove(SPARE).and(None),
            _ => None,
        };
        if let Some(secret) = written {
            self.put(secret.clone());
            round.see_written(Arc::new(secret));
        }
        for (index, step) in decide(&round.facts()).leaves.into_iter().enumerate() {
            let secret = match step {
                LeafStep::Issue => round.issue(&round.leaves[index]).unwrap(),
                LeafStep::Relabel => round.leaves[index].relabelled(),
                _ => continue,
            };
            self.put(secret.clone());
            round.see(index, Some(Arc::new(secret)), &mut Inspected::new());
        }
        let (facts, decision) = (round.facts(), decide(&round.facts()));
        let tls = round.ca_status(&facts, &decision);
        self.cluster.status.as_mut().unwrap().tls =
            Some(TlsStatus { problem: decision.problem, ..tls });
    }

    fn settle(&mut self) -> &mut Self {
        for _ in 0..10 {
            let before = (self.secrets.clone(), self.cluster.clone());
            self.reconcile();
            if before == (self.secrets.clone(), self.cluster.clone()) {
                return self;
            }
        }
        panic!("it does not come to rest: {:?}", self.tls());
    }

    /// The members restart for the present epoch.
    fn roll(&mut self) -> &mut Self {
        self.ledger().trust_epoch = self.tls().epoch;
        self.settle()
    }

    /// Whether a client that has these files and the member accept each other, on the first day.
    fn serves(&self, client: &Secret) -> bool {
        can_talk(client, &self.secrets[MEMBER])
    }

    fn certificate(&self, secret: &str, key: &'static str) -> quorate_pki::Certificate {
        quorate_pki::Certificate::first(text(&self.secrets[secret], key)).unwrap()
    }
}

fn users_ca(from: Timestamp, days: i64) -> Secret {
    let life = SignedDuration::from_hours(24 * days);
    let pair = quorate_pki::Signer::generate("users", None, from, life).unwrap();
    offer(&pair.certificate, &pair.key)
}

#[test]
fn every_secret_is_deleted_and_old_clients_are_served_as_before() {
    let mut rotating = Story::new();
    rotating.cluster.spec.requests.rotate_ca = Some("1".to_owned());
    rotating.settle();
    let mut paused = Story::new();
    paused.cluster.spec.paused = true;
    for mut story in [Story::new(), rotating, paused] {
        story.secrets.get_mut(CA).unwrap().labels_mut().insert("team".into(), "b".into());
        let (ca, client, tls) = (story.secret(CA), story.secret(CLIENT), story.tls().clone());
        story.delete(&[CA, CLIENT, MEMBER, "a-operator-tls"]).settle();
        assert_eq!((story.secret(CA), story.tls()), (ca, &tls));
        assert!(story.serves(&client) && !story.secrets.contains_key(SPARE));
    }
}

#[test]
fn the_keys_survive_both_secrets_being_deleted_at_any_step() {
    for step in 0..4 {
        let mut story = Story::new();
        let ca = story.secret(CA);
        story.delete(&[CA]);
        (0..step).for_each(|_| story.reconcile());
        let names: Vec<_> =
            [CA, SPARE].into_iter().filter(|name| story.secrets.contains_key(*name)).collect();
        story.delete(&names).settle();
        assert_eq!(story.secret(CA), ca, "{step}");
    }
}

#[test]
fn a_secret_that_the_members_do_not_trust_can_be_deleted() {
    let mut story = Story::new();
    story.put(Story::new().secret(CA));
    assert_eq!(story.settle().problem(), Some(ProblemReason::InvalidCA));
    assert_eq!(story.delete(&[CA]).settle().problem(), Some(ProblemReason::SecretMissing));
}

#[test]
fn a_retained_ca_is_taken_up_held_and_left_alone_by_argo() {
    let old = Story::new();
    assert!(!old.secret(CA).labels().contains_key(INSTANCE));
    let (mut story, mut retained) = (old.restored(), unheld(&old.secret(CA), "a"));
    let marks = [(labels::RELEASED, "true"), (INSTANCE, "a")];
    retained.labels_mut().extend(marks.map(|(key, value)| (key.to_owned(), value.to_owned())));
    story.put(retained);
    story.put(old.secret(CLIENT));
    story.settle();
    assert_eq!(story.secret(CA), old.secret(CA));
    assert_eq!(story.secret(CLIENT).owner_references()[0].uid, "2");
    assert!(story.serves(&old.secret(CLIENT)));
}

#[test]
fn a_restore_may_bring_the_ca_last() {
    let old = Story::new();
    let mut story = old.restored();
    assert_eq!(story.settle().problem(), Some(ProblemReason::SecretMissing));
    assert!(story.secrets.is_empty());
    story.put(old.secret(CA));
    assert!(story.settle().serves(&old.secret(CLIENT)));
}

#[test]
fn a_lost_ca_is_replaced_only_once_no_member_can_serve() {
    let mut story = Story::new();
    story.has_waited = true;
    story.secrets.remove(CA);
    let is_replaced = |mut story: Story| story.settle().problem().is_none();
    let (mut bare, mut stopped) = (story.clone(), Story { pod: PodState::Absent, ..story.clone() });
    bare.secrets.clear();
    assert!(![&story, &bare, &stopped].into_iter().cloned().any(is_replaced));

    bare.pod = PodState::Absent;
    stopped.ledger().hibernated = true;
    for mut story in [bare, stopped] {
        assert_eq!((story.settle().problem(), story.stage()), (None, None));
        assert!(story.serves(&story.secret(CLIENT)));
    }
    assert_eq!((story.at(day(400)).problem(), story.stage()), (None, Some(Replacing)));
}

#[test]
fn a_ca_that_comes_after_its_stand_in_is_neither_skipped_nor_lost() {
    let old = Story::new();
    let mut story = Story { has_waited: true, ..old.restored() };
    story.cluster.spec.tls.ca_overlap = Period::seconds(0);
    let interim = story.settle().secret(CLIENT);
    assert!(story.serves(&interim) && !story.secrets.contains_key(CA));

    let mut in_vain = story.clone();
    assert!(in_vain.at(day(1)).secrets.contains_key(CA) && !in_vain.secrets.contains_key(SPARE));
    assert!(in_vain.problem().is_none() && in_vain.serves(&interim));

    story.pod = PodState::Running;
    story.put(old.secret(CA));
    assert!(story.settle().serves(&interim) && !story.secrets.contains_key(SPARE));
    assert_eq!(story.roll().roll().roll().stage(), None);
    assert!(story.serves(&old.secret(CLIENT)));
}

#[test]
fn certificates_are_renewed_through_a_pause_of_years() {
    let mut story = Story::new();
    story.cluster.spec.paused = true;
    for days in [300, 600, 2500] {
        assert_eq!(story.at(day(days)).certificate(MEMBER, "peer.crt").not_after, day(days + 365));
    }
    assert_eq!(story.stage(), None);
}

#[test]
fn a_rotation_that_nobody_asked_for_keeps_the_old_ca_until_a_person_steps_in() {
    let mut story = Story::new();
    assert_eq!(story.at(day(2450)).roll().roll().overlap_end(), day(2450 + 1080));
    assert_eq!(story.at(day(3000)).stage(), Some(Overlapping));
    assert_eq!(story.clone().at(day(3530)).stage(), Some(Dropping));

    let mut lowered = story.clone();
    lowered.cluster.spec.tls.ca_overlap = Period::seconds(0);
    assert_eq!(lowered.settle().stage(), Some(Dropping));
    story.cluster.spec.requests.rotate_ca = Some("leaked".to_owned());
    assert_eq!(story.settle().overlap_end(), day(3090));
    assert_eq!(story.at(day(3090)).roll().stage(), Some(Trusting));
    assert!(!story.secret(CA).data.unwrap().contains_key("former-ca.key"));
}

#[test]
fn a_users_ca_is_kept_long_when_it_is_renewed_and_not_when_it_is_swapped_early() {
    for (swapped, end) in [(2000, 2900), (100, 190)] {
        let mut story = Story::founded(START, Some(users_ca(START, 3000)));
        story.secrets.insert("users".to_owned(), users_ca(day(swapped), 3000));
        assert_eq!(story.at(day(swapped)).roll().overlap_end(), day(end));
    }
}

#[test]
fn one_clock_alone_changes_nothing_whichever_way_it_errs() {
    for (now, latest) in [(START, day(5000)), (day(-5000), START)] {
        let before = Story::new();
        let mut story = Story { now, latest, ..before.clone() };
        story.settle();
        assert_eq!(story.secrets, before.secrets);
    }
}

#[test]
fn whatever_all_clocks_did_while_ahead_is_undone_when_they_are_put_right() {
    // A renewal, each stage of a rotation, one that is complete, and an expiry.
    for (days, rollouts) in [(300, 0), (2500, 0), (2500, 1), (3600, 2), (3600, 3), (5000, 1)] {
        let mut story = Story::new();
        let (client, trusted) = (story.secret(CLIENT), story.tls().ca_fingerprint.clone());
        story.at(day(days));
        for rollout in 0..rollouts {
            // The overlap is over 5 days before the CA's end.
            story.at(day(if days == 3600 && rollout > 0 { 3646 } else { days })).roll();
        }
        assert!(!story.serves(&client));
        story.at(START).roll();
        assert_eq!((story.problem(), story.stage()), (None, None), "{days} {rollouts}");
        assert_eq!(story.tls().ca_fingerprint, trusted, "{days} {rollouts}");
        assert!(story.serves(&client) && story.serves(&story.secret(CLIENT)));
    }
}

#[test]
fn a_ca_from_the_future_is_replaced_once_the_members_cannot_serve_with_it() {
    let mut story = Story::founded(day(30), None);
    assert_eq!(story.at(START).problem(), Some(ProblemReason::InvalidCA));
    let down = condition::Finding::new(false, "QuorumLost", "");
    story.ledger().conditions = vec![down.into_condition(condition::AVAILABLE, &[], None, START)];
    assert_eq!(story.settle().stage(), Some(Replacing));
    assert!(story.serves(&story.secret(CLIENT)));
}
