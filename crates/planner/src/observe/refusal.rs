//! A call that etcd keeps refusing.
//!
//! A member refuses a change of members unless it thinks that its links are up. A message that was
//! sent before a link came up, and fails after, makes it think otherwise until the link is next
//! made. So one voter may refuse for ever what another would take.

use std::time::Duration;

use jiff::Timestamp;

use crate::decision::{Call, Request};

/// etcd refuses changes for 5 s after a member connects. A refusal that lasts is worth a word.
const ORDINARY: Duration = Duration::from_secs(20);

/// What is remembered of the calls of the last rounds. Losing it costs only time.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub request: Request,
    pub since: Timestamp,
    /// The last answer, for people.
    pub cause: String,
    /// The voters that have blamed their links, the latest last.
    unlinked: Vec<String>,
}

impl Refusal {
    /// `earlier` is from the round before, if that made a call and it failed.
    pub fn new(
        earlier: Option<Self>,
        call: &Call,
        cause: String,
        blames_links: bool,
        now: Timestamp,
    ) -> Self {
        let earlier = earlier.filter(|earlier| earlier.request == call.request);
        let (since, mut unlinked) = earlier.map_or((now, Vec::new()), |it| (it.since, it.unlinked));
        if blames_links {
            unlinked.retain(|name| *name != call.via);
            unlinked.push(call.via.clone());
        }
        Self { request: call.request.clone(), since, cause, unlinked }
    }

    pub fn has_lasted(&self, now: Timestamp) -> bool {
        now.duration_since(self.since).unsigned_abs() >= ORDINARY
    }

    /// Higher for a voter that has blamed its links more lately, and `None` for one that has not.
    pub(crate) fn recency(&self, voter: &str) -> Option<usize> {
        self.unlinked.iter().position(|name| name == voter)
    }
}
