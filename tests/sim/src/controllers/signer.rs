//! As much of cert-signer as the others wait for: that there are certificates, and a rotation's stages.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_core::RotationStage::{self, Dropping, Overlapping, Trusting};
use quorate_core::{CertificateStatus, Rotation, TlsStatus, names};

use crate::{Millis, world::World};

/// What is in the CA's Secret.
#[derive(Default)]
pub struct Keyring {
    pub epoch: u32,
    pub stage: Option<RotationStage>,
    /// When the members were given the files of this epoch.
    since: Millis,
    request: Option<String>,
}

impl Keyring {
    /// The name in an API server's --etcd-cafile once it has the newest CA.
    pub fn ca_file(&self) -> String {
        names::ca_file(&self.fingerprint())
    }

    fn fingerprint(&self) -> String {
        self.epoch.div_ceil(3).to_string()
    }
}

impl World {
    pub fn run_signer(&mut self) {
        let cluster = self.api.cluster.clone();
        if cluster.incarnation().is_none() || cluster.spec.paused {
            return;
        }
        self.rotate();
        let keyring = &self.keyring;
        let rotation = keyring.stage.map(|stage| Rotation {
            stage,
            fingerprint: keyring.fingerprint(),
            bundle: String::new(),
            overlap_until: None,
        });
        let (epoch, request) = (keyring.epoch, keyring.request.clone());
        let client_secret = Some("tls".to_owned());
        let tls = TlsStatus { client_secret, epoch, rotation, request, ..TlsStatus::default() };
        if cluster.tls() != Some(&tls) {
            self.edit_status(|status| status.tls = Some(tls));
            self.has_certificates = true;
        }
        let members = self.api.members.clone();
        for (name, _) in members.iter().filter(|(_, member)| member.certificate().is_none()) {
            let not_after = Time(self.timestamp(1 << 35));
            let certificate = CertificateStatus { secret_name: None, issued: None, not_after };
            self.edit_member(name, |member| {
                member.status.get_or_insert_default().certificate = Some(certificate);
            });
        }
    }

    fn rotate(&mut self) {
        let (ledger, asked) = (self.api.ledger(), self.api.cluster.spec.requests.rotate_ca.clone());
        let stage = match self.keyring.stage {
            None if asked != self.keyring.request && ledger.founded => Some(Trusting),
            None => return,
            _ if ledger.trust_epoch != self.keyring.epoch => return,
            Some(Trusting) => Some(Overlapping),
            Some(Overlapping) => Some(Dropping),
            Some(_) => None,
        };
        if stage == Some(Trusting) {
            self.keyring.request = asked;
        } else {
            self.check_epoch(self.keyring.since);
        }
        note!(self, "cert-signer: {stage:?}");
        let keyring = &mut self.keyring;
        (keyring.stage, keyring.since) = (stage, self.now);
        keyring.epoch += u32::from(stage.is_some());
    }

    /// The files are about to move on, and those of two epochs ago would not work with them.
    fn check_epoch(&mut self, delivered: Millis) {
        let mut listed = self.etcd.servers.iter().filter(|(name, _)| self.seat_of(name).is_some());
        if let Some((name, _)) = listed.find(|(_, server)| server.started < delivered) {
            self.fail(format!("a rotation goes on though {name} has not restarted"));
        }
        if self.keyring.stage == Some(Overlapping) && self.has_untrusting_api_server() {
            self.fail("a rotation locks out an API server".to_owned());
        }
    }
}
