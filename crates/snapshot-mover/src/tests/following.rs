//! The log through bad files, a store that is away, a rollback and a change of keys.

use age::secrecy::ExposeSecret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quorate_core::Moment;
use quorate_etcd::Connection;
use quorate_workload::mover::{Change, Save};
use xtask::tools::ETCD_3_6;

use super::member::Member;
use super::rig::{LOG, Rig, at, keys, keys_of, until};
use super::*;
use crate::log::frame::Frame;
use crate::log::names;
use crate::log::record::Record;
use crate::{inquiry, proof};

pub fn key_pair() -> (Vec<String>, Identities) {
    let (key, text) = key();
    (vec![key], Identities::parse(&text, "the test's key").unwrap())
}

/// The private key is as an editor on Windows saves it.
#[expect(deprecated, reason = "it is the kind that age-keygen makes by default")]
fn key() -> (String, String) {
    let key = age::x25519::Identity::generate();
    (
        key.to_public().to_string(),
        format!("\u{feff}# created today\r\n{} \r\n", key.to_string().expose_secret()),
    )
}

fn files(rig: &Rig) -> Vec<PathBuf> {
    let mut files =
        Vec::from_iter(fs::read_dir(rig.claim.path(LOG)).unwrap().map(|it| it.unwrap().path()));
    files.sort();
    files
}

/// Each of five changes has a run and a file of its own.
async fn with_five_changes(number: u8) -> Rig {
    let mut rig = Rig::new(ETCD_3_6, number).await;
    rig.following(async |board| rig.caught_up(board).await).await;
    rig.job.interval = Period(Duration::from_millis(200));
    for value in 0..5 {
        rig.following(async |board| {
            rig.put("key", &value.to_string()).await;
            rig.caught_up(board).await
        })
        .await;
    }
    rig
}

#[tokio::test]
async fn a_missing_cut_altered_or_foreign_file_is_named() {
    let (rig, other) = (with_five_changes(30).await, with_five_changes(31).await);
    let (listing, foreign) = (rig.listing().await, files(&other));
    let (chain, base) = listing.find(&Moment::default()).unwrap();
    let read = chain
        .links
        .iter()
        .filter(|(_, last)| *last > base.position.sequence)
        .map(|(file, _)| file.to_string());
    let names: Vec<_> = [base.to_string()].into_iter().chain(read).collect();
    assert!(names.len() > 5);
    for (index, name) in names.iter().enumerate() {
        let path = rig.claim.path(LOG).join(name);
        let whole = fs::read(&path).unwrap();
        let twin = foreign.iter().rfind(|it| it.extension() == path.extension()).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for bytes in [&whole[..whole.len() - 9], &flipped, &[], &fs::read(twin).unwrap()] {
            fs::write(&path, bytes).unwrap();
            let error = rig.past(Moment::default()).await.err().unwrap();
            assert!(error.contains(name), "{error}");
        }
        fs::remove_file(&path).unwrap();
        match rig.past(Moment::default()).await {
            Err(error) => assert!(
                error.contains("is missing") && (index == 0 || error.contains(&names[index + 1])),
                "{error}"
            ),
            // Nothing in a store can show that its last file is gone. The revision is reported.
            Ok(past) => assert!(
                index + 1 == names.len() && past.describe().contains("revision 5 of"),
                "{name}"
            ),
        }
        fs::write(&path, whole).unwrap();
    }

    // This one has a right checksum, and only the next frame gives it away.
    let (file, _) = chain.links[chain.links.len() - 2];
    let path = rig.claim.path(LOG).join(file.to_string());
    let frame = Frame::all(fs::read(&path).unwrap().into(), LOG, file).unwrap().remove(0);
    let mut records = Vec::new();
    for record in crate::log::record::all(&frame.records(&rig.identities).unwrap()) {
        let mut record: Record = record.unwrap();
        record.changes.iter_mut().for_each(|change| change.value = b"forged".into());
        prost::Message::encode_length_delimited(&record, &mut records).unwrap();
    }
    fs::write(path, Frame::seal(frame.header, &records, &Recipients::default()).unwrap().bytes)
        .unwrap();
    assert!(rig.past(Moment::default()).await.err().unwrap().contains("was altered"));
    let etcd = Connection::plain(rig.member.address).await.unwrap();
    for (revision, is_sound) in [(4, true), (5, false)] {
        let mut past = rig.past(at(revision)).await.unwrap();
        assert_eq!(
            proof::compare(&mut past, &etcd, &Progress::unwatched()).await.is_ok(),
            is_sound
        );
    }
}

