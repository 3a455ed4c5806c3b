//! Acting on the cause, and on no less.

use quorate_core::{DryRun, Problem, Version};

use super::story::hosts::{kubeadm, static_voters};
use super::*;

/// "b" has been stopped and ordered to start, after `change`.
fn restarting(change: impl FnOnce(Story) -> Story) -> Story {
    let story = drained(change(voters(3)).round()).then(stop("b", Cause::Rollout));
    story.pod_gone("b").then(Step::Restart("b".into()))
}

fn back(story: Story, name: &str) -> Story {
    let revision = story.order(name).config.revision();
    story.up(name).runtime(name, |it| (it.pod, it.revision) = (PodState::Running, Some(revision)))
}

#[test]
fn a_member_whose_etcd_fails_on_its_data_is_replaced_at_once_and_keeps_that_data() {
    let story =
        voters(3).crashing("b", ProblemReason::DataRefused).then(remove("b", Cause::DataSuspect));
    check(&story, set_aside("b"));
}

#[test]
fn nothing_that_follows_a_new_configuration_costs_the_member() {
    let new = || restarting(|story| story.flag("--new"));
    let serves_for = |seconds| back(new(), "b").round().after(seconds);
    for story in [
        new().crashing("b", ProblemReason::DataRefused),
        new().runtime("b", |it| it.pod = PodState::Running),
        serves_for(30).down("b"),
        serves_for(30).down("b").round().up("b").round().after(200).down("b"),
    ] {
        waits(&story.round().after(3600), "RolloutHalted");
    }
    let is_replaced =
        |story: Story| !story.round().after(GRACE).round().in_phase(Phase::Preparing).is_empty();
    assert!(
        is_replaced(serves_for(200).down("b")),
        "trouble that comes much later is the member's own"
    );
    assert!(is_replaced(serves_for(30).down("b").runtime("b", |it| it.node_down = true)));
    assert!(is_replaced(restarting(
        |story| story.spec(|spec| spec.requests.restart = Some("1".into()))
    )));
}

#[test]
fn damage_that_outlasts_a_revert_is_the_members_own() {
    let story =
        restarting(|story| story.flag("--new")).crashing("b", ProblemReason::DataRefused).round();
    let story = story.spec(|spec| spec.etcd.extra_args.clear()).then(stop("b", Cause::Rollout));
    let story =
        story.pod_gone("b").runtime("b", |it| it.problem = None).then(Step::Restart("b".into()));
    check(&story.crashing("b", ProblemReason::DataRefused), remove("b", Cause::DataSuspect));
}

#[test]
fn a_member_that_is_cut_off_drops_its_clients_once_and_only_while_the_others_have_a_quorum() {
    let cut = || voters(3).cut_off("c").round();
    waits(&cut().after(7), "MemberSilent");
    waits(&cut().down("b").round().after(60), "QuorumLost");
    let story = cut().after(8).then(Step::HangUp("c".into()));
    assert!(story.order("c").hang_up.is_some());
    waits(&story.after(60), "MemberSilent");
}

#[test]
fn a_member_that_was_silent_serves_for_longer_each_time_before_another_is_stopped() {
    let lapse = |story: Story| story.down("c").round().after(6).up("c").round();
    awaits(&lapse(voters(3)).flag("--new").after(14), Awaited::Probation("c".into()));
    let story = lapse(lapse(voters(3)).after(6)).flag("--new").after(29);
    awaits(&story, Awaited::Probation("c".into()));
    check(&story.after(1), unpublish("b", Cause::Rollout));
}

#[test]
fn a_member_that_was_silent_does_not_get_to_lead() {
    let story = voters(3).down("b").round().up("b").round();
    check(&story.runtime("a", |it| it.cordoned = true), move_leader("a", "c"));
}

#[test]
fn a_calm_rollout_puts_nobody_on_probation() {
    for count in [2, 3] {
        let story = voters(count).flag("--new").settled();
        assert!(story.ledger().members.iter().all(|member| member.lapses.is_none()));
    }
}

#[test]
fn no_member_is_stopped_until_its_next_pod_has_passed_a_dry_run() {
    let mut story = voters(3).flag("--new");
    story.passes_dry_runs = false;
    awaits(&story, Awaited::DryRun("b".into()));
    let story = story.round();
    let revision = story.next_config("b").unwrap().revision();
    let tried = |refusal| Some(DryRun { revision: revision.clone(), refusal });
    let story = story
        .runtime("b", |it| it.dry_run = tried(Some(Problem::new(ProblemReason::Rejected, "no"))));
    waits(&story, "Rejected");
    let story =
        story.runtime("b", |it| it.dry_run = tried(None)).then(unpublish("b", Cause::Rollout));
    check(&story.flag("--newer"), keep("b"));

    let label = [("team".to_owned(), "a b".to_owned())].into();
    waits(&static_voters(3).spec(|spec| spec.pod_template.metadata.labels = label), "Rejected");
}

