//! More clusters than the lab could run: the real controllers and a real API server on loopback, with
//! stand-ins for the nodes and the members. It needs neither root nor a lab.

mod etcd;
mod kubelet;
mod plane;
mod wire;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_core::{EtcdCluster, Ledger, condition};
use serde_json::json;
use xtask::process::in_parallel;

pub use self::plane::{Plane, Requests};
use self::{etcd::StandIns, kubelet::Kubelet};
use crate::api::{CLAIMS, CLUSTERS, PODS};
use crate::{Cluster, patiently, until_every};

pub struct Fleet {
    kubelet: Kubelet,
    members: StandIns,
    pub plane: Plane,
}

fn name(number: usize) -> String {
    format!("c{number}")
}

impl Fleet {
    /// Runs `story` against the controllers in `programs`, which start with room for `open_files`.
    pub fn run<T>(
        programs: &Path,
        open_files: usize,
        story: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let plane = Plane::start(programs, open_files)?;
        let members = StandIns::listen(plane.address)?;
        let kubelet = Kubelet::start(&plane.api, plane.address, members.world())?;
        let fleet = Self { kubelet, members, plane };
        let outcome = story(&fleet).inspect_err(|_| fleet.plane.print_logs());
        fleet.kubelet.finish().and(outcome)
    }

    /// Creates so many clusters of three, numbered from 0, and waits until each has been ready.
    pub fn found(&self, count: usize) -> Result<()> {
        let api = &self.plane.api;
        in_parallel(&[0, 1], |lane| {
            (*lane..count).step_by(2).try_for_each(|number| {
                api.create(CLUSTERS, &Cluster::manifest(&name(number), json!({}))).map(drop)
            })
        })?;
        (0..count).try_for_each(|number| patiently("", || self.is_ready(number)))
    }

    fn ledger(&self, number: usize) -> Result<Ledger> {
        let cluster: EtcdCluster =
            serde_json::from_value(self.plane.api.get(CLUSTERS, &name(number))?)?;
        Ok(cluster.status.context("it has no status")?.ledger)
    }

    pub fn is_ready(&self, number: usize) -> Result<()> {
        let conditions = self.ledger(number)?.conditions;
        let is_ready = condition::holds(&conditions, condition::READY) == Some(true);
        ensure!(
            is_ready,
            "{} has {:?}",
            name(number),
            condition::find(&conditions, condition::READY)
        );
        Ok(())
    }

    fn is_unreachable(&self, number: usize) -> Result<()> {
        let conditions = self.ledger(number)?.conditions;
        let available = condition::find(&conditions, condition::AVAILABLE);
        ensure!(
            available.is_some_and(|it| it.reason == "Unreachable"),
            "{} has {available:?}",
            name(number)
        );
        Ok(())
    }

    /// Has the members of these clusters answer nothing, and waits until status says so. Their Pods stay ready.
    pub fn silence(&self, mut numbers: std::ops::Range<usize>) -> Result<()> {
        numbers.clone().for_each(|number| self.members.world().silence(&name(number)));
        numbers.try_for_each(|number| patiently("", || self.is_unreachable(number)))
    }

    /// Deletes a follower's volume claim and Pod, and waits until another member votes in its place.
    pub fn repair(&self, number: usize) -> Result<()> {
        let lost = self.ledger(number)?.members.into_iter().find(|it| it.is_voter() && !it.leader);
        let lost = lost.context("it has no follower")?.name;
        self.members.world().stop(&lost);
        self.plane.api.delete(CLAIMS, &lost)?;
        self.plane.api.delete(PODS, &lost)?;
        until_every(Duration::from_millis(20), "", || {
            let members = self.ledger(number)?.members;
            let voters = members.iter().filter(|it| it.is_voter() && it.name != lost);
            ensure!(voters.count() == 3, "it has {members:?}");
            Ok(())
        })
    }
}
