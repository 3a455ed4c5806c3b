//! A follower between a real etcd and a folder.

use std::time::Instant;

use etcd_client::{Client, GetOptions};
use futures::FutureExt;
use quorate_core::{Moment, Restorable};
use quorate_etcd::{Connection, Entry};
use quorate_workload::mover::Follow;

use super::member::Member;
use super::*;
use crate::follow::{Access, Board, Follower};
use crate::log::chain::Listing;
use crate::past::Past;

pub const LOG: &str = "a_life_w.log";
const DEADLINE: Duration = Duration::from_secs(120);

pub struct Rig {
    pub member: Member,
    pub client: Client,
    pub claim: Claim,
    pub job: Follow,
    pub identities: Identities,
    pub scratch: TempDir,
}

pub async fn until<T>(what: &str, mut found: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = found().await {
            return found;
        }
        assert!(start.elapsed() < DEADLINE, "waited in vain for {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub fn at(revision: i64) -> Moment {
    Moment { at: None, revision: Some(revision) }
}

/// All keys in the order of their names, with the revision of the answer.
pub async fn keys(client: &Client, revision: i64) -> (Vec<Entry>, i64) {
    let all = GetOptions::new().with_all_keys().with_revision(revision);
    let mut reply =
        client.kv_client().max_decoding_message_size(usize::MAX).get("", Some(all)).await.unwrap();
    (reply.take_kvs().into_iter().map(Entry::from).collect(), reply.header().unwrap().revision())
}

pub fn keys_of(past: &mut Past) -> Vec<Entry> {
    let mut all = Vec::new();
    past.each_entry(
        |entry| {
            all.push(entry);
            Ok(())
        },
        &Progress::unwatched(),
    )
    .unwrap();
    all.sort_by(|a, b| a.key.cmp(&b.key));
    all
}

impl Rig {
    pub async fn new(version: &str, number: u8) -> Self {
        let member = Member::start(version, number);
        let job = Follow {
            members: Vec::new(),
            cluster_id: None,
            store: store("pvc://claim/in"),
            prefix: "a_life_".to_owned(),
            writer: "w".to_owned(),
            interval: Period(Duration::from_millis(15)),
            recipients: Vec::new(),
        };
        let (claim, identities, scratch) =
            (Claim::new(), Identities::none("there is no key"), tempfile::tempdir().unwrap());
        Self { client: member.client().await, member, claim, job, identities, scratch }
    }

    /// Runs a follower for as long as `meanwhile` does, and then kills it.
    pub async fn following<T>(&self, meanwhile: impl AsyncFnOnce(&Board) -> T) -> T {
        let (root, address) = (self.claim.0.path(), self.member.address);
        let dial = || async move { Ok(Connection::plain(address).await?) }.boxed_local();
        let open = |silence| Folder::open(&self.job.store, &Secrets::new(root), root, silence);
        let board = Board::new(Secrets::new(root), self.job.interval.0);
        let follower = Follower {
            job: &self.job,
            access: Access { dial: &dial, open: &open },
            scratch: self.scratch.path(),
            board: &board,
        };
        tokio::select! {
            () = follower.run(std::future::pending()) => unreachable!(),
            outcome = meanwhile(&board) => outcome,
        }
    }

    pub async fn put(&self, key: &str, value: &str) -> i64 {
        self.client.kv_client().put(key, value, None).await.unwrap().header().unwrap().revision()
    }

    pub async fn revision(&self) -> i64 {
        self.client.kv_client().get("any", None).await.unwrap().header().unwrap().revision()
    }

    pub async fn caught_up(&self, board: &Board) -> Restorable {
        let revision = self.revision().await;
        until("the log to catch up", async || {
            board.report().restorable.filter(|it| it.to_revision >= revision)
        })
        .await
    }

    pub async fn listing(&self) -> Listing {
        Listing::of(&self.claim.1.below(LOG).unwrap().files().await.unwrap())
    }

    pub async fn past(&self, moment: Moment) -> Result<Past, String> {
        let (seed, progress) = (&Seed { moment, ..Seed::default() }, &Progress::unwatched());
        let fetcher = Fetcher {
            seed,
            cluster: "a",
            folder: &self.claim.1,
            identities: &self.identities,
            scratch: self.scratch.path(),
            progress,
        };
        fetcher.past().await.map_err(|error| format!("{error:#}"))
    }

    /// A real etcd that starts from that moment.
    pub async fn restored(&self, moment: Moment, version: &str, number: u8) -> Member {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("snapshot");
        crate::command::export((&self.claim.path(""), "a"), moment, &self.identities, &file)
            .await
            .unwrap();
        Member::restore(&file, version, number)
    }
}
