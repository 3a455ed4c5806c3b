use std::process::ExitCode;

use quorate_pdb_manager::PdbManager;

fn main() -> ExitCode {
    quorate_runtime::main("pdb-manager", env!("CARGO_PKG_DESCRIPTION"), |flags, setup| {
        Ok(PdbManager::new(flags, setup))
    })
}
