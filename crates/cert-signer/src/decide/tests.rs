use std::sync::LazyLock;

use LeafStep::{Issue, Keep};
use Pick::{Current, Next, Wanted};
use ProblemReason::{InvalidCA, NameTaken, SecretMissing};
use RotationStage::{Dropping, Overlapping, Replacing, Trusting};

use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// Valid from second 0 to 3000. Those below 10 are our own.
fn ca(id: u8) -> Ca {
    let trust = Trust { fingerprint: Fingerprint([id; 32]), not_after: at(3000) };
    Ca { trust, not_before: at(0), is_own: id < 10 }
}

fn lasting(id: u8) -> Ca {
    Ca { trust: Trust { not_after: at(90_000), ..ca(id).trust }, ..ca(id) }
}

fn pinned(current: Ca, next: Option<Ca>, epoch: u32) -> Option<Pin> {
    Some(Pin { trust: current.trust, next: next.map(|it| it.trust.fingerprint), epoch })
}

fn at_rest(current: Ca) -> Found<'static, Keys<'static>> {
    static NEW: LazyLock<Progress> = LazyLock::new(Progress::default);
    Found::Usable(Keys { current, next: None, former: None, progress: &NEW, labelled: true })
}

const ABSENT: LeafFacts<'static> =
    LeafFacts { secret: "leaf", standing: Standing::Absent, issued: None, runs: None };

/// A founded cluster at second 10, whose one leaf was issued by this CA for seconds 0 to 90.
fn settled(current: Ca) -> Facts<'static> {
    let issued = Issued {
        by: current.trust,
        beside: None,
        has_peer_ca: current.is_own,
        at: at(0),
        not_before: at(0),
        not_after: at(90),
        as_specified: true,
    };
    Facts {
        now: at(10),
        latest: at(10),
        paused: false,
        hibernated: false,
        is_down: false,
        has_waited: false,
        founding: false,
        held: true,
        lifetime: SignedDuration::from_secs(90),
        overlap: SignedDuration::from_secs(30),
        request: None,
        pin: pinned(current, None, 0),
        ready_epoch: 0,
        keyring: Source { secret: "keyring", found: at_rest(current) },
        keyring_is_deleted: false,
        spare: Source { secret: "spare", found: Found::Missing },
        spare_is_deleted: false,
        uses_spare: false,
        offer: (!current.is_own)
            .then_some(Source { secret: "users", found: Found::Usable(current) }),
        leaves: vec![LeafFacts { standing: Standing::Intact, issued: Some(issued), ..ABSENT }],
    }
}

fn own() -> Facts<'static> {
    settled(ca(1))
}

fn users() -> Facts<'static> {
    settled(ca(11))
}

impl<'a> Facts<'a> {
    fn unfounded(self) -> Self {
        Self { founding: true, pin: None, leaves: vec![ABSENT], ..self }
    }

    fn at(self, second: i64) -> Self {
        Self { now: at(second), latest: at(second), ..self }
    }

    fn holding(self, found: Found<'a, Keys<'a>>) -> Self {
        Self { keyring: Source { found, ..self.keyring }, ..self }
    }

    fn offering(self, found: Found<'a, Ca>) -> Self {
        Self { offer: Some(Source { secret: "users", found }), ..self }
    }

    fn leaf(mut self, edit: impl Fn(&mut Issued)) -> Self {
        edit(self.leaves[0].issued.as_mut().unwrap());
        self
    }

    /// In epoch 5 since second 0, with every member ready in it.
    fn rotating(self, stage: RotationStage, next: Ca) -> Self {
        let Found::Usable(keys) = self.keyring.found else { panic!("it has no keys") };
        let progress =
            Progress { epoch: 5, stage: Some(stage), since: at(0), ..Progress::default() };
        let keys = Keys { next: Some(next), progress: Box::leak(Box::new(progress)), ..keys };
        Self {
            pin: pinned(keys.current, keys.next, 5),
            ready_epoch: 5,
            ..self.holding(Found::Usable(keys))
        }
    }
}

/// The keyring stays as it is.
#[track_caller]
fn check(facts: Facts<'_>, leaf: LeafStep, reason: Option<ProblemReason>) -> Decision {
    let decision = decide(&facts);
    let found = decision.problem.as_ref().map(|problem| problem.reason);
    assert_eq!((&decision.ca, decision.leaves[0], found), (&CaStep::Keep, leaf, reason));
    decision
}

#[track_caller]
fn writes(facts: Facts<'_>, cas: &[Pick], stage: Option<RotationStage>, epoch: u32) -> Progress {
    let CaStep::Write(Change { current, next, progress, .. }) = decide(&facts).ca else {
        panic!("{:?}", decide(&facts))
    };
    let picked = Vec::from_iter([current].into_iter().chain(next));
    assert_eq!((&picked[..], progress.stage, progress.epoch), (cas, stage, epoch));
    progress
}

#[test]
fn a_new_cluster_gets_a_ca_once_it_is_held_and_then_its_leaves() {
    for facts in [own().unfounded(), users().unfounded()] {
        let bare = facts.clone().holding(Found::Missing);
        check(Facts { held: false, ..bare.clone() }, Keep, None);
        check(Facts { paused: true, ..bare.clone() }, Keep, None);
        writes(bare, &[Wanted], None, 0);
        assert!(check(facts, Issue, None).pin.is_some());
    }
}

