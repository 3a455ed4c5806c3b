//! Putting a prefix back in a real etcd.

use etcd_client::{DeleteOptions, PutOptions};
use quorate_etcd::{Connection, Entry};
use xtask::tools::ETCD_3_6;

use super::rig::{Rig, at, keys};
use super::*;
use crate::rewind::Rewind;

#[tokio::test]
async fn only_what_differs_under_the_prefix_is_written_and_a_second_run_finds_nothing() {
    let rig = Rig::new(ETCD_3_6, 40).await;
    let mut client = rig.client.clone();
    let lease = client.lease_grant(777, None).await.unwrap().id();
    let then = rig
        .following(async |board| {
            rig.caught_up(board).await;
            for key in (0..150)
                .map(|it| format!("/a/gone/{it}"))
                .chain(["/a", "/a/changed", "/a/same", "/a0"].map(String::from))
            {
                rig.put(&key, "then").await;
            }
            for key in ["/a/gone/large", "/a/gone/larger"] {
                rig.put(key, &"x".repeat(1 << 20)).await;
            }
            client
                .put("/a/leased", "then", Some(PutOptions::new().with_lease(lease)))
                .await
                .unwrap();
            rig.caught_up(board).await.to_revision
        })
        .await;
    client.lease_revoke(lease).await.unwrap();
    client.delete("/a/gone/", Some(DeleteOptions::new().with_prefix())).await.unwrap();
    for key in ["/a", "/a/changed", "/a/new", "/a0", "/b"] {
        rig.put(key, "now").await;
    }

    let (member, (before, revision)) =
        (&Connection::plain(rig.member.address).await.unwrap(), keys(&client, 0).await);
    let run = async |is_dry_run| {
        let (mut lines, progress) = (Vec::new(), &Progress::unwatched());
        let rewind =
            Rewind { member, prefix: b"/a/", is_dry_run, scratch: rig.scratch.path(), progress };
        let mut list =
            |verb: &str, key: &[u8]| lines.push(format!("{verb} {}", key.escape_ascii()));
        let done = rewind.run(&mut rig.past(at(then)).await.unwrap(), &mut list).await.unwrap();
        ([done.created, done.reverted, done.deleted], lines)
    };
    let (counts, lines) = run(true).await;
    assert_eq!((counts, rig.revision().await), ([153, 1, 1], revision));
    assert_eq!(lines[..3], ["revert /a/changed", "delete /a/new", "create /a/gone/0"]);
    assert_eq!(run(false).await, (counts, lines));
    assert_eq!(run(false).await.0, [0; 3]);

    let ((after, _), (wanted, _)) = (keys(&client, 0).await, keys(&client, then).await);
    let is_under = |entry: &&Entry| entry.key.starts_with(b"/a/");
    let content = |entry: &Entry| (entry.key.clone(), entry.value.clone(), entry.lease);
    assert!(
        after.iter().filter(is_under).map(content).eq(wanted.iter().filter(is_under).map(content))
    );
    assert!(after.iter().filter(|it| !is_under(it)).eq(before.iter().filter(|it| !is_under(it))));
    assert_eq!(member.granted_ttl(lease).await.unwrap(), Some(777));
}
