use std::process::ExitCode;

use quorate_endpoint_publisher::Publisher;
use quorate_runtime::NoFlags;

fn main() -> ExitCode {
    quorate_runtime::main(
        "endpoint-publisher",
        env!("CARGO_PKG_DESCRIPTION"),
        |_: NoFlags, setup| Ok(Publisher::new(setup)),
    )
}
