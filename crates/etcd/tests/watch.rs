//! A watch on real etcd, across a crash and a compaction.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use quorate_etcd::{Connection, Error, Watch};
use tokio::time::{sleep, timeout};

struct Etcd(Child);

impl Etcd {
    async fn start(version: &str, data: &Path, [address, peer]: [SocketAddr; 2]) -> Self {
        let process = Command::new(xtask::tools::etcd(version).unwrap().etcd)
            .args(["--heartbeat-interval=10", "--election-timeout=100"])
            .arg(format!("--data-dir={}", data.display()))
            .arg(format!("--listen-client-urls=http://{address}"))
            .arg(format!("--advertise-client-urls=http://{address}"))
            .arg(format!("--listen-peer-urls=http://{peer}"))
            .stderr(Stdio::null())
            .spawn();
        let (etcd, connection) =
            (Self(process.unwrap()), Connection::plain(address).await.unwrap());
        let serves = async {
            while connection.linearizable_read().await.is_err() {
                sleep(Duration::from_millis(20)).await;
            }
        };
        timeout(Duration::from_secs(60), serves).await.expect("etcd does not start");
        etcd
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

async fn next(watch: &mut Watch) -> Result<Vec<String>, Error> {
    let changes = timeout(Duration::from_secs(60), watch.next()).await.expect("nothing came")?;
    let words = changes.iter().map(|entry| {
        let sign = if entry.is_deletion() { '-' } else { '+' };
        format!("{} {sign}{}", entry.mod_revision, entry.key.escape_ascii())
    });
    Ok(words.collect())
}

#[tokio::test]
async fn a_watch_delivers_each_change_once_across_a_restart() {
    for version in xtask::tools::ETCD_VERSIONS {
        // A loopback address of its own, so that no other test can take its ports.
        let [.., high, low] = std::process::id().to_be_bytes();
        let listeners = [(); 2].map(|()| TcpListener::bind((Ipv4Addr::new(127, high, low, 9), 0)));
        let addresses = listeners.map(|listener| listener.unwrap().local_addr().unwrap());
        let client = async || etcd_client::Client::connect([addresses[0].to_string()], None).await;
        let data = tempfile::tempdir().unwrap();

        let etcd = Etcd::start(version, data.path(), addresses).await;
        let connection = Connection::plain(addresses[0]).await.unwrap();
        let mut watch = connection.watch(0);
        for (key, expected) in [("a", "2 +a"), ("b", "3 +b")] {
            client().await.unwrap().put(key, "", None).await.unwrap();
            assert_eq!(next(&mut watch).await.unwrap(), [expected]);
        }

        drop(etcd);
        assert!(matches!(next(&mut watch).await, Err(Error::Unreachable(_))));
        let _etcd = Etcd::start(version, data.path(), addresses).await;
        client().await.unwrap().delete("a", None).await.unwrap();
        assert_eq!(next(&mut watch).await.unwrap(), ["4 -a"]);

        connection.compact(4).await.unwrap();
        assert_eq!(next(&mut connection.watch(2)).await, Err(Error::Compacted));
    }
}
