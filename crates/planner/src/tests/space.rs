use quorate_core::{Period, Size, Window};

use super::story::{hosts::static_voters, id};
use super::*;

/// In mebibytes. The quota is 307.
fn sized(story: Story, size: u64, in_use: u64) -> Story {
    story.answers(|it| (it.db_size, it.db_size_in_use) = (size << 20, in_use << 20))
}

/// With history that it may not drop.
fn full(in_use: u64) -> Story {
    sized(voters(3), 307, in_use)
        .spec(|spec| spec.maintenance.compact_when_full = false)
        .answers(|it| (it.no_space, it.has_history, it.revision) = (vec![id("a")], true, 50))
}

#[track_caller]
fn rests(story: &Story) {
    assert_eq!(story.plan().decision, Decision::Settled);
}

#[test]
fn past_both_thresholds_each_member_restarts_to_defragment_and_the_leader_last() {
    rests(&sized(voters(3), 99, 1));
    rests(&sized(voters(3), 200, 111));
    let (story, steps) = sized(voters(3), 200, 110).run();
    assert_eq!(restarted(&steps), ["b", "c", "a"]);
    assert_eq!(story.order("a").config.restart_reason.as_ref().unwrap().cause, Cause::Defragment);

    let again = sized(story, 200, 110);
    rests(&again);
    assert_eq!(restarted(&again.after(3600).run().1).len(), 3);
}

#[test]
fn a_routine_defragment_waits_quietly_for_its_window_and_for_a_drain() {
    let window = Window { start: "02:00".into(), duration: Period::seconds(3600) };
    let story = sized(voters(3), 200, 1).spec(|it| it.maintenance.defragment.window = Some(window));
    rests(&story);
    let story = story.after(7200);
    check(&story, unpublish("b", Cause::Defragment));
    rests(&story.runtime("c", |it| it.cordoned = true));
}

#[test]
fn a_request_needs_no_threshold_and_is_carried_out_once() {
    let story = voters(3).spec(|spec| spec.requests.defragment = Some("a".into()));
    let (story, steps) = story.run();
    assert_eq!(restarted(&steps).len(), 3);
    assert_eq!(
        story.restored().run().1.iter().filter(|it| !matches!(it, Step::Recover(_))).count(),
        0
    );
}

#[test]
fn there_must_be_room_for_the_second_copy() {
    let asked = |story: Story| story.spec(|spec| spec.requests.defragment = Some("a".into()));
    waits(&asked(sized(voters(3), 500, 300)), "NoRoomToDefragment");
    let with_free = |mebibytes: u64| {
        let story = sized(static_voters(3), 200, 100);
        let free =
            |story: Story, node| story.runtime(node, |it| it.free_bytes = Some(mebibytes << 20));
        ["a", "b", "c"].into_iter().fold(story, free)
    };
    rests(&with_free(100));
    waits(&asked(with_free(100)), "NoRoomToDefragment");
    assert_eq!(restarted(&with_free(120).run().1).len(), 3);
}

#[test]
fn a_member_in_memory_is_defragmented_as_it_runs_under_a_closed_budget() {
    let story = drained(sized(in_memory(3), 200, 1).then(unpublish("b", Cause::Defragment)));
    assert_eq!(story.plan().call.unwrap().via, "b");
    let story = story.then(Step::Defragment("b".into()));
    assert_eq!((story.order("b").action, story.order("b").publish), (Action::Run, Some(false)));
    assert_eq!(story.cluster.min_available(), Some(3));
    let story = story.unreachable("b").after(60).round();
    waits(&story, "Defragmenting");
    assert_eq!(story.reachable().round().record("b").phase, Phase::Active);
}

#[test]
fn a_defragment_that_pauses_service_needs_a_window_and_says_so() {
    rests(&sized(voters(2), 200, 1));
    let window = Window { start: "00:00".into(), duration: Period::seconds(3600) };
    let story = sized(voters(1), 200, 1).spec(|it| it.maintenance.defragment.window = Some(window));
    let story = story.then(Step::Defragment("a".into()));
    assert_eq!(story.order("a").publish, Some(true));
    waits(&story.unreachable("a"), "Defragmenting");
}

#[test]
fn a_full_database_is_defragmented_and_the_alarm_is_cleared_only_when_all_have_room() {
    let window = Window { start: "02:00".into(), duration: Period::seconds(60) };
    let story = full(200).spec(|it| it.maintenance.defragment.window = Some(window));
    let shrunk = |story: Story, name| story.answer(name, |it| it.db_size = it.db_size_in_use);
    let story = shrunk(shrunk(story, "b"), "a");
    check(&story, unpublish("c", Cause::Defragment));
    rests(&shrunk(story, "c").then(Step::DisarmNoSpace(id("a"))));
}

