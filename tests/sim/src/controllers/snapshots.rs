//! snapshot-manager's own choice of a job, of a status and of the last snapshot, around a model of
//! the schedule, the mover and the store.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_core::{
    Backup, BackupStatus, ClusterId, EtcdSnapshot, EtcdSnapshotSpec, EtcdSnapshotStatus, Period,
    Restore, Retention, Store, Stored, names,
};
use quorate_snapshot_manager::{Lineage, MoverState, Scene, before_upgrade, may_try};
use quorate_workload::{
    catalog::{self, Entry, Pruning, Series},
    mover::{Save, Saved},
};

use crate::{
    Millis,
    etcd::Image,
    site::Setting,
    world::{Actor, NAMESPACE, World},
};

const ME: Actor = Actor::Snapshots;
const RETRY: Millis = 5000;

#[derive(Default)]
pub struct Backups {
    /// The store, by file name.
    pub files: BTreeMap<String, File>,
    /// The EtcdSnapshots, the oldest first.
    pub snapshots: Vec<Arc<EtcdSnapshot>>,
    /// The name and the state of the one Pod of snapshot-mover.
    mover: Option<(String, MoverState)>,
}

#[derive(Clone)]
pub struct File {
    pub image: Image,
    /// The life of the cluster that wrote it, if that was for its schedule.
    pub scheduled_by: Option<String>,
}

fn store() -> Store {
    Store { url: "s3://bucket".to_owned(), ..Default::default() }
}

impl World {
    /// Some clusters have a store, and some begin from a file in it.
    pub fn set_up_backups(&mut self) {
        let retention = Retention { count: self.dice.one_of([1, 2]), age: None };
        if self.site.old.is_empty() && self.dice.percent(25) {
            let backup = Backup { store: store(), retention, ..Backup::default() };
            self.edit_cluster(|cluster| cluster.spec.backup = Some(backup));
        }
        let is_new = matches!(self.site.setting, Setting::Pods | Setting::StaticPods);
        if is_new && self.dice.percent(8) {
            let (file, minor) = ("seed.db".to_owned(), self.api.cluster.spec.version.minor);
            let image = Image { cluster_id: ClusterId(1), revision: 7, minor };
            self.backups.files.insert(file.clone(), File { image, scheduled_by: None });
            self.witness.recovery.seed = Some(image);
            let restore = Restore { store: Some(store()), file: Some(file), ..Restore::default() };
            self.edit_cluster(|cluster| cluster.spec.bootstrap.restore = Some(restore));
        }
    }

    pub fn last_snapshot(&self) -> Option<&String> {
        Some(&self.api.cluster.backup()?.last.as_ref()?.file)
    }

    pub fn has_snapshot_beyond(&self, minor: u16) -> bool {
        self.backups.files.values().any(|file| file.image.minor > minor)
    }

    /// The schedule or a person asks for one.
    pub fn ask_for_snapshot(&mut self) -> Option<()> {
        self.api.cluster.spec.backup.as_ref()?;
        let (name, scheduled) = (format!("s{}", self.unique()), self.dice.percent(80));
        self.create_snapshot(&name, scheduled);
        Some(())
    }

    fn create_snapshot(&mut self, name: &str, scheduled: bool) {
        let mut snapshot = EtcdSnapshot::new(name, EtcdSnapshotSpec { cluster: "c".to_owned() });
        snapshot.metadata.uid = Some(self.unique().to_string());
        snapshot.status = Some(EtcdSnapshotStatus { scheduled, ..EtcdSnapshotStatus::default() });
        self.backups.snapshots.push(Arc::new(snapshot));
        self.wake(ME);
    }

    pub fn run_snapshot_manager(&mut self) {
        self.keep_snapshots();
    }

