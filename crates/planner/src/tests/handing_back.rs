use quorate_core::{kubeadm, names};

use super::{story::hosts::*, *};
use crate::{Wait, forecast::forecast};

const ALL: [&str; 3] = ["a", "b", "c"];

fn adopted() -> Story {
    let story =
        ALL.into_iter().fold(kubeadm(3).managing(), |story, node| story.api_server(node, &ALL));
    story.run().0.own_args("a", &[]).settled()
}

fn asked(story: Story, release: bool) -> Story {
    story.spec(|spec| spec.bootstrap.adopt.as_mut().unwrap().release = release)
}

#[test]
fn every_member_goes_back_before_any_api_server_is_left_with_one() {
    let story = asked(adopted(), true);
    let foreseen = forecast(story.start());
    assert_eq!(foreseen.end, Wait::Released.into());
    assert!(foreseen.steps.iter().all(|(_, pauses)| !pauses));

    let (story, steps) = story.run();
    assert_eq!(restarted(&steps).len(), 3);
    let home = |node: &str| Step::Direct {
        node: node.into(),
        etcd_servers: vec![url("127.0.0.1")],
        ca_file: None,
    };
    assert_eq!(steps[steps.len() - 4..], [home("a"), home("b"), home("c"), Step::HandBack]);

    awaits(&story, Awaited::Tidying { node: story.ledger().members[0].node.clone().unwrap() });
    let story =
        ALL.into_iter().fold(story, |story, node| story.runtime(node, |it| it.released = true));
    waits(&story, "Released");
    waits(&story.lost("b", LossKind::DataMissing).round().after(3600), "Released");
}

#[test]
fn nothing_restarts_while_kubeadm_could_not_keep_it() {
    let lacks_ca = adopted().runtime("c", |it| it.kubeadm_lacks = Some("it lacks the CA".into()));
    for story in [lacks_ca, adopted().spare("d").api_server("d", &ALL)] {
        let (story, steps) = asked(story, true).run();
        assert_eq!(steps, []);
        waits(&story, "ReleaseBlocked");
    }
}

#[test]
fn a_member_that_joins_meanwhile_goes_back_too() {
    let (story, steps) = asked(adopted(), true).lost("b", LossKind::DataMissing).run();
    assert_eq!(steps.last(), Some(&Step::HandBack));
    assert!(restarted(&steps).contains(&&*story.named("b")), "{steps:?}");
}

#[test]
fn an_api_server_gets_kubeadms_ca_file_back() {
    let (story, _) = asked(adopted(), true).api_server_trusts("b", &names::ca_file("ab")).run();
    assert!(story.ledger().released);
    assert_eq!(story.start().hosts.api_servers[1].ca_file.as_deref(), Some(kubeadm::CA_FILE));
}

#[test]
fn a_release_that_is_withdrawn_puts_the_launcher_back() {
    let (story, steps) = asked(adopted(), true).api_server_unready("c").run();
    assert_eq!((restarted(&steps).len(), story.ledger().released), (3, false));
    let (story, steps) = asked(story.api_server("c", &ALL), false).run();
    assert_eq!((restarted(&steps).len(), story.plan().decision), (3, Decision::Settled));
}

#[test]
fn a_node_has_moved_only_if_its_agent_no_longer_finds_the_address() {
    let story = adopted().node("b", |node| node.address = Some("other".into()));
    assert_eq!(story.plan().decision, Decision::Settled);
    let story = story.runtime("b", |it| it.address_gone = true).down("b").round();
    assert_eq!(story.record("b").cause, Some(Cause::NodeRetired));
}
