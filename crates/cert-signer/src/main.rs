use std::process::ExitCode;

use quorate_cert_signer::CertSigner;

fn main() -> ExitCode {
    quorate_runtime::main("cert-signer", env!("CARGO_PKG_DESCRIPTION"), |flags, setup| {
        Ok(CertSigner::new(flags, setup))
    })
}
