fn main() -> std::process::ExitCode {
    kubectl_quorate::main()
}
