//! etcd from its Go modules, which Go checks against its checksum database.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::files;
use crate::process::Run;

const MODULES: [(&str, &str); 3] = [
    ("etcd", "go.etcd.io/etcd/server/v3"),
    ("etcdctl", "go.etcd.io/etcd/etcdctl/v3"),
    ("etcdutl", "go.etcd.io/etcd/etcdutl/v3"),
];

/// `go install` refuses modules with `replace` lines, so a throwaway module depends on them.
pub fn build_etcd(version: &str, folder: &Path) -> Result<()> {
    let module = folder.join("module");
    files::create_folder(&module)?;
    let go = || {
        let mut go = Command::new("go");
        go.current_dir(&module).envs([
            ("CGO_ENABLED", "0"),
            ("GOWORK", "off"),
            ("GOFLAGS", "-mod=mod -buildvcs=false"),
        ]);
        go
    };
    go().args(["mod", "init", "etcd-build"]).read()?;
    go().arg("get").args(MODULES.map(|(_, path)| format!("{path}@v{version}"))).read()?;
    for (program, path) in MODULES {
        go().args(["build", "-trimpath", "-ldflags", "-s -w", "-o"])
            .arg(folder.join("bin").join(program))
            .arg(path)
            .read()?;
    }
    files::remove(module)
}
