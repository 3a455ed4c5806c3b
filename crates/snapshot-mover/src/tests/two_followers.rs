//! A follower whose node was cut off runs beside the one that has replaced it.

use std::future::pending;
use std::pin::pin;

use quorate_core::Moment;
use xtask::tools::ETCD_3_6;

use super::rig::{LOG, Rig, keys, keys_of, until};
use super::*;

async fn restores_a_new_write(rig: &Rig) {
    let revision = rig.put("key", "new").await;
    let all = keys(&rig.client, revision).await.0;
    until("the last moment to have it", async || {
        (keys_of(&mut rig.past(Moment::default()).await.ok()?) == all).then_some(())
    })
    .await
}

async fn epoch(rig: &Rig) -> u32 {
    rig.listing().await.head().unwrap().epoch
}

#[tokio::test]
async fn one_that_wakes_behind_a_compaction_goes_on_from_the_other() {
    let rig = Rig::new(ETCD_3_6, 44).await;
    let mut sleeper = pin!(rig.following(async |_| pending::<()>().await));
    tokio::select! {
        () = &mut sleeper => unreachable!(),
        () = restores_a_new_write(&rig) => {}
    }
    rig.following(async |board| {
        // More than its connection holds, so that etcd keeps the rest.
        for _ in 0..400 {
            rig.put("key", &"x".repeat(30_000)).await;
        }
        let stored = rig.caught_up(board).await.to_revision;
        rig.client.clone().compact(stored, None).await.unwrap();
    })
    .await;
    tokio::select! {
        () = &mut sleeper => unreachable!(),
        () = restores_a_new_write(&rig) => assert_eq!(epoch(&rig).await, 1),
    }
}

#[tokio::test]
async fn the_one_that_stays_goes_on_in_an_epoch_that_the_other_began() {
    let rig = Rig::new(ETCD_3_6, 45).await;
    rig.following(async |board| {
        rig.caught_up(board).await;
        // Only the second reads the file, as it starts.
        until("a second follower to begin anew", async || {
            let head = rig.listing().await.head()?.to_string();
            fs::write(rig.claim.path(LOG).join(head), "damaged").unwrap();
            rig.following(async |board| rig.caught_up(board).await).await;
            (epoch(&rig).await > 1).then_some(())
        })
        .await;
        restores_a_new_write(&rig).await;
    })
    .await;
}
