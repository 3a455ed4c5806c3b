//! Reaching a store. Credentials come from its Secret alone, and never from the machine.

use std::{
    fs::{self, File, Permissions},
    io::ErrorKind,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path as FilePath, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use object_store::{
    Certificate, ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig, aws::AmazonS3Builder,
    azure::MicrosoftAzureBuilder, gcp::GoogleCloudStorageBuilder, local::LocalFileSystem,
    path::Path,
};
use quorate_core::{Store, StoreKind};
use quorate_launcher::durable::At;
use quorate_workload::catalog::Entry;
use rustix::{fs::Mode, process::umask};

const CA: &str = "ca.crt";

/// The files of a store's Secret.
pub struct Secrets(PathBuf);

impl Secrets {
    pub fn new(folder: &FilePath) -> Self {
        Self(folder.to_owned())
    }

    /// An editor or `echo` leaves a line's end that is no part of a key.
    fn find(&self, key: &str) -> Option<String> {
        let text = fs::read_to_string(self.0.join(key)).ok()?;
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn get(&self, store: &Store, key: &str) -> Result<String> {
        let name = store.secret_name.as_deref().unwrap_or_default();
        self.find(key).with_context(|| format!("the Secret {name} does not exist, or has no {key}"))
    }

    /// One line for status. A server's refusal may quote what it was sent.
    pub fn explain(&self, error: &anyhow::Error) -> String {
        let mut text = String::new();
        for cause in error.chain().map(ToString::to_string) {
            if !text.contains(&cause) {
                text += &format!("{}{cause}", if text.is_empty() { "" } else { ": " });
            }
        }
        let keys = fs::read_dir(&self.0).into_iter().flatten().flatten();
        for value in keys.filter_map(|key| self.find(key.file_name().to_str()?)) {
            text = text.replace(&value, "[secret]");
        }
        // The address and the timing of a request say less than the answer that follows them.
        if let Some((start, request)) = text.split_once("Error performing ")
            && let Some((_, answer)) = request.split_once(" - ")
        {
            text = format!("{start}{answer}");
        }
        let tag = |name| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
        if let (Some((start, _)), Some(code), Some(message)) =
            (text.split_once("<?xml"), tag("Code"), tag("Message"))
        {
            text = format!("{start}{code}: {message}");
        }
        text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(1000).collect()
    }
}

/// The folder that a store's URL names.
pub struct Folder {
    pub objects: Box<dyn ObjectStore>,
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
        let (get, endpoint) = (|key| secrets.get(store, key), store.endpoint.clone());
        // The next try is the controller's, and that one shows in status.
        let retry = RetryConfig { max_retries: 3, ..RetryConfig::default() };
        let objects: Box<dyn ObjectStore> = match location.kind {
            StoreKind::Claim | StoreKind::Node => {
                let objects = Box::new(LocalFileSystem::new_with_prefix(volume)?.with_fsync(true));
                return Ok(Self {
                    objects,
                    path: Path::parse(path)?,
                    local: Some(volume.join(path)),
                });
            }
            StoreKind::S3 => {
                let builder = AmazonS3Builder::new()
                    .with_bucket_name(location.name)
                    .with_region(store.region.as_deref().unwrap_or("us-east-1"))
                    .with_access_key_id(get("AWS_ACCESS_KEY_ID")?)
                    .with_secret_access_key(get("AWS_SECRET_ACCESS_KEY")?)
                    // Not every compatible server has that call.
                    .with_disable_bulk_delete(true);
                let builder = secrets
                    .find("AWS_SESSION_TOKEN")
                    .into_iter()
                    .fold(builder, |it, token| it.with_token(token));
                let builder = endpoint.into_iter().fold(builder, |it, url| it.with_endpoint(url));
                Box::new(
                    builder
                        .with_client_options(client(store, secrets, silence)?)
                        .with_retry(retry)
                        .build()?,
                )
            }
            StoreKind::Google => {
                let key = get("service-account.json")?;
                // A parser's complaint would quote the key.
                let fields: serde_json::Value = serde_json::from_str(&key).unwrap_or_default();
                ensure!(
                    fields["private_key"].is_string(),
                    "service-account.json is no service account's key"
                );
                let builder = GoogleCloudStorageBuilder::new()
                    .with_bucket_name(location.name)
                    .with_service_account_key(key);
                let builder = endpoint.iter().fold(builder, |it, url| it.with_base_url(url));
                Box::new(
                    builder
                        .with_client_options(client(store, secrets, silence)?)
                        .with_retry(retry)
                        .build()?,
                )
            }
            StoreKind::Azure => {
                let builder = MicrosoftAzureBuilder::new()
                    .with_container_name(location.name)
                    .with_account(get("AZURE_STORAGE_ACCOUNT")?)
                    .with_access_key(get("AZURE_STORAGE_KEY")?);
                let builder = endpoint.into_iter().fold(builder, |it, url| it.with_endpoint(url));
                Box::new(
                    builder
                        .with_client_options(client(store, secrets, silence)?)
                        .with_retry(retry)
                        .build()?,
                )
            }
        };
        Ok(Self { objects, path: Path::parse(path)?, local: None })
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

/// The image has no roots of trust, so the public ones are built in.
fn client(store: &Store, secrets: &Secrets, silence: Duration) -> Result<ClientOptions> {
    // It fails only if that has been done.
    #[expect(deprecated, reason = "ring is the one provider that the workspace builds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let roots = match secrets.find(CA) {
        Some(pem) => {
            Certificate::from_pem_bundle(pem.as_bytes()).context("ca.crt cannot be read")?
        }
        None => {
            let public = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
            public.map(|der| Certificate::from_der(der)).collect::<Result<_, _>>()?
        }
    };
    ensure!(!roots.is_empty(), "ca.crt holds no certificate");
    let options = ClientOptions::new()
        .with_no_system_certificates(true)
        .with_allow_http(store.endpoint.as_ref().is_some_and(|url| url.starts_with("http://")))
        .with_timeout_disabled()
        .with_read_timeout(silence);
    Ok(roots.into_iter().fold(options, ClientOptions::with_root_certificate))
}