    fn keep_snapshots(&mut self) -> Option<()> {
        let cluster = self.read_cache(ME).cluster;
        cluster.metadata.deletion_timestamp.is_none().then_some(())?;
        let (now, lineage) =
            (self.timestamp(self.now), Lineage::of(&cluster, &self.backups.snapshots));
        let scene = Scene {
            listed: None,
            name: "c",
            cluster: Some(&cluster),
            lineage: lineage.as_ref(),
            turn: None,
            now,
        };
        if let Some(index) = self.backups.snapshots.iter().position(|it| it.stored().is_none()) {
            self.take_snapshot(scene, index)?;
        }

        let (was, snapshots) =
            (cluster.backup().cloned().unwrap_or_default(), &self.backups.snapshots);
        let last = match &lineage {
            Some(lineage) => lineage.last(was.last.as_ref(), snapshots, now),
            None => was.last.clone(),
        };
        let wanted = before_upgrade(&cluster);
        let found = snapshots.iter().find(|snapshot| snapshot.metadata.name == wanted);
        let is_stored = found.is_some_and(|snapshot| snapshot.stored().is_some());
        let before_generation = cluster.metadata.generation.filter(|_| is_stored);
        if let Some(name) = wanted.filter(|_| found.is_none() && scene.job(0).is_ok()) {
            self.create_snapshot(&name, false);
        }
        let status = BackupStatus { last, before_generation, ..BackupStatus::default() };
        (status != was).then(|| self.report(ME, &cluster, |all| all.backup = Some(status)))?
    }

    fn take_snapshot(&mut self, scene: Scene<'_>, index: usize) -> Option<()> {
        let snapshot = self.backups.snapshots[index].clone();
        let Some((pod, state)) = &self.backups.mover else {
            if !may_try(&snapshot, scene.now) {
                self.wake_at(ME, self.now + RETRY);
            } else if let Ok(job) = scene.job(snapshot.failure().map_or(0, |it| it.count)) {
                let retention = scene.cluster?.spec.backup.as_ref()?.retention;
                let pruning = Some(Pruning { retention, interval: Period::seconds(60) });
                let pruning = pruning.filter(|_| snapshot.status.iter().any(|it| it.scheduled));
                self.start_mover(Save { pruning, ..job });
            }
            return Some(());
        };
        if matches!(state, MoverState::Working(_)) {
            return Some(());
        }
        let (status, _) = scene.status(&snapshot, Some((pod, state)), None);
        self.attempt(ME, |world| {
            let Backups { files, snapshots, mover } = &mut world.backups;
            Arc::make_mut(&mut snapshots[index]).status = Some(status);
            snapshots
                .retain(|it| it.stored().is_none_or(|stored| files.contains_key(&stored.file)));
            *mover = None;
            world.wake(ME);
            Some(())
        })
    }

    fn start_mover(&mut self, job: Save) {
        let (pod, delay) = (self.unique().to_string(), self.dice.within(1..1500));
        self.backups.mover = Some((pod.clone(), MoverState::Working(None)));
        self.after(delay, move |world| {
            let answer = world.save(job).and_then(|saved| serde_json::to_string(&saved).ok());
            let failure = || MoverState::Failed("the member does not serve".to_owned());
            world.backups.mover = Some((pod, answer.map_or_else(failure, MoverState::Succeeded)));
            world.wake(ME);
        });
    }

    /// What snapshot-mover does.
    fn save(&mut self, job: Save) -> Option<Saved> {
        let url = |name: &str| match self.site.homes.get(name) {
            Some(home) => home.endpoint().client_url(),
            None => names::client_url(name, NAMESPACE),
        };
        let member = self.etcd.servers.keys().find(|name| url(name) == job.member)?;
        self.etcd.serves(member)?;
        let image = self.etcd.image(self.etcd.store_of(member)?);
        job.cluster_id.is_none_or(|id| id == image.cluster_id).then_some(())?;
        let is_rolled_back = image.revision < job.reached;
        let writer = if is_rolled_back { catalog::successor(&job.writer) } else { job.writer };
        let series =
            Some(Series { writer, is_scheduled: job.pruning.is_some(), is_encrypted: false });
        let taken_at = self.timestamp(self.now / 1000 * 1000);
        let entry = Entry { revision: image.revision, taken_at, prefix: job.prefix, series };
        let file = File { image, scheduled_by: job.pruning.map(|_| entry.prefix.clone()) };
        note!(self, "snapshot-mover stores {}", entry.file());
        self.count("outcome", "a snapshot is stored");
        self.backups.files.insert(entry.file(), file.clone());

        let names: Vec<_> = self.backups.files.keys().cloned().collect();
        let (expired, oldest) = job.pruning.map(|it| catalog::expired(&names, &entry, it)).unzip();
        for name in expired.iter().flatten() {
            self.check_pruning(name, &file);
            self.backups.files.remove(name);
        }
        let stored = Stored {
            store: job.store,
            file: entry.file(),
            revision: image.revision,
            size: 0,
            sha256: String::new(),
            version: None,
            taken_at: Time(taken_at),
        };
        Some(Saved { stored, oldest: Ok(oldest) })
    }
}
