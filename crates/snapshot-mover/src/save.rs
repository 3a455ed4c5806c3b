//! From a member to a store, by way of the local disk. While a member sends a snapshot it reuses no
//! page and cannot defragment, so the store has no part in that.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use object_store::{ObjectStore, ObjectStoreExt, WriteMultipart};
use quorate_core::{
    Stored,
    names::{self, secret_key},
};
use quorate_etcd::{Connection, Credentials};
use quorate_launcher::durable::At;
use quorate_workload::catalog::{self, Entry, Pruning, Series};
use quorate_workload::cipher::Recipients;
use quorate_workload::mover::{Save, Saved};
use quorate_workload::{pages, snapshot::Checked};
use ring::digest::{self, SHA256};
use tokio::task::spawn_blocking;

use crate::log::frame::hex;
use crate::progress::Progress;
use crate::secrets::Secrets;
use crate::store::{Folder, HEADROOM, free_bytes};

/// S3 takes 10,000 parts of at least 5 MiB. One is filled while two are on their way.
const PART: usize = 8 << 20;
const PARTS_IN_FLIGHT: usize = 2;
const LEVEL: i32 = 1;
/// So much is worked on by another thread while this one serves the network.
const BATCH: usize = 1 << 20;
/// etcd may share the disk, and its own syncs would queue behind one large flush.
const BATCHES_PER_SYNC: usize = 16;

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

/// `scratch` is a folder on the node's disk.
pub async fn run(
    job: &Save,
    member: &Connection,
    (folder, secrets): (&Folder, &Secrets),
    scratch: &Path,
    progress: &Progress,
) -> Result<Saved> {
    let recipients = Recipients::parse(&job.recipients)?;
    folder.make_private()?;
    progress.awaits("etcd");
    let from = || format!("reading from {}", job.member);
    // A snapshot is of the member's own data, which after this has all that was committed.
    member.linearizable_read().await.with_context(from)?;
    let status = member.status().await.with_context(from)?;
    ensure!(
        job.cluster_id.is_none_or(|id| id == status.cluster_id),
        "{} belongs to another cluster than the one that was to be saved",
        job.member
    );
    let taken_at = Timestamp::from_second(Timestamp::now().as_second())?;
    let writer = match status.revision < job.reached {
        true => catalog::successor(&job.writer),
        false => job.writer.clone(),
    };
    let series = Some(Series {
        writer,
        is_scheduled: job.pruning.is_some(),
        is_encrypted: !recipients.is_empty(),
    });
    let entry = Entry { revision: status.revision, taken_at, prefix: job.prefix.clone(), series };

    ensure_room(scratch, status.db_size)?;
    let mut snapshot = member.snapshot().await.with_context(from)?;
    let pieces = async move |piece: &mut Vec<u8>| {
        snapshot.read(|bytes| piece.extend_from_slice(bytes)).await.with_context(from)
    };
    let copy = spool(scratch, pieces, progress).await?;
    pages::check(&copy, || progress.awaits("the node's disk")).with_context(|| {
        format!("the database of {} is damaged, so replace that member", job.member)
    })?;
    if let Some(on_node) = folder.local().filter(|_| job.store.node().is_some()) {
        ensure_room(on_node, status.db_size)?;
    }
    folder.clear_drafts(|file| {
        Entry::parse(file).is_some_and(|it| {
            it.prefix == entry.prefix && it.writer().is_none_or(|it| Some(it) == entry.writer())
        })
    })?;
    let (size, sha256) = upload(folder, &entry.file(), copy, &recipients, progress).await?;

    let oldest = match job.pruning {
        Some(pruning) => prune(folder, &entry, pruning, progress).await.map(Some),
        None => Ok(None),
    };
    Ok(Saved {
        stored: Stored {
            store: job.store.clone(),
            file: entry.file(),
            revision: entry.revision,
            size,
            sha256,
            version: status.version,
            taken_at: Time(taken_at),
        },
        oldest: oldest.map_err(|error| secrets.explain(&error)),
    })
}

/// A member on this node may have its data on the same disk, and stops if that fills up.
pub fn ensure_room(folder: &Path, database: u64) -> Result<()> {
    let (free, needed) = (free_bytes(folder)?, database + HEADROOM);
    ensure!(
        free >= needed,
        "the node's disk has {}Mi free, and a snapshot needs {}Mi, so that {}Mi is left for etcd",
        free >> 20,
        needed >> 20,
        HEADROOM >> 20
    );
    Ok(())
}

