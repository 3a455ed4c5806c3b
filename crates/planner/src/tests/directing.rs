use super::{story::hosts::*, *};

const ALL: [&str; 3] = ["a", "b", "c"];

/// Each node's API server lists only the member beside it, as kubeadm has it.
fn stacked() -> Story {
    ALL.into_iter().fold(static_voters(3), |story, node| story.api_server(node, &["127.0.0.1"]))
}

fn direct(node: &str, hosts: &[&str]) -> Step {
    Step::Direct {
        node: node.into(),
        etcd_servers: hosts.iter().map(|it| url(it)).collect(),
        ca_file: None,
    }
}

fn directions(story: Story) -> Vec<Step> {
    let (story, mut steps) = story.run();
    assert_eq!(story.plan().decision, Decision::Settled);
    steps.retain(|step| matches!(step, Step::Direct { .. }));
    steps
}

#[test]
fn api_servers_restart_one_at_a_time() {
    let story = stacked().managing().then(direct("a", &ALL));
    awaits(&story, Awaited::ApiServerRestart { node: "a".into() });
    let story = story.api_server("a", &ALL).api_server_unready("a");
    awaits(&story, Awaited::ApiServerRestart { node: "a".into() });
    check(&story.api_server("a", &ALL), direct("b", &ALL));
}

#[test]
fn none_restarts_while_another_is_not_ready_or_has_not_come_back() {
    awaits(
        &stacked().api_server("c", &ALL).api_server_unready("c").managing(),
        Awaited::ApiServerReady { node: "c".into() },
    );
    waits(&stacked().managing().then(direct("a", &ALL)).after(3600), "APIServerStuck");
}

#[test]
fn an_api_server_restarts_only_when_its_list_really_changes() {
    let current = || stacked().managing().settled();
    assert_eq!(directions(current().api_server("a", &["127.0.0.1", "b", "c"])), []);
    assert_eq!(directions(current().flag("--new")), []);
    assert_eq!(directions(current().lost("b", LossKind::DataMissing)), []);
    let five = ["a", "b", "c", "d", "e"];
    let grown = current().spare("d").spare("e").scaled(5);
    assert_eq!(directions(grown), ALL.map(|node| direct(node, &five)));
}

#[test]
fn the_api_server_of_another_etcd_is_never_directed() {
    let story = static_voters(3).managing().spare("d").api_server("a", &["elsewhere"]);
    assert_eq!(directions(story.api_server("d", &["127.0.0.1"])), []);
}

#[test]
fn a_stop_waits_for_an_api_server_that_depends_on_that_member_alone() {
    waits(&stacked().flag("--new"), "APIServerDepends");
    let retiring = stacked().spare("d").node("c", |node| node.selected = false);
    let (story, _) = retiring.run();
    waits(&story, "APIServerDepends");
    let story = story.managing().then(direct("c", &["a", "b", "d"]));
    awaits(&story, Awaited::ApiServerRestart { node: "c".into() });
    let story = story.api_server("c", &["a", "b", "d"]);
    check(&story, unpublish(&story.named("c"), Cause::NodeRetired));
}

#[test]
fn an_old_member_takes_the_api_servers_when_all_of_ours_are_going() {
    let join = quorate_core::Join { endpoints: vec![url("c")], complete: false };
    let story = on_nodes(2).spec(|spec| spec.bootstrap.join = Some(join));
    let story = ["c", "d", "e"]
        .into_iter()
        .fold(story, |it, host| it.listed_at(host, Role::Voter).up(host));

    let (story, _) = story.run();
    let (a, b) = (story.named("a"), story.named("b"));
    let story =
        story.deleted(&a).deleted(&b).scaled(1).complete().api_server("a", &["a"]).managing();
    let Decision::Step(Step::Direct { etcd_servers, .. }) = story.plan().decision else {
        panic!("{:?}", story.plan().decision);
    };
    assert!(["c", "d", "e"].iter().any(|host| etcd_servers == [url(host)]), "{etcd_servers:?}");
}

#[test]
fn an_api_server_whose_kubelet_is_silent_counts_while_no_other_is_ready() {
    let story =
        static_voters(3).spare("d").api_server("d", &["c"]).node("d", |it| it.ready = false);
    let (story, _) = story.flag("--new").run();
    waits(&story, "APIServerDepends");
    assert_eq!(directions(story.api_server("a", &ALL)), []);
}

#[test]
fn a_stuck_order_gives_way_to_an_api_server_that_has_no_member_left() {
    let story = stacked().managing().then(direct("a", &ALL)).after(3600);
    check(&story.down("b"), direct("b", &ALL));
}

#[test]
fn an_api_server_that_is_starting_is_left_alone_unless_it_has_no_member() {
    let starting = || stacked().api_server_unready("b").managing();
    awaits(&starting(), Awaited::ApiServerReady { node: "b".into() });
    check(&starting().down("b"), direct("b", &ALL));
}

#[test]
fn an_api_server_has_time_to_load_a_large_database() {
    let story = stacked().answers(|it| (it.db_size, it.db_size_in_use) = (1 << 29, 1 << 29));
    let story = story.round().managing().then(direct("a", &ALL)).after(300 + 49);
    awaits(&story, Awaited::ApiServerRestart { node: "a".into() });
    waits(&story.after(1), "APIServerStuck");
}
