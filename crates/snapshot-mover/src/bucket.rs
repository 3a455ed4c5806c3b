//! Reaching a bucket: with the keys in its Secret, or as the ServiceAccount that it names.

use std::{env, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use object_store::aws::{AmazonS3Builder, Checksum};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use quorate_core::Store;
use reqwest::Url;

use crate::http::Connector;
use crate::secrets::Secrets;

/// What the webhooks of EKS put into a Pod: either pair is an identity.
const AWS_IDENTITIES: [&[&str]; 2] = [
    &["AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
];
const AZURE_IDENTITIES: [&[&str]; 1] =
    [&["AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE"]];
const AZURE_ACCOUNT: &str = "AZURE_STORAGE_ACCOUNT";

pub struct Bucket<'a> {
    pub store: &'a Store,
    pub name: &'a str,
    pub secrets: &'a Secrets,
    /// A request is given up after so long with no answer.
    pub silence: Duration,
}

/// The next try is the controller's, and that one shows in status.
fn retry() -> RetryConfig {
    // The time-out counts from the start of a download, however large, so only the count limits.
    RetryConfig {
        max_retries: 3,
        retry_timeout: std::time::Duration::MAX,
        ..RetryConfig::default()
    }
}

/// Whether a request got no answer, or one that says to come back. object_store gives a status only as text.
pub fn is_away(cause: &(dyn std::error::Error + 'static)) -> bool {
    let has_status = |start| cause.to_string().contains(&format!("non-2xx status code: {start}"));
    cause.is::<reqwest::Error>() || ["5", "408", "429"].into_iter().any(has_status)
}

impl Bucket<'_> {
    pub fn s3(&self, with_checksums: bool) -> Result<Box<dyn ObjectStore>> {
        let mut builder = match self.has_identity(&AWS_IDENTITIES)? {
            true => AmazonS3Builder::from_env(),
            false => {
                let keys = AmazonS3Builder::new()
                    .with_access_key_id(self.key("AWS_ACCESS_KEY_ID")?)
                    .with_secret_access_key(self.key("AWS_SECRET_ACCESS_KEY")?);
                self.secrets
                    .find("AWS_SESSION_TOKEN")
                    .into_iter()
                    .fold(keys, |it, token| it.with_token(token))
            }
        };
        if let Some(region) = &self.store.region {
            builder = builder.with_region(region);
        }
        if let Some(endpoint) = self.s3_endpoint()? {
            builder = builder.with_endpoint(endpoint);
        }
        if with_checksums {
            builder = builder.with_checksum_algorithm(Checksum::SHA256);
        }
        let builder = builder
            .with_bucket_name(self.name)
            .with_virtual_hosted_style_request(self.store.virtual_host)
            // Not every compatible server has that call.
            .with_disable_bulk_delete(true)
            .with_client_options(self.options())
            .with_http_connector(self.connector()?);
        Ok(Box::new(builder.with_retry(retry()).build()?))
    }

    /// object_store takes a virtual host's endpoint with the bucket's name in it, and so may a user give it.
    fn s3_endpoint(&self) -> Result<Option<String>> {
        let Some(endpoint) = &self.store.endpoint else { return Ok(None) };
        let (scheme, server) = endpoint.split_once("://").context("endpoint is no URL")?;
        let start = format!("{}.", self.name);
        let start =
            if self.store.virtual_host && !server.starts_with(&start) { &start } else { "" };
        Ok(Some(format!("{scheme}://{start}{}", server.trim_end_matches('/'))))
    }

    /// With no key it asks the metadata server, which GKE answers for the Pod's ServiceAccount.
    pub fn google(&self) -> Result<Box<dyn ObjectStore>> {
        let mut builder = GoogleCloudStorageBuilder::new().with_bucket_name(self.name);
        if self.store.service_account_name.is_none() {
            let key = self.key("service-account.json")?;
            // A parser's complaint would quote the key.
            let fields: serde_json::Value = serde_json::from_str(&key).unwrap_or_default();
            ensure!(
                fields["private_key"].is_string(),
                "service-account.json is no service account's key"
            );
            builder = builder.with_service_account_key(key);
        }
        let builder = self
            .store
            .endpoint
            .iter()
            .fold(builder, |it, url| it.with_base_url(url.trim_end_matches('/')));
        let builder =
            builder.with_client_options(self.options()).with_http_connector(self.connector()?);
        Ok(Box::new(builder.with_retry(retry()).build()?))
    }

    pub fn azure(&self) -> Result<Box<dyn ObjectStore>> {
        let builder = match self.has_identity(&AZURE_IDENTITIES)? {
            true => {
                let in_endpoint = || {
                    let url = Url::parse(self.store.endpoint.as_ref()?).ok()?;
                    Some(url.host_str()?.split('.').next()?.to_owned())
                };
                let account = self.secrets.find(AZURE_ACCOUNT).or_else(in_endpoint);
                let account = account.context("name the storage account, with an endpoint such as https://ACCOUNT.blob.core.windows.net")?;
                MicrosoftAzureBuilder::from_env()
                    .with_credential_type("workload_identity")
                    .with_account(account)
            }
            false => MicrosoftAzureBuilder::new()
                .with_account(self.key(AZURE_ACCOUNT)?)
                .with_access_key(self.key("AZURE_STORAGE_KEY")?),
        };
        let builder =
            self.store.endpoint.iter().fold(builder, |it, url| it.with_endpoint(url.clone()));
        let builder = builder
            .with_container_name(self.name)
            .with_client_options(self.options())
            .with_http_connector(self.connector()?);
        Ok(Box::new(builder.with_retry(retry()).build()?))
    }

    fn key(&self, name: &str) -> Result<String> {
        self.secrets.get(self.store, name)
    }

    /// Whether the store names a ServiceAccount. If that has none of these sets of variables, object_store
    /// would go on to the node's identity.
    fn has_identity(&self, identities: &[&[&str]]) -> Result<bool> {
        let Some(account) = &self.store.service_account_name else { return Ok(false) };
        let is_given =
            |variables: &&[&str]| variables.iter().all(|name| env::var_os(name).is_some());
        let lack = || {
            anyhow!(
                "the ServiceAccount {account} has no cloud identity: its Pods do not get {}",
                identities[0].join(" and ")
            )
        };
        identities.iter().any(is_given).then_some(true).ok_or_else(lack)
    }

    fn options(&self) -> ClientOptions {
        ClientOptions::new().with_allow_http(
            self.store.endpoint.as_ref().is_some_and(|url| url.starts_with("http://")),
        )
    }

    fn connector(&self) -> Result<Connector> {
        Connector::new(self.secrets.find("ca.crt").as_deref(), self.silence)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_virtual_host_has_the_buckets_name_once() {
        for (virtual_host, endpoint, wanted) in [
            (true, "https://oss.example.com/", "https://b.oss.example.com"),
            (true, "https://b.oss.example.com", "https://b.oss.example.com"),
            (false, "http://oss.example.com:9000", "http://oss.example.com:9000"),
        ] {
            let store =
                &Store { virtual_host, endpoint: Some(endpoint.into()), ..Store::default() };
            let bucket = Bucket {
                store,
                name: "b",
                secrets: &Secrets::new("".as_ref()),
                silence: Duration::ZERO,
            };
            assert_eq!(bucket.s3_endpoint().unwrap().unwrap(), wanted);
        }
    }
}
