//! A real S3 server on the lab's network, with one bucket on a tmpfs of its own.

use std::fs;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;
use xtask::lab::HUB_ADDRESS;
use xtask::process::Run;

use crate::api::{SECRETS, unless};
use crate::{Scenario, until};

const SECRET: &str = "s3";
const SIZE: &str = "8g";

pub struct S3 {
    pub address: SocketAddr,
    folder: TempDir,
    keys: TempDir,
    server: Option<Child>,
}

impl S3 {
    pub const USER: &str = "lab-user";
    /// Below this, a bucket is also a host.
    pub const DOMAIN: &str = "store.test";
    pub const PASSWORD: &str = "lab-password";

    /// It is down until [`Self::start`].
    pub fn new() -> Result<Self> {
        let address = TcpListener::bind((HUB_ADDRESS, 0))?.local_addr()?;
        Ok(Self { address, folder: tempfile::tempdir()?, keys: tempfile::tempdir()?, server: None })
    }

    /// Has it serve TLS from its next start, with what `openssl req -x509` makes. Returns that certificate.
    pub fn certify(&self, host: &str) -> Result<String> {
        let mut openssl = Command::new("openssl");
        openssl.args(
            "req -x509 -newkey rsa:2048 -nodes -keyout private.key -out public.crt -subj"
                .split(' '),
        );
        openssl.arg(format!("/CN={host}")).current_dir(self.keys.path()).read()?;
        Ok(fs::read_to_string(self.keys.path().join("public.crt"))?)
    }

    /// Makes a bucket whose objects nobody can destroy for a day.
    pub fn make_locked_bucket(&self, name: &str) -> Result<()> {
        let script = r#"put() { curl -sSf --aws-sigv4 aws:amz:us-east-1:s3 -H x-amz-content-sha256:UNSIGNED-PAYLOAD -X PUT "$@"; }
            put -u "$1" -H x-amz-bucket-object-lock-enabled:true "$2"
            put -u "$1" -H "Content-MD5: $(printf %s "$3" | openssl md5 -binary | base64)" --data-binary "$3" "$2?object-lock=""#;
        let rule = "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule><DefaultRetention>\
                    <Mode>COMPLIANCE</Mode><Days>1</Days></DefaultRetention></Rule></ObjectLockConfiguration>";
        let (login, url) = (
            format!("{}:{}", Self::USER, Self::PASSWORD),
            format!("http://{}/{name}", self.address),
        );
        until("the S3 server to be ready", || {
            Command::new("curl")
                .arg("-sSf")
                .arg(format!("http://{}/minio/health/cluster", self.address))
                .read()
        })?;
        Command::new("sh").args(["-ec", script, "sh", &login, &url, rule]).read().map(drop)
    }

    pub fn start(&mut self) -> Result<()> {
        let script = r#"mount -t tmpfs -o "size=$1" tmpfs "$2" && mkdir "$2/bucket" && shift 2 && exec "$@""#;
        let server = Command::new("unshare")
            .args(["--mount", "sh", "-c", script, "sh", SIZE])
            .arg(self.folder.path())
            .arg(xtask::tools::minio()?)
            .args(["server", "--address", &self.address.to_string(), "--certs-dir"])
            .args([self.keys.path(), self.folder.path()])
            .envs([("MINIO_ROOT_USER", Self::USER), ("MINIO_ROOT_PASSWORD", Self::PASSWORD)])
            .envs([
                ("MINIO_BROWSER", "off"),
                ("MINIO_UPDATE", "off"),
                ("MINIO_DOMAIN", Self::DOMAIN),
            ])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        self.server = Some(server);
        until("the S3 server to listen", || Ok(TcpStream::connect(self.address).map(drop)?))
    }

    /// Puts credentials into the scenario's namespace, and returns the store that uses them.
    pub fn store(&self, s: &Scenario, password: &str) -> Result<Value> {
        let keys = json!({"AWS_ACCESS_KEY_ID": Self::USER, "AWS_SECRET_ACCESS_KEY": password});
        let secret = json!({"metadata": {"name": SECRET}, "stringData": keys});
        unless(409, s.api.create(SECRETS, &secret))?;
        s.api.patch(SECRETS, SECRET, &secret)?;
        let endpoint = format!("http://{}", self.address);
        Ok(json!({"url": "s3://bucket/etcd", "secretName": SECRET, "endpoint": endpoint}))
    }

    fn inside(&self, program: &str) -> Result<Command> {
        let mut command = Command::new("nsenter");
        command.args(["--mount", &format!("--target={}", self.id()?), program]);
        Ok(command)
    }

    fn id(&self) -> Result<u32> {
        Ok(self.server.as_ref().context("it is down")?.id())
    }

    pub fn set_full(&self, full: bool) -> Result<()> {
        let options = format!("remount,size={}", if full { "8m" } else { SIZE });
        self.inside("mount")?.args(["-o", &options]).arg(self.folder.path()).read().map(drop)
    }

    /// A frozen server takes connections, and answers nothing.
    pub fn set_frozen(&self, frozen: bool) -> Result<()> {
        Command::new("kill")
            .arg(if frozen { "-STOP" } else { "-CONT" })
            .arg(self.id()?.to_string())
            .run()
    }

    fn names(&self, folder: &str) -> Result<Vec<String>> {
        let path = format!("/proc/{}/root{}/{folder}", self.id()?, self.folder.path().display());
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|it| it.file_name().display().to_string()).collect();
        names.sort();
        Ok(names)
    }

    /// The objects in the store, sorted.
    pub fn files(&self) -> Result<Vec<String>> {
        Ok(self.names("bucket/etcd")?.into_iter().filter(|name| !name.ends_with(".log")).collect())
    }

    /// How many uploads have begun and not ended.
    pub fn uploads(&self) -> Result<usize> {
        let folders = self.names(".minio.sys/multipart")?.into_iter();
        folders.map(|it| Ok(self.names(&format!(".minio.sys/multipart/{it}"))?.len())).sum()
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            // It fails only if the server has ended.
            let _ = server.kill().and_then(|()| server.wait());
        }
    }
}
