use std::sync::Arc;

use http::Response;
use rcgen::{CertifiedKey, KeyPair, generate_simple_self_signed};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ServerConfig, crypto::ring, pki_types::PrivateKeyDer};
use tonic::codegen::Bytes;

use super::*;
use crate::{Connection, Credentials, Error};

const NAME: &str = "member.test";

/// A member that takes each connection only when the test says so.
struct Member {
    listener: TcpListener,
    identity: CertifiedKey<KeyPair>,
}

type Peer = h2::server::Connection<tokio_rustls::server::TlsStream<TcpStream>, Bytes>;

fn identity() -> CertifiedKey<KeyPair> {
    generate_simple_self_signed([NAME.to_owned()]).unwrap()
}

fn trusting(it: &CertifiedKey<KeyPair>) -> Credentials {
    let (certificate, key) = (it.cert.pem(), it.signing_key.serialize_pem());
    Credentials::from_pem(certificate.as_bytes(), certificate.as_bytes(), key.as_bytes()).unwrap()
}

impl Member {
    async fn new() -> Self {
        Self { listener: TcpListener::bind("127.0.0.1:0").await.unwrap(), identity: identity() }
    }

    async fn dial_as(&self, name: &str, credentials: &Credentials) -> Connection {
        let url = format!("https://{}", self.listener.local_addr().unwrap());
        Connection::tls(&url, name, credentials).await.unwrap()
    }

    async fn dial(&self) -> Connection {
        self.dial_as(NAME, &trusting(&self.identity)).await
    }

    async fn accept(&self) -> anyhow::Result<Peer> {
        let key = PrivateKeyDer::Pkcs8(self.identity.signing_key.serialize_der().into());
        #[expect(deprecated, reason = "ring is the one provider that the workspace builds")]
        let mut config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![self.identity.cert.der().clone()], key)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        let (tcp, _) = timeout(TLS_HANDSHAKE, self.listener.accept()).await??;
        Ok(h2::server::handshake(TlsAcceptor::from(Arc::new(config)).accept(tcp).await?).await?)
    }

    /// Takes a connection, and sees a call and its refusal pass over it.
    async fn converse(&self, connection: &Connection) -> Peer {
        let (reply, peer) = tokio::join!(connection.status(), async {
            let mut peer = self.accept().await.unwrap();
            refuse(&mut peer, Duration::ZERO).await;
            peer
        });
        assert_eq!(reply.err(), Some(Error::NoLeader));
        peer
    }
}

async fn refuse(peer: &mut Peer, after: Duration) {
    let (_request, mut respond) = peer.accept().await.unwrap().unwrap();
    // Waiting for another call is what answers pings, and sends the reply.
    let _ = timeout(after, peer.accept()).await;
    let reply = Response::builder().header("grpc-status", 14).header("grpc-message", "no leader");
    respond.send_response(reply.body(()).unwrap(), true).unwrap();
    let _ = timeout(Duration::from_millis(50), peer.accept()).await;
}

#[tokio::test]
async fn believes_only_the_named_member_of_its_own_ca() {
    let member = Member::new().await;
    for (name, ca) in [("other.test", &member.identity), (NAME, &identity())] {
        let connection = member.dial_as(name, &trusting(ca)).await;
        let (reply, peer) = tokio::join!(connection.status(), member.accept());
        assert!(matches!(&reply, Err(Error::Unreachable(it)) if it.contains("certificate")));
        assert!(peer.is_err());
    }
}

#[tokio::test]
async fn goes_on_dialling_when_a_call_is_dropped() {
    let member = Member::new().await;
    let connection = member.dial().await;
    assert!(timeout(Duration::from_millis(50), connection.status()).await.is_err());
    drop(member.converse(&connection).await);
}

#[tokio::test]
async fn dials_again_after_the_member_hung_up() {
    let member = Member::new().await;
    let connection = member.dial().await;
    let mut peer = member.converse(&connection).await;
    let (reply, ()) = tokio::join!(connection.status(), async move { drop(peer.accept().await) });
    assert!(matches!(reply, Err(Error::Unreachable(_))), "{reply:?}");
    drop(member.converse(&connection).await);
}

