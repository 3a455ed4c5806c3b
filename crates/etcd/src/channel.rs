//! Carries gRPC calls to one address, over h2 itself.
//!
//! tonic's channel gives each connection queues and a TLS setup of its own. With a connection to
//! every member of a fleet, those would be most of the operator's memory.

#[cfg(test)]
mod tests;

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use h2::client::SendRequest;
use h2::{Ping, PingPong, RecvStream};
use http::{Request, Response, Uri};
use http_body_util::BodyExt;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout};
use tonic::body::Body;
use tonic::codegen::Bytes;
use tower::BoxError;

use crate::route::{ROUND_TRIP, Route};

const DIAL: Duration = Duration::from_secs(8);
/// etcd hangs up on a client that pings more often than every 5 s, or often with no call open.
const PING: Duration = Duration::from_secs(6);

pub(crate) struct Channel {
    route: Arc<Route>,
    line: Mutex<Option<Line>>,
}

/// One connection. Its task goes on dialling when the call that began it is dropped.
struct Line {
    task: JoinHandle<()>,
    dialled: Dialled,
    traffic: Arc<Mutex<Traffic>>,
}

type Dialled = watch::Receiver<Option<Result<SendRequest<Bytes>, String>>>;

struct Traffic {
    heard: Instant,
    /// Whether a call was sent since then. It may have been dropped.
    asked: bool,
    open_calls: usize,
}

/// Counts as an open call while it lives.
struct Open(Arc<Mutex<Traffic>>);

impl Traffic {
    fn hear(&mut self) {
        (self.heard, self.asked) = (Instant::now(), false);
    }
}

impl Open {
    fn new(traffic: Arc<Mutex<Traffic>>) -> Self {
        lock(&traffic).asked = true;
        lock(&traffic).open_calls += 1;
        Self(traffic)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        lock(&self.0).open_calls -= 1;
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Channel {
    pub fn new(route: Route) -> Self {
        Self { route: Arc::new(route), line: Mutex::default() }
    }

    /// Sends a request of one message, once.
    pub async fn call(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let (mut head, message) = request.into_parts();
        let mut uri = self.route.origin.clone().into_parts();
        uri.path_and_query = head.uri.path_and_query().cloned();
        head.uri = Uri::from_parts(uri)?;
        let message = message.collect().await?.to_bytes();

        let (mut dialled, traffic) = self.line();
        let sender = dialled.wait_for(Option::is_some).await?.clone();
        let mut sender = sender.ok_or("the dial has no outcome")??.ready().await?;
        let (reply, mut stream) = sender.send_request(Request::from_parts(head, ()), false)?;
        // If the stream has ended already, the reply says why.
        let _ = stream.send_data(message, true);
        let open = Open::new(traffic);
        let reply = reply.await?;
        lock(&open.0).hear();
        Ok(reply.map(|stream| Body::new(Reply { stream, open })))
    }

    fn line(&self) -> (Dialled, Arc<Mutex<Traffic>>) {
        let mut line = lock(&self.line);
        line.take_if(|it| it.task.is_finished());
        let line = line.get_or_insert_with(|| Line::open(self.route.clone()));
        (line.dialled.clone(), line.traffic.clone())
    }
}

impl Line {
    fn open(route: Arc<Route>) -> Self {
        let (outcome, dialled) = watch::channel(None);
        let traffic = Traffic { heard: Instant::now(), asked: false, open_calls: 0 };
        let traffic = Arc::new(Mutex::new(traffic));
        let seen = traffic.clone();
        let task = tokio::spawn(async move {
            // In a box, the handshake's state is freed when it is over.
            let dial = Box::pin(timeout(DIAL, route.dial())).await;
            let (sender, mut connection) = match dial.unwrap_or_else(|late| Err(late.into())) {
                Ok(both) => both,
                Err(error) => return drop(outcome.send_replace(Some(Err(error.to_string())))),
            };
            outcome.send_replace(Some(Ok(sender)));
            // The connection closes itself once nobody holds a sender or a stream.
            drop(outcome);
            let Some(pings) = connection.ping_pong() else { return };
            tokio::select! {
                biased;
                _ = &mut connection => {}
                () = falls_silent(pings, &seen) => {}
            }
        });
        Self { task, dialled, traffic }
    }
}

/// A machine that lost power, or a frozen process, leaves a connection open and says nothing.
async fn falls_silent(mut pings: PingPong, traffic: &Mutex<Traffic>) {
    loop {
        let heard = lock(traffic).heard;
        sleep_until(heard + PING).await;
        let Traffic { heard: latest, asked, open_calls } = *lock(traffic);
        if latest == heard {
            let ping = timeout(ROUND_TRIP, pings.ping(Ping::opaque()));
            if (asked || open_calls > 0) && !matches!(ping.await, Ok(Ok(_))) {
                return;
            }
            lock(traffic).hear();
        }
    }
}

struct Reply {
    stream: RecvStream,
    open: Open,
}

impl http_body::Body for Reply {
    type Data = Bytes;
    type Error = h2::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<http_body::Frame<Bytes>, h2::Error>>> {
        if let Some(data) = ready!(self.stream.poll_data(context)).transpose()? {
            lock(&self.open.0).hear();
            self.stream.flow_control().release_capacity(data.len())?;
            return Poll::Ready(Some(Ok(http_body::Frame::data(data))));
        }
        let trailers = ready!(self.stream.poll_trailers(context))?;
        Poll::Ready(trailers.map(|it| Ok(http_body::Frame::trailers(it))))
    }
}
