//! A real kube-apiserver on the cluster `demo`, and a client that keeps writing through it.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use xtask::apiserver;

use crate::api::{Api, CONFIG_MAPS, PODS, unless};
use crate::{Background, Scenario, manual};

pub struct HostedServer {
    pub kubeconfig: PathBuf,
    /// The namespace of its Pod.
    home: Api,
    api: Api,
    client: Background,
    stored: Receiver<String>,
}

impl HostedServer {
    pub fn start(s: &Scenario) -> Result<Self> {
        Self::of(s.api.clone(), apiserver::start(&s.lab, s.namespace())?)
    }

    /// As the manual says for the EtcdUser `apiserver`, in another namespace than the cluster's.
    pub fn start_as_user(s: &Scenario, home: &Api) -> Result<Self> {
        let flags =
            manual::blocks("docs/hosted.md", "text")?.remove(0).replace("team-a", home.namespace());
        let flags = String::from_iter(flags.lines().map(|flag| format!("        - {flag}\n")));
        let kubeconfig = apiserver::start_edited(&s.lab, home.namespace(), |example| {
            let others = example.lines().filter(|line| !line.contains("--etcd-"));
            String::from_iter(others.map(|line| format!("{line}\n")))
                .replace("- kube-apiserver\n", &format!("- kube-apiserver\n{flags}"))
                .replace(
                    "configMapKeyRef: {name: demo-endpoints, key: etcd-servers}",
                    "secretKeyRef: {name: apiserver-etcd, key: endpoints}",
                )
                .replace("secretName: demo-client-tls", "secretName: apiserver-etcd")
        })?;
        Self::of(home.clone(), kubeconfig)
    }

    fn of(home: Api, kubeconfig: PathBuf) -> Result<Self> {
        let api = Api::connect(&kubeconfig, "default")?;
        let (sender, stored) = mpsc::channel();
        let (writer, mut count) = (api.clone(), 0);
        let pod = home.get(PODS, apiserver::NAME)?;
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
        Ok(Self { kubeconfig, home, api, client, stored })
    }

    /// Stops the client. The server must have run and answered throughout, and have all that it took.
    /// Returns the key in etcd of one such object.
    pub fn verify(self) -> Result<String> {
        self.client.finish()?;
        let (names, found): (Vec<_>, _) =
            (self.stored.iter().collect(), self.api.names(CONFIG_MAPS, "")?);
        let lost: Vec<_> = names.iter().filter(|name| !found.contains(name)).collect();
        ensure!(!names.is_empty() && lost.is_empty(), "of {} it lost {lost:?}", names.len());
        let pod = self.home.get(PODS, apiserver::NAME)?;
        ensure!(pod["status"]["containerStatuses"][0]["restartCount"] == 0, "it has restarted");
        Ok(format!("/registry/configmaps/default/{}", names[0]))
    }

    /// Verifies it, and deletes its Pod. The next one loads its files again.
    pub fn stop(self) -> Result<()> {
        let home = self.home.clone();
        self.verify()?;
        home.delete(PODS, apiserver::NAME)?;
        home.gone(PODS, apiserver::NAME)
    }
}
