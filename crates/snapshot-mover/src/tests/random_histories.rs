//! Whatever clients do, and whenever the follower dies, a restore gives what etcd answered at that revision.

use std::collections::BTreeMap;

use etcd_client::{Client, DeleteOptions, Permission, PutOptions, Txn, TxnOp};
use fastrand::Rng;
use quorate_core::Moment;
use quorate_etcd::{Connection, Entry};
use xtask::tools::{ETCD_3_5, ETCD_3_6, ETCD_3_7};

use super::rig::{Rig, at, keys, keys_of, until};
use super::*;
use crate::database::Facts;
use crate::follow::Board;

const ROUNDS: usize = 14;
/// A lease this long outlasts the test.
const LONG: i64 = 1000;

/// What has no revision: each long lease with its TTL, and the rows for auth, which have the passwords' hashes.
type Rest = (BTreeMap<i64, i64>, Vec<(Vec<u8>, Vec<u8>)>);

struct History<'a> {
    rig: &'a Rig,
    client: Client,
    dice: Rng,
    leases: Vec<i64>,
    answers: BTreeMap<i64, Vec<Entry>>,
    checkpoints: Vec<(i64, Rest)>,
    gaps: usize,
}

async fn rest_of(member: &member::Member) -> Rest {
    let (etcd, scratch, mut leases) = (
        Connection::plain(member.address).await.unwrap(),
        tempfile::tempdir().unwrap(),
        BTreeMap::new(),
    );
    for id in etcd.leases().await.unwrap() {
        leases.extend(
            etcd.granted_ttl(id).await.unwrap().filter(|ttl| *ttl >= LONG).map(|ttl| (id, ttl)),
        );
    }
    let mut snapshot = etcd.snapshot().await.unwrap();
    let pieces = async |piece: &mut Vec<u8>| Ok(snapshot.read(|bytes| piece.extend(bytes)).await?);
    let copy = save::spool(scratch.path(), pieces, &Progress::unwatched()).await.unwrap();
    let mut auth: Vec<_> = Facts::read(&copy, || ())
        .unwrap()
        .auth
        .into_iter()
        .map(|row| (row.key, row.value))
        .collect();
    auth.sort();
    (leases, auth)
}

impl History<'_> {
    fn key(&mut self) -> String {
        format!("/{}/{}", self.dice.u8(..3), self.dice.u8(..12))
    }

    fn value(&mut self) -> Vec<u8> {
        let length = *self.dice.choice(&[0, 1, 20, 300, 300, 5000]).unwrap();
        (0..length).map(|_| self.dice.u8(..)).collect()
    }

    /// etcd refuses some of these, such as a put with a lease that has expired.
    async fn act(&mut self) {
        let (key, value, name) = (self.key(), self.value(), format!("n{}", self.dice.u8(..3)));
        let lease = self.dice.choice(&self.leases).copied().unwrap_or(0);
        match self.dice.u8(..20) {
            0..6 => _ = self.client.put(key, value, None).await,
            6..9 => {
                _ = self.client.put(key, value, Some(PutOptions::new().with_lease(lease))).await
            }
            9..12 => {
                let both = [
                    TxnOp::put(key, value, None),
                    TxnOp::delete(self.key(), None),
                    TxnOp::put(self.key(), self.value(), None),
                ];
                _ = self.client.txn(Txn::new().and_then(both)).await;
            }
            12 => _ = self.client.delete(key, None).await,
            13 => _ = self.client.delete(&key[..4], Some(DeleteOptions::new().with_prefix())).await,
            14..17 => {
                let ttl = if self.dice.bool() { 1 } else { LONG + self.dice.i64(0..100) };
                let id = self.client.lease_grant(ttl, None).await.unwrap().id();
                _ = self.client.put(key, value, Some(PutOptions::new().with_lease(id))).await;
                self.leases.push(id);
            }
            17 => _ = self.client.lease_revoke(lease).await,
            _ => match self.dice.u8(..6) {
                0 => _ = self.client.user_add(name, key, None).await,
                1 => _ = self.client.user_change_password(name, key).await,
                2 => _ = self.client.role_add(name).await,
                3 => _ = self.client.role_grant_permission(name, Permission::read_write(key)).await,
                4 => _ = self.client.user_grant_role(&name, &name).await,
                _ => _ = self.client.user_delete(name).await,
            },
        }
        self.note_answers().await;
    }

    async fn note_answers(&mut self) -> i64 {
        let last = self.rig.revision().await;
        for revision in self.answers.last_key_value().map_or(1, |(known, _)| known + 1)..=last {
            self.answers.insert(revision, keys(&self.client, revision).await.0);
        }
        last
    }

    async fn act_for_a_while(&mut self) {
        for _ in 0..self.dice.usize(..25) {
            self.act().await;
            tokio::time::sleep(Duration::from_millis(self.dice.u64(..8))).await;
        }
    }

    /// Leases and users reach the log a moment after they change, so they are compared only at such points.
    async fn checkpoint(&mut self, board: &Board) {
        self.rig.caught_up(board).await;
        let rest = rest_of(&self.rig.member).await;
        until("leases and users to be logged", async || {
            let (mut past, file) =
                (self.rig.past(Moment::default()).await.ok()?, tempfile::tempfile().unwrap());
            past.write(&file, &Progress::unwatched()).unwrap();
            let mut leases = BTreeMap::new();
            let take = |row: quorate_workload::pages::Row<'_>| {
                let lease: crate::log::record::Lease = prost::Message::decode(row.value)?;
                leases.extend((lease.ttl >= LONG).then_some((lease.id, lease.ttl)));
                Ok(())
            };
            quorate_workload::pages::walk(
                &file,
                |bucket| bucket == crate::database::LEASES,
                take,
                || (),
            )
            .unwrap();
            let mut auth: Vec<_> = Facts::read(&file, || ())
                .unwrap()
                .auth
                .into_iter()
                .map(|row| (row.key, row.value))
                .collect();
            auth.sort();
            ((leases, auth) == rest).then_some(())
        })
        .await;
        self.checkpoints.push((self.rig.put("checkpoint", "").await - 1, rest));
        self.note_answers().await;
        let stored = self.rig.caught_up(board).await.to_revision.min(self.note_answers().await);
        _ = self.client.compact(stored, None).await;
    }

    async fn round(&mut self) {
        let rig = self.rig;
        match self.dice.u8(..8) {
            0..3 => rig.following(async |_| self.act_for_a_while().await).await,
            3 => {
                rig.following(async |_| rig.following(async |_| self.act_for_a_while().await).await)
                    .await
            }
            4 | 5 => {
                rig.following(async |board| {
                    self.act_for_a_while().await;
                    self.checkpoint(board).await
                })
                .await
            }
            6 => self.act_for_a_while().await,
            _ => {
                self.act_for_a_while().await;
                let revision = self.note_answers().await;
                _ = self.client.compact(revision, None).await;
                self.gaps += 1;
            }
        }
    }
}

