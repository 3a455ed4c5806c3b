use quorate_core::{Medium, names};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_core::NewestLife;

use super::*;
use crate::{Volume, forecast::forecast};

fn claim(name: &str, incarnation: &str) -> Volume {
    let (name, incarnation) = (name.into(), Some(incarnation.into()));
    Volume {
        name,
        incarnation,
        is_claim: true,
        set_aside: false,
        made: Some(Timestamp::from_second(100).unwrap()),
    }
}

fn applied_beside(volumes: &[Volume]) -> Story {
    let mut story = Story::new(3).tls(|_| ());
    story.volumes = volumes.to_vec();
    story
}

#[test]
fn a_labelled_cluster_without_status_recovers_and_never_founds() {
    waits(&applied_beside(&[]).labelled(), "NothingToRecover");
    let story = applied_beside(&[claim("old", "life"), claim("older", "another")]).labelled();
    assert_eq!(story.then(Step::Recover(vec!["old".into()])).order("old").first_start, None);
}

#[test]
fn a_cluster_that_is_applied_again_resumes_its_data() {
    let orphan = Volume { is_claim: false, ..claim("old", "life") };
    let inherit = || Step::Inherit("life".into());
    check(&applied_beside(&[orphan]).spec(|it| it.storage.medium = Medium::Memory), inherit());

    let story = applied_beside(&[claim("old", "life")]);
    let steps = forecast(story.start()).steps;
    assert_eq!((&steps[0].0, &steps[1].0), (&inherit(), &Step::Recover(vec!["old".into()])));
}

#[test]
fn a_manifest_that_restores_its_own_newest_backup_resumes_its_volumes_unless_another_life_has_gone_on()
 {
    let restoring = |from: &str, newest: Option<NewestLife>| {
        let mut story = applied_beside(&[claim("a", "life")]);
        story.cluster.status.get_or_insert_default().backup.get_or_insert_default().newest_life =
            newest;
        story.spec(|it| {
            it.backup =
                serde_json::from_value(serde_json::json!({"store": {"url": "pvc://own/etcd"}}))
                    .unwrap();
            it.bootstrap.restore =
                serde_json::from_value(serde_json::json!({"store": {"url": from}})).unwrap();
        })
    };
    let of = |life: &str, second| NewestLife {
        incarnation: Some(life.to_owned()),
        until: Some(Time(Timestamp::from_second(second).unwrap())),
    };
    for newest in [of("life", 200), of("earlier", 50), NewestLife::default()] {
        check(&restoring("pvc://own/etcd/", Some(newest)), Step::Inherit("life".into()));
    }
    for (from, newest) in [
        ("pvc://own/etcd", None),
        ("pvc://own/etcd", Some(of("later", 200))),
        ("pvc://another/etcd", Some(of("life", 200))),
    ] {
        waits(&restoring(from, newest), "OldVolumes");
    }
}

#[test]
fn where_there_is_a_choice_it_waits_and_names_each_life() {
    let story = applied_beside(&[claim("a", "first"), claim("b", "second")]);
    waits(&story, "OldVolumes");
    let story = story.round();
    let message = &find(&story.ledger().conditions, READY).unwrap().message;
    assert!(message.contains("first in a; incarnation second in b;"), "{message}");

    let one = || applied_beside(&[claim("a", "life")]);
    let restore = serde_json::from_value(serde_json::json!({"snapshot": "nightly"})).unwrap();
    waits(&one().spec(|it| it.bootstrap.restore = Some(restore)), "OldVolumes");
    waits(&one().spec(|it| it.storage.medium = Medium::Memory), "OldVolumes");
}

#[test]
fn it_starts_empty_once_the_old_data_is_set_aside() {
    let story = applied_beside(&[Volume { set_aside: true, ..claim("old", "life") }]);
    assert_eq!(story.round().in_phase(Phase::Founding).len(), 3);
}

#[test]
fn a_listed_member_whose_claim_was_not_restored_is_healed_and_no_stranger() {
    let missing = names::member("demo", 7);
    let story = voters(2).scaled(3).listed(&missing, Role::Voter);
    let story = story.then(Step::Recover(vec![missing.clone()]));
    check(&story.lost(&missing, LossKind::VolumeDeleted), remove(&missing, Cause::DataLost));
    waits(&voters(2).listed("demo-backup", Role::Learner), "Stranger");
}

#[test]
fn a_status_from_before_the_present_members_finds_their_volumes() {
    let gone = |story: Story, name| story.lost(name, LossKind::VolumeDeleted).down(name);
    let mut story = ["b", "c"].into_iter().fold(voters(3), gone).round();
    story.volumes = vec![claim("a", "life"), claim("d", "life"), claim("e", "life")];
    check(&story, Step::Recover(vec!["d".into(), "e".into()]));
}

#[test]
fn a_former_members_claim_that_is_put_back_in_an_outage_is_never_released() {
    let gone = |story: Story, name| story.lost(name, LossKind::VolumeDeleted).down(name);
    let mut story = ["b", "c"].into_iter().fold(voters(3), gone).round();
    story.cluster.status.as_mut().unwrap().ledger.retired = vec!["d".into()];
    story.volumes = vec![claim("a", "life"), claim("d", "life")];
    let story = story.then(Step::Recover(vec!["d".into()])).round().round();
    assert_eq!(story.in_phase(Phase::Recovering), ["d"]);
}
