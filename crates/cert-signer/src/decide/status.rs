//! The part of the cluster's status that is about its CAs: how it is written, and read back.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_core::{Rotation, TlsStatus};
use quorate_pki::Fingerprint;

use super::{Decision, Facts, Found, Pin, Trust, overlap_end};

/// `bundle` gives the certificates of the keyring's CAs.
pub fn ca_status(
    facts: &Facts<'_>,
    decision: &Decision,
    was: Option<&TlsStatus>,
    bundle: impl FnOnce() -> String,
) -> TlsStatus {
    let (rotation, request) = match facts.active().found {
        Found::Usable(keys) if decision.is_trusted => {
            let rotation = keys.progress.stage.map(|stage| Rotation {
                stage,
                fingerprint: keys.next.unwrap_or(keys.current).trust.fingerprint.to_string(),
                bundle: bundle(),
                overlap_until: overlap_end(facts, &keys).map(Time),
            });
            (rotation, keys.progress.request.clone())
        }
        _ => was.map(|was| (was.rotation.clone(), was.request.clone())).unwrap_or_default(),
    };
    TlsStatus {
        ca_fingerprint: decision.pin.map(|pin| pin.trust.fingerprint.to_string()),
        ca_not_after: decision.pin.map(|pin| Time(pin.trust.not_after)),
        epoch: decision.pin.map_or(0, |pin| pin.epoch),
        rotation,
        request,
        ..TlsStatus::default()
    }
}

impl Pin {
    pub(super) fn read(tls: &TlsStatus) -> Option<Self> {
        let fingerprint = Fingerprint::parse(tls.ca_fingerprint.as_deref()?)?;
        let next = tls.rotation.as_ref().and_then(|it| Fingerprint::parse(&it.fingerprint));
        Some(Self {
            trust: Trust { fingerprint, not_after: tls.ca_not_after.as_ref()?.0 },
            next,
            epoch: tls.epoch,
        })
    }
}