#[test]
fn a_change_of_version_is_held_for_a_flag_that_the_other_release_lacks() {
    let story = voters(3)
        .flag("--log-format=console")
        .settled()
        .spec(|spec| spec.version = Version::new(5, 36));
    waits(&story, "VersionBlocked");
    assert!(story.message(READY).contains("3.5 has no --log-format"));
}

#[test]
fn an_image_that_does_not_hold_the_version_changes_no_member() {
    for image in ["etcd:v3.6.17", "etcd@sha256:0"] {
        let story = voters(3).spec(|spec| spec.image = Some(image.into())).settled();
        let (story, steps) = story.spec(|spec| spec.version = Version::new(7, 4)).run();
        assert_eq!((steps, story.ledger().version), (vec![], Some(Version::new(6, 17))));
        assert!(story.message(READY).contains("holds 3.6.17"));
    }
    waits(&voters(3).spec(|spec| spec.image = Some("etcd:v3.7.4".into())), "VersionBlocked");
    waits(&Story::new(3).spec(|spec| spec.image = Some("etcd:v3.7.4".into())), "VersionBlocked");
}

#[test]
fn an_adopted_cluster_keeps_kubeadms_image_until_its_version_changes() {
    let image = "mirror.test/etcd:3.6.17-0";
    let story =
        kubeadm(3).spec(|spec| spec.bootstrap.adopt.as_mut().unwrap().image = Some(image.into()));
    let story = story.run().0.own_args("a", &[]).settled();
    assert_eq!(story.order("a").config.image(), image);
    let story = story.spec(|spec| spec.version = Version::new(7, 4)).settled();
    assert!(story.order("a").config.image().ends_with("etcd:v3.7.4"));
}

#[test]
fn a_member_that_serves_between_its_crashes_holds_the_rollout() {
    let story =
        back(restarting(|story| story.flag("--new")), "b").round().after(20).down("b").round();
    let story = story.up("b").runtime("b", |it| it.restarts = 1).round().after(599);
    waits(&story, "RolloutHalted");
    check(&story.after(1), unpublish("c", Cause::Rollout));
}

#[test]
fn a_member_that_was_down_before_a_rollout_is_still_replaced() {
    let story = voters(3).flag("--old").settled().after(3600).down("b").round().flag("--new");
    let story = story.then(stop("b", Cause::Rollout)).pod_gone("b").then(Step::Restart("b".into()));
    assert_eq!(story.round().after(GRACE).round().in_phase(Phase::Preparing).len(), 1);
}

#[test]
fn a_halted_member_holds_up_no_repair() {
    let story = drained(voters(5).flag("--bad").round()).round().pod_gone("b").round();
    let story =
        story.crashing("b", ProblemReason::StartFailed).down("d").round().after(GRACE).round();
    check(&story, remove("d", Cause::Silent));
}

#[test]
fn a_wrong_image_that_runs_already_does_not_pause_a_lone_voter() {
    let story = voters(1).spec(|spec| spec.image = Some("etcd:v3.6.17".into())).settled();
    let story = story.answers(|it| it.version = Some(Version::new(6, 5))).round();
    let story = story.spec(|spec| spec.image = Some("etcd:v3.6.5".into()));
    waits(&story, "VersionBlocked");
}

#[test]
fn an_image_that_turns_out_to_hold_another_patch_goes_no_further() {
    let story =
        back(restarting(|story| story.spec(|spec| spec.image = Some("etcd@sha256:0".into()))), "b");
    let (story, steps) =
        story.answer("b", |it| it.version = Some(Version::new(6, 5))).round().run();
    assert_eq!((restarted(&steps), &story.order("b").config.image), (vec!["b"], &None));
}

#[test]
fn a_joiner_on_a_node_that_turns_out_to_be_down_does_not_wait_for_its_deadline() {
    let story = voters(3).scaled(4).round().round().round().round();
    let member = story.in_phase(Phase::Joining).remove(0);
    check(
        &story.runtime(&member, |it| it.node_down = true),
        Step::AbandonJoin { member, failed: true },
    );
}