#[test]
fn a_leaf_is_renewed_at_two_thirds_of_its_life_or_of_a_shorter_lifetime() {
    assert_eq!(check(own(), Keep, None).recheck, Some(at(60)));
    check(own().at(60), Issue, None);
    check(own().at(500), Issue, None);
    check(Facts { lifetime: SignedDuration::from_secs(15), ..own() }, Issue, None);
}

#[test]
fn a_short_lived_leaf_is_renewed_in_time_for_the_kubelet_to_deliver_it() {
    for (life, due) in [(120, 20), (300, 200), (900, 600)] {
        let facts = own().leaf(|it| it.not_after = at(life));
        let facts = Facts { lifetime: SignedDuration::from_secs(life), ..facts };
        assert_eq!(check(facts, Keep, None).recheck, Some(at(due)));
    }
}

#[test]
fn a_leaf_that_ends_with_its_ca_is_not_renewed_again_and_again() {
    let last = users().leaf(|it| (it.at, it.not_after) = (at(2950), at(3000)));
    assert_eq!(check(last.clone().at(2999), Keep, None).recheck, Some(at(3000)));
    let decision = check(last.clone().at(3000), Keep, Some(InvalidCA));
    assert!(!decision.vouches_for(&last.leaves[0], at(3000)));
}

#[test]
fn a_damaged_misnamed_or_postdated_leaf_is_issued_again() {
    let damaged = vec![LeafFacts { standing: Standing::Intact, ..ABSENT }];
    check(Facts { leaves: damaged, ..own() }, Issue, None);
    check(own().leaf(|it| it.as_specified = false), Issue, None);
    check(own().leaf(|it| it.not_before = at(11)), Issue, None);
}

#[test]
fn a_lost_ca_is_not_replaced_on_request() {
    let lost = Facts { request: Some("now"), ..own().holding(Found::Missing) };
    for facts in [
        lost.clone(),
        Facts { founding: true, ..lost.clone() },
        Facts { pin: None, ..lost.clone() },
        Facts { pin: None, leaves: vec![ABSENT], ..lost },
    ] {
        check(facts, Keep, Some(SecretMissing));
    }
}

#[test]
fn a_lost_copy_is_made_again_only_of_the_very_ca_that_everyone_trusts() {
    let lost = Facts { pin: pinned(ca(11), None, 3), ..users().holding(Found::Missing) };
    writes(lost.clone(), &[Wanted], None, 3);
    check(lost.offering(Found::Usable(ca(12))), Keep, Some(SecretMissing));
    check(users().rotating(Dropping, ca(12)).holding(Found::Missing), Keep, Some(SecretMissing));
    let our_client_ca = Found::Usable(Ca { is_own: false, ..ca(1) });
    check(own().holding(Found::Missing).offering(our_client_ca), Keep, Some(SecretMissing));
}

#[test]
fn another_keyring_is_refused_with_or_without_the_pin() {
    for pin in [pinned(ca(1), None, 0), None] {
        let facts = Facts { pin, ..own().holding(at_rest(ca(2))) };
        let decision = check(facts.clone(), Keep, Some(InvalidCA));
        assert_eq!(decision.pin, pinned(ca(1), None, 0));
        assert!(decision.vouches_for(&facts.leaves[0], facts.now));
    }
    check(Facts { leaves: vec![ABSENT], ..own().holding(at_rest(ca(2))) }, Keep, Some(InvalidCA));
}

#[test]
fn a_keyring_from_an_earlier_stage_is_refused_unless_nothing_came_of_the_rotation() {
    check(own().rotating(Dropping, ca(2)).holding(at_rest(ca(1))), Keep, Some(InvalidCA));
    let later = Facts { pin: pinned(ca(1), Some(ca(2)), 7), ..own().rotating(Trusting, ca(2)) };
    check(later, Keep, Some(InvalidCA));
    writes(Facts { pin: pinned(ca(1), None, 2), ..own() }, &[Current], None, 2);
}

#[test]
fn the_choice_of_ca_is_free_until_the_cluster_is_founded() {
    writes(Facts { founding: true, ..own().offering(Found::Usable(ca(11))) }, &[Wanted], None, 0);
    writes(Facts { founding: true, offer: None, ..users() }, &[Wanted], None, 0);
}

#[test]
fn a_users_bad_secret_is_named_and_holds_up_no_certificate() {
    check(
        users().unfounded().holding(Found::Missing).offering(Found::Missing),
        Keep,
        Some(SecretMissing),
    );
    check(users().at(60).offering(Found::Missing), Issue, Some(SecretMissing));
    let early = Ca { not_before: at(11), ..ca(12) };
    check(users().offering(Found::Usable(early)), Keep, Some(InvalidCA));
    let decision = check(users().offering(Found::Invalid("no key")), Keep, Some(InvalidCA));
    assert_eq!(decision.problem.unwrap().message, "the CA Secret users cannot be used: no key");
}

