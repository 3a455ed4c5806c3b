//! The launcher, for `tests/real_etcd`. Cargo builds a test no program of another package.

fn main() -> std::process::ExitCode {
    quorate_launcher::run(&std::env::args_os().skip(1).collect::<Vec<_>>())
}
