//! The files in a store, be it a bucket or a volume.

use std::{
    fs::{self, File, Permissions},
    io::ErrorKind,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path as FilePath, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use object_store::{ObjectStore, ObjectStoreExt, local::LocalFileSystem, path::Path};
use quorate_core::{Store, StoreKind};
use quorate_launcher::durable::At;
use quorate_workload::catalog::Entry;
use rustix::{fs::Mode, process::umask};

use crate::bucket::Bucket;
use crate::secrets::Secrets;

/// The folder that a store's URL names.
pub struct Folder {
    pub objects: Box<dyn ObjectStore>,
    /// The same with a checksum on each part. Object Lock demands that, and some servers refuse it.
    pub with_checksums: Option<Box<dyn ObjectStore>>,
    path: Path,
    /// Where it is, if it is on a volume.
    local: Option<PathBuf>,
}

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
        Ok(Self { objects, with_checksums, path: Path::parse(path)?, local })
    }

    pub fn path_of(&self, file: &str) -> Result<Path> {
        Ok(Path::parse(format!("{}/{file}", self.path))?)
    }

    pub async fn files(&self) -> Result<Vec<String>> {
        let listed = self.objects.list_with_delimiter(Some(&self.path)).await?.objects;
        Ok(listed.iter().filter_map(|it| it.location.filename()).map(str::to_owned).collect())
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
            let is_snapshot = entry.file_name().to_str().and_then(Entry::parse).is_some();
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
    pub fn check_readable(&self, file: &str) -> Result<()> {
        let Some(path) = self.local.as_ref().map(|folder| folder.join(file)) else { return Ok(()) };
        if File::open(&path).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
            let owner =
                path.ancestors().find_map(|it| fs::metadata(it).ok()).map_or(0, |it| it.uid());
            bail!(
                "only user {owner} may read it: in podTemplate.securityContext, set runAsUser to \
                 that, or an fsGroup that the volume does not have yet"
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