#[tokio::test]
async fn a_time_gives_what_was_there_then_and_history_finds_it() {
    let rig = Rig::new(ETCD_3_6, 32).await;
    let moment = |time| Moment { at: Some(MicroTime(time)), revision: None };
    let before = names::at(names::now().as_millisecond() - 1);
    let times = rig
        .following(async |board| {
            let mut times = Vec::new();
            for value in ["first", "second", "third"] {
                rig.put("key", value).await;
                times.push(rig.caught_up(board).await.to.0);
                until("the clock to move", async || {
                    (names::now() > times[times.len() - 1]).then_some(())
                })
                .await;
            }
            times
        })
        .await;
    for (time, value) in times.iter().zip(["first", "second", "third"]) {
        assert_eq!(keys_of(&mut rig.past(moment(*time)).await.unwrap())[0].value, value.as_bytes());
    }
    for outside in [before, times[2] + Duration::from_secs(3600)] {
        assert!(rig.past(moment(outside)).await.err().unwrap().contains("the window is"));
    }
    let mut lines = Vec::new();
    inquiry::history(
        &rig.job,
        &rig.claim.1,
        &rig.identities,
        times[0] + Duration::from_millis(1),
        |key| key == b"key",
        &mut lines,
    )
    .await
    .unwrap();
    let changes =
        serde_json::Deserializer::from_slice(&lines).into_iter::<Change>().map(Result::unwrap);
    assert_eq!(
        Vec::from_iter(changes.map(|it| format!("{} {} {}", it.revision, it.change, it.key))),
        ["3 update key", "4 update key"]
    );
}

#[tokio::test]
async fn at_rest_nothing_is_written_to_the_store_or_to_etcd_and_small_files_are_merged() {
    let rig = Rig::new(ETCD_3_6, 33).await;
    let etcd = Connection::plain(rig.member.address).await.unwrap();
    rig.client.lease_client().grant(1000, None).await.unwrap();
    rig.following(async |board| {
        for value in 0..20 {
            rig.put("key", &value.to_string()).await;
            rig.caught_up(board).await;
        }
        until("the files to be merged", async || (files(&rig).len() <= 8).then_some(())).await;
    })
    .await;
    let last = rig.listing().await.head().unwrap().last.clone();
    rig.following(async |board| {
        let index = async || etcd.status().await.unwrap().applied_index;
        until("etcd's log to stand still for many intervals", async || {
            let before = index().await;
            tokio::time::sleep(rig.job.interval.0 * 20).await;
            (board.report().restorable.is_some() && index().await == before).then_some(())
        })
        .await
    })
    .await;
    assert_eq!(rig.listing().await.head().unwrap().last, last);
    assert_eq!(keys_of(&mut rig.past(Moment::default()).await.unwrap())[0].value, b"19");
}

#[tokio::test]
async fn a_store_that_is_away_for_more_than_memory_holds_costs_no_change_and_the_large_log_gets_a_new_base()
 {
    let rig = Rig::new(ETCD_3_6, 34).await;
    let (folder, away, mut value) =
        (rig.claim.path(""), rig.claim.0.path().join("away"), vec![0; 1 << 20]);
    let folder = folder.components().as_path();
    rig.following(async |board| {
        let first = rig.caught_up(board).await.from_revision;
        fs::rename(folder, &away).and_then(|()| fs::write(folder, "")).unwrap();
        for seed in 0..40 {
            fastrand::Rng::with_seed(seed).fill(&mut value);
            let revision = rig
                .client
                .kv_client()
                .put(format!("{}", seed % 4), &value[..], None)
                .await
                .unwrap()
                .header()
                .unwrap()
                .revision();
            assert!(board.report().restorable.unwrap().to_revision < revision);
        }
        fs::remove_file(folder).and_then(|()| fs::rename(&away, folder)).unwrap();
        assert_eq!(rig.caught_up(board).await.from_revision, first);
        rig.client.kv_client().compact(41, None).await.unwrap();
        rig.client.maintenance_client().defragment().await.unwrap();
        until("a second base", async || (rig.listing().await.bases.len() == 2).then_some(())).await;
    })
    .await;
    assert_eq!(keys_of(&mut rig.past(at(20)).await.unwrap()).len(), 4);
    assert!(
        keys_of(&mut rig.past(Moment::default()).await.unwrap()) == keys(&rig.client, 0).await.0
    );
}

#[tokio::test]
async fn an_etcd_that_was_rolled_back_and_has_gone_further_begins_a_new_epoch() {
    let mut rig = Rig::new(ETCD_3_6, 35).await;
    rig.following(async |board| {
        rig.caught_up(board).await;
        rig.put("old", "").await;
        rig.caught_up(board).await
    })
    .await;
    // Both have the default name and peers, and so the same cluster ID.
    rig.member = Member::start(ETCD_3_6, 36);
    rig.client = rig.member.client().await;
    for key in ["new", "newer"] {
        rig.put(key, "").await;
    }
    rig.following(async |board| rig.caught_up(board).await).await;
    assert_eq!(rig.listing().await.head().unwrap().epoch, 2);
    assert!(
        keys_of(&mut rig.past(Moment::default()).await.unwrap()) == keys(&rig.client, 0).await.0
    );
}

