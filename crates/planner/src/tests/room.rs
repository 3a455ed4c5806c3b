//! Sizes are in mebibytes, and the quota is 307 unless a test sets another.

use quorate_core::{EtcdClusterSpec, Size};

use super::{story::hosts::*, *};

fn holding(story: Story, size: u64) -> Story {
    story.answers(|it| (it.db_size, it.db_size_in_use) = (size << 20, size << 20))
}

fn quota(mebibytes: u64) -> impl FnOnce(&mut EtcdClusterSpec) {
    move |spec| spec.etcd.quota = Some(Size::mebibytes(mebibytes))
}

/// A client rewrites 1 MiB in each of 1000 rounds, beside `live` data, and itself keeps at most
/// `kept` revisions. Returns the most that was in use, and how much each of our compactions left.
fn rewrite(story: Story, live: i64, kept: i64) -> (i64, Vec<i64>) {
    let mut story = story.spec(|spec| spec.maintenance.defragment.enabled = false);
    let (mut compacted, mut peak, mut left) = (0, 0, Vec::new());
    for revision in 1..1000 {
        if revision - compacted > kept {
            compacted = revision - kept / 2;
        }
        let in_use = live + revision - compacted;
        peak = peak.max(in_use);
        let has_history = story.ledger().history_mark.is_some_and(|it| it.revision > compacted);
        story = story.answers(|it| {
            (it.revision, it.has_history) = (revision, has_history);
            (it.db_size, it.db_size_in_use) = ((peak as u64) << 20, (in_use as u64) << 20);
        });
        if let Decision::Step(Step::Compact(to)) = story.plan().decision {
            compacted = to;
            left.push(revision - to);
        }
        story = story.round();
    }
    (peak, left)
}

#[test]
fn old_history_is_dropped_well_before_it_fills_the_quota_and_the_newest_stays() {
    let (peak, left) = rewrite(voters(3), 0, 1000);
    assert!(peak < 215 && left.iter().all(|it| *it >= 45), "{peak} {left:?}");
    let (peak, left) = rewrite(voters(3), 250, 1000);
    assert!(peak < 295 && left.iter().all(|it| *it >= 8), "{peak} {left:?}");
}

#[test]
fn history_stays_if_the_user_says_so_or_a_client_compacts_in_time() {
    let forbidden = voters(3).spec(|spec| spec.maintenance.compact_when_full = false);
    assert_eq!(rewrite(forbidden, 0, 1000).1, [0; 0]);
    assert_eq!(rewrite(voters(3), 0, 150).1, [0; 0]);
    assert_eq!(rewrite(voters(3), 220, 20).1, [0; 0]);
}

#[test]
fn live_data_alone_costs_no_history_and_no_write() {
    let story = holding(voters(3), 280).answers(|it| (it.revision, it.has_history) = (50, true));
    let (story, steps) = story.run();
    assert_eq!((steps, &story.plan().ledger), (vec![], story.ledger()));
}

#[test]
fn a_quota_that_the_data_does_not_fit_is_held_while_repairs_go_on() {
    let story = holding(voters(3), 100).round().spec(quota(32)).round();
    waits(&story, "QuotaTooSmall");
    assert_eq!(story.says(DEGRADED), Some(true));
    let (story, steps) = story.lost("c", LossKind::DataMissing).run();
    assert!(steps.iter().any(|it| matches!(it, Step::Promote(_))) && restarted(&steps).is_empty());
    let quotas = |story: &Story| -> Vec<_> {
        let voters = story.in_phase(Phase::Active);
        voters.iter().map(|it| story.order(it).config.quota().0 >> 20).collect()
    };
    assert_eq!(quotas(&story), [307; 3]);
    assert_eq!(quotas(&holding(story, 20).settled()), [32; 3]);
}

#[test]
fn a_lone_member_that_is_down_is_not_given_too_small_a_quota_either() {
    let story = holding(voters(1), 100).round().crashing("a", ProblemReason::StartFailed);
    let story = story.spec(quota(32)).flag("--mended").then(stop("a", Cause::Rollout));
    let story = story.pod_gone("a").then(Step::Restart("a".into()));
    assert_eq!(story.order("a").config.quota(), Size::mebibytes(307));
}

