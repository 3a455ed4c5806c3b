use quorate_member_pods::MemberPods;

fn main() -> std::process::ExitCode {
    quorate_runtime::main("member-pods", "Runs each EtcdMember as a Pod", MemberPods::new)
}
