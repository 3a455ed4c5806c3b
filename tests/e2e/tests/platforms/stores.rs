//! Buckets, and what stands before them.

use std::fs;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use quorate_core::condition::BACKUP_READY;
use quorate_e2e::api::{ACCOUNTS, SECRETS, items};
use quorate_e2e::{Mock, S3, Scenario, relay, scenario, until};
use serde_json::{Value, json};
use xtask::lab::HUB_ADDRESS;
use xtask::{process::Run, tools};

use crate::{read, round_trip};

const BUCKET_HOST: &str = "bucket.store.test";

fn secret(s: &Scenario, name: &str, data: Value) -> Result<()> {
    s.api.create(SECRETS, &json!({"metadata": {"name": name}, "stringData": data})).map(drop)
}

/// Runs a server on the hub until the test ends. `{host}` and `{port}` in its arguments are its address.
fn serve(s: &Scenario, mut server: Command, arguments: &str) -> Result<SocketAddr> {
    let address = TcpListener::bind((HUB_ADDRESS, 0))?.local_addr()?;
    let arguments = arguments
        .replace("{host}", &HUB_ADDRESS.to_string())
        .replace("{port}", &address.port().to_string());
    let mut child =
        server.args(arguments.split(' ')).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    s.on_exit(move || Ok(child.kill().and_then(|()| child.wait()).map(drop)?));
    until("the emulator to listen", || Ok(TcpStream::connect(address).map(|_| address)?))
}

#[test]
fn s3_is_a_virtual_host_behind_a_proxy_with_a_certificate_from_openssl() -> Result<()> {
    scenario("proxy", |s| {
        let mut s3 = S3::new()?;
        let (twin, certificate) = (s3.certify(BUCKET_HOST)?, s3.certify(BUCKET_HOST)?);
        s3.start()?;
        let proxy = relay::proxy(BUCKET_HOST, s3.address)?;
        let mut store = s3.store(s, S3::PASSWORD)?;
        (store["endpoint"], store["virtualHost"]) =
            (json!(format!("https://{}", S3::DOMAIN)), json!(true));
        let trust = |pem: &str| s.api.patch(SECRETS, "s3", &json!({"stringData": {"ca.crt": pem}}));
        trust(&twin)?;
        let mover = json!({"env": [{"name": "HTTPS_PROXY", "value": proxy.url}]});
        let demo = s.found(json!({"replicas": 1, "backup": {"store": store}, "mover": mover}))?;
        demo.ask_for_snapshot("refused")?;
        demo.complains(BACKUP_READY, "invalid peer certificate")?;
        assert_eq!(s3.files()?, [""; 0]);

        trust(&certificate)?;
        round_trip(s, &demo, json!({"mover": mover}))?;
        demo.logs().map(drop)
    })
}

#[test]
fn a_bucket_has_object_lock() -> Result<()> {
    scenario("lock", |s| {
        let mut s3 = S3::new()?;
        s3.start()?;
        s3.make_locked_bucket("locked")?;
        let strict = relay::demanding_checksums(s3.address)?;
        let mut store = s3.store(s, S3::PASSWORD)?;
        (store["url"], store["endpoint"]) = (json!("s3://locked/etcd"), json!(strict.url));
        let demo = s.found(json!({"replicas": 1, "backup": {"store": store}}))?;
        demo.dial()?.fill(0..30)?;
        round_trip(s, &demo, json!({}))?;
        demo.logs()?;
        s.plugin()?.ends(0, "delete-snapshot etcdsnapshot/first --yes").map(drop)
    })
}

#[test]
fn a_service_account_has_a_web_identity_as_on_eks() -> Result<()> {
    scenario("identity", |s| {
        let mut s3 = S3::new()?;
        s3.start()?;
        let sts = Mock::start(|target, _| {
            ensure!(
                target.contains("RoleArn=backups") && target.contains("WebIdentityToken=ey"),
                "no token"
            );
            Ok(format!(
                "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\
                 <AccessKeyId>{}</AccessKeyId><SecretAccessKey>{}</SecretAccessKey><SessionToken></SessionToken>\
                 <Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult>\
                 </AssumeRoleWithWebIdentityResponse>",
                S3::USER,
                S3::PASSWORD
            ))
        })?;
        let variables = [
            ("AWS_ROLE_ARN", "backups"),
            ("AWS_WEB_IDENTITY_TOKEN_FILE", "/aws/token"),
            ("AWS_ENDPOINT_URL_STS", &sts.url),
        ];
        let variables = variables.map(|(name, value)| json!({"name": name, "value": value}));
        s.webhook(&[], move |spec| {
            if spec["serviceAccountName"] != "backups" {
                return Ok(());
            }
            let append = |list: &mut Value, more: &[Value]| {
                *list = items(list).chain(more).cloned().collect()
            };
            let token =
                json!({"serviceAccountToken": {"audience": "sts.amazonaws.com", "path": "token"}});
            append(
                &mut spec["volumes"],
                &[json!({"name": "aws", "projected": {"sources": [token]}})],
            );
            for list in ["initContainers", "containers"] {
                for container in spec[list].as_array_mut().into_iter().flatten() {
                    append(&mut container["env"], &variables);
                    append(
                        &mut container["volumeMounts"],
                        &[json!({"name": "aws", "mountPath": "/aws"})],
                    );
                }
            }
            Ok(())
        })?;
        for account in ["backups", "plain"] {
            s.api.create(ACCOUNTS, &json!({"metadata": {"name": account}}))?;
        }
        secret(s, "trust", json!({"ca.crt": sts.certificate}))?;
        let store = json!({"url": "s3://bucket/etcd", "endpoint": format!("http://{}", s3.address), "secretName": "trust", "serviceAccountName": "plain"});
        let demo = s.found(json!({"replicas": 1, "backup": {"store": store}}))?;
        demo.ask_for_snapshot("refused")?;
        demo.complains(BACKUP_READY, "plain has no cloud identity")?;

        demo.edit(json!({"backup": {"store": {"serviceAccountName": "backups"}}}))?;
        let copy = round_trip(s, &demo, json!({}))?;
        assert_eq!(
            copy.leader()?.pod()?["spec"]["serviceAccountName"],
            "default",
            "it has let go of the store"
        );
        Ok(())
    })
}

