//! A writer that goes through the lab's own API servers, and remembers what they acknowledged.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use etcd_client::GetOptions;
use quorate_core::{Endpoint, names};
use serde_json::json;
use xtask::lab::API_PORT;

use super::StaticCluster;
use crate::api::{Api, CONFIG_MAPS, text};
use crate::waiting::lock;
use crate::writer::same_hashes;
use crate::{Background, Scenario, until};

const PAUSE: Duration = Duration::from_millis(250);
/// How long one server has, before the next is tried.
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Default)]
struct Log {
    /// The name and the revision of each ConfigMap that was acknowledged.
    acknowledged: Vec<(String, i64)>,
    /// What the servers said, each time that none of them took a write.
    outages: Vec<String>,
    latest: Option<Instant>,
    longest_gap: Duration,
}

pub struct ApiWriter {
    namespace: String,
    log: Arc<Mutex<Log>>,
    thread: Background,
}

impl ApiWriter {
    /// Creates ConfigMaps through one API server until that fails, and then through the next.
    pub fn start(s: &Scenario) -> Result<Self> {
        let mut servers = Vec::new();
        for host in s.api_hosts()? {
            let url = names::url(&host.address().to_string(), API_PORT).parse()?;
            let api =
                Api::connect_with(&s.lab.kubeconfig(), s.namespace(), |it| it.cluster_url = url)?;
            servers.push(api.with_timeout(PATIENCE));
        }
        let log = Arc::<Mutex<Log>>::default();
        let (shared, mut count) = (Arc::clone(&log), 0);
        let thread = Background::repeat(PAUSE, move || {
            let mut errors = Vec::new();
            for _ in 0..servers.len() {
                count += 1;
                let name = format!("write-{count}");
                match servers[0].create(CONFIG_MAPS, &json!({"metadata": {"name": name}})) {
                    Ok(stored) => {
                        let revision = text(&stored, "/metadata/resourceVersion")?.parse()?;
                        lock(&shared).acknowledge(name, revision);
                        return Ok(());
                    }
                    Err(error) => errors.push(format!("{error:#}")),
                }
                servers.rotate_left(1);
            }
            lock(&shared).outages.push(errors.join("; "));
            Ok(())
        });
        let writer = Self { namespace: s.namespace().to_owned(), log, thread };
        writer.progresses()?;
        Ok(writer)
    }

    /// Waits until another write has been acknowledged.
    pub fn progresses(&self) -> Result<()> {
        let asked = Some(Instant::now());
        until("writes to succeed", || {
            let log = lock(&self.log);
            ensure!(log.latest > asked, "{:?}", log.outages.last());
            Ok(())
        })
    }

    /// Fails if there was a write that no API server took.
    pub fn always_found_a_server(&self) -> Result<()> {
        let outages = &lock(&self.log).outages;
        ensure!(outages.is_empty(), "no API server took {} writes: {}", outages.len(), outages[0]);
        Ok(())
    }

    /// Stops, and checks that each of `voters` has every acknowledged write and the same hash.
    pub fn verify(self, cluster: &StaticCluster, voters: &[Endpoint]) -> Result<()> {
        self.progresses()?;
        self.thread.finish()?;
        let log = lock(&self.log);
        let (count, outages, gap) = (log.acknowledged.len(), log.outages.len(), log.longest_gap);
        eprintln!("{count} writes acknowledged, {outages} found no server, longest gap {gap:.2?}");
        ensure!(!voters.is_empty(), "it has no voters");
        let prefix = format!("/registry/configmaps/{}/", self.namespace);
        for voter in voters {
            let what = format!("the keys on {}", voter.host);
            let revisions = until(&what, || revisions(cluster, voter, &prefix))?;
            for (name, revision) in &log.acknowledged {
                let found = revisions.get(&format!("{prefix}{name}"));
                let host = &voter.host;
                ensure!(found == Some(revision), "{name} had {revision}, but {found:?} on {host}");
            }
        }
        let revision = log.acknowledged.last().context("nothing was written")?.1;
        same_hashes(voters, |voter| cluster.dial_at(voter), revision)
    }
}

impl Log {
    fn acknowledge(&mut self, name: String, revision: i64) {
        if let Some(before) = self.latest.replace(Instant::now()) {
            self.longest_gap = self.longest_gap.max(before.elapsed());
        }
        self.acknowledged.push((name, revision));
    }
}

fn revisions(
    cluster: &StaticCluster,
    voter: &Endpoint,
    prefix: &str,
) -> Result<HashMap<String, i64>> {
    let options = GetOptions::new().with_prefix().with_keys_only();
    let response = cluster.dial_at(voter)?.call(async |it| it.get(prefix, Some(options)).await)?;
    response.kvs().iter().map(|it| Ok((it.key_str()?.to_owned(), it.mod_revision()))).collect()
}
