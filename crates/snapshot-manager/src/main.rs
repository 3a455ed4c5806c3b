use std::process::ExitCode;

use quorate_snapshot_manager::SnapshotManager;

fn main() -> ExitCode {
    quorate_runtime::main("snapshot-manager", env!("CARGO_PKG_DESCRIPTION"), |flags, setup| {
        Ok(SnapshotManager::new(flags, setup))
    })
}
