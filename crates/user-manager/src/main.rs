use std::process::ExitCode;

use quorate_runtime::NoFlags;
use quorate_user_manager::UserManager;

fn main() -> ExitCode {
    quorate_runtime::main("user-manager", env!("CARGO_PKG_DESCRIPTION"), |_: NoFlags, setup| {
        Ok(UserManager::new(setup))
    })
}
