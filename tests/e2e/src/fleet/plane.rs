//! etcd, kube-apiserver and the controllers as child processes, with the shipped CRDs and roles.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Result, ensure};
use quorate_core::names::{self, SYSTEM_NAMESPACE};
use serde_json::json;
use tempfile::TempDir;
use xtask::cargo::root;
use xtask::images::IMAGE;
use xtask::process::{Run, tail};
use xtask::tools::{self, DEFAULT_ETCD_VERSION};

use crate::api::{ACCOUNTS, Api, LEASES, NAMESPACES, text};
use crate::{CONTROLLERS, until};

const ADMIN: &str = "admin";
const REPLICAS: usize = 2;

pub struct Plane {
    pub api: Api,
    /// On loopback, and this plane's own.
    pub(super) address: Ipv4Addr,
    processes: Processes,
}

/// What the controllers have asked of the API server so far, Leases aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requests {
    pub reads: usize,
    pub writes: usize,
}

struct Processes {
    children: Vec<(String, Child)>,
    folder: TempDir,
}

impl Processes {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn spawn(&mut self, name: &str, command: &mut Command) -> Result<()> {
        let log = File::create(self.path(&format!("{name}.log")))?;
        let child = command.current_dir(&self.folder).stderr(log).spawn()?;
        self.children.push((name.to_owned(), child));
        Ok(())
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        for (name, child) in self.children.iter_mut().rev() {
            if let Err(error) = child.kill().and_then(|()| child.wait()) {
                eprintln!("cannot end {name}: {error}");
            }
        }
    }
}

/// With no proxy and no setting of the caller's.
fn command(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear();
    command
}

impl Plane {
    pub(super) fn start(programs: &Path, open_files: usize) -> Result<Self> {
        let [a, b, ..] = RandomState::new().hash_one(0).to_be_bytes();
        let address = Ipv4Addr::new(127, a, b, 79);
        let mut processes = Processes { children: Vec::new(), folder: tempfile::tempdir()? };
        start_api_server(&mut processes, address)?;

        let admin = processes.path(ADMIN);
        let api = Api::connect(&admin, "default")?;
        until("", || api.get(NAMESPACES, "default"))?;
        let kubectl = || {
            let mut kubectl = command(tools::kubernetes()?.join("kubectl"));
            kubectl.env("KUBECONFIG", &admin).env("HOME", processes.folder.path());
            anyhow::Ok(kubectl)
        };
        for manifests in ["crds", "deploy/quorate.yaml"] {
            kubectl()?.args(["apply", "--server-side", "-f"]).arg(root().join(manifests)).read()?;
        }
        kubectl()?.args(["wait", "--for=condition=Established", "crd", "--all"]).read()?;
        api.create(ACCOUNTS, &json!({"metadata": {"name": "default"}}))?;

        for (name, replica) in
            CONTROLLERS.into_iter().flat_map(|it| (0..REPLICAS).map(move |n| (it, n)))
        {
            let mut controller = command("/bin/sh");
            controller.args(["-c", r#"ulimit -Sn "$0" && exec "$@""#, &open_files.to_string()]);
            controller.arg(programs.join(name)).arg(format!("--listen={address}:0"));
            controller.envs(
                ["LAUNCHER", "GUARD", "MOVER"].map(|it| (format!("QUORATE_{it}_IMAGE"), IMAGE)),
            );
            processes.spawn(&format!("{name}-{replica}"), controller.env("KUBECONFIG", name))?;
        }
        let system = api.in_namespace(SYSTEM_NAMESPACE);
        let plane = Self { api, address, processes };
        let leads =
            |name| until("", || text(&system.get(LEASES, name)?, "/spec/holderIdentity")).map(drop);
        CONTROLLERS.into_iter().try_for_each(leads).inspect_err(|_| plane.print_logs())?;
        Ok(plane)
    }

    pub fn process_ids(&self) -> Vec<u32> {
        self.processes.children.iter().map(|(_, child)| child.id()).collect()
    }

    pub fn requests(&self) -> Result<Requests> {
        let mut requests = Requests { reads: 0, writes: 0 };
        for line in BufReader::new(File::open(self.processes.path("audit"))?).lines() {
            let line = line?;
            let verb = line.split_once(r#""verb":""#).and_then(|(_, rest)| rest.split('"').next());
            match verb {
                Some("get" | "list" | "watch") => requests.reads += 1,
                Some(_) => requests.writes += 1,
                None => {}
            }
        }
        ensure!(requests.reads > 0, "the audit log shows no request");
        Ok(requests)
    }

    pub(super) fn print_logs(&self) {
        for (name, _) in &self.processes.children {
            let log = fs::read_to_string(self.processes.path(&format!("{name}.log")));
            eprintln!("--- {name}\n{}", tail(&log.unwrap_or_default(), 12));
        }
    }
}

/// Leaves a kubeconfig for [`ADMIN`] and for each controller, under that name.
fn start_api_server(processes: &mut Processes, address: Ipv4Addr) -> Result<()> {
    let port = TcpListener::bind((address, 0))?.local_addr()?.port();
    let write = |name: &str, text: String| fs::write(processes.path(name), text);
    let serving = rcgen::generate_simple_self_signed([address.to_string()])?;
    write("tls.crt", serving.cert.pem())?;
    write("tls.key", serving.signing_key.serialize_pem())?;

    let group = format!("system:serviceaccounts:{SYSTEM_NAMESPACE}");
    let mut tokens = String::new();
    for name in CONTROLLERS.into_iter().chain([ADMIN]) {
        let token = names::random_text(RandomState::new().hash_one(name), 12);
        tokens += &match name {
            ADMIN => format!("{token},{name},{name},system:masters\n"),
            _ => {
                format!("{token},system:serviceaccount:{SYSTEM_NAMESPACE}:{name},{name},{group}\n")
            }
        };
        let server = json!({
            "server": format!("https://{address}:{port}"),
            "certificate-authority": processes.path("tls.crt"),
        });
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": server}],
            "users": [{"name": name, "user": {"token": token}}],
        });
        write(name, kubeconfig.to_string())?;
    }
    write("tokens", tokens)?;
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived", "ResponseStarted"],
        "rules": [
            {"level": "None", "resources": [{"group": "coordination.k8s.io"}]},
            {"level": "Metadata", "userGroups": [group]},
        ],
    });
    write("policy", policy.to_string())?;

    let etcd = "--data-dir=etcd --unsafe-no-fsync --log-level=warn --listen-peer-urls=unix://peer:1 \
        --listen-client-urls=unix://client:1 --advertise-client-urls=unix://client:1";
    let program = tools::etcd(DEFAULT_ETCD_VERSION)?.etcd;
    processes.spawn("etcd", command(program).args(etcd.split(' ')))?;
    // No controller manager runs, so nothing would take a claim's finalizer off.
    let flags = format!(
        "--etcd-servers=unix://client:1 --bind-address={address} --advertise-address={address} \
        --secure-port={port} --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16 \
        --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens \
        --authorization-mode=RBAC --allow-privileged --service-account-issuer=fleet \
        --service-account-key-file=tls.crt --service-account-signing-key-file=tls.key \
        --disable-admission-plugins=StorageObjectInUseProtection \
        --audit-policy-file=policy --audit-log-path=audit --audit-log-maxsize=10000"
    );
    let program = tools::kubernetes()?.join("kube-apiserver");
    processes.spawn("kube-apiserver", command(program).args(flags.split(' ')))
}
