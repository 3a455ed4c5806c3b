//! Takes the model and real etcd through one script. After each line they must have given the same
//! reply, and agree on who runs, who serves and what is listed. The script names no outcome.
//! A recovery or a restore runs the real launcher.

mod model;
mod real;

use std::collections::BTreeMap;

use Line::*;
use Via::*;
use quorate_core::Role;
use quorate_sim::etcd::Refusal;
use xtask::tools::{ETCD_3_5, ETCD_3_6, ETCD_3_7};

use crate::{
    model::Model,
    real::{Real, eventually},
};

type Name = &'static str;
type Reply = Result<(), Refusal>;
/// The members that run, each with its member list if it serves a linearizable read.
type View = BTreeMap<Name, Option<BTreeMap<Name, Role>>>;

/// What a member serves.
#[derive(Debug, PartialEq)]
struct Data {
    keys: Vec<String>,
    has_founders_cluster_id: bool,
    /// Whether its revision is beyond that of every [`Line::Put`], so that no client's goes back.
    is_ahead: bool,
}

#[derive(Clone, Copy, Debug)]
enum Source {
    /// The data folder of a stopped member.
    Survivor(Name),
    Snapshot,
}

#[derive(Clone, Copy, Debug)]
enum Via {
    Member(Name),
    Leader,
    Follower,
}

#[derive(Clone, Copy, Debug)]
enum Call {
    AddLearner(Name),
    AddVoter(Name),
    Promote(Name),
    Remove(Name),
    MoveLeader(Name),
}

#[derive(Clone, Copy, Debug)]
enum Line {
    Ask(Via, Call),
    /// Starts a member for the first time, with the live list as its peers.
    Join(Name),
    /// The same, but its peers leave one member out.
    JoinWithout(Name, Name),
    Kill(Name),
    Start(Name),
    ForceNewCluster(Name),
    /// Writes to the log, and waits until all that run have it.
    Write,
    /// Waits until etcd trusts the links of "a", so that no refusal is only for their youth.
    AgeLinks,
    /// Restarts a voter, and asks "a" at once for something that changes nothing.
    AskAfterRestartOf(Name),
    /// Writes a key through a member.
    Put(Name, &'static str),
    TakeSnapshot(Name),
    /// Has the launcher found a cluster of one, and compares its [`Data`].
    Rebuild(Name, Source),
}

const FOUNDERS: [Name; 3] = ["a", "b", "c"];
const A: Via = Member("a");
/// etcd looks at its links before it sees that this URL is taken.
const HARMLESS: Call = Call::AddLearner("a");

const SCRIPT: &[Line] = &[
    AgeLinks,
    Ask(A, Call::AddLearner("b")),
    Ask(A, Call::Promote("b")),
    Ask(A, Call::Promote("unknown")),
    Ask(A, Call::Remove("unknown")),
    Ask(Follower, Call::MoveLeader("a")),
    Ask(Leader, Call::MoveLeader("b")),
    Ask(Leader, Call::MoveLeader("a")),
    // A voter that never starts.
    Ask(A, Call::AddVoter("stranger")),
    Ask(A, HARMLESS),
    Ask(A, Call::Remove("c")),
    Ask(A, HARMLESS),
    Ask(A, Call::Remove("stranger")),
    // Learners.
    Ask(A, Call::AddLearner("d")),
    Ask(A, Call::Promote("d")),
    Ask(Leader, Call::MoveLeader("d")),
    Ask(A, Call::AddLearner("e")),
    Ask(A, Call::AddLearner("f")),
    JoinWithout("d", "b"),
    Join("d"),
    Ask(Member("d"), Call::AddLearner("f")),
    Ask(A, Call::Remove("e")),
    Write,
    // A dead learner that had caught up, and then a dead voter.
    Kill("d"),
    Ask(A, Call::Promote("d")),
    Ask(A, HARMLESS),
    Ask(A, Call::Remove("b")),
    Ask(A, Call::Remove("d")),
    // Two voters, and one.
    AskAfterRestartOf("b"),
    Kill("b"),
    Start("b"),
    Kill("b"),
    ForceNewCluster("a"),
    Ask(A, Call::Remove("a")),
    Ask(A, Call::AddLearner("f")),
    // Recoveries and a restore, from data that lists as many learners as etcd allows.
    Ask(A, Call::AddLearner("j")),
    Put("a", "before the snapshot"),
    TakeSnapshot("a"),
    Put("a", "after the snapshot"),
    Kill("a"),
    Rebuild("g", Source::Survivor("a")),
    Ask(Member("g"), Call::AddLearner("i")),
    Put("g", "after the recovery"),
    Start("a"),
    Kill("g"),
    Rebuild("h", Source::Snapshot),
];

async fn follow_script(version: &str) {
    let mut real = Real::new(version);
    let mut model = Model::new(version.parse().unwrap());
    real.found();
    agree(&mut real, &model, "founding").await;
    for (index, line) in SCRIPT.iter().enumerate() {
        let place = format!("{version}, line {index}, {line:?}");
        match *line {
            Ask(via, call) => {
                let reply = model.ask(via, call);
                println!("{place}: {reply:?}");
                real.expect(via, call, reply, &place).await;
            }
            Join(name) | JoinWithout(name, _) => {
                let mut peers = model.listed();
                peers.retain(|peer| !matches!(line, JoinWithout(_, left_out) if left_out == peer));
                model.join(name, &peers);
                real.start_first(name, &peers, "existing");
                if model.view().contains_key(name) {
                    real.await_answer(name, &place).await;
                }
            }
            Kill(name) => {
                model.kill(name);
                real.kill(name);
            }
            Start(name) => {
                model.start(name);
                real.start(name, &[]);
            }
            ForceNewCluster(name) => {
                model.force_new_cluster(name);
                real.start(name, &["--force-new-cluster"]);
            }
            Write => {
                model.write();
                real.write(&place).await;
            }
            Put(name, key) => {
                model.put(name, key);
                real.put(name, key, &place).await;
            }
            TakeSnapshot(name) => {
                model.take_snapshot(name);
                real.take_snapshot(name);
            }
            Rebuild(name, source) => {
                model.rebuild(name, source);
                real.rebuild(name, source);
                model.pass(10);
                assert_eq!(real.data(name, &place).await, model.data(name), "{place}");
            }
            AgeLinks => real.expect(A, HARMLESS, Err(Refusal::PeerUrlExists), &place).await,
            AskAfterRestartOf(name) => {
                model.kill(name);
                model.start(name);
                model.pass(1);
                let expected = model.ask(A, HARMLESS);
                // On a slow machine the link may be old by the time that the question arrives.
                eventually(&place, async || {
                    real.start(name, &[]);
                    agree(&mut real, &model, &place).await;
                    same(real.ask(A, HARMLESS).await, expected)
                })
                .await;
            }
        }
        model.pass(10);
        agree(&mut real, &model, &place).await;
    }
}

async fn agree(real: &mut Real, model: &Model, place: &str) {
    eventually(place, async || same(real.view().await, model.view())).await;
}

fn same<T: PartialEq + std::fmt::Debug>(real: T, model: T) -> Result<(), String> {
    if real == model { Ok(()) } else { Err(format!("etcd: {real:?}\nthe model: {model:?}")) }
}

#[tokio::test]
async fn the_model_behaves_like_etcd_3_5() {
    follow_script(ETCD_3_5).await;
}

#[tokio::test]
async fn the_model_behaves_like_etcd_3_6() {
    follow_script(ETCD_3_6).await;
}

#[tokio::test]
async fn the_model_behaves_like_etcd_3_7() {
    follow_script(ETCD_3_7).await;
}