#[tokio::test]
async fn hangs_up_when_it_is_dropped() {
    let member = Member::new().await;
    let mut peer = member.converse(&member.dial().await).await;
    assert!(!matches!(timeout(TLS_HANDSHAKE, peer.accept()).await.unwrap(), Some(Ok(_))));
}

#[tokio::test]
async fn waits_for_a_slow_member_and_not_for_a_silent_one() {
    let member = Member::new().await;
    let connection = member.dial().await;
    let mut peer = member.converse(&connection).await;
    let slowly = refuse(&mut peer, PING + 2 * ROUND_TRIP);
    assert_eq!(tokio::join!(connection.hash(1), slowly).0, Err(Error::NoLeader));

    tokio::time::pause();
    assert!(matches!(connection.hash(1).await, Err(Error::Unreachable(_))));
    tokio::time::resume();
    drop(member.converse(&connection).await);
}

#[tokio::test]
async fn calls_that_are_dropped_are_enough_to_find_a_silent_member() {
    let member = Member::new().await;
    let connection = member.dial().await;
    let _silent = member.converse(&connection).await;
    tokio::time::pause();
    // Only an open call sends the ping that is due, and the wait for its answer outlasts the call.
    for _ in 0..2 {
        assert!(timeout(ROUND_TRIP / 4, connection.status()).await.is_err());
        tokio::time::sleep(PING).await;
    }
    tokio::time::resume();
    drop(member.converse(&connection).await);
}

#[tokio::test]
async fn a_snapshot_larger_than_the_window_is_whole_only_if_its_trailers_say_so() {
    // A gRPC frame of 103 bytes, whose third field has 101.
    let piece = [&[0, 0, 0, 0, 103, 0x1a, 101][..], &[7; 101]].concat();
    let pieces = 3 * WINDOW as usize / 101;
    for status in [Some(0), Some(13), None] {
        let member = Member::new().await;
        let connection = member.dial().await;
        let read = async {
            let (mut snapshot, mut size) = (connection.snapshot().await?, 0);
            while snapshot.read(|bytes| size += bytes.len()).await? {}
            Ok::<_, Error>(size)
        };
        let serve = async {
            let mut peer = member.accept().await.unwrap();
            let (_request, mut respond) = peer.accept().await.unwrap().unwrap();
            let mut stream = respond.send_response(Response::new(()), false).unwrap();
            stream.send_data(piece.repeat(pieces).into(), false).unwrap();
            let Some(status) = status else {
                let _ = timeout(Duration::from_millis(50), peer.accept()).await;
                drop(peer);
                return std::future::pending().await;
            };
            let trailer = ("grpc-status".parse().unwrap(), status.into());
            stream.send_trailers(http::HeaderMap::from_iter([trailer])).unwrap();
            peer.accept().await;
        };
        let size = tokio::select! { size = read => size.ok(), () = serve => panic!("it hung up") };
        assert_eq!(size, (status == Some(0)).then_some(pieces * 101));
    }
}

#[test]
fn names_the_part_of_a_secret_that_is_unusable() {
    let (ours, other) = (identity(), identity());
    let (good, key) = (ours.cert.pem(), ours.signing_key.serialize_pem());
    for (parts, named) in [
        ([format!("{good}{}", &good[..99]).as_str(), &good, &key], "the CA certificate"),
        (["", &good, &key], "the CA certificate"),
        ([&good, &good, "text"], "the client key"),
        ([&good, "", &key], "the client certificate"),
        ([&good, &other.cert.pem(), &key], "the client certificate"),
    ] {
        let [ca, certificate, key] = parts.map(str::as_bytes);
        let error = Credentials::from_pem(ca, certificate, key).err().unwrap();
        assert!(error.to_string().starts_with(named), "{error}");
    }
}
