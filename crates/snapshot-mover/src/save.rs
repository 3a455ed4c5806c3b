//! From a member to a store.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, Result};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use object_store::{ObjectStoreExt, WriteMultipart};
use quorate_core::{
    Retention, Stored,
    names::{self, secret_key},
};
use quorate_etcd::{Connection, Credentials};
use quorate_launcher::durable::At;
use quorate_runner::catalog::{self, Entry};
use quorate_runner::mover::{Save, Saved};
use quorate_runner::snapshot::Checked;
use ring::digest::{self, SHA256};
use tokio::task::spawn_blocking;

use crate::store::{Folder, Secrets};

/// S3 takes 10,000 parts of at least 5 MiB. One is filled while two are on their way.
const PART: usize = 8 << 20;
const PARTS_IN_FLIGHT: usize = 2;
const LEVEL: i32 = 1;
/// So much is checked and compressed on another thread while the next is read.
const BATCH: usize = 1 << 20;

/// `tls` has the files of a client Secret.
pub async fn dial(url: &str, tls: &Path) -> Result<Connection> {
    let read = |key| fs::read(tls.join(key)).at(&tls.join(key));
    let credentials = Credentials::from_pem(
        &read(secret_key::CA)?,
        &read(secret_key::CERT)?,
        &read(secret_key::KEY)?,
    )?;
    let (host, _) = names::host_and_port(url).context("the member has no URL")?;
    Ok(Connection::tls(url, host, &credentials).await?)
}

pub async fn run(job: &Save, folder: &Folder, tls: &Path, secrets: &Secrets) -> Result<Saved> {
    let member = dial(&job.member, tls).await?;
    let from = || format!("reading from {}", job.member);
    // A snapshot is of the member's own data, which after this has all that was committed.
    member.linearizable_read().await.with_context(from)?;
    let status = member.status().await.with_context(from)?;
    let taken_at = Timestamp::from_second(Timestamp::now().as_second())?;
    let entry = Entry { taken_at, revision: status.revision, prefix: job.prefix.clone() };

    let mut snapshot = member.snapshot().await.with_context(from)?;
    let pieces = async |piece: &mut Vec<u8>| {
        snapshot.read(|bytes| piece.extend_from_slice(bytes)).await.with_context(from)
    };
    let (size, sha256) = upload(folder, &entry, pieces).await?;
    let (store, file) = (job.store.clone(), entry.file());
    Ok(Saved {
        stored: Stored {
            store,
            file,
            revision: entry.revision,
            size,
            sha256,
            version: status.version,
            taken_at: Time(taken_at),
        },
        oldest: prune(folder, &entry, job.retention).await.map_err(|error| secrets.explain(&error)),
    })
}

/// `next` appends a piece, and returns false at the end. The file appears only if all of it is
/// sound. Returns its size and its SHA-256.
pub async fn upload(
    folder: &Folder,
    entry: &Entry,
    mut next: impl AsyncFnMut(&mut Vec<u8>) -> Result<bool>,
) -> Result<(u64, String)> {
    folder.clear_drafts(|file| Entry::parse(file).is_some_and(|it| it.prefix == entry.prefix))?;
    let upload = folder.objects.put_multipart(&folder.path_of(&entry.file())?).await?;
    let mut upload = WriteMultipart::new_with_chunk_size(upload, PART);
    let (mut size, mut hash) = (0, digest::Context::new(&SHA256));
    let mut send = async |packed: &mut Vec<u8>| {
        upload.wait_for_capacity(PARTS_IN_FLIGHT).await?;
        size += packed.len() as u64;
        hash.update(packed);
        upload.write(packed);
        packed.clear();
        anyhow::Ok(())
    };
    let copy = async {
        let mut packer = zstd::Encoder::new(Vec::new(), LEVEL)?;
        packer.include_checksum(true)?;
        let (mut checked, mut batch) = (Checked::new(packer), Vec::new());
        let (mut packed, mut has_more) = (Vec::new(), true);
        while has_more || !batch.is_empty() {
            let full = std::mem::replace(&mut batch, Vec::with_capacity(BATCH + BATCH / 8));
            let packing = spawn_blocking(move || checked.write_all(&full).map(|()| checked));
            send(&mut packed).await?;
            while has_more && batch.len() < BATCH {
                has_more = next(&mut batch).await?;
            }
            checked = packing.await??;
            std::mem::swap(checked.inner().get_mut(), &mut packed);
        }
        send(&mut packed).await?;
        send(&mut checked.finish().context("what etcd sent is not whole")?.finish()?).await?;
        anyhow::Ok(())
    };
    if let Err(error) = copy.await {
        // The first error is the one that explains.
        let _ = upload.abort().await;
        return Err(error);
    }
    upload.finish().await?;
    Ok((size, hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()))
}

pub async fn prune(folder: &Folder, latest: &Entry, retention: Retention) -> Result<String> {
    let (expired, oldest) = catalog::expired(&folder.files().await?, latest, retention);
    for file in expired.iter().rev() {
        folder.objects.delete(&folder.path_of(file)?).await?;
    }
    Ok(oldest)
}
