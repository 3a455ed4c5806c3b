//! The YAML in the docs.

use std::fs;

use anyhow::{Context, Result, ensure};
use quorate_e2e::api::{CLUSTERS, SERVICES, SNAPSHOTS, USERS};
use quorate_e2e::{Cluster, manual, scenario};
use serde_json::Value;
use xtask::cargo::root;

#[test]
fn the_api_server_accepts_every_block() -> Result<()> {
    scenario("manual", |s| {
        let mut pages = vec!["README.md".to_owned()];
        for entry in fs::read_dir(root().join("docs"))? {
            pages.push(format!("docs/{}", entry?.file_name().display()));
        }
        let mut count = 0;
        for page in pages {
            for block in manual::blocks(&page, "yaml")? {
                let mut object: Value = serde_saphyr::from_str(&block)?;
                if object["kind"].is_null() && object["controlPlane"].is_null() {
                    object = Cluster::manifest("fragment", object["spec"].take());
                }
                let kind = match object["kind"].as_str() {
                    Some("EtcdSnapshot") => SNAPSHOTS,
                    Some("EtcdUser") => USERS,
                    Some("Service") => SERVICES,
                    // These are other projects', and the suite `tenants` follows them.
                    None | Some("DataStore" | "HostedCluster" | "KubeadmControlPlane") => continue,
                    Some(_) => CLUSTERS,
                };
                object["metadata"]["namespace"] = s.namespace().into();
                s.api
                    .dry_run()
                    .create(kind, &object)
                    .with_context(|| format!("{page}:\n{block}"))?;
                count += 1;
            }
        }
        ensure!(count > 0, "the docs have no YAML");
        Ok(())
    })
}