#[test]
fn the_alarm_stays_while_the_write_that_raised_it_would_raise_it_again() {
    let alarmed = |quota: u64, flags: &[&str], size: u64, in_use: u64| {
        let story = voters(3).spec(|spec| {
            spec.etcd.quota = Some(Size::mebibytes(quota));
            spec.etcd.extra_args = flags.iter().map(|it| it.to_string()).collect();
        });
        sized(story.run().0, size, in_use).answers(|it| it.no_space = vec![id("a")])
    };
    let disarm = || Step::DisarmNoSpace(id("a"));
    waits(&alarmed(16, &[], 15, 15), "NoSpace");
    check(&alarmed(16, &[], 15, 8), unpublish("a", Cause::Defragment));
    check(&alarmed(16, &[], 14, 14), disarm());

    waits(&alarmed(100, &[], 96, 96), "NoSpace");
    check(&alarmed(100, &[], 92, 92), disarm());
    waits(&alarmed(100, &["--max-request-bytes=10485760"], 92, 92), "NoSpace");
    check(&alarmed(2, &[], 1, 1), disarm());
}

#[test]
fn history_is_dropped_only_where_the_spec_allows_and_a_defragment_would_not_do() {
    let allowed = |story: Story| story.spec(|spec| spec.maintenance.compact_when_full = true);
    waits(&full(300), "NoSpace");
    check(&allowed(full(100)), unpublish("b", Cause::Defragment));
    let compacted = allowed(full(300)).then(Step::Compact(50));
    check(&compacted, unpublish("b", Cause::Defragment));
    waits(&sized(compacted, 300, 300), "NoSpace");
}

#[test]
fn after_a_compaction_the_size_in_use_is_not_believed_until_a_defragment() {
    let compacted = |story: Story| story.answers(|it| it.has_history = false);
    check(&compacted(full(300)), unpublish("b", Cause::Defragment));
    waits(&compacted(full(307)), "NoSpace");
}

#[test]
fn a_larger_quota_clears_the_alarm_only_once_the_members_run_with_it() {
    let story = full(300).spec(|spec| spec.etcd.quota = Some(Size::mebibytes(380)));
    check(&story, unpublish("b", Cause::Rollout));
}

#[test]
fn the_etcd_under_the_api_is_given_room_with_no_write_to_the_api() {
    let all = ["a", "b", "c"];
    let free = |story: Story, node| story.runtime(node, |it| it.free_bytes = Some(1 << 40));
    let story = sized(all.into_iter().fold(static_voters(3), free), 2048, 2000)
        .answers(|it| (it.no_space, it.has_history, it.revision) = (vec![id("a")], true, 50));
    let step = |story: &Story| story.ask(crate::rescue).map(|(step, _)| step);
    assert_eq!(step(&story), None, "the ledger can be written");

    let story = story.api_server("a", &all);
    assert_eq!(step(&story), Some(Step::Compact(50)));
    let story = sized(story, 2048, 10);
    assert!(matches!(step(&story), Some(Step::Defragment(name)) if !story.record(&name).leader));
    let story = story.unreachable("c").controller_restarts();
    assert_eq!(step(&story), None, "another may be at it");
    let story = story.after(20);
    assert!(matches!(step(&story), Some(Step::Defragment(_))), "it is away");
    let story = story.unreachable("b").controller_restarts().after(20 + 199);
    assert_eq!(step(&story), None, "no voter would be left to read from");
    let story = story.after(1);
    assert_eq!(step(&story), Some(Step::Defragment(story.named("a"))));
    let story = sized(story, 10, 10).answer("c", |it| it.db_size = 2048 << 20);
    assert_eq!(step(&story), Some(Step::DisarmNoSpace(id("a"))));
    assert_eq!(step(&sized(story.reachable(), 10, 10)), Some(Step::DisarmNoSpace(id("a"))));
}

#[test]
fn two_voters_make_room_while_the_third_is_cut_off() {
    let shrunk = |story: Story, name| story.answer(name, |it| it.db_size = it.db_size_in_use);
    let story = full(100).down("c").round();
    waits(&story, "MemberSilent");
    let story = story.after(5).then(Step::Defragment("b".into()));
    waits(&story.down("b"), "Defragmenting");

    let story = full(100).down("c").round().after(5).then(Step::Defragment("b".into()));
    waits(&story, "MemberSilent");
    let story = shrunk(story, "b").round().then(Step::Defragment("a".into()));
    check(&shrunk(story, "a"), Step::DisarmNoSpace(id("a")));
}

#[test]
fn a_full_database_does_not_wait_long_for_a_joiner_that_is_stuck() {
    let story = full(100).scaled(4).round();
    let joiner = story.in_phase(Phase::Preparing).remove(0);
    let story = story.uncertified(&joiner);
    waits(&story, "NoSpace");
    check(&story.after(60), Step::Defragment("b".into()));
}