#[test]
fn an_adopted_etcd_keeps_its_own_quota_where_the_specs_is_too_small() {
    let to_run = |size| {
        let story = holding(kubeadm(1), size).spec(quota(32)).round().round().round();
        story.ask(|seen| crate::assess::Round::new(seen).config.etcd.quota)
    };
    assert_eq!([to_run(100), to_run(10)], [None, Some(Size::mebibytes(32))]);
}

#[test]
fn no_member_joins_an_etcd_whose_data_it_could_not_hold() {
    let (story, steps) = holding(beside_old(3, 3), 400).run();
    assert!(!steps.iter().any(|step| matches!(step, Step::Prepare { .. })), "{steps:?}");
    waits(&story, "QuotaTooSmall");
    let story = story.spec(|spec| spec.storage.size = Size::mebibytes(2048)).settled();
    assert_eq!(story.ledger().voters(), 6);
}

#[test]
fn no_static_pod_joins_on_a_node_that_has_no_room() {
    let story = holding(static_voters(3), 500).spare("d").scaled(4).round();
    let story = story.runtime("d", |it| it.free_bytes = Some(600 << 20));
    waits(&story, "NoRoomToJoin");
    let joiner = story.named("d");
    check(&story.runtime("d", |it| it.free_bytes = Some(800 << 20)), Step::AddLearner(joiner));
}

#[test]
fn a_node_that_has_no_room_gives_way_to_another() {
    let story = holding(static_voters(3), 500).spare("d").scaled(4).round();
    let (member, story) = (story.named("d"), story.runtime("d", |it| it.free_bytes = Some(0)));
    let story = story.after(600);
    waits(&story, "NoRoomToJoin");
    check(&story.spare("e"), Step::AbandonJoin { member, failed: true });
}

#[test]
fn beside_old_members_only_the_alarms_of_ours_are_cleared() {
    let story = beside_old(3, 3).settled();
    let id_of = |old| story.ledger().members.iter().find(|it| it.is_external() == old).unwrap().id;
    let [old, ours] = [true, false].map(|it| id_of(it).unwrap());
    let story = story.answers(|it| it.no_space = vec![old, ours]);
    check(&story, Step::DisarmNoSpace(ours));
    waits(&story.answers(|it| it.no_space = vec![old]), "NoSpace");
}

#[test]
fn data_that_was_restored_into_too_small_a_quota_is_reported_before_the_first_write() {
    waits(&holding(voters(1), 400), "NoSpace");
}

/// Each claim asks for 8Gi, and its volume still has 1Gi.
fn expanding() -> Story {
    let [has, wanted] = [1024, 8192].map(|it| Some(Size::mebibytes(it)));
    let story = voters(3).spec(|spec| spec.storage.size = Size::mebibytes(8192));
    let asked =
        |story: Story, name| story.runtime(name, |it| (it.size, it.capacity) = (wanted, has));
    ["a", "b", "c"].into_iter().fold(story, asked).round()
}

#[test]
fn the_quota_waits_for_the_volume_itself_and_other_changes_go_on_without_it() {
    awaits(&expanding(), Awaited::VolumeGrowth { member: "a".into(), size: Size::mebibytes(8192) });
    let story = expanding().after(GRACE).round();
    waits(&story, "VolumeTooSmall");
    let (story, steps) = story.flag("--new").run();
    assert_eq!(restarted(&steps), ["b", "c", "a"]);
    assert_eq!(story.order("a").config.quota(), Size::mebibytes(307));

    let grown = |story: Story, name| story.runtime(name, |it| it.capacity = it.size);
    let story = ["a", "b", "c"].into_iter().fold(story, grown).settled();
    assert_eq!(story.order("a").config.quota(), Size::mebibytes(2048));
}

#[test]
fn a_volume_that_grows_when_it_is_next_mounted_gets_its_restart() {
    check(
        &expanding().runtime("c", |it| it.grows_on_restart = true),
        unpublish("c", Cause::Rollout),
    );
}

#[test]
fn a_defragment_goes_by_the_size_that_the_volume_has() {
    let story = voters(3).spec(|spec| spec.requests.defragment = Some("a".into()));
    let small =
        |story: Story, name| story.runtime(name, |it| it.capacity = Some(Size::mebibytes(512)));
    waits(&holding(["a", "b", "c"].into_iter().fold(story, small), 200), "NoRoomToDefragment");
}
