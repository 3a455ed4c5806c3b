//! A node's own cgroups, on v1 and v2.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::fs::{major, minor};
use rustix::mount::{MountFlags, mount};

use crate::files;
use crate::process::wait_for;

const ROOT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "quorate-lab-";

pub fn is_v2() -> bool {
    Path::new(ROOT).join("cgroup.controllers").exists()
}

/// The controllers and the path of each v1 hierarchy in a /proc/self/cgroup.
fn hierarchies(membership: &str) -> impl Iterator<Item = (&str, &str)> {
    membership
        .lines()
        .filter_map(|line| line.split_once(':')?.1.split_once(':'))
        .filter(|(controllers, _)| !controllers.is_empty())
}

fn mount_point(controllers: &str) -> PathBuf {
    Path::new(ROOT).join(controllers.trim_start_matches("name="))
}

/// On v1 a node sits below the caller, whose limits thus hold. On v2 a cgroup that has
/// processes, as the caller's does, cannot pass controllers on, so a node sits at the top.
fn parents(v2: bool, membership: &str) -> Vec<PathBuf> {
    if v2 {
        return vec![ROOT.into()];
    }
    hierarchies(membership)
        .map(|(controllers, path)| mount_point(controllers).join(path.trim_start_matches('/')))
        .collect()
}

pub fn check_controllers() -> Result<()> {
    let enabled = files::read(format!("{ROOT}/cgroup.subtree_control")).unwrap_or_default();
    for controller in ["cpu", "memory", "pids"] {
        if is_v2() {
            ensure!(
                enabled.split_whitespace().any(|name| name == controller),
                "the cgroup controller `{controller}` is off: \
                 run `echo +{controller} > {ROOT}/cgroup.subtree_control`"
            );
        } else {
            ensure!(
                mount_point(controller).join("cgroup.procs").exists(),
                "the cgroup controller `{controller}` is not mounted in {ROOT}: \
                 boot the kernel with `cgroup_enable={controller}`"
            );
        }
    }
    Ok(())
}

/// Makes the cgroups of the node in `node_folder`, and moves this process into them.
pub fn create_and_join(node_folder: &Path) -> Result<()> {
    let mut hasher = DefaultHasher::new();
    node_folder.hash(&mut hasher);
    let name = format!("{PREFIX}{:016x}", hasher.finish());
    let parents = parents(is_v2(), &files::read("/proc/self/cgroup")?);
    let parents: Vec<_> = parents.iter().filter(|parent| parent.is_dir()).collect();
    let record: Vec<_> = parents.iter().map(|parent| parent.join(&name)).collect();
    files::write(node_folder.join("cgroups"), serde_json::to_string(&record)?)?;

    for (parent, group) in parents.into_iter().zip(record) {
        files::create_folder(&group)?;
        for file in ["cpuset.cpus", "cpuset.mems"] {
            // A new v1 cpuset is empty and admits no process.
            if !is_v2() && group.join(file).exists() {
                files::write(group.join(file), files::read(parent.join(file))?)?;
            }
        }
        // Four times the default, so that a build beside the lab cannot starve a whole node.
        for (file, weight) in [("cpu.shares", "4096"), ("cpu.weight", "400")] {
            if group.join(file).exists() {
                files::write(group.join(file), weight)?;
            }
        }
        files::write(group.join("cgroup.procs"), "0")?;
    }
    Ok(())
}

/// Shows the node's own cgroups as the root. It runs inside the node's namespaces.
pub fn mount_inside(v2: bool) -> Result<()> {
    let flags = MountFlags::empty();
    if v2 {
        mount("cgroup2", ROOT, "cgroup2", flags, None)?;
        files::write(format!("{ROOT}/init/cgroup.procs"), "0")?;
        for controller in files::read(format!("{ROOT}/cgroup.controllers"))?.split_whitespace() {
            let switch = format!("+{controller}");
            files::write(format!("{ROOT}/cgroup.subtree_control"), switch)?;
        }
        return Ok(());
    }
    mount("tmpfs", ROOT, "tmpfs", flags, None)?;
    for (controllers, _) in hierarchies(&files::read("/proc/self/cgroup")?) {
        let folder = mount_point(controllers);
        let options = controllers.replace("name=", "none,name=");
        let options = std::ffi::CString::new(options)?;
        files::create_folder(&folder)?;
        mount("cgroup", &folder, "cgroup", flags, options.as_c_str())
            .with_context(|| format!("cannot mount {}", folder.display()))?;
        if controllers.contains(',') {
            for controller in controllers.split(',') {
                symlink(&folder, mount_point(controller))?;
            }
        }
    }
    Ok(())
}

/// A record that was cut short was written before any cgroup was made.
fn recorded(node_folder: &Path) -> Vec<PathBuf> {
    let groups = files::read(node_folder.join("cgroups")).unwrap_or_default();
    serde_json::from_str(&groups).unwrap_or_default()
}

/// Limits how fast each container that a Pod has now writes to the lab's disk.
pub fn limit_writes(node_folder: &Path, pod_uid: &str, bytes_a_second: u64) -> Result<()> {
    let device = fs::metadata(node_folder)?.dev();
    let device = PathBuf::from(format!("/sys/dev/block/{}:{}", major(device), minor(device)));
    // Only a whole disk can be limited.
    let disk = if device.join("partition").exists() { device.join("..") } else { device };
    let disk = files::read(disk.join("dev")).context("the lab's folder is not on a disk")?;
    let (file, limit) = match is_v2() {
        true => ("io.max", format!("{} wbps={bytes_a_second}", disk.trim())),
        false => ("blkio.throttle.write_bps_device", format!("{} {bytes_a_second}", disk.trim())),
    };
    // On v1 a limit does not reach the cgroups below.
    for group in recorded(node_folder) {
        let pod = group.join(format!("kubepods/burstable/pod{pod_uid}"));
        for container in fs::read_dir(pod).into_iter().flatten().flatten() {
            let file = container.path().join(file);
            if file.exists() {
                files::write(file, &limit)?;
            }
        }
    }
    Ok(())
}

/// Removes the cgroups of a node that is off.
pub fn remove(node_folder: &Path) -> Result<()> {
    for group in recorded(node_folder) {
        let what = format!("{} to empty", group.display());
        wait_for(&what, Duration::from_secs(60), || remove_tree(&group))?;
    }
    files::remove(node_folder.join("cgroups"))
}

/// A cgroup's files cannot be deleted. They go with their folder.
fn remove_tree(group: &Path) -> Result<()> {
    if !group.exists() {
        return Ok(());
    }
    for entry in fs::read_dir(group)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_tree(&entry.path())?;
        }
    }
    Ok(fs::remove_dir(group)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_sits_below_the_caller_in_each_v1_hierarchy() {
        let membership = "3:name=systemd:/\n2:cpu,cpuacct:/user.slice\n0::/user.slice\n";
        let expected = ["systemd", "cpu,cpuacct/user.slice"];
        let expected = expected.map(|path| Path::new(ROOT).join(path));
        assert_eq!(parents(false, membership), expected);
    }

    #[test]
    fn a_node_sits_at_the_top_on_v2() {
        assert_eq!(parents(true, "0::/user.slice\n"), [Path::new(ROOT)]);
    }
}
