//! Makes the planner's call to etcd. Whether it took effect is for the next look to say.

use std::time::Duration;

use quorate_core::EtcdCluster;
use quorate_etcd::{Connection, Error};
use quorate_planner::{Call, Request};
use quorate_runtime::Events;
use tokio::time::{Instant, timeout};

use crate::links::Links;

/// A change of members takes milliseconds. One that takes longer was dropped in an election.
const DEADLINE: Duration = Duration::from_secs(3);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);
/// etcd refuses changes for 5 s after a member connects. A refusal that lasts is worth a warning.
const ORDINARY_REFUSAL: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Caller {
    last: Option<Attempts>,
}

struct Attempts {
    request: Request,
    since: Instant,
    accepted: bool,
    warned: bool,
}

impl Caller {
    /// Returns how long to wait before the next round, if the call did not move things on.
    pub async fn call(
        &mut self,
        events: &Events,
        cluster: &EtcdCluster,
        links: &Links,
        call: Option<&Call>,
    ) -> Option<Duration> {
        let before = self.last.take();
        let Call { via, request } = call?;
        let repeated = before.filter(|before| before.request == *request);
        let attempts = self.last.insert(repeated.unwrap_or_else(|| Attempts {
            request: request.clone(),
            since: Instant::now(),
            accepted: false,
            warned: false,
        }));

        let reply = match links.get(via) {
            Some(connection) => {
                timeout(DEADLINE, send(connection, request)).await.unwrap_or(Err(Error::Timeout))
            }
            None => Err(Error::Unreachable("there is no connection".to_owned())),
        };
        let age = attempts.since.elapsed();
        match reply {
            Ok(()) if !std::mem::replace(&mut attempts.accepted, true) => return None,
            // It is accepted again and again, and changes nothing. That must not spin.
            Ok(()) => {}
            Err(error) if age >= ORDINARY_REFUSAL && !attempts.warned => {
                attempts.warned = true;
                events.warning(
                    cluster,
                    "EtcdRefused",
                    &format!("{via} keeps refusing {request:?}: {error}"),
                );
            }
            Err(error) => tracing::debug!(via, "{request:?}: {error}"),
        }
        Some((age / 40).clamp(FIRST_RETRY, LAST_RETRY))
    }
}

async fn send(connection: &Connection, request: &Request) -> Result<(), Error> {
    match request {
        Request::AddLearner(url) => connection.add_learner(url).await.map(drop),
        Request::Promote(id) => connection.promote(*id).await,
        Request::Remove(id) => connection.remove(*id).await,
        Request::MoveLeader(id) => connection.move_leader(*id).await,
        Request::Disarm(id) => connection.disarm_corrupt(*id).await,
    }
}
