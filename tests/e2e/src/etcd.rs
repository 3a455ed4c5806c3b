//! A connection to etcd. It shares no code with the controllers, whose work it checks.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use etcd_client::{Certificate, Client, ConnectOptions, GetOptions, Identity, TlsOptions};
use k8s_openapi::api::core::v1::Secret;
use quorate_core::names::{CLIENT_PORT, secret_key};

use crate::api::{Api, SECRETS};
use crate::waiting::within;

const TIMEOUT: Duration = Duration::from_secs(3);

/// A key, its value and its version.
pub type Entry = (Vec<u8>, Vec<u8>, i64);

/// Certificates and a key, in PEM.
#[derive(Clone)]
pub struct Credentials {
    pub ca: Vec<u8>,
    /// The client's certificate and key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

impl Credentials {
    pub fn from_secret(api: &Api, name: &str) -> Result<Self> {
        Self::from_keys(api, name, [secret_key::CA, secret_key::CERT, secret_key::KEY])
    }

    /// Reads the CA, the certificate and the key from these keys of a Secret.
    pub fn from_keys(api: &Api, name: &str, keys: [&str; 3]) -> Result<Self> {
        let secret: Secret = serde_json::from_value(api.get(SECRETS, name)?)?;
        let data = secret.data.unwrap_or_default();
        let [ca, certificate, key] = keys.map(|key| {
            data.get(key).map(|it| it.0.clone()).with_context(|| format!("{name} has no {key}"))
        });
        Ok(Self { ca: ca?, identity: Some((certificate?, key?)) })
    }
}

/// An entry of etcd's member list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub id: u64,
    pub url: String,
    pub is_learner: bool,
}

pub struct Etcd(Client);

impl Etcd {
    /// The connection is made by the first call. The server must prove that it is `name`.
    pub fn dial(address: &str, name: &str, credentials: &Credentials) -> Result<Self> {
        Self::dial_url(&quorate_core::names::url(address, CLIENT_PORT), name, credentials)
    }

    pub fn dial_url(url: &str, name: &str, credentials: &Credentials) -> Result<Self> {
        let ca = Certificate::from_pem(&credentials.ca);
        let mut tls = TlsOptions::new().domain_name(name).ca_certificate(ca);
        if let Some((certificate, key)) = &credentials.identity {
            tls = tls.identity(Identity::from_pem(certificate, key));
        }
        let options = ConnectOptions::new().with_tls(tls).with_connect_timeout(TIMEOUT);
        within(TIMEOUT, Client::connect([url], Some(options))).map(Self)
    }

    /// Makes any call, with a deadline.
    pub fn call<T>(
        &mut self,
        call: impl AsyncFnOnce(&mut Client) -> Result<T, etcd_client::Error>,
    ) -> Result<T> {
        within(TIMEOUT, call(&mut self.0))
    }

    /// Opens a watch, and returns a check that fails for as long as it stays open.
    pub fn watch(&mut self, key: &str) -> Result<impl FnMut() -> Result<()> + use<>> {
        let mut stream = within(TIMEOUT, self.0.watch(key, None))?;
        Ok(move || {
            let ended = within(TIMEOUT, async {
                anyhow::Ok(!matches!(stream.message().await, Ok(Some(_))))
            });
            anyhow::ensure!(ended?, "it is open");
            Ok(())
        })
    }

    /// Returns the revision of the write.
    pub fn put(&mut self, key: &str, value: &str) -> Result<i64> {
        let response = within(TIMEOUT, self.0.put(key, value, None))?;
        Ok(response.header().context("no header")?.revision())
    }

    /// Compacts, and waits until the member has freed the pages.
    pub fn drop_history(&mut self) -> Result<()> {
        let revision = self.put("ballast", "")?;
        let physical = etcd_client::CompactionOptions::new().with_physical();
        within(TIMEOUT * 20, self.0.compact(revision, Some(physical))).map(drop)
    }

    /// The size of the member's own file.
    pub fn db_size(&mut self) -> Result<i64> {
        Ok(self.call(async |it| it.status().await)?.db_size())
    }

    pub fn defragment(&mut self) -> Result<()> {
        within(TIMEOUT * 60, self.0.defragment()).map(drop)
    }

    /// A linearizable read.
    pub fn get(&mut self, key: &str) -> Result<Option<String>> {
        self.read(key, GetOptions::new())
    }

    /// A read of the member's own data, which needs no quorum.
    pub fn get_local(&mut self, key: &str) -> Result<Option<String>> {
        self.read(key, GetOptions::new().with_serializable())
    }

    fn read(&mut self, key: &str, options: GetOptions) -> Result<Option<String>> {
        let response = within(TIMEOUT, self.0.get(key, Some(options)))?;
        Ok(response.kvs().first().map(|it| String::from_utf8_lossy(it.value()).into_owned()))
    }

    /// The value and the revision of each key with this prefix, by a linearizable read.
    pub fn get_all(&mut self, prefix: &str) -> Result<HashMap<String, (String, i64)>> {
        let response = within(TIMEOUT, self.0.get(prefix, Some(GetOptions::new().with_prefix())))?;
        let entries = response.kvs().iter().map(|entry| {
            let value = entry.value_str()?.to_owned();
            Ok((entry.key_str()?.to_owned(), (value, entry.mod_revision())))
        });
        entries.collect()
    }

    /// Every entry, at a revision or with 0 now.
    pub fn entries_at(&mut self, revision: i64) -> Result<Vec<Entry>> {
        let options = GetOptions::new().with_all_keys().with_revision(revision);
        let mut kv = self.0.kv_client().max_decoding_message_size(usize::MAX);
        let response = within(TIMEOUT, kv.get("", Some(options)))?;
        Ok(response
            .kvs()
            .iter()
            .map(|it| (it.key().into(), it.value().into(), it.version()))
            .collect())
    }

    /// The member list, after a linearizable read has brought the member up to date.
    pub fn members(&mut self) -> Result<Vec<Listed>> {
        self.get("any")?;
        let response = within(TIMEOUT, self.0.member_list())?;
        let listed = response.members().iter().map(|member| Listed {
            id: member.id(),
            url: member.peer_urls().join(","),
            is_learner: member.is_learner(),
        });
        Ok(listed.collect())
    }
}
