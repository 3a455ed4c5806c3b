//! The files in a store, be it a bucket or a volume.

use std::{
    cell::Cell,
    collections::BTreeMap,
    fs::{self, File, Permissions},
    io::ErrorKind,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path as FilePath, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use object_store::{
    GetOptions, GetResult, ObjectMeta, ObjectStore, ObjectStoreExt, PutPayload,
    local::LocalFileSystem, path::Path,
};
use quorate_core::{Store, StoreKind};
use quorate_launcher::durable::At;
use quorate_workload::catalog::{self, Entry};
use rustix::{fs::Mode, process::umask};

use crate::bucket::Bucket;
use crate::secrets::Secrets;

/// What is left free on a node's disk.
pub const HEADROOM: u64 = 1 << 30;

pub fn free_bytes(folder: &FilePath) -> Result<u64> {
    let disk = rustix::fs::statvfs(folder).map_err(std::io::Error::from).at(folder)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// The folder that a store's URL names.
#[derive(Clone)]
pub struct Folder {
    pub url: String,
    pub objects: Arc<dyn ObjectStore>,
    /// The same with a checksum on each part. Object Lock demands that, and some servers refuse it.
    with_checksums: Option<Arc<dyn ObjectStore>>,
    needs_checksums: Cell<bool>,
    path: Path,
    /// Where it is, if it is on a volume.
    local: Option<PathBuf>,
    is_on_node: bool,
}

/// A file that was listed is no longer there.
#[derive(Debug, thiserror::Error)]
#[error("there is no such file")]
pub struct Vanished;

impl Folder {
    pub fn local(&self) -> Option<&FilePath> {
        self.local.as_deref()
    }

    /// A request to a bucket is given up after `silence` with no answer.
    pub fn open(
        store: &Store,
        secrets: &Secrets,
        volume: &FilePath,
        silence: Duration,
    ) -> Result<Self> {
        let location =
            store.location().with_context(|| format!("{} is no store's URL", store.url))?;
        let path = if location.kind == StoreKind::Node { "" } else { location.path };
        let bucket = Bucket { store, name: location.name, secrets, silence };
        let (objects, with_checksums): (Box<dyn ObjectStore>, _) = match location.kind {
            StoreKind::Claim | StoreKind::Node => {
                (Box::new(LocalFileSystem::new_with_prefix(volume)?.with_fsync(true)), None)
            }
            StoreKind::S3 => (bucket.s3(false)?, Some(bucket.s3(true)?)),
            StoreKind::Google => (bucket.google()?, None),
            StoreKind::Azure => (bucket.azure()?, None),
        };
        let local =
            matches!(location.kind, StoreKind::Claim | StoreKind::Node).then(|| volume.join(path));
        Ok(Self {
            url: store.url.trim_end_matches('/').to_owned(),
            objects: objects.into(),
            with_checksums: with_checksums.map(Into::into),
            needs_checksums: Cell::new(false),
            path: Path::parse(path)?,
            local,
            is_on_node: location.kind == StoreKind::Node,
        })
    }

    pub fn below(&self, name: &str) -> Result<Self> {
        let (url, local) = (self.url_of(name), self.local.as_ref().map(|it| it.join(name)));
        Ok(Self { url, local, path: self.path_of(name)?, ..self.clone() })
    }

    pub fn url_of(&self, file: &str) -> String {
        format!("{}/{file}", self.url)
    }

    pub fn name(&self) -> &str {
        self.path.filename().unwrap_or_default()
    }

    pub fn path_of(&self, file: &str) -> Result<Path> {
        Ok(Path::parse(format!("{}/{file}", self.path))?)
    }

    pub async fn files(&self) -> Result<Vec<String>> {
        Ok(self.list().await?.0.into_keys().collect())
    }

    /// The files with their sizes, and the folders.
    pub async fn list(&self) -> Result<(BTreeMap<String, u64>, Vec<String>)> {
        let listed = self.objects.list_with_delimiter(Some(&self.path)).await?;
        let name = |path: &Path| path.filename().map(str::to_owned);
        let files = listed.objects.iter().filter_map(|it| Some((name(&it.location)?, it.size)));
        Ok((files.collect(), listed.common_prefixes.iter().filter_map(name).collect()))
    }

    pub async fn get(&self, file: &str) -> Result<GetResult> {
        self.check_readable(file)?;
        match self.objects.get(&self.path_of(file)?).await {
            Err(object_store::Error::NotFound { .. }) => Err(Vanished.into()),
            found => Ok(found?),
        }
    }

    /// The rest of a file that has not changed since [`Self::get`].
    pub async fn get_rest(&self, file: &ObjectMeta, from: u64) -> Result<GetResult> {
        let options =
            GetOptions::new().with_range(Some(from..file.size)).with_if_match(file.e_tag.clone());
        Ok(self.objects.get_opts(&file.location, options).await?)
    }

    /// For a file of the log.
    pub async fn read(&self, file: &str) -> Result<Bytes> {
        Ok(self.get(file).await?.bytes().await?)
    }

    pub async fn put(&self, file: &str, bytes: PutPayload) -> Result<()> {
        let path = self.path_of(file)?;
        self.write(async |objects| Ok(objects.put(&path, bytes.clone()).await.map(drop)?)).await
    }

    /// Tries `write` without checksums and then with them, and keeps to what has worked.
    pub async fn write<T>(&self, write: impl AsyncFn(&dyn ObjectStore) -> Result<T>) -> Result<T> {
        let Some(with_checksums) = &self.with_checksums else { return write(&*self.objects).await };
        if self.needs_checksums.get() {
            return write(&**with_checksums).await;
        }
        let first = match write(&*self.objects).await {
            Ok(written) => return Ok(written),
            Err(error) => error,
        };
        // A server may hang up on a part before it has said why.
        let is_demanded =
            ["Object Lock", "Content-MD5"].iter().any(|it| format!("{first:#}").contains(it));
        let second = write(&**with_checksums).await;
        self.needs_checksums.set(second.is_ok());
        if is_demanded { second } else { second.or(Err(first)) }
    }

    /// On a volume, the log must leave room for a snapshot of this size, and on a node for etcd too.
    pub fn ensure_room_beside(&self, database: u64) -> Result<()> {
        let Some(existing) = self.local.iter().flat_map(|it| it.ancestors()).find(|it| it.exists())
        else {
            return Ok(());
        };
        let (free, needed) =
            (free_bytes(existing)?, database + if self.is_on_node { HEADROOM } else { 0 });
        ensure!(
            free >= needed,
            "the store has {}Mi free, and the log leaves {}Mi of it alone",
            free >> 20,
            needed.div_ceil(1 << 20)
        );
        Ok(())
    }

    /// A file that is gone already counts as deleted.
    pub async fn delete(&self, file: &str) -> Result<()> {
        match self.objects.delete(&self.path_of(file)?).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            other => Ok(other?),
        }
    }

    /// Leaves to its owner alone each file that this process makes from now on, and each snapshot
    /// that is on the volume. Those may be older than this rule, or opened up for an `fsGroup`.
    pub fn make_private(&self) -> Result<()> {
        // object_store takes no mode.
        umask(Mode::RWXG | Mode::RWXO);
        let Some(folder) = &self.local else { return Ok(()) };
        for entry in fs::read_dir(folder).if_present(folder)?.into_iter().flatten().flatten() {
            let is_snapshot = entry
                .file_name()
                .to_str()
                .is_some_and(|name| Entry::parse(name).is_some() || catalog::is_log(self.name()));
            let is_open = |it: fs::Metadata| it.is_file() && it.mode() & 0o077 != 0;
            if is_snapshot && entry.metadata().is_ok_and(is_open) {
                // It may be another user's, or on a volume that has no modes. A backup matters more.
                if let Err(error) = fs::set_permissions(entry.path(), Permissions::from_mode(0o600))
                {
                    eprintln!("cannot make {} private: {error}", entry.path().display());
                }
            }
        }
        Ok(())
    }

    /// Says what to change if a file on the volume is another user's.
    fn check_readable(&self, file: &str) -> Result<()> {
        let Some(path) = self.local.as_ref().map(|folder| folder.join(file)) else { return Ok(()) };
        if File::open(&path).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
            let owner =
                path.ancestors().find_map(|it| fs::metadata(it).ok()).map_or(0, |it| it.uid());
            bail!(
                "only user {owner} may read it: in podTemplate.securityContext, set runAsUser to \
                 that, or an fsGroup that the volume does not have yet. A local volume takes that only \
                 while no other Pod, such as the log's, has it mounted"
            );
        }
        Ok(())
    }

    /// On a volume, an upload that was killed leaves a file whose name ends in `#` and a number.
    pub fn clear_drafts(&self, is_ours: impl Fn(&str) -> bool) -> Result<()> {
        let Some(folder) = &self.local else { return Ok(()) };
        for entry in fs::read_dir(folder).if_present(folder)?.into_iter().flatten() {
            let path = entry.at(folder)?.path();
            let name = path.file_name().and_then(|name| name.to_str()?.rsplit_once('#'));
            if name.is_some_and(|(file, number)| is_ours(file) && number.parse::<u32>().is_ok()) {
                fs::remove_file(&path).if_present(&path)?;
            }
        }
        Ok(())
    }
}
