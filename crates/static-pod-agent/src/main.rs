use quorate_static_pod_agent::{Agent, recover, render};

const ABOUT: &str = "Runs this node's EtcdMembers as static pods. \
    With no API server, see `static-pod-agent render --help` to start a first member, \
    and `static-pod-agent recover --help` to rebuild after a lost quorum";

fn main() -> std::process::ExitCode {
    match std::env::args_os().nth(1) {
        Some(verb) if verb == "render" => render::main(std::env::args_os().skip(1)),
        Some(verb) if verb == "recover" => recover::main(std::env::args_os().skip(1)),
        _ => quorate_runtime::node_main("static-pod-agent", ABOUT, "127.0.0.1:2390", Agent::new),
    }
}
