//! The round of a cluster of static pods, which has no Pod to label.

use anyhow::Result;
use quorate_core::{EndpointsStatus, names};
use quorate_runtime::{Failures, Key, Next, Standing};

use super::{Publisher, carry_out, look_up, taken};
use crate::manifest::Manifest;
use crate::slice::{self, Family};
use crate::{Roster, step_towards};

impl Publisher {
    pub(super) async fn publish_hosts(&self, key: &Key, manifest: &Manifest<'_>) -> Result<Next> {
        let cluster = manifest.cluster;
        let members = self.members.of(key);
        let ours = members.iter().map(|member| &**member).filter(|it| cluster.owns(&it.metadata));
        let Roster { etcd_servers, backends } = Roster::of(cluster, &ours.collect::<Vec<_>>());
        let step = |wanted, standing| step_towards(wanted, standing, cluster.spec.paused);
        let is_listed = etcd_servers.is_some();
        let mut failures = Failures::default();

        let wanted = is_listed.then_some(true);
        let live = look_up(&self.services, key, names::client_service, is_listed).await?;
        let service = manifest.service(live);
        let outside = service.outside();
        let live = look_up(&self.config_maps, key, names::endpoints_config_map, is_listed).await?;
        let map = manifest.config_map(etcd_servers.as_deref().unwrap_or_default(), &outside, live);
        failures.note(carry_out(&self.config_maps, &map, step(wanted, map.standing)).await);
        failures.note(carry_out(&self.services, &service, step(wanted, service.standing)).await);

        // Our slices would send the clients of someone else's Service to etcd.
        let backends =
            if service.standing == Standing::Foreign { Some(Vec::new()) } else { backends };
        let of_policies = self.keep_policies(key, manifest, &mut failures).await?;
        let mut problem = taken(&service).or(taken(&map)).or(of_policies);
        let mut members = Vec::new();
        for family in [Family::V4, Family::V6] {
            let wanted = backends.as_ref().map(|all| all.iter().any(|it| family.holds(it)));
            let name = |cluster: &str| family.slice_name(cluster);
            let live = look_up(&self.slices, key, name, wanted == Some(true)).await?;
            let slice = manifest.slice(family, backends.as_deref().unwrap_or_default(), live);
            failures.note(carry_out(&self.slices, &slice, step(wanted, slice.standing)).await);
            problem = problem.or(taken(&slice).filter(|_| wanted == Some(true)));
            let now = self.slices.get(&key.namespace, &name(&key.name));
            let ours = now.as_deref().filter(|slice| cluster.owns(&slice.metadata));
            members.extend(ours.into_iter().flat_map(slice::members));
        }
        members.sort();
        let slices = self.slices.of(key);
        let is_ready = |name: &String| {
            slices.iter().any(|found| slice::sends_clients_to(found, &key.name, name))
        };
        let (members, unready) = members.into_iter().partition(is_ready);

        let status = EndpointsStatus {
            etcd_servers,
            members,
            unready,
            problem: problem.or(failures.problem()),
            ..outside
        };
        self.report(cluster, &status).await?;
        failures.finish(status.problem.is_some(), Next::Done)
    }
}