async fn check(version: &str, seed: u64, number: u8) {
    let mut rig = Rig::new(version, number).await;
    if seed % 2 == 1 {
        (rig.job.recipients, rig.identities) = following::key_pair();
    }
    let (client, dice) = (rig.client.clone(), Rng::with_seed(seed));
    let mut history = History {
        rig: &rig,
        client,
        dice,
        leases: Vec::new(),
        answers: BTreeMap::new(),
        checkpoints: Vec::new(),
        gaps: 0,
    };
    rig.following(async |board| history.checkpoint(board).await).await;
    for _ in 0..ROUNDS {
        history.round().await;
    }
    rig.following(async |board| history.checkpoint(board).await).await;

    let listing = rig.listing().await;
    let windows: Vec<_> = listing
        .distinct_chains()
        .iter()
        .filter_map(|chain| Some((chain.head().epoch, chain.window()?.revisions)))
        .collect();
    let epochs = std::collections::BTreeSet::from_iter(windows.iter().map(|(epoch, _)| epoch));
    assert!(
        epochs.len() <= 1 + history.gaps,
        "seed {seed}: {windows:?} after {} gaps",
        history.gaps
    );
    let mut restored = 0;
    for (revision, answer) in &history.answers {
        let is_in_window =
            windows.iter().any(|(_, (first, last))| (first..=last).contains(&revision));
        match rig.past(at(*revision)).await {
            Ok(mut past) => assert!(
                is_in_window && keys_of(&mut past) == *answer,
                "seed {seed}: revision {revision} differs"
            ),
            Err(error) => assert!(
                !is_in_window && error.contains("the window is"),
                "seed {seed}: revision {revision}: {error}"
            ),
        }
        restored += usize::from(is_in_window);
    }
    assert!(restored >= 20, "seed {seed}: only {restored} revisions are in {windows:?}");
    for (revision, rest) in &history.checkpoints[1..] {
        let member = rig.restored(at(*revision), version, number + 1).await;
        // A short lease runs out in the restored etcd too, but its deletions come after the bump.
        let found = keys(&member.client().await, 0).await.0;
        let is_lasting = |entry: &&Entry| entry.lease == 0 || rest.0.contains_key(&entry.lease);
        assert!(
            found.iter().filter(is_lasting).eq(history.answers[revision].iter().filter(is_lasting)),
            "seed {seed}: the keys at {revision}"
        );
        assert!(
            rest_of(&member).await == *rest,
            "seed {seed}: the leases or the users at {revision}"
        );
        let etcd = Connection::plain(member.address).await.unwrap();
        for entry in found.iter().filter(|entry| entry.lease != 0) {
            let has_lease = etcd.granted_ttl(entry.lease).await.unwrap().is_some();
            assert!(
                has_lease || !keys(&member.client().await, 0).await.0.contains(entry),
                "seed {seed}: a key would never expire"
            );
        }
    }
}

/// QUORATE_SEEDS runs more.
fn seeds(first: u64) -> impl Iterator<Item = u64> {
    (first..)
        .step_by(3)
        .take(std::env::var("QUORATE_SEEDS").map_or(1, |count| count.parse().unwrap()))
}

#[tokio::test]
async fn on_etcd_3_5() {
    for seed in seeds(0) {
        check(ETCD_3_5, seed, 20).await;
    }
}

#[tokio::test]
async fn on_etcd_3_6() {
    for seed in seeds(1) {
        check(ETCD_3_6, seed, 22).await;
    }
}

#[tokio::test]
async fn on_etcd_3_7() {
    for seed in seeds(2) {
        check(ETCD_3_7, seed, 24).await;
    }
}
