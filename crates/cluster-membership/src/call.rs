//! Makes the planner's call to etcd. Whether it took effect is for the next look to say.

use std::time::Duration;

use jiff::Timestamp;
use quorate_etcd::{Connection, Error};
use quorate_planner::{Call, Request};
use tokio::time::{Instant, timeout};

use crate::{Observer, links::Links};

/// A change of members takes milliseconds. One that takes longer was dropped in an election.
const DEADLINE: Duration = Duration::from_secs(3);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Caller {
    last: Option<Attempts>,
}

struct Attempts {
    request: Request,
    since: Instant,
    accepted: bool,
}

impl Caller {
    /// Returns how long to wait before the next round, if the call did not move things on.
    pub async fn call(
        &mut self,
        links: &Links,
        call: Option<&Call>,
        observer: &mut Observer,
    ) -> Option<Duration> {
        let before = self.last.take();
        let Some(call @ Call { via, request }) = call else {
            observer.note_failure(None, Timestamp::now());
            return None;
        };
        let repeated = before.filter(|before| before.request == *request);
        let attempts = self.last.insert(repeated.unwrap_or_else(|| Attempts {
            request: request.clone(),
            since: Instant::now(),
            accepted: false,
        }));

        let reply = match links.get(via) {
            Some(connection) => {
                timeout(DEADLINE, send(connection, request)).await.unwrap_or(Err(Error::Timeout))
            }
            None => Err(Error::Unreachable("there is no connection".to_owned())),
        };
        observer.note_failure(reply.as_ref().err().map(|error| (call, error)), Timestamp::now());
        match reply {
            Ok(()) if !std::mem::replace(&mut attempts.accepted, true) => return None,
            // It is accepted again and again, and changes nothing. That must not spin.
            Ok(()) => {}
            Err(error) => tracing::debug!(via, "{request:?}: {error}"),
        }
        Some((attempts.since.elapsed() / 40).clamp(FIRST_RETRY, LAST_RETRY))
    }
}

async fn send(connection: &Connection, request: &Request) -> Result<(), Error> {
    match request {
        Request::AddLearner(url) => connection.add_learner(url).await.map(drop),
        Request::Promote(id) => connection.promote(*id).await,
        Request::Remove(id) => connection.remove(*id).await,
        Request::MoveLeader(id) => connection.move_leader(*id).await,
        Request::Disarm(id) => connection.disarm_corrupt(*id).await,
        Request::DisarmNoSpace(id) => connection.disarm_no_space(*id).await,
        Request::Compact(revision) => connection.compact(*revision).await,
        Request::Admit(user) => connection.admit(user).await,
        Request::Defragment => connection.defragment().await,
        Request::Downgrade(to) => connection.downgrade(Some(*to)).await,
        Request::CancelDowngrade => connection.downgrade(None).await,
    }
}
