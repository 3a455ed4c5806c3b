//! The time, by this machine's clock and by the API server's.

use std::cell::Cell;
use std::time::{Duration, Instant};

use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};
use kube::Client;
use kube::client::Body;
use quorate_runtime::{ApiError, Trigger};

/// Clocks that are closer than this agree. Certificates are backdated by more.
const TOLERANCE: SignedDuration = SignedDuration::from_mins(1);
/// How long the API server's time is counted on from one reading.
pub const PERIOD: Duration = Duration::from_secs(10);

/// The two ends are the same unless the clocks disagree. Nothing shows which is right then.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    pub earliest: Timestamp,
    pub latest: Timestamp,
}

impl Reading {
    fn of(ours: Timestamp, theirs: Option<Timestamp>) -> Self {
        let theirs = theirs.filter(|theirs| differ(ours, *theirs)).unwrap_or(ours);
        Self { earliest: ours.min(theirs), latest: ours.max(theirs) }
    }

    fn is_disputed(self) -> bool {
        self.earliest != self.latest
    }
}

fn differ(one: Timestamp, other: Timestamp) -> bool {
    one.duration_since(other).abs() > TOLERANCE
}

pub struct Clock {
    client: Client,
    /// What the API server said, and when. A proxy may have dropped its Date header.
    sample: Cell<Option<(Option<Timestamp>, Instant)>>,
}

impl Clock {
    pub fn new(client: Client) -> Self {
        Self { client, sample: Cell::default() }
    }

    pub async fn read(&self) -> Result<Reading, ApiError> {
        let fresh = self.sample.get().filter(|(_, at)| at.elapsed() < PERIOD);
        let (theirs, at) = match fresh {
            Some(sample) => sample,
            None => (ApiError::call(self.ask()).await?, Instant::now()),
        };
        self.sample.set(Some((theirs, at)));
        let (ours, theirs) =
            (Timestamp::now(), theirs.and_then(|it| it.checked_add(at.elapsed()).ok()));
        let reading = Reading::of(ours, theirs);
        if let Some(theirs) = theirs.filter(|_| reading.is_disputed() && fresh.is_none()) {
            tracing::warn!(
                "this node's clock says {ours:.0}, and the API server's says {theirs:.0}: \
                 certificates go by the earlier until one is put right"
            );
        }
        Ok(reading)
    }

    async fn ask(&self) -> kube::Result<Option<Timestamp>> {
        let request = http::Request::get("/version").body(Body::empty());
        let reply = self.client.send(request.map_err(kube::Error::HttpError)?).await?;
        let date = date(reply.headers());
        // A reply that is left unread costs its connection.
        reply.into_body().collect_bytes().await?;
        Ok(date)
    }
}

fn date(headers: &http::HeaderMap) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(headers.get(http::header::DATE)?.as_bytes()).ok()
}

/// Wakes every cluster when this machine's clock is set. Timers do not notice that, and what was
/// issued while it was ahead may not be valid yet. It never returns.
pub async fn watch_for_jumps(trigger: Trigger) -> anyhow::Error {
    loop {
        let (before, started) = (Timestamp::now(), Instant::now());
        tokio::time::sleep(PERIOD).await;
        if before.checked_add(started.elapsed()).is_ok_and(|due| differ(due, Timestamp::now())) {
            trigger.wake_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    /// Reads the time beside a server that answers once, with these headers.
    async fn beside(headers: &str) -> Reading {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let clock = Clock::new(Client::try_from(kube::Config::new(url.parse().unwrap())).unwrap());
        let serve = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
            let reply = format!("HTTP/1.1 200 OK\r\n{headers}Content-Length: 2\r\n\r\n{{}}");
            stream.write_all(reply.as_bytes()).await.unwrap();
        };
        tokio::join!(clock.read(), serve).0.unwrap()
    }

    #[tokio::test]
    async fn the_api_servers_date_is_the_second_clock_if_it_gives_one() {
        let reading = beside("Date: Sun, 06 Nov 1994 08:49:37 GMT\r\n").await;
        assert_eq!(reading.earliest.strftime("%F").to_string(), "1994-11-06");
        assert!(reading.is_disputed());
        assert!(!beside("").await.is_disputed());
        assert!(!beside("Date: soon\r\n").await.is_disputed());
    }

    #[test]
    fn clocks_that_are_close_agree_on_ours() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let ends = |theirs| {
            let reading = Reading::of(at(1000), Some(at(theirs)));
            (reading.earliest.as_second(), reading.latest.as_second())
        };
        assert_eq!([ends(990), ends(10), ends(5000)], [(1000, 1000), (10, 1000), (1000, 5000)]);
    }
}
