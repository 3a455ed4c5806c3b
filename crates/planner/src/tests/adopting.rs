use quorate_core::Version;

use super::{story::hosts::*, *};

/// Its members are recorded, and still run from kubeadm's manifests.
fn taken_in(count: usize) -> Story {
    kubeadm(count).run().0
}

fn adopted(count: usize) -> Story {
    taken_in(count).own_args("a", &[]).settled()
}

#[test]
fn adoption_restarts_nothing_until_the_users_flags_are_known() {
    let (story, steps) = kubeadm(3).run();
    assert!(matches!(steps[..], [Step::Begin { .. }, Step::TakeIn { .. }]), "{steps:?}");
    assert_eq!(
        (story.in_phase(Phase::Active).len(), story.ledger().without_launcher.len()),
        (3, 3)
    );
    assert_eq!((story.order("b").action, &story.order("b").first_start), (Action::Run, &None));
    awaits(&story, Awaited::KubeadmFlags);

    let (story, steps) = story.spare("d").scaled(4).run();
    assert_eq!(steps, []);
    let story = story.own_args("c", &["--snapshot-count=5"]).settled();
    assert!(story.ledger().without_launcher.is_empty());
    for node in ["a", "b", "c", "d"] {
        let host = story.order(node).config.host.as_ref().unwrap();
        assert_eq!(host.inherited_args, ["--snapshot-count=5"]);
    }
}

#[test]
fn no_node_hands_down_a_flag_that_is_quorates_to_set() {
    let flags = ["--data-dir=/", "--snapshot-count=5", "-name=x", "--listen-peer-urls=http://x"];
    let story = taken_in(3).own_args("a", &flags).round();
    assert_eq!(story.ledger().inherited_args, Some(vec!["--snapshot-count=5".into()]));
}

#[test]
fn the_round_that_takes_members_in_sees_no_split_brain() {
    for story in [kubeadm(3), beside_old(3, 3)] {
        let story = story.round().round();
        assert_eq!(story.ledger().voters(), 3);
        assert_eq!((story.says(SINGLE_CLUSTER), story.says(DEGRADED)), (None, Some(false)));
    }
}

#[test]
fn an_etcd_that_does_not_answer_is_never_founded_anew() {
    waits(&kubeadm(3).down("b").down("c").run().0.after(3600), "NothingToTakeOver");
}

#[test]
fn a_member_without_launcher_is_never_rolled_to_an_older_etcd() {
    let newer = Version::new(6, 18);
    let story = taken_in(3).answer("b", |it| it.version = Some(newer));
    let (story, _) = story.own_args("a", &[]).run();
    assert_eq!(story.ledger().without_launcher, [story.named("b")]);
    waits(&story, "VersionBlocked");
    assert!(story.spec(|spec| spec.version = newer).settled().ledger().without_launcher.is_empty());
}

#[test]
fn kubeadms_learner_is_not_raced_and_its_voter_is_adopted() {
    let story = adopted(3).spare("d").scaled(4).listed_at("d", Role::Learner).up("d");
    let (story, steps) = story.run();
    assert_eq!(steps, []);
    let story = story.listed_at("d", Role::Voter).round();
    assert_eq!((story.record("d").phase, &story.order("d").first_start), (Phase::Active, &None));
    assert_eq!(story.settled().record("d").id, Some(story::id("d")));
}

#[test]
fn a_joiner_gives_way_when_kubeadm_adds_a_member_on_its_node() {
    let story = adopted(3).spare("d").scaled(4).round().uncertified("d");
    joiner_awaits(&story, "d", JoinAwaits::CertificatesAndVolume);
    let story = story.listed_at("d", Role::Learner);
    check(&story, Step::AbandonJoin { member: story.named("d"), failed: false });
    assert_eq!(story.plan().call, None);
}

#[test]
fn one_learner_at_a_time_joins_members_that_run_with_someone_elses_flags() {
    let learners = |story: Story| story.round().in_phase(Phase::Preparing).len();
    let grown = |story: Story| story.spare("d").spare("e").scaled(5);
    assert_eq!(learners(grown(taken_in(3).own_args("a", &[]))), 1);
    assert_eq!(learners(beside_old(3, 3).round().round()), 1);
    assert_eq!(learners(grown(adopted(3))), 2);
}

#[test]
fn a_restart_that_was_rolled_back_is_not_ordered_again_until_the_spec_changes() {
    let story = taken_in(1).own_args("a", &[]).round().round();
    let serial = story.order("a").serial;
    let story = story.problem("a", ProblemReason::StartFailed).after(3600).round().round();
    assert_eq!((story.record("a").phase, story.order("a").serial), (Phase::Restarting, serial));
    let restart = Step::Restart(story.named("a"));
    check(&story.flag("--mended"), restart);
}

#[test]
fn no_member_without_launcher_is_rolled_while_the_version_is_out_of_reach() {
    let story = taken_in(3).own_args("a", &[]).spec(|spec| spec.version = Version::new(5, 36));
    waits(&story, "VersionBlocked");
}

#[test]
fn an_order_for_another_minor_than_what_runs_is_no_version_to_fall_back_on() {
    let old = Version::new(5, 36);
    let story = voters(1).answer("a", |it| it.version = Some(old)).round();
    let story = story.spec(|spec| spec.version = Version::new(7, 0)).scaled(2).round();
    assert_eq!(story.order(&story.in_phase(Phase::Preparing)[0]).config.version, old);
}
