fn main() -> std::process::ExitCode {
    quorate_snapshot_mover::main()
}
