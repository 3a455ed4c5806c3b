//! The changes to the keyspace, in order.

use etcd_client::{EventType, WatchClient, WatchOptions, WatchStream};

use crate::connection::{CALL, within};
use crate::{Entry, Error};

/// A deletion has only its key, and its revision as `mod_revision`.
#[derive(PartialEq, Eq)]
pub enum Change {
    Put(Entry),
    Delete(Entry),
}

pub struct Watch {
    client: WatchClient,
    stream: Option<WatchStream>,
    /// The first revision that has not been handed over.
    revision: i64,
}

impl Watch {
    pub(crate) fn new(client: WatchClient, revision: i64) -> Self {
        // One revision is as large as etcd let it be. To etcd, revision 0 would mean "from now".
        let client = client.max_decoding_message_size(usize::MAX);
        Self { client, stream: None, revision: revision.max(1) }
    }

    /// Waits for one or more whole revisions. After an error, or a call that was dropped, the next
    /// call resumes with no gap and no repeat. Only [`Error::Compacted`] is final.
    pub async fn next(&mut self) -> Result<Vec<Change>, Error> {
        let changes = self.receive().await;
        self.stream.take_if(|_| changes.is_err());
        changes
    }

    async fn receive(&mut self) -> Result<Vec<Change>, Error> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            None => {
                let all = WatchOptions::new().with_all_keys().with_start_revision(self.revision);
                self.stream.insert(within(CALL, self.client.watch("", Some(all))).await?)
            }
        };
        while let Some(reply) = stream.message().await? {
            if reply.compact_revision() > 0 {
                return Err(Error::Compacted);
            } else if reply.canceled() {
                return Err(Error::Other(format!(
                    "etcd ended the watch: {}",
                    reply.cancel_reason()
                )));
            }
            let mut changes = Vec::new();
            for (kind, pair) in
                reply.events().iter().filter_map(|it| Some((it.event_type(), it.kv()?)))
            {
                self.revision = pair.mod_revision() + 1;
                changes.push(match kind {
                    EventType::Put => Change::Put(pair.clone().into()),
                    EventType::Delete => Change::Delete(pair.clone().into()),
                });
            }
            if !changes.is_empty() {
                return Ok(changes);
            }
        }
        Err(Error::Unreachable("the member closed the watch".to_owned()))
    }
}
