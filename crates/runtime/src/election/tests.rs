//! These run on tokio's paused clock, so the times in them are exact.

use std::cell::{Cell, RefCell};

use super::*;

#[derive(Default)]
struct Server {
    lease: RefCell<Option<Lease>>,
    writes: Cell<u64>,
    latency: Duration,
}

/// One process's connection to the server.
struct Link<'a> {
    server: &'a Server,
    cut: Cell<bool>,
    loses_next_reply: Cell<bool>,
}

impl LeaseStore for Link<'_> {
    async fn read(&self, _: &str) -> Result<Option<Lease>, ApiError> {
        if self.cut.get() {
            std::future::pending::<()>().await;
        }
        let lease = self.server.lease.borrow().clone();
        tokio::task::yield_now().await;
        sleep(self.server.latency).await;
        Ok(lease)
    }

    async fn write(&self, _: &str, lease: &Lease) -> Result<Lease, ApiError> {
        let stored = self.server.lease.borrow().clone().unwrap_or_default();
        if stored.metadata.resource_version != lease.metadata.resource_version {
            return Err(ApiError::Conflict("changed".into()));
        }
        let mut lease = lease.clone();
        self.server.writes.update(|writes| writes + 1);
        lease.metadata.resource_version = Some(self.server.writes.get().to_string());
        self.server.lease.replace(Some(lease.clone()));
        sleep(self.server.latency).await;
        if self.loses_next_reply.take() { Err(ApiError::Timeout) } else { Ok(lease) }
    }
}

fn elector<'a>(server: &'a Server, identity: &str) -> Elector<Link<'a>> {
    let link = Link { server, cut: Cell::new(false), loses_next_reply: Cell::new(false) };
    Elector::new(link, "lease", identity.to_owned(), 15)
}

async fn leader<'a>(server: &'a Server, identity: &str) -> Elector<Link<'a>> {
    let mut elector = elector(server, identity);
    elector.acquire(|| panic!("it had to wait")).await;
    elector
}

/// After how many seconds `work` ended, if it did within two minutes.
async fn ends(work: impl Future) -> Option<u64> {
    let start = Instant::now();
    timeout(Duration::from_secs(120), work).await.ok().map(|_| start.elapsed().as_secs())
}

#[tokio::test(start_paused = true)]
async fn one_of_two_racers_leads() {
    let server = Server::default();
    let (mut a, mut b) = (elector(&server, "a"), elector(&server, "b"));
    let (a, b) = tokio::join!(a.attempt(), b.attempt());
    assert!(matches!((a, b), (Ok(true), Err(_)) | (Err(_), Ok(true))));
}

#[tokio::test(start_paused = true)]
async fn a_standby_never_takes_a_lease_that_is_renewed_even_if_a_reply_is_lost() {
    let server = Server::default();
    let (mut a, mut b) = (leader(&server, "a").await, elector(&server, "b"));
    a.store.loses_next_reply.set(true);
    let stood_by = Cell::new(false);
    assert_eq!(tokio::join!(ends(a.hold()), ends(b.acquire(|| stood_by.set(true)))), (None, None));
    assert!(stood_by.get());
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_stops_before_its_successor_starts() {
    let server = Server::default();
    let (mut a, mut b) = (leader(&server, "a").await, elector(&server, "b"));
    a.store.cut.set(true);
    assert_eq!(tokio::join!(ends(a.hold()), ends(b.acquire(|| ()))), (Some(10), Some(15)));
}

#[tokio::test(start_paused = true)]
async fn a_restarted_leader_and_the_heir_of_a_released_lease_start_at_once() {
    let server = Server::default();
    leader(&server, "a").await;
    leader(&server, "a").await.release().await;
    leader(&server, "b").await;
    elector(&server, "standby").release().await;
    assert_eq!(holder(server.lease.borrow().as_ref().unwrap()), Some("b"));
}

#[tokio::test(start_paused = true)]
async fn deleting_the_lease_does_not_make_two_leaders() {
    let server = Server::default();
    let (mut a, mut b) = (leader(&server, "a").await, elector(&server, "b"));
    assert!(!b.attempt().await.unwrap());
    server.lease.take();
    assert_eq!(tokio::join!(ends(a.hold()), ends(b.acquire(|| ()))), (None, None));
}

#[tokio::test(start_paused = true)]
async fn a_leader_stops_when_it_sees_another_holder() {
    let server = Server::default();
    let mut a = leader(&server, "a").await;
    server.lease.take();
    leader(&server, "b").await;
    assert_eq!(a.hold().await, "another process took it");
}

/// Starting over lists everything again, which a server that is slow can least afford.
#[tokio::test(start_paused = true)]
async fn a_slow_server_costs_no_leader_its_lease() {
    let server = Server { latency: Duration::from_millis(2900), ..Server::default() };
    let (mut a, mut b) = (elector(&server, "a"), elector(&server, "b"));
    assert!(ends(a.acquire(|| ())).await.is_some());
    assert_eq!(tokio::join!(ends(a.hold()), ends(b.acquire(|| ()))), (None, None));
}
