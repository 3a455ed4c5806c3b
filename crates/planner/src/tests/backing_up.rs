use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_core::{Backup, Problem, Restore, Seed, Store, Version};

use super::story::hosts::on_nodes;
use super::*;

fn store(url: &str) -> Store {
    Store { url: url.into(), ..Default::default() }
}

fn restoring(story: Story, snapshot: Option<&str>, url: Option<&str>) -> Story {
    let restore =
        Restore { snapshot: snapshot.map(Into::into), store: url.map(store), ..Restore::default() };
    story.spec(|spec| spec.bootstrap.restore = Some(restore))
}

fn backed_up() -> Story {
    let backup = Backup { store: store("pvc://a"), ..Backup::default() };
    let mut story = voters(3).spec(|spec| spec.backup = Some(backup));
    story.cluster.metadata.generation = Some(2);
    story
}

#[test]
fn nothing_is_founded_until_the_very_snapshot_is_found() {
    let story = restoring(Story::new(3), Some("wanted"), None);
    awaits(&story, Awaited::Snapshot);
    let seed = |name: &str, url| {
        Some(Seed { store: store(url), snapshot: Some(name.into()), ..Seed::default() })
    };
    let story = story.backup(|it| it.seed = seed("other", "pvc://a"));
    awaits(&story, Awaited::Snapshot);
    let story = story
        .backup(|it| it.restore_problem = Some(Problem::new(ProblemReason::RestoreFailed, "")));
    let story = story.backup(|it| it.seed = seed("wanted", "node://n1/etc"));
    waits(&story, "RestoreFailed");
    assert_eq!(
        story
            .backup(|it| it.seed = seed("wanted", "pvc://a"))
            .round()
            .in_phase(Phase::Founding)
            .len(),
        1
    );
}

#[test]
fn one_founder_restores_on_the_stores_node_and_no_member_keeps_the_snapshot() {
    let story = restoring(on_nodes(3), None, Some("node://b/backups")).round();
    assert_eq!(story.in_phase(Phase::Founding), [story.named("b")]);
    assert!(story.order("b").config.seed.is_some());
    let (story, steps) = story.run();
    assert!(!steps.iter().any(|step| matches!(step, Step::AbandonJoin { .. })), "{steps:?}");
    assert!(["a", "b", "c"].iter().all(|node| story.order(node).config.seed.is_none()));
}

#[test]
fn a_change_of_minor_waits_for_its_snapshot_but_only_until_it_has_begun() {
    check(
        &backed_up().spec(|spec| spec.version = Version::new(6, 18)),
        unpublish("b", Cause::Rollout),
    );
    let story = backed_up().spec(|spec| spec.version = Version::new(7, 4));
    let story = story.backup(|it| it.before_generation = Some(1));
    waits(&story, "SnapshotFirst");
    let story = drained(story.backup(|it| it.before_generation = Some(2)).round()).round();
    let story = story.pod_gone("b").round().backup(|it| it.before_generation = None);
    assert_eq!(restarted(&story.run().1), ["c", "a"]);
}

#[test]
fn backups_are_late_though_snapshot_manager_says_nothing() {
    assert_eq!(find(&voters(3).ledger().conditions, BACKUP_READY), None);
    let story = backed_up();
    let due = Time(story.now + jiff::SignedDuration::from_secs(60));
    let story = story.backup(|it| it.late_at = Some(due)).round();
    assert_eq!(story.says(BACKUP_READY), None);
    let story = story.after(60).round();
    assert_eq!((story.says(BACKUP_READY), story.says(READY)), (Some(false), Some(true)));
}
