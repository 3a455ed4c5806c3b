use LeafStep::{Issue, Keep};
use ProblemReason::{InvalidCA, NameTaken, SecretMissing};

use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn trust(id: u8) -> Trust {
    Trust { fingerprint: Fingerprint([id; 32]), not_after: at(1000) }
}

fn usable(id: u8) -> Ca<'static> {
    Ca::Usable { trust: trust(id), not_before: at(0), labelled: true }
}

const ABSENT: LeafFacts<'static> =
    LeafFacts { secret: "leaf", standing: Standing::Absent, issued: None };

/// A founded cluster at second 10, whose one leaf was issued by CA 1 for seconds 0 to 90.
fn settled(source: Source, state: Ca<'static>) -> Facts<'static> {
    let (not_before, not_after) = (at(0), at(90));
    let issued =
        Issued { by: trust(1), source, at: at(0), not_before, not_after, as_specified: true };
    Facts {
        now: at(10),
        paused: false,
        founding: false,
        held: true,
        lifetime: SignedDuration::from_secs(90),
        pinned: Some(trust(1)),
        ca: CaFacts { secret: "ca", source, state },
        leaves: vec![LeafFacts { standing: Standing::Intact, issued: Some(issued), ..ABSENT }],
    }
}

fn own(state: Ca<'static>) -> Facts<'static> {
    settled(Source::Own, state)
}

fn users(state: Ca<'static>) -> Facts<'static> {
    settled(Source::User, state)
}

fn new(facts: Facts<'static>) -> Facts<'static> {
    Facts { founding: true, pinned: None, leaves: vec![ABSENT], ..facts }
}

fn with(mut facts: Facts<'static>, edit: impl Fn(&mut Issued)) -> Facts<'static> {
    edit(facts.leaves[0].issued.as_mut().unwrap());
    facts
}

#[track_caller]
fn check(facts: Facts<'_>, ca: CaStep, leaf: LeafStep, reason: Option<ProblemReason>) -> Decision {
    let decision = decide(&facts);
    let found = decision.problem.as_ref().map(|problem| problem.reason);
    assert_eq!((decision.ca, decision.leaves[0], found), (ca, leaf, reason));
    decision
}

#[test]
fn a_new_cluster_gets_a_ca_once_it_is_held_and_then_its_leaves() {
    check(Facts { held: false, ..new(own(Ca::Missing)) }, CaStep::Keep, Keep, None);
    check(new(own(Ca::Missing)), CaStep::Create, Keep, None);
    assert_eq!(check(new(own(usable(1))), CaStep::Keep, Issue, None).pinned, Some(trust(1)));
}

#[test]
fn a_leaf_is_renewed_at_two_thirds_of_its_life_or_of_a_shorter_lifetime() {
    assert_eq!(check(own(usable(1)), CaStep::Keep, Keep, None).recheck, Some(at(60)));
    check(Facts { now: at(60), ..own(usable(1)) }, CaStep::Keep, Issue, None);
    let lifetime = SignedDuration::from_secs(15);
    check(Facts { lifetime, ..own(usable(1)) }, CaStep::Keep, Issue, None);
}

#[test]
fn a_short_lived_leaf_is_renewed_in_time_for_the_kubelet_to_deliver_it() {
    for (life, due) in [(120, 20), (300, 200), (900, 600)] {
        let facts = with(own(usable(1)), |it| it.not_after = at(life));
        let facts = Facts { lifetime: SignedDuration::from_secs(life), ..facts };
        assert_eq!(check(facts, CaStep::Keep, Keep, None).recheck, Some(at(due)));
    }
}

#[test]
fn a_leaf_that_ends_with_its_ca_is_not_renewed_again_and_again() {
    let last = with(own(usable(1)), |it| (it.at, it.not_after) = (at(950), at(1000)));
    let decision = check(Facts { now: at(999), ..last.clone() }, CaStep::Keep, Keep, None);
    assert_eq!(decision.recheck, Some(at(1000)));
    let expired = Facts { now: at(1000), ..last };
    let decision = check(expired.clone(), CaStep::Keep, Keep, Some(InvalidCA));
    assert!(!decision.vouches_for(&expired.leaves[0], expired.now));
}

#[test]
fn a_damaged_misnamed_or_postdated_leaf_is_issued_again() {
    let damaged = vec![LeafFacts { standing: Standing::Intact, ..ABSENT }];
    check(Facts { leaves: damaged, ..own(usable(1)) }, CaStep::Keep, Issue, None);
    check(with(own(usable(1)), |it| it.as_specified = false), CaStep::Keep, Issue, None);
    check(with(own(usable(1)), |it| it.not_before = at(11)), CaStep::Keep, Issue, None);
    check(with(own(usable(1)), |it| it.by = trust(2)), CaStep::Keep, Issue, None);
}

#[test]
fn a_lost_ca_is_never_replaced() {
    let lost = own(Ca::Missing);
    for facts in [
        lost.clone(),
        Facts { founding: true, ..lost.clone() },
        Facts { pinned: None, ..lost.clone() },
        Facts { pinned: None, leaves: vec![ABSENT], ..lost },
    ] {
        check(facts, CaStep::Keep, Keep, Some(SecretMissing));
    }
}

#[test]
fn a_changed_ca_is_refused_with_or_without_the_pin() {
    for pinned in [Some(trust(1)), None] {
        let facts = Facts { pinned, ..own(usable(2)) };
        let decision = check(facts.clone(), CaStep::Keep, Keep, Some(InvalidCA));
        assert_eq!(decision.pinned, Some(trust(1)));
        assert!(decision.vouches_for(&facts.leaves[0], facts.now));
    }
    check(Facts { leaves: vec![ABSENT], ..own(usable(2)) }, CaStep::Keep, Keep, Some(InvalidCA));
}

#[test]
fn our_client_ca_cannot_come_back_as_the_ca_of_the_peers() {
    let facts = with(users(usable(1)), |it| (it.source, it.as_specified) = (Source::Own, false));
    check(facts, CaStep::Keep, Keep, Some(InvalidCA));
}

#[test]
fn the_choice_of_ca_is_free_until_the_cluster_is_founded() {
    let decision = check(Facts { founding: true, ..users(usable(2)) }, CaStep::Keep, Issue, None);
    assert_eq!(decision.pinned, Some(trust(2)));
    let back_to_own = with(own(Ca::Missing), |it| it.source = Source::User);
    check(Facts { founding: true, ..back_to_own }, CaStep::Create, Keep, None);
}

#[test]
fn a_users_ca_is_read_only_to_issue() {
    check(users(Ca::Unread), CaStep::Keep, Keep, None);
    check(Facts { now: at(60), ..users(Ca::Unread) }, CaStep::Read, Keep, None);
    check(new(users(Ca::Unread)), CaStep::Read, Keep, None);
    check(new(users(Ca::Missing)), CaStep::Keep, Keep, Some(SecretMissing));
    let decision = check(new(users(Ca::Invalid("no key"))), CaStep::Keep, Keep, Some(InvalidCA));
    assert_eq!(decision.problem.unwrap().message, "the CA Secret ca cannot be used: no key");
}

#[test]
fn a_name_in_use_is_reported_or_freed_by_whose_it_is() {
    let leaf =
        |standing| Facts { leaves: vec![LeafFacts { standing, ..ABSENT }], ..own(usable(1)) };
    check(leaf(Standing::Foreign), CaStep::Keep, Keep, Some(NameTaken));
    check(leaf(Standing::Obsolete), CaStep::Keep, LeafStep::Delete, None);
}

#[test]
fn a_restored_cluster_takes_back_its_ca_and_leaves_without_issuing() {
    let mut facts = own(Ca::Usable { trust: trust(1), not_before: at(0), labelled: false });
    (facts.pinned, facts.leaves[0].standing) = (None, Standing::Edited);
    assert_eq!(check(facts, CaStep::Relabel, LeafStep::Relabel, None).pinned, Some(trust(1)));
}

#[test]
fn a_pause_changes_nothing() {
    for state in [Ca::Missing, usable(1)] {
        check(Facts { paused: true, ..new(own(state)) }, CaStep::Keep, Keep, None);
    }
}

#[test]
fn a_fingerprint_reads_back() {
    let fingerprint = Fingerprint([0x0a; 32]);
    assert_eq!(Fingerprint::parse(&fingerprint.to_string()), Some(fingerprint));
    assert_eq!(Fingerprint::parse("0a"), None);
}