/// Copies a whole snapshot into `scratch`. `next` appends a piece, and returns false at the end.
pub async fn spool(
    scratch: &Path,
    mut next: impl AsyncFnMut(&mut Vec<u8>) -> Result<bool>,
    progress: &Progress,
) -> Result<File> {
    let file = tempfile::tempfile_in(scratch).at(scratch)?;
    let (mut checked, mut batch) = (Checked::new(file), Vec::new());
    let (mut batches, mut has_more) = (0_usize, true);
    while has_more || !batch.is_empty() {
        let full = std::mem::replace(&mut batch, Vec::with_capacity(BATCH + BATCH / 8));
        batches += 1;
        let writing = spawn_blocking(move || {
            checked.write_all(&full)?;
            if batches.is_multiple_of(BATCHES_PER_SYNC) {
                checked.inner().sync_data()?;
            }
            std::io::Result::Ok(checked)
        });
        while has_more && batch.len() < BATCH {
            progress.awaits("etcd");
            has_more = next(&mut batch).await?;
        }
        progress.awaits("the node's disk");
        checked = writing.await?.context("cannot copy the database to the node's disk")?;
    }
    checked.finish().context("what etcd sent is not whole")
}

/// The file appears only once it is whole. Returns its size and its SHA-256.
pub async fn upload(
    folder: &Folder,
    file: &str,
    copy: File,
    recipients: &Recipients,
    progress: &Progress,
) -> Result<(u64, String)> {
    let (path, is_local) = (folder.path_of(file)?, folder.local().is_some());
    let sent = folder
        .write(async |objects| {
            send(objects, (&path, is_local), copy.try_clone()?, recipients, progress).await
        })
        .await?;
    // A volume with a default ACL ignores the umask.
    folder.make_private()?;
    Ok(sent)
}

async fn send(
    objects: &dyn ObjectStore,
    (path, is_local): (&object_store::path::Path, bool),
    mut copy: File,
    recipients: &Recipients,
    progress: &Progress,
) -> Result<(u64, String)> {
    let mut sealer = Some(recipients.sealer()?);
    copy.rewind()?;
    let mut packer = zstd::stream::read::Encoder::new(copy, LEVEL)?;
    packer.include_checksum(true)?;
    progress.awaits("the store to begin the upload");
    let upload = objects.put_multipart(path).await?;
    let mut upload = WriteMultipart::new_with_chunk_size(upload, PART);
    let (mut size, mut hash) = (0, digest::Context::new(&SHA256));
    let sent = async {
        while let Some(mut open) = sealer.take() {
            progress.awaits_part();
            let packing = spawn_blocking(move || {
                let mut packed = Vec::with_capacity(BATCH);
                let read = packer.by_ref().take(BATCH as u64).read_to_end(&mut packed);
                read.map(|_| (packer, packed))
            });
            // The packer shares its place in the file with the next try, so it must have stopped by then.
            let (has_room, packed) =
                (upload.wait_for_capacity(PARTS_IN_FLIGHT).await, packing.await);
            has_room?;
            let (returned, packed) = packed??;
            packer = returned;
            let packed = match packed.is_empty() {
                true => open.finish()?,
                false => {
                    let sealed = open.pass(packed)?;
                    sealer = Some(open);
                    sealed
                }
            };
            size += packed.len() as u64;
            hash.update(&packed);
            upload.write(&packed);
        }
        anyhow::Ok(())
    };
    if let Err(error) = sent.await {
        // The first error is the one that explains.
        let _ = upload.abort().await;
        return Err(error);
    }
    match is_local {
        // A volume syncs the whole file now.
        true => progress.awaits_flush(),
        false => progress.awaits_part(),
    }
    upload.finish().await?;
    Ok((size, hex(hash.finish().as_ref())))
}

/// Returns the oldest file that stays.
pub async fn prune(
    folder: &Folder,
    latest: &Entry,
    pruning: Pruning,
    progress: &Progress,
) -> Result<String> {
    progress.awaits("the store to list its files");
    let (expired, oldest) = catalog::expired(&folder.files().await?, latest, pruning);
    for file in expired.iter().rev() {
        progress.awaits("the store to delete an old file");
        folder.delete(file).await?;
    }
    Ok(oldest)
}
