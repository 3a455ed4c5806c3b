use quorate_core::Version;

use super::*;

const OLDER: Version = Version::new(5, 36);

fn enabled() -> Story {
    voters(3).spec(|spec| spec.version = OLDER).flag("--also").then(Step::Downgrade(OLDER.series()))
}

fn prepared() -> Story {
    enabled().answers(|it| it.storage_version = it.downgrade)
}

#[test]
fn no_member_restarts_until_every_voters_data_is_fit_for_the_older_minor() {
    waits(&enabled(), "Downgrading");
    waits(&prepared().answer("c", |it| it.storage_version = None), "Downgrading");
    let story = drained(prepared().then(unpublish("b", Cause::Rollout)));
    let story = story.then(stop("b", Cause::Rollout)).pod_gone("b").then(Step::Restart("b".into()));
    assert_eq!(story.order("b").config.version, OLDER);
}

#[test]
fn it_is_cancelled_when_the_spec_is_reverted_or_a_member_must_join() {
    check(&prepared().spec(|spec| spec.version = Version::new(6, 17)), Step::CancelDowngrade);
    let story = prepared().scaled(4).round().then(Step::CancelDowngrade).round().round().round();
    let joiner = story.run().0.ledger().members.iter().filter(|it| it.is_voter()).count();
    assert_eq!(joiner, 4);
}

#[test]
fn what_etcd_cannot_do_restarts_nobody() {
    waits(&in_memory(3).spec(|spec| spec.version = OLDER), "VersionBlocked");
    let (newest, too_old) = (Version::new(7, 4), Version::new(5, 31));
    for (from, to) in [(newest, OLDER), (OLDER, newest), (too_old, Version::new(6, 17))] {
        waits(&story::running(from).spec(|spec| spec.version = to), "VersionBlocked");
    }
}

#[test]
fn a_bad_image_is_mended_while_the_version_waits() {
    let story = drained(voters(3).spec(|spec| spec.image = Some("bad".into())).round());
    let story =
        story.round().pod_gone("b").round().crashing("b", ProblemReason::ImagePullFailed).round();
    let story = story.spec(|spec| (spec.version, spec.image) = (OLDER, Some("older".into())));
    let story = story.then(stop("b", Cause::Rollout)).pod_gone("b").round();
    assert_eq!(story.order("b").config, story.order("a").config);
}

#[test]
fn a_downgrade_whose_image_does_not_pull_stays_halted_past_the_grace() {
    let story = drained(prepared().round()).round().pod_gone("b").round();
    let story = story.crashing("b", ProblemReason::ImagePullFailed).round().after(GRACE).round();
    let joiner = story.in_phase(Phase::Preparing).remove(0);
    waits(&story.crashing(&joiner, ProblemReason::ImagePullFailed), "RolloutHalted");
}
