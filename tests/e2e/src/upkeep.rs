//! Making work for Quorate in a cluster whose members are all well, and seeing it done.

use anyhow::{Context, Result, ensure};
use quorate_core::{RotationStage, TlsStatus};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::etcd::{Credentials, Etcd};
use crate::{Cluster, until};

/// The `stringData` of a Secret with a new CA.
pub fn new_ca(adjust: impl FnOnce(&mut CertificateParams)) -> Result<Value> {
    let (key, mut params) = (KeyPair::generate()?, CertificateParams::default());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    adjust(&mut params);
    Ok(json!({"tls.crt": params.self_signed(&key)?.pem(), "tls.key": key.serialize_pem()}))
}

impl Etcd {
    /// Writes one key over and over, a mebibyte at a time. Returns false once etcd is full.
    pub fn write_history(&mut self, mebibytes: usize) -> Result<bool> {
        self.overwrite(mebibytes, 1 << 20)
    }

    /// The same, `times` times with values of `bytes`.
    pub fn overwrite(&mut self, times: usize, bytes: usize) -> Result<bool> {
        self.put_until_full((0..times).map(|_| "ballast".to_owned()), bytes)
    }

    /// The same, with a new key for each mebibyte.
    pub fn write_keys(&mut self, mebibytes: usize) -> Result<bool> {
        self.put_until_full((0..mebibytes).map(|key| format!("ballast/{key}")), 1 << 20)
    }

    fn put_until_full(&mut self, keys: impl Iterator<Item = String>, bytes: usize) -> Result<bool> {
        let value = "x".repeat(bytes);
        for key in keys {
            let taken = until("", || match self.put(&key, &value) {
                Err(error) if format!("{error:#}").contains("space exceeded") => Ok(false),
                other => other.map(|_| true),
            });
            if !taken? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Cluster {
    pub fn tls(&self) -> Result<TlsStatus> {
        self.get()?.tls().cloned().context("cert-signer has not reported")
    }

    pub fn is_in_stage(&self, stage: Option<RotationStage>) -> Result<TlsStatus> {
        let tls = self.tls()?;
        let found = tls.rotation.as_ref().map(|rotation| rotation.stage);
        ensure!(found == stage, "its rotation is at {found:?}");
        Ok(tls)
    }

    pub fn reaches(&self, stage: Option<RotationStage>) -> Result<TlsStatus> {
        until(&format!("the rotation to be at {stage:?}"), || self.is_in_stage(stage))
    }

    /// Checks that each voter serves today's client, and refuses the certificate in `old`.
    pub fn refuses(&self, old: &Credentials) -> Result<()> {
        let new = self.client_credentials()?;
        let old = Credentials { ca: new.ca.clone(), ..old.clone() };
        for voter in self.voters()? {
            voter.dial_as(&new)?.get("key")?;
            ensure!(
                voter.dial_as(&old)?.get("key").is_err(),
                "{voter:?} lets the old CA's client in"
            );
        }
        Ok(())
    }

    /// Waits until each voter's own database is smaller than this, and the cluster is ready.
    pub fn shrinks_below(&self, mebibytes: i64) -> Result<()> {
        until(&format!("each database to be under {mebibytes} MiB"), || {
            self.voters()?.iter().try_for_each(|voter| {
                let size = voter.dial()?.db_size()?;
                ensure!(size < mebibytes << 20, "{voter:?} has {size} bytes");
                Ok(())
            })
        })?;
        self.ready().map(drop)
    }

    /// Asks for this release, and waits until each voter runs it.
    pub fn goes_to(&self, version: &str) -> Result<()> {
        self.edit(json!({"version": version}))?;
        for voter in self.ready()? {
            let status = voter.dial()?.call(async |it| it.status().await)?;
            ensure!(status.version() == version, "{voter:?} runs {}", status.version());
        }
        Ok(())
    }
}
