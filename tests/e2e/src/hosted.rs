//! A real kube-apiserver on the cluster `demo`, and a client that keeps writing through it.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use xtask::apiserver;

use crate::api::{Api, CONFIG_MAPS, PODS, unless};
use crate::{Background, Scenario};

pub struct HostedServer {
    pub kubeconfig: PathBuf,
    api: Api,
    client: Background,
    stored: Receiver<String>,
}

impl HostedServer {
    pub fn start(s: &Scenario) -> Result<Self> {
        let kubeconfig = apiserver::start(&s.lab, s.namespace())?;
        let api = Api::connect(&kubeconfig, "default")?;
        let (sender, stored) = mpsc::channel();
        let (writer, mut count) = (api.clone(), 0);
        let pod = s.api.get(PODS, apiserver::NAME)?;
        let life = crate::api::text(&pod, "/metadata/uid")?;
        let client = Background::repeat(Duration::from_millis(400), move || {
            count += 1;
            let name = format!("{life}-{count}");
            let object = json!({"metadata": {"name": name}});
            // etcd drops a proposal that is in flight when its leader changes or its member stops.
            let create = || unless(409, writer.create(CONFIG_MAPS, &object));
            create().or_else(|_| create())?;
            Ok(sender.send(name)?)
        });
        Ok(Self { kubeconfig, api, client, stored })
    }

    /// Stops the client. The server must have run and answered throughout, and have all that it took.
    /// Returns the key in etcd of one such object.
    pub fn verify(self, s: &Scenario) -> Result<String> {
        self.client.finish()?;
        let (names, found): (Vec<_>, _) =
            (self.stored.iter().collect(), self.api.names(CONFIG_MAPS, "")?);
        let lost: Vec<_> = names.iter().filter(|name| !found.contains(name)).collect();
        ensure!(!names.is_empty() && lost.is_empty(), "of {} it lost {lost:?}", names.len());
        let pod = s.api.get(PODS, apiserver::NAME)?;
        ensure!(pod["status"]["containerStatuses"][0]["restartCount"] == 0, "it has restarted");
        Ok(format!("/registry/configmaps/default/{}", names[0]))
    }

    /// Has it load its files again, as a user would.
    pub fn restart(self, s: &Scenario) -> Result<Self> {
        self.verify(s)?;
        s.api.delete(PODS, apiserver::NAME)?;
        s.api.gone(PODS, apiserver::NAME)?;
        Self::start(s)
    }
}