#[test]
fn our_own_ca_rotates_at_two_thirds_of_its_life_or_on_a_request_and_a_users_when_it_changes() {
    let begins = |facts| writes(facts, &[Current, Wanted], Some(Trusting), 1);
    check(own().at(1999), Issue, None);
    begins(own().at(2000));
    assert_eq!(begins(Facts { request: Some("a"), ..own() }).request.as_deref(), Some("a"));
    begins(users().offering(Found::Usable(ca(12))));
    check(users().at(2000), Issue, None);
    writes(Facts { request: Some("a"), ..users() }, &[Current], None, 0);
}

#[test]
fn a_stage_ends_only_once_all_are_ready_in_it_and_the_overlap_is_over() {
    let stage = |stage| own().rotating(stage, lasting(2));
    for stage in [Trusting, Overlapping, Dropping].map(stage) {
        check(Facts { ready_epoch: 4, request: Some("another"), ..stage.at(50) }, Keep, None);
    }
    writes(stage(Trusting), &[Current, Next], Some(Overlapping), 6);
    assert_eq!(check(stage(Overlapping), Keep, None).recheck, Some(at(30)));
    writes(stage(Overlapping).at(30), &[Current, Next], Some(Dropping), 6);
    writes(stage(Dropping), &[Next], None, 5);

    let long = Facts { overlap: SignedDuration::from_hours(99), ..stage(Overlapping) };
    check(long.clone().at(2699), Issue, None);
    writes(long.at(2700), &[Current, Next], Some(Dropping), 6);
    let to_a_brief_one = Facts { overlap: SignedDuration::from_hours(99), ..settled(lasting(1)) };
    writes(
        to_a_brief_one.rotating(Overlapping, ca(2)).at(1500),
        &[Current, Next],
        Some(Dropping),
        6,
    );
}

#[test]
fn an_epoch_is_told_only_once_every_member_has_its_files() {
    let facts = Facts { pin: pinned(ca(1), None, 4), ..own().rotating(Trusting, ca(2)) };
    let behind = facts.clone().leaf(|it| it.as_specified = false);
    assert_eq!(check(behind, Issue, None).pin, pinned(ca(1), Some(ca(2)), 4));
    assert_eq!(check(facts, Keep, None).pin, pinned(ca(1), Some(ca(2)), 5));
}

#[test]
fn a_new_ca_can_be_taken_back_until_it_has_signed() {
    writes(users().rotating(Trusting, ca(12)), &[Current], None, 6);
    let third = users().rotating(Trusting, ca(12)).offering(Found::Usable(ca(13)));
    writes(third, &[Current, Wanted], Some(Trusting), 6);
    check(users().rotating(Overlapping, ca(12)), Keep, None);
}

#[test]
fn a_ca_that_has_expired_is_replaced_at_once_unless_all_trust_the_next() {
    writes(own().at(3000), &[Wanted], Some(Replacing), 1);
    writes(users().at(3000).offering(Found::Usable(lasting(12))), &[Wanted], Some(Replacing), 1);
    let unready = |stage| Facts { ready_epoch: 4, ..own().rotating(stage, lasting(2)).at(3000) };
    writes(unready(Trusting), &[Wanted], Some(Replacing), 6);
    writes(unready(Overlapping), &[Current, Next], Some(Dropping), 6);

    let progress = Progress { epoch: 1, stage: Some(Replacing), ..Progress::default() };
    let keys = Found::Usable(Keys {
        current: lasting(2),
        next: None,
        former: None,
        progress: &progress,
        labelled: true,
    });
    check(own().at(3000).holding(keys), Issue, None);
    check(own().holding(keys), Keep, Some(InvalidCA));
}

#[test]
fn a_name_in_use_is_reported_or_freed_by_whose_it_is() {
    let leaf = |standing| Facts { leaves: vec![LeafFacts { standing, ..ABSENT }], ..own() };
    check(leaf(Standing::Foreign), Keep, Some(NameTaken));
    check(leaf(Standing::Obsolete), LeafStep::Delete, None);
}

#[test]
fn a_restored_cluster_takes_back_its_ca_and_leaves_without_issuing() {
    let Found::Usable(keys) = at_rest(ca(1)) else { panic!() };
    let mut facts = own().holding(Found::Usable(Keys { labelled: false, ..keys }));
    (facts.pin, facts.leaves[0].standing) = (None, Standing::Edited);
    let decision = decide(&facts);
    assert_eq!(
        (decision.ca, decision.leaves[0], decision.pin),
        (CaStep::Relabel, LeafStep::Relabel, own().pin)
    );
}

#[test]
fn a_pause_holds_back_all_but_renewal() {
    let paused = || Facts { paused: true, ..own() };
    check(paused().at(60), Issue, None);
    check(paused().at(2500), Issue, None);
    check(Facts { leaves: vec![ABSENT], ..paused() }, Issue, None);
    check(paused().leaf(|it| it.as_specified = false), Keep, None);
    check(Facts { paused: true, ..own().unfounded() }, Keep, None);
    check(Facts { paused: true, ..own().rotating(Trusting, ca(2)) }, Keep, None);
}
