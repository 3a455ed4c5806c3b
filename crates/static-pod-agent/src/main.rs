use quorate_static_pod_agent::{Agent, render};

const ABOUT: &str = "Runs this node's EtcdMembers as static pods. \
    To start a first member with no API server, see `static-pod-agent render --help`";

fn main() -> std::process::ExitCode {
    match std::env::args_os().nth(1) {
        Some(verb) if verb == "render" => render::main(std::env::args_os().skip(1)),
        _ => quorate_runtime::node_main("static-pod-agent", ABOUT, "127.0.0.1:2390", Agent::new),
    }
}