#[tokio::test]
async fn old_files_open_with_the_old_key_and_new_ones_with_the_new_alone() {
    let (mut rig, [old, new]) = (Rig::new(ETCD_3_6, 37).await, [key(), key()]);
    let mut revisions = Vec::new();
    for (count, (recipient, _)) in (1..).zip([&old, &new]) {
        rig.job.recipients = vec![recipient.clone()];
        rig.following(async |board| {
            until("a base for that key", async || {
                (rig.listing().await.bases.len() == count).then_some(())
            })
            .await;
            revisions.push(rig.put("a secret key", "a secret value").await);
            rig.put("later", "").await;
            rig.caught_up(board).await
        })
        .await;
    }
    for file in files(&rig) {
        assert!(!fs::read(file).unwrap().windows(6).any(|it| it == b"secret"));
    }
    assert!(
        rig.past(Moment::default())
            .await
            .err()
            .unwrap()
            .contains("it is encrypted: there is no key")
    );
    for (index, (_, text)) in [&old, &new].into_iter().enumerate() {
        rig.identities = Identities::parse(text, "that file").unwrap();
        let (own, other) = if index == 0 {
            (at(revisions[0]), Moment::default())
        } else {
            (Moment::default(), at(1))
        };
        assert_eq!(keys_of(&mut rig.past(own).await.unwrap())[0].version, index as i64 + 1);
        assert!(
            rig.past(other).await.err().unwrap().contains("for other keys than those in that file")
        );
    }

    let job = Save {
        member: String::new(),
        cluster_id: None,
        store: rig.job.store.clone(),
        prefix: rig.job.prefix.clone(),
        writer: "w".to_owned(),
        reached: 0,
        pruning: None,
        recipients: vec![old.0, new.0],
    };
    rig.put("only in the snapshot", "").await;
    let (etcd, secrets) =
        (Connection::plain(rig.member.address).await.unwrap(), Secrets::new(rig.scratch.path()));
    let saved = save::run(
        &job,
        &etcd,
        (&rig.claim.1, &secrets),
        rig.scratch.path(),
        &Progress::unwatched(),
    )
    .await
    .unwrap();
    assert!(saved.stored.file.ends_with("_kept.v2.db.zst.age"));
    assert_eq!(keys_of(&mut rig.past(Moment::default()).await.unwrap()).len(), 3);
}

#[tokio::test]
async fn users_that_changed_before_the_moment_are_waited_for_and_a_restore_says_if_they_never_came()
{
    let rig = Rig::new(ETCD_3_6, 38).await;
    rig.following(async |board| rig.caught_up(board).await).await;
    let revision = rig
        .following(async |board| {
            rig.client.auth_client().user_add("someone", "password", None).await.unwrap();
            until("the user to be logged", async || {
                let (mut past, file) =
                    (rig.past(Moment::default()).await.ok()?, tempfile::tempfile().unwrap());
                past.write(&file, &Progress::unwatched()).unwrap();
                crate::database::Facts::read(&file, || ())
                    .unwrap()
                    .auth
                    .iter()
                    .find(|row| row.key == b"someone")
                    .map(drop)
            })
            .await;
            rig.caught_up(board).await.to_revision
        })
        .await;

    // As if the follower had died while it copied the database.
    let head = rig.listing().await.head().unwrap().clone();
    let path = rig.claim.path(LOG).join(head.to_string());
    let last = Frame::all(fs::read(path).unwrap().into(), LOG, &head).unwrap().pop().unwrap();
    let mut header = last.header.clone();
    header.position.sequence += 1;
    header.parent = Some((header.position.run.clone(), last.checksum()));
    let record = prost::Message::encode_length_delimited_to_vec(&Record {
        revision,
        awaits_auth: true,
        ..Record::default()
    });
    fs::write(
        rig.claim.path(LOG).join(header.segment().to_string()),
        Frame::seal(header.clone(), &record, &Recipients::default()).unwrap().bytes,
    )
    .unwrap();
    assert!(rig.past(at(revision)).await.unwrap().describe().contains("had not reached the log"));
    header.position.sequence += 1;
    fs::write(rig.claim.path(LOG).join(header.segment().to_string()), "cut").unwrap();
    assert!(rig.past(at(revision)).await.err().unwrap().contains(&header.segment().to_string()));
}
