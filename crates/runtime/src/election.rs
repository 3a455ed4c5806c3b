//! Leader election on a Lease.
//!
//! Every change is a compare-and-swap. Nobody reads another machine's clock: a standby waits until
//! the Lease has not changed for its whole duration, and the leader stops well before that.

#[cfg(test)]
mod tests;

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Api;
use kube::api::PostParams;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::ApiError;

const POLL: Duration = Duration::from_millis(500);

/// Where the Lease is kept.
pub(crate) trait LeaseStore {
    async fn read(&self, name: &str) -> Result<Option<Lease>, ApiError>;
    /// Creates a Lease that has no resourceVersion, and swaps one that has.
    async fn write(&self, name: &str, lease: &Lease) -> Result<Lease, ApiError>;
}

impl LeaseStore for Api<Lease> {
    async fn read(&self, name: &str) -> Result<Option<Lease>, ApiError> {
        Ok(self.get_opt(name).await?)
    }

    async fn write(&self, name: &str, lease: &Lease) -> Result<Lease, ApiError> {
        Ok(match lease.metadata.resource_version {
            Some(_) => self.replace(name, &PostParams::default(), lease).await?,
            None => self.create(&PostParams::default(), lease).await?,
        })
    }
}

pub(crate) struct Elector<S> {
    store: S,
    name: &'static str,
    identity: String,
    seconds: u16,
    /// The last Lease that was seen, and since when it has looked like that.
    seen: Option<(Lease, Instant)>,
    /// When the last write that succeeded was sent. No standby can have seen it earlier.
    renewed: Instant,
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

impl<S: LeaseStore> Elector<S> {
    pub fn new(store: S, name: &'static str, identity: String, seconds: u16) -> Self {
        Self { store, name, identity, seconds, seen: None, renewed: Instant::now() }
    }

    /// Returns once this process leads. Calls `standing_by` whenever another one does.
    pub async fn acquire(&mut self, standing_by: impl Fn()) {
        loop {
            match self.attempt().await {
                Ok(true) => return,
                Ok(false) => standing_by(),
                Err(error) if error.is_stale() && !matches!(error, ApiError::NotFound(_)) => {}
                Err(error) => {
                    tracing::warn!("cannot take the Lease: {error}");
                    sleep(POLL).await;
                }
            }
            sleep(POLL).await;
        }
    }

    /// Renews the Lease, and returns why as soon as it is in doubt.
    pub async fn hold(&mut self) -> &'static str {
        loop {
            let deadline = self.renewed + self.duration() * 2 / 3;
            tokio::select! {
                biased;
                () = sleep_until(deadline) => return "it could not be renewed in time",
                kept = self.renew() => if !kept { return "another process took it" },
            }
        }
    }

    /// Lets a successor start at once. All work must have stopped.
    pub async fn release(&self) {
        let release = async {
            // A renewal that was dropped half-way may land before or after this read.
            loop {
                let lease = self.store.read(self.name).await?;
                let Some(mut lease) = lease.filter(|lease| self.is_ours(lease)) else {
                    return Ok(());
                };
                lease.spec.get_or_insert_default().holder_identity = None;
                match self.store.write(self.name, &lease).await {
                    Err(ApiError::Conflict(_)) => {}
                    reply => return reply.map(drop),
                }
            }
        };
        if let Err(error) = self.in_time(release).await {
            tracing::warn!("cannot release the Lease: {error}");
        }
    }

    async fn renew(&mut self) -> bool {
        sleep_until(self.renewed + self.step()).await;
        loop {
            match self.attempt().await {
                Ok(kept) => return kept,
                Err(error) => tracing::warn!("cannot renew the Lease: {error}"),
            }
            sleep(POLL).await;
        }
    }

    async fn attempt(&mut self) -> Result<bool, ApiError> {
        let live = self.in_time(self.store.read(self.name)).await?;
        if let Some(live) = &live
            && self.seen.as_ref().is_none_or(|(seen, _)| seen != live)
        {
            self.seen = Some((live.clone(), Instant::now()));
        }
        if !self.may_take() {
            return Ok(false);
        }
        let sent = Instant::now();
        let claim = self.claim(live.unwrap_or_default());
        let written = self.in_time(self.store.write(self.name, &claim)).await?;
        (self.seen, self.renewed) = (Some((written, sent)), sent);
        Ok(true)
    }

    async fn in_time<T>(
        &self,
        call: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        timeout(self.step(), call).await.unwrap_or(Err(ApiError::Timeout))
    }

    /// Judges by the last Lease seen even if it was deleted since: its holder may still be working.
    fn may_take(&self) -> bool {
        let Some((lease, since)) = &self.seen else { return true };
        let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds);
        let seconds = seconds.and_then(|seconds| seconds.try_into().ok());
        holder(lease).is_none()
            || self.is_ours(lease)
            || since.elapsed() >= seconds.map_or(self.duration(), Duration::from_secs)
    }

    fn claim(&self, mut lease: Lease) -> Lease {
        let now = Some(MicroTime(jiff::Timestamp::now()));
        let is_ours = self.is_ours(&lease);
        let was = lease.spec.take().unwrap_or_default();
        let transitions = was.lease_transitions.map_or(0, |n| n.saturating_add((!is_ours).into()));
        lease.metadata.name = Some(self.name.to_owned());
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(self.seconds.into()),
            acquire_time: if is_ours { was.acquire_time } else { now.clone() },
            renew_time: now,
            lease_transitions: Some(transitions),
            ..LeaseSpec::default()
        });
        lease
    }

    fn is_ours(&self, lease: &Lease) -> bool {
        holder(lease) == Some(&self.identity)
    }

    fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }

    /// The time between renewals, and the longest that one call may take.
    fn step(&self) -> Duration {
        self.duration() / 5
    }
}
