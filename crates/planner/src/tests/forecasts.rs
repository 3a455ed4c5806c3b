//! What `kubectl quorate plan` shows.

use quorate_core::*;

use super::story::{hosts::*, *};
use crate::forecast::{Forecast, Start, forecast};
use crate::{Decision, Step, Wait};

/// How many members are restarted, promoted and removed, and whether service pauses.
#[track_caller]
fn counts(start: Start) -> ([usize; 3], bool) {
    let Forecast { steps, end, .. } = forecast(start);
    assert_eq!(end, Decision::Settled, "{steps:?}");
    let count = |is: fn(&Step) -> bool| steps.iter().filter(|(step, _)| is(step)).count();
    let counts = [
        count(|it| matches!(it, Step::Restart(_))),
        count(|it| matches!(it, Step::Promote(_))),
        count(|it| matches!(it, Step::Remove(..))),
    ];
    (counts, steps.iter().any(|(_, pauses)| *pauses))
}

#[test]
fn each_change_has_its_steps() {
    let version = |minor, patch| voters(3).spec(|it| it.version = Version::new(minor, patch));
    let rotated = || voters(3).spec(|it| it.requests.rotate_ca = Some("1".into()));
    let cases = [
        ("nothing", voters(3), [0, 0, 0], false),
        ("founding", Story::new(3), [0, 0, 0], false),
        ("growing", voters(3).scaled(5), [0, 2, 0], false),
        ("shrinking", voters(5).scaled(3), [0, 0, 2], false),
        ("a flag", voters(3).flag("--a"), [3, 0, 0], false),
        ("a flag, alone", voters(1).flag("--a"), [1, 0, 0], true),
        ("a flag, in memory", in_memory(3).flag("--a"), [0, 3, 3], false),
        ("a flag, on nodes", static_voters(3).flag("--a"), [3, 0, 0], false),
        (
            "a defragment, in memory",
            in_memory(3)
                .database(8 << 20)
                .round()
                .spec(|it| it.requests.defragment = Some("1".into())),
            [0, 0, 0],
            true,
        ),
        ("an upgrade", version(7, 4), [3, 0, 0], false),
        ("a downgrade", version(5, 36), [3, 0, 0], false),
        (
            "a defragment",
            voters(3).spec(|it| it.requests.defragment = Some("1".into())),
            [3, 0, 0],
            false,
        ),
        ("a rotation, up to its overlap", rotated(), [6, 0, 0], false),
        (
            "a whole rotation",
            rotated().spec(|it| it.tls.ca_overlap = Period::seconds(1)),
            [9, 0, 0],
            false,
        ),
    ];
    for (what, story, wanted, pauses) in cases {
        assert_eq!(counts(story.start()), (wanted, pauses), "{what}");
    }
}

#[test]
fn a_volume_that_cannot_grow_is_replaced() {
    let grown = voters(3).spec(|spec| {
        (spec.etcd.quota, spec.storage.size) =
            (Some(spec.member_config().quota()), Size::mebibytes(2048));
    });
    assert_eq!(counts(grown.start()).0[1..], [0, 0]);
    assert_eq!(counts(Start { volumes_grow: false, ..grown.start() }).0[1..], [3, 3]);
}

#[test]
fn an_adoption_restarts_each_member_and_api_server() {
    let story =
        ["a", "b", "c"].iter().fold(kubeadm(3).managing(), |it, at| it.api_server(at, &[at]));
    let running = ["a", "b", "c"].map(|at| (PeerUrl(names::url(at, 2380)), Version::new(6, 17)));
    let start = Start { running: running.into(), ..story.start() };
    assert_eq!(counts(start.clone()), ([3, 0, 0], false));
    let mut alone = start.clone();
    alone.hosts.api_servers.truncate(1);
    assert_eq!(counts(alone), ([3, 0, 0], true));
    let steps = forecast(start).steps;
    assert_eq!(steps.iter().filter(|it| matches!(it.0, Step::Direct { .. })).count(), 3);
}

#[test]
fn it_ends_where_the_planner_would_wait() {
    let down = forecast(voters(3).down("c").round().start());
    assert!(matches!(down.end, Decision::Wait(Wait::MemberSilent { .. })), "{down:?}");

    let jump =
        forecast(running(Version::new(5, 36)).spec(|it| it.version = Version::new(7, 4)).start());
    assert!(matches!(jump.end, Decision::Wait(Wait::VersionBlocked { .. })), "{jump:?}");

    let stopped = forecast(voters(3).scaled(0).start());
    assert_eq!(stopped.steps, [(Step::Hibernate, true)]);
}
