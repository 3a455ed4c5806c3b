use std::process::ExitCode;

use quorate_pdb_manager::PdbManager;
use quorate_runtime::NoFlags;

fn main() -> ExitCode {
    quorate_runtime::main("pdb-manager", env!("CARGO_PKG_DESCRIPTION"), |_: NoFlags, setup| {
        Ok(PdbManager::new(setup))
    })
}
