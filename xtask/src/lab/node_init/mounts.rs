//! A node's view of the file system: the host's programs, with state of its own.

use std::ffi::{CStr, CString};
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};

use crate::files;
use crate::lab::{Node, cgroup, hub};

/// The kubelet would set these for the whole kernel. It gets files that already agree.
const KERNEL_SETTINGS: [(&str, &str); 6] = [
    ("vm/overcommit_memory", "1"),
    ("vm/panic_on_oom", "0"),
    ("kernel/panic", "10"),
    ("kernel/panic_on_oops", "1"),
    ("kernel/keys/root_maxkeys", "1000000"),
    ("kernel/keys/root_maxbytes", "25000000"),
];

pub fn set_up(node: &Node) -> Result<()> {
    let v2 = cgroup::is_v2();
    fresh("proc", "/proc", None)?;
    mount::unmount("/sys", UnmountFlags::DETACH).context("cannot unmount /sys")?;
    fresh("sysfs", "/sys", None)?;
    cgroup::mount_inside(v2).context("cannot mount the node's cgroups")?;
    fresh("tmpfs", "/run", Some(c"mode=755"))?;
    disk(node)?;

    for (setting, value) in KERNEL_SETTINGS {
        let stand_in = Path::new("/run/sysctl").join(setting);
        files::write(&stand_in, value)?;
        bind(&stand_in, &format!("/proc/sys/{setting}"))?;
    }
    bind(&node.boot_id_file(), "/proc/sys/kernel/random/boot_id")?;
    // Volumes that the kubelet mounts must reach containers. The link to the host's mounts was
    // cut when the namespace was made.
    let shared = MountPropagationFlags::SHARED | MountPropagationFlags::REC;
    Ok(mount::mount_change("/", shared)?)
}

fn disk(node: &Node) -> Result<()> {
    let [upper, work] = ["etc.upper", "etc.work"].map(|name| node.folder().join(name));
    let [var, kubernetes] = ["/var", "/etc/kubernetes"].map(|path| node.host_path(path));
    for folder in [&upper, &work, &var, &kubernetes] {
        files::create_folder(folder)?;
    }
    let (upper, work) = (upper.display(), work.display());
    let options = CString::new(format!("lowerdir=/etc,upperdir={upper},workdir={work}"))?;
    fresh("overlay", "/etc", Some(&options)).context(
        "the lab needs the kernel's `overlay` module, and a folder that is not itself on an \
         overlay or on NFS: set QUORATE_LAB to one",
    )?;
    files::create_folder("/etc/kubernetes")?;
    bind(&kubernetes, "/etc/kubernetes")?;
    files::remove("/etc/resolv.conf")?;
    files::write("/etc/resolv.conf", hub::resolv_conf(&node.lab))?;

    bind(&var, "/var")?;
    files::remove("/var/run")?;
    Ok(symlink("../run", "/var/run")?)
}

fn fresh(kind: &str, target: &str, options: Option<&CStr>) -> Result<()> {
    mount::mount(kind, target, kind, MountFlags::empty(), options)
        .with_context(|| format!("cannot mount {kind} on {target}"))
}

fn bind(source: &Path, target: &str) -> Result<()> {
    mount::mount_bind(source, target)
        .with_context(|| format!("cannot mount {} on {target}", source.display()))
}
