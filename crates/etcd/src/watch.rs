//! The changes to the keyspace, in order.

use etcd_client::{WatchClient, WatchOptions, WatchStream};

use crate::connection::{CALL, within};
use crate::{Entry, Error};

/// A revision that deletes more keys is not handed over.
const MOST_KEYS: usize = 250_000;

pub struct Watch {
    client: WatchClient,
    stream: Option<WatchStream>,
    /// The first revision that has not been handed over.
    revision: i64,
    /// What has come of a revision that a fragment has ended in.
    begun: Vec<Entry>,
}

impl Watch {
    pub(crate) fn new(client: WatchClient, revision: i64) -> Self {
        // One value is as large as etcd let it be. To etcd, revision 0 would mean "from now".
        let client = client.max_decoding_message_size(usize::MAX);
        Self { client, stream: None, revision: revision.max(1), begun: Vec::new() }
    }

    /// Waits for one or more whole revisions. After an error, or a call that was dropped, the next
    /// call resumes with no gap and no repeat. Only [`Error::Compacted`] and [`Error::TooLarge`] are final.
    pub async fn next(&mut self) -> Result<Vec<Entry>, Error> {
        let changes = self.receive().await;
        if changes.is_err() {
            (self.stream, self.begun) = (None, Vec::new());
        }
        changes
    }

    async fn receive(&mut self) -> Result<Vec<Entry>, Error> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            None => {
                // Otherwise a watcher that lags gets a thousand revisions in one message.
                let all = WatchOptions::new()
                    .with_all_keys()
                    .with_fragment()
                    .with_start_revision(self.revision);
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
            let pairs = reply.0.events.into_iter().filter_map(|event| event.kv);
            self.begun.extend(pairs.map(|pair| Entry::from(etcd_client::KeyValue(pair))));
            let open = self.begun.last().filter(|_| reply.0.fragment).map(|last| last.mod_revision);
            let whole = self.begun.partition_point(|entry| Some(entry.mod_revision) != open);
            if whole == 0 && self.begun.len() > MOST_KEYS {
                return Err(Error::TooLarge);
            }
            let changes: Vec<_> = self.begun.drain(..whole).collect();
            if let Some(last) = changes.last() {
                self.revision = last.mod_revision + 1;
                return Ok(changes);
            }
        }
        Err(Error::Unreachable("the member closed the watch".to_owned()))
    }
}