#[test]
fn azurite_takes_a_snapshot_gives_it_back_and_deletes_it() -> Result<()> {
    scenario("azure", |s| {
        let (account, key) = ("lab", "bGFiLWtleQ==");
        let mut azurite = Command::new(tools::azurite()?);
        azurite.env("AZURITE_ACCOUNTS", format!("{account}:{key}"));
        let address = serve(
            s,
            azurite,
            "--inMemoryPersistence --disableTelemetry --blobHost {host} --blobPort {port}",
        )?;
        let endpoint = format!("http://{address}/{account}");
        let script = r#"date=$(date -Ru | sed s/+0000/GMT/)
            text="PUT\n\n\n\n\n\n\n\n\n\n\n\nx-ms-date:$date\nx-ms-version:2023-11-03\n/lab/lab/backups\nrestype:container"
            signature=$(printf "$text" | openssl sha256 -hmac lab-key -binary | base64)
            curl -sSf -X PUT -H "x-ms-date: $date" -H "x-ms-version: 2023-11-03" \
                -H "Authorization: SharedKey lab:$signature" "$1/backups?restype=container""#;
        Command::new("sh").args(["-ec", script, "sh", &endpoint]).read()?;
        secret(s, "azure", json!({"AZURE_STORAGE_ACCOUNT": account, "AZURE_STORAGE_KEY": key}))?;
        let store =
            json!({"url": "az://backups/etcd", "secretName": "azure", "endpoint": endpoint});
        let demo = s.found(json!({"replicas": 1, "backup": {"store": store}}))?;
        demo.dial()?.fill(0..20)?;
        round_trip(s, &demo, json!({}))?;

        let file = demo.stored("first")?.file;
        s.plugin()?.ends(0, "delete-snapshot first --yes")?;
        ensure!(
            !s.plugin()?.ends(0, "snapshots demo")?.contains(&file),
            "it is still in the store"
        );
        crate::logged(s, &demo, demo.dial()?.put("key", "logged")?)?;
        let late =
            s.create("late", json!({"replicas": 1, "bootstrap": {"restore": {"store": store}}}))?;
        late.ready()?;
        assert_eq!(read(&late, "key")?.as_deref(), Some("logged"));
        Ok(())
    })
}

/// The emulator takes no upload in parts, so it is given a file that went to a claim.
#[test]
fn a_google_emulator_lists_its_files_and_gives_the_newest_back() -> Result<()> {
    scenario("google", |s| {
        let demo = s.found(json!({"replicas": 1, "backup": {"store": s.store_on_claim()?}}))?;
        until("", || demo.dial()?.put("key", "google"))?;
        let (file, buckets) = (demo.snapshot("first")?.file, tempfile::tempdir()?);
        fs::create_dir_all(buckets.path().join("bucket/etcd"))?;
        fs::copy(s.store_folder()?.join(&file), buckets.path().join("bucket/etcd").join(&file))?;
        let mut emulator = Command::new(tools::fake_gcs()?);
        emulator.arg("-data").arg(buckets.path());
        let address = serve(
            s,
            emulator,
            "-backend memory -scheme http -host {host} -port {port} -public-host {host}:{port}",
        )?;

        let key = Command::new("openssl").args(["genpkey", "-algorithm", "RSA"]).read()?;
        let account = json!({"private_key": key, "private_key_id": "1", "client_email": "backups@example.com"});
        secret(s, "google", json!({"service-account.json": account.to_string()}))?;
        let store = json!({"url": "gs://bucket/etcd", "secretName": "google", "endpoint": format!("http://{address}")});
        let copy =
            s.create("copy", json!({"replicas": 1, "bootstrap": {"restore": {"store": store}}}))?;
        copy.ready()?;
        assert_eq!(read(&copy, "key")?.context("it is empty")?, "google");
        Ok(())
    })
}
