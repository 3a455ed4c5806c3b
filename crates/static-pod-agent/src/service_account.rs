//! The files of a ServiceAccount for other static pods, which cannot name one.

use std::{io, path::Path, time::Duration};

use anyhow::{Context, Result};
use jiff::Timestamp;
use k8s_openapi::api::authentication::v1::TokenRequest;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Api, Client, api::PostParams};
use quorate_core::names::SYSTEM_NAMESPACE;
use quorate_launcher::durable;
use quorate_runtime::ApiError;
use serde_json::{Value, json};

use crate::host::{self, Home};

/// Where the agent's own account is mounted.
pub const OWN: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const ACCOUNT: &str = "static-pods";
const TOKEN: &str = "token";
const NAMESPACE: &str = "namespace";
const AUTHORITIES: [&str; 2] = ["ca.crt", "service-ca.crt"];
/// Long enough to outlast a night without the agent.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);
const RENEWAL: Duration = Duration::from_secs(3600);

/// A new token, and how long to keep it. The API server may have shortened its life.
pub async fn request_token(client: &Client) -> Result<(String, Duration)> {
    let request = json!({"spec": {"audiences": [], "expirationSeconds": LIFETIME.as_secs()}});
    let request: TokenRequest = serde_json::from_value(request)?;
    let (api, params) = (
        Api::<ServiceAccount>::namespaced(client.clone(), SYSTEM_NAMESPACE),
        PostParams::default(),
    );
    let reply: Value =
        ApiError::call(api.create_subresource(TOKEN, ACCOUNT, &params, &request)).await?;
    let field = |name: &str| reply["status"][name].as_str().context("the reply has no token");
    let life = field("expirationTimestamp")?.parse::<Timestamp>()?.duration_since(Timestamp::now());
    Ok((field(TOKEN)?.to_owned(), RENEWAL.min(life.unsigned_abs() / 2)))
}

/// Any user of a Pod that mounts the folder can read them. On the node only root gets that far.
pub fn keep(home: &Home, own: &Path, token: &str) -> io::Result<()> {
    let folder = home.service_account();
    host::create_folders(&folder, 0o755)?;
    for name in AUTHORITIES {
        match host::read(&own.join(name))? {
            Some(pem) => host::keep(&folder.join(name), &pem, 0o644)?,
            None => durable::remove(&folder.join(name))?,
        }
    }
    host::keep(&folder.join(NAMESPACE), SYSTEM_NAMESPACE, 0o644)?;
    host::keep(&folder.join(TOKEN), token, 0o644)
}

/// The folder stays, because a Pod that has mounted it would not see a new one.
pub fn remove(home: &Home) -> io::Result<()> {
    let mut names = [TOKEN, NAMESPACE].into_iter().chain(AUTHORITIES);
    names.try_for_each(|name| durable::remove(&home.service_account().join(name)))
}
