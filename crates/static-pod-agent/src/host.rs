//! The node's folders. Every path that the agent writes is made here.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};

use quorate_launcher::durable::{self, At};

#[derive(Clone, Debug, clap::Args)]
pub struct Host {
    /// The kubelet's folder of static pods. Each folder is mounted at the path that it has on the node
    #[arg(long, default_value = "/etc/kubernetes/manifests", value_parser = absolute)]
    pub manifest_dir: PathBuf,
    /// Where the launcher and each member's certificates and data are kept
    #[arg(long, default_value = "/var/lib/quorate", value_parser = absolute)]
    pub state_dir: PathBuf,
    /// Where kubeadm's etcd has its data
    #[arg(long, default_value = "/var/lib/etcd", value_parser = absolute)]
    pub kubeadm_data_dir: PathBuf,
    /// Where kube-apiserver has its certificates
    #[arg(long, default_value = "/etc/kubernetes/pki", value_parser = absolute)]
    pub pki_dir: PathBuf,
    /// The launcher to copy to the node. A change restarts no member
    #[arg(long, default_value = "/usr/local/bin/launcher")]
    pub launcher: PathBuf,
}

pub fn absolute(text: &str) -> Result<PathBuf, &'static str> {
    let path = Path::new(text);
    match path.is_absolute() && !path.components().any(|part| part == Component::ParentDir) {
        true => Ok(path.components().collect()),
        false => Err("give an absolute path without `..`"),
    }
}

/// Whether `text` can only name an entry of the folder that it is joined to.
pub fn is_plain_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || it == '-' || it == '.')
}

pub fn text(path: &Path) -> String {
    path.display().to_string()
}

/// A file that is not text reads as text that matches nothing.
pub fn read(path: &Path) -> io::Result<Option<String>> {
    Ok(fs::read(path).if_present(path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// The names in a folder, sorted. A missing folder has none.
pub fn entries(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).if_present(folder)?.into_iter().flatten() {
        names.extend(entry.at(folder)?.file_name().into_string());
    }
    names.sort();
    Ok(names)
}

/// Leaves a file that is as it should be alone, since the kubelet and etcd may be watching it.
pub fn keep(path: &Path, content: &str, mode: u32) -> io::Result<()> {
    match read(path)?.as_deref() == Some(content) {
        true => Ok(()),
        false => durable::write(path, content.as_bytes(), mode),
    }
}

pub fn create_folders(path: &Path, mode: u32) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(mode).create(path).at(path)
}

impl Host {
    /// No cluster's name has an underscore.
    pub fn programs(&self) -> PathBuf {
        self.state_dir.join("_bin")
    }

    pub fn trials(&self) -> PathBuf {
        self.state_dir.join("_trials")
    }

    pub fn installed_launcher(&self) -> PathBuf {
        self.programs().join("launcher")
    }

    pub fn install_launcher(&self) -> io::Result<()> {
        self.install(&self.launcher, &self.installed_launcher())
    }

    /// The agent is for `recover`, which is needed when no Pod can be started. A member starts without it.
    pub fn install_programs(&self) -> io::Result<()> {
        self.install_launcher()?;
        let installed = std::env::current_exe()
            .and_then(|own| self.install(&own, &self.programs().join("static-pod-agent")));
        installed.unwrap_or_else(|error| tracing::error!("{error}"));
        Ok(())
    }

    /// Whether any cluster has a folder on this node.
    pub fn is_in_use(&self) -> io::Result<bool> {
        Ok(entries(&self.state_dir)?.iter().any(|name| is_plain_name(name)))
    }

    /// Where kubeadm keeps etcd's certificates.
    pub fn etcd_pki(&self) -> PathBuf {
        self.pki_dir.join("etcd")
    }

    /// The old program is never written to, so a container that is starting sees one or the other.
    fn install(&self, from: &Path, to: &Path) -> io::Result<()> {
        let program = fs::read(from).at(from)?;
        if fs::read(to).if_present(to)?.as_ref() == Some(&program) {
            return Ok(());
        }
        durable::create_folder(&self.programs())?;
        durable::write(to, &program, 0o755)
    }

    pub fn home(&self, cluster: &str, kubeadm: bool) -> io::Result<Home> {
        if !is_plain_name(cluster) {
            return Err(io::Error::other(format!("{cluster:?} is not the name of a cluster")));
        }
        let root = self.state_dir.join(cluster);
        let pod = quorate_core::names::static_pod(cluster, kubeadm);
        let data = if kubeadm { self.kubeadm_data_dir.clone() } else { root.join("data") };
        Ok(Home { host: self.clone(), cluster: cluster.to_owned(), kubeadm, root, pod, data })
    }

    /// The home of the member that `render` makes for a cluster.
    pub fn bootstrap_home(&self, cluster: &str) -> io::Result<Home> {
        self.home(&format!("{cluster}-bootstrap"), false)
    }

    /// What is mounted at the folders. A mount follows a folder that is moved or deleted on the
    /// node, and then shows other files than the kubelet and etcd see.
    pub fn mount_sources(&self, mountinfo: &str) -> Vec<String> {
        let folders = [&self.manifest_dir, &self.state_dir, &self.kubeadm_data_dir, &self.pki_dir];
        let source = |line: &str| {
            let mut fields = line.split(' ').skip(3);
            let (source, target) = (fields.next()?, fields.next()?.replace("\\040", " "));
            folders.iter().any(|folder| **folder == Path::new(&target)).then(|| source.to_owned())
        };
        mountinfo.lines().filter_map(source).collect()
    }
}

/// The files of one cluster's member on this node.
#[derive(Clone, Debug)]
pub struct Home {
    pub host: Host,
    pub cluster: String,
    pub kubeadm: bool,
    pub root: PathBuf,
    /// The Pod's name in its manifest.
    pub pod: String,
    pub data: PathBuf,
}

impl Home {
    pub fn manifest_name(&self) -> String {
        format!("{}.yaml", self.pod)
    }

    pub fn manifest(&self) -> PathBuf {
        self.host.manifest_dir.join(self.manifest_name())
    }

    pub fn record(&self) -> PathBuf {
        self.root.join("member.json")
    }

    /// A copy for the administrator who leaves Quorate, or restores a snapshot by hand.
    pub fn kubeadm_copy(&self) -> PathBuf {
        self.root.join("kubeadm-etcd.yaml")
    }

    pub fn tls(&self) -> PathBuf {
        self.root.join("tls")
    }

    pub fn states(&self) -> PathBuf {
        self.root.join("state")
    }

    /// What the launcher and the agent tell each other. Each member has its own, so that a launcher
    /// that the kubelet has not stopped yet cannot speak for the next member.
    pub fn state(&self, token: &str) -> PathBuf {
        self.states().join(token)
    }

    pub fn verdict(&self, token: &str) -> PathBuf {
        self.state(token).join("verdict")
    }

    /// Where `recover` tries its source.
    pub fn rehearsals(&self) -> PathBuf {
        self.root.join("rehearsal")
    }

    pub fn service_account(&self) -> PathBuf {
        self.root.join("serviceaccount")
    }

    /// Where data is set aside. A rename cannot leave a mount, so the last one is in the data folder.
    pub fn archives(&self) -> Vec<PathBuf> {
        let beside = (!self.kubeadm).then(|| self.root.join("archive"));
        beside.into_iter().chain([self.data.join("quorate-archive")]).collect()
    }
}
