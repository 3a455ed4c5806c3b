//! Quorate's Secret with the CAs that sign for a cluster.
//!
//! It holds a copy of a user's CA. When that is replaced, the old one must still sign for new
//! members until all trust the new one.

use k8s_openapi::api::core::v1::Secret;
use quorate_core::RotationStage::{Dropping, Overlapping, Trusting};

use super::authority::{CURRENT, FORMER, NEXT};
use super::{Authority, check_format, field, set, set_format};
use crate::decide::{self, Progress};
use quorate_pki::{Certificate, Fault, Signer};

const PROGRESS: &str = "rotation.json";

pub struct Keyring {
    pub current: Authority,
    pub next: Option<Authority>,
    /// The last CA that the clock alone put out of use, in case the clock was wrong.
    pub former: Option<Authority>,
    pub progress: Progress,
}

pub type Terms<'a> = decide::Terms<&'a Authority>;

impl Keyring {
    pub fn read(secret: &Secret) -> Result<Self, Fault> {
        check_format(secret)?;
        let current = Authority::read(secret, CURRENT)?;
        let next =
            (!NEXT.is_empty_in(secret)).then(|| Authority::read(secret, NEXT)).transpose()?;
        let progress = field(secret, PROGRESS).ok().map(serde_json::from_slice::<Progress>);
        let progress = progress.transpose().map_err(|_| Fault::Progress)?.unwrap_or_default();
        if next.is_some() != matches!(progress.stage, Some(Trusting | Overlapping | Dropping)) {
            return Err(Fault::Progress);
        }
        Ok(Self { current, next, former: Authority::read(secret, FORMER).ok(), progress })
    }

    pub fn write(
        secret: &mut Secret,
        current: &Authority,
        next: Option<&Authority>,
        progress: &Progress,
    ) -> Result<(), Fault> {
        for (place, authority) in [(CURRENT, Some(current)), (NEXT, next)] {
            place.clear(secret);
            authority.inspect(|authority| authority.write(secret, place));
        }
        set(secret, PROGRESS, serde_json::to_string(progress).map_err(|_| Fault::Progress)?);
        set_format(secret);
        Ok(())
    }

    pub fn write_former(secret: &mut Secret, former: Option<&Authority>) {
        FORMER.clear(secret);
        former.inspect(|former| former.write(secret, FORMER));
    }

    pub fn terms(&self, is_member: bool) -> Terms<'_> {
        Terms::at(self.progress.stage, is_member, &self.current, self.next.as_ref())
    }

    /// The CAs of servers and clients, the new one first.
    pub fn bundle(&self) -> String {
        self.next.iter().chain([&self.current]).map(|it| it.main.certificate.pem()).collect()
    }
}

impl<'a> Terms<'a> {
    pub fn signer(&self, peer: bool) -> &'a Signer {
        if peer { self.ahead } else { self.first }.signer(peer)
    }

    /// Only the CAs that sign. With a root above them, etcd would let in whatever else that has signed.
    pub fn trusted(&self, peer: bool) -> impl Iterator<Item = &'a Certificate> {
        [Some(self.first), self.second]
            .into_iter()
            .flatten()
            .map(move |it| &it.signer(peer).certificate)
    }

    pub fn bundle(&self, peer: bool) -> String {
        self.trusted(peer).map(Certificate::pem).collect()
    }
}
