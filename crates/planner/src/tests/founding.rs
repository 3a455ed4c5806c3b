use super::*;

#[test]
fn founders_get_one_permit_each_and_are_published_only_once_they_serve() {
    let mut story = Story::new(3).round();
    let founders = story.in_phase(Phase::Founding);
    let pods = founders.iter().map(|name| (name.clone(), format!("pod-{name}")));
    story = story.then(Step::Permit(pods.collect()));
    story = story.runtime(&founders[0], |it| it.pod_uid = Some("another".into()));
    waits(&story, "Founding");
    assert_eq!(story.order(&founders[0]).publish, Some(false));

    for name in &founders {
        story = story.listed(name, Role::Voter).up(name);
    }
    let story = story.round();
    let order = story.order(&founders[0]);
    assert_eq!((order.publish, &order.first_start), (Some(true), &None));
}

#[test]
fn founders_that_first_serve_in_a_pause_can_no_longer_be_given_up() {
    let mut story = Story::new(3).round().round().spec(|spec| spec.paused = true);
    let founders = story.in_phase(Phase::Founding);
    for name in &founders {
        story = story.listed(name, Role::Voter).up(name);
    }
    let story = story.round();
    assert_eq!(story.in_phase(Phase::Active), founders);
    assert_eq!(story.order(&founders[0]).publish, Some(false));
}

#[test]
fn a_cluster_that_lost_all_its_data_is_not_founded_again() {
    waits(&voters(1).lost("a", LossKind::DataMissing).round().after(3600), "QuorumLost");
}

#[test]
fn a_restored_member_that_needs_a_restart_first_is_still_found_again() {
    let story = voters(1).restored().crashing("a", ProblemReason::Unschedulable).round();
    let story = story.flag("--mended").then(stop("a", Cause::Rollout));
    let story = story.pod_gone("a").then(Step::Restart("a".into()));
    assert_eq!(story.record("a").phase, Phase::Recovering);
    let story = story.runtime("a", |it| (it.pod, it.problem) = (PodState::Running, None));
    assert_eq!(story.up("a").round().record("a").phase, Phase::Active);
}

#[test]
fn a_restored_member_whose_pod_is_outdated_stays_so_while_member_pods_lags() {
    let story = voters(3).flag("--new").restored().round().round();
    let story = story.then(unpublish("b", Cause::Rollout));
    waits(&story.runtime("b", |runtime| runtime.order_serial -= 1), "Restarting");
}

#[test]
fn hibernation_keeps_the_data_and_is_no_loss() {
    let story = voters(3).scaled(0).then(Step::Hibernate).pod_gone("b").round().after(3600);
    waits(&story, "Hibernated");
    assert_eq!((story.order("b").action, story.says(AVAILABLE)), (Action::Stop, Some(false)));
    assert_eq!(story.scaled(3).then(Step::Resume).order("b").action, Action::Run);
}

#[test]
fn a_restore_is_given_up_only_when_it_stalls() {
    let restore = serde_json::json!({"store": {"url": "pvc://backups/etcd"}});
    let story =
        Story::new(3).spec(|it| it.bootstrap.restore = serde_json::from_value(restore).unwrap());
    let story = story.round().round().round();
    let founder = story.in_phase(Phase::Founding).remove(0);
    let fetching = story.runtime(&founder, |it| it.pod = PodState::Starting).after(3600);
    waits(&fetching, "Founding");
    let failing = fetching.problem(&founder, ProblemReason::RestoreFailed);
    check(&failing, Step::AbandonFounding { failed: true });

    let running = failing.runtime(&founder, |it| (it.pod, it.problem) = (PodState::Running, None));
    let opening = running.noted().after(599).noted();
    waits(&opening, "Founding");
    let unpacking = opening.has_received(&founder, 1).after(599);
    waits(&unpacking, "Founding");
    check(&unpacking.has_received(&founder, 1).after(1), Step::AbandonFounding { failed: true });
}
