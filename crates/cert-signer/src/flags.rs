//! cert-signer's own flags.

use rustls::pki_types::DnsName;

#[derive(clap::Args, Debug)]
pub struct Flags {
    /// The DNS domain of the Kubernetes cluster, for the certificates' fully qualified names
    #[arg(long, env = "QUORATE_CLUSTER_DOMAIN", default_value = "cluster.local")]
    #[arg(value_parser = domain)]
    pub cluster_domain: String,
}

fn domain(text: &str) -> Result<String, &'static str> {
    let text = text.trim_matches('.');
    DnsName::try_from(text).map_err(|_| "expected a DNS name such as cluster.local")?;
    Ok(text.to_ascii_lowercase())
}
