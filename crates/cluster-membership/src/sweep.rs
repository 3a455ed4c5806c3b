//! Compares the voters' data without holding up their writes.
//!
//! HashKV blocks a member's writes while it reads the whole database, so only a small one is hashed.
//! A larger one is swept with ordinary reads, which block nothing: a few megabytes in each round.

#[cfg(test)]
mod tests;

use std::time::Duration;

use futures::future::join_all;
use quorate_etcd::{Connection, Cursor, Error, Page};
use quorate_planner::{Digest, Hashes};
use tokio::time::{Instant, timeout};

/// etcd hashes this much in about 10 ms.
const SMALL: u64 = 16 << 20;
/// What one round reads of each member, and how long that may hold up the planner.
const ROUND_BYTES: usize = 4 << 20;
const ROUND_TIME: Duration = Duration::from_millis(250);
const PATIENT: Duration = Duration::from_secs(2);

/// How far the comparison has come. Losing this only begins it again.
#[derive(Default)]
pub(crate) struct Sweep {
    cursor: Cursor,
    /// The members that have been compared on every page so far.
    members: Option<Vec<String>>,
}

impl Sweep {
    /// Compares the next part of the data at `revision`, or all of it if little is `in_use`.
    pub async fn compare(
        &mut self,
        voters: &[(&String, &Connection)],
        revision: i64,
        in_use: u64,
    ) -> Hashes {
        // After this read a member must have the revision, which another had before it.
        let is_current = async |(name, connection): &(&String, &Connection)| {
            let read = timeout(PATIENT, connection.linearizable_read()).await;
            (read == Ok(Ok(()))).then(|| ((*name).clone(), (*connection).clone()))
        };
        let current: Vec<_> =
            join_all(voters.iter().map(is_current)).await.into_iter().flatten().collect();
        let digests = match current.len() {
            _ if in_use <= SMALL => {
                *self = Self::default();
                join_all(current.iter().map(|(_, connection)| hash(connection, revision))).await
            }
            // A page that some member has not shown must not be left behind.
            count if count < voters.len() => return Hashes::new(),
            // There is nothing to compare it with.
            1 => vec![Ok(SWEPT)],
            _ => self.advance(&current, revision).await,
        };
        let named = current.into_iter().zip(digests);
        let found = named.filter_map(|((name, _), digest)| match digest {
            Ok(digest) => Some((name, digest)),
            Err(Error::FutureRevision) => Some((name, Digest::Behind)),
            Err(error) => {
                tracing::debug!(member = name, "its data cannot be compared: {error}");
                None
            }
        });
        found.collect()
    }

    /// The cursor stays at a page that differs, so that the finding is repeated while it is true.
    async fn advance(
        &mut self,
        voters: &[(String, Connection)],
        revision: i64,
    ) -> Vec<Result<Digest, Error>> {
        let names = || voters.iter().map(|(name, _)| name);
        let members = self.members.get_or_insert_with(|| names().cloned().collect());
        members.retain(|member| names().any(|name| name == member));
        let is_whole = members.len() == voters.len();

        let (deadline, mut bytes) = (Instant::now() + ROUND_TIME, 0);
        loop {
            let span = self.cursor.span();
            let read = async |(_, connection): &(String, Connection)| {
                let page = timeout(PATIENT, connection.page(&span, revision)).await;
                page.unwrap_or(Err(Error::Timeout))
            };
            let pages = join_all(voters.iter().map(read)).await;
            if span.limit > 1 && pages.contains(&Err(Error::TooLarge)) {
                self.cursor.take_one();
                continue;
            }
            let page = match &pages[..] {
                [Ok(first), rest @ ..] if rest.iter().all(|it| it.as_ref() == Ok(first)) => first,
                _ => return sides(&pages),
            };
            bytes += page.bytes();
            let is_over = !self.cursor.pass(page);
            if is_over {
                *self = Self::default();
            }
            if is_over || bytes >= ROUND_BYTES || Instant::now() >= deadline {
                let digest = if is_over && is_whole { SWEPT } else { Digest::Part(0) };
                return vec![Ok(digest); voters.len()];
            }
        }
    }
}

/// What each member gets at the end of a sweep in which all pages were equal.
const SWEPT: Digest = Digest::Hash { hash: 0, compact_revision: 0 };

async fn hash(connection: &Connection, revision: i64) -> Result<Digest, Error> {
    let it = connection.hash(revision).await?;
    Ok(Digest::Hash { hash: it.hash, compact_revision: it.compact_revision })
}

/// Gives equal pages the same number.
fn sides(pages: &[Result<Page, Error>]) -> Vec<Result<Digest, Error>> {
    let side = |page| pages.iter().take_while(|other| *other != page).count();
    let digest =
        |page| Result::as_ref(page).map(|_| Digest::Part(side(page))).map_err(Error::clone);
    pages.iter().map(digest).collect()
}
