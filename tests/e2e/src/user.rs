//! EtcdUsers, as their applications meet them.

use std::fmt::Debug;

use anyhow::{Context, Result, ensure};
use etcd_client::{DeleteOptions, GetOptions, Txn, TxnOp, WatchOptions};
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use crate::api::{Api, NAMESPACES, SECRETS, USERS, text};
use crate::etcd::{Credentials, Etcd};
use crate::{Cluster, Scenario, until};

#[derive(Clone)]
pub struct User {
    pub api: Api,
    pub name: String,
}

pub fn is_denied<T: Debug>(outcome: Result<T>) -> Result<()> {
    let outcome = outcome.map_err(|error| format!("{error:#}"));
    ensure!(
        outcome.as_ref().is_err_and(|error| error.contains("permission denied")),
        "it got {outcome:?}"
    );
    Ok(())
}

impl Scenario {
    /// Another namespace, whose name begins with this one's.
    pub fn team(&self, suffix: &str, labels: Value) -> Result<Api> {
        let api = self.api.in_namespace(&format!("{}-{suffix}", self.namespace()));
        api.create(NAMESPACES, &json!({"metadata": {"name": api.namespace(), "labels": labels}}))?;
        let doomed = api.clone();
        self.on_exit(move || doomed.delete(NAMESPACES, doomed.namespace()));
        Ok(api)
    }
}

impl Cluster {
    /// Makes an EtcdUser in `home` that may write under each prefix.
    pub fn user(&self, home: &Api, name: &str, prefixes: &[&str]) -> Result<User> {
        let grants = prefixes.iter().map(|it| json!({"prefix": it, "access": "ReadWrite"}));
        let cluster = json!({"name": self.name, "namespace": self.api.namespace()});
        let spec = json!({"cluster": cluster, "grants": Vec::from_iter(grants)});
        User::create(home, json!({"metadata": {"name": name}, "spec": spec}))
    }
}

impl User {
    pub fn create(home: &Api, mut object: Value) -> Result<Self> {
        (object["apiVersion"], object["kind"]) =
            (json!("etcd.quorate.dev/v1alpha1"), json!("EtcdUser"));
        object["metadata"]["namespace"] = json!(home.namespace());
        Ok(Self { api: home.clone(), name: text(&home.create(USERS, &object)?, "/metadata/name")? })
    }

    pub fn edit(&self, spec: Value) -> Result<()> {
        self.api.patch(USERS, &self.name, &json!({"spec": spec})).map(drop)
    }

    /// Waits until Ready has this reason for the present spec. Returns its message.
    pub fn is(&self, reason: &str) -> Result<String> {
        until(&format!("{} to be {reason}", self.name), || {
            let user = self.api.get(USERS, &self.name)?;
            let ready = &user["status"]["conditions"][0];
            ensure!(
                ready["reason"] == reason
                    && ready["observedGeneration"] == user["metadata"]["generation"],
                "it is {ready}"
            );
            text(ready, "/message")
        })
    }

    /// Its name in etcd.
    pub fn account(&self) -> Result<String> {
        text(&self.api.get(USERS, &self.name)?, "/status/certificate/user")
    }

    pub fn secret(&self) -> String {
        format!("{}-etcd", self.name)
    }

    pub fn read(&self, key: &str) -> Result<String> {
        let secret: Secret = serde_json::from_value(self.api.get(SECRETS, &self.secret())?)?;
        let value = secret
            .data
            .unwrap_or_default()
            .remove(key)
            .with_context(|| format!("it has no {key}"))?;
        Ok(String::from_utf8(value.0)?)
    }

    pub fn credentials(&self) -> Result<Credentials> {
        Credentials::from_secret(&self.api, &self.secret())
    }

    /// With nothing but its Secret.
    pub fn dial(&self) -> Result<Etcd> {
        let endpoints = self.read("endpoints")?;
        let url = endpoints.split(',').next().unwrap_or_default();
        let (host, _) = quorate_core::names::host_and_port(url).context("it is no URL")?;
        Etcd::dial_url(url, host, &self.credentials()?)
    }
}

impl Etcd {
    /// Checks that each way to reach the keys in a range is refused. `end` may be "\0", or "" for one key.
    pub fn cannot_reach(&mut self, key: &str, end: &str) -> Result<()> {
        let get = || Some(GetOptions::new().with_range(end));
        is_denied(self.call(async |it| it.get(key, get()).await))?;
        is_denied(
            self.call(async |it| it.delete(key, Some(DeleteOptions::new().with_range(end))).await),
        )?;
        let nested =
            Txn::new().and_then([TxnOp::txn(Txn::new().and_then([TxnOp::get(key, get())]))]);
        is_denied(self.call(async |it| it.txn(nested).await))?;
        let watch = self.call(async |it| {
            let mut stream = it.watch(key, Some(WatchOptions::new().with_range(end))).await?;
            Ok(stream.message().await?.map(|first| first.cancel_reason().to_owned()))
        });
        is_denied::<()>(
            watch.and_then(|reason| Err(anyhow::Error::msg(reason.unwrap_or_default()))),
        )
        .context("a watch")?;
        if end.is_empty() {
            is_denied(self.put(key, ""))?;
        }
        Ok(())
    }
}
