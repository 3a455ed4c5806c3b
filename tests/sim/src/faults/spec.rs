//! A person edits the spec.

use quorate_core::{EtcdClusterSpec, LeaderRequest, Medium, Requests, Version};

use crate::{scheduler::MISSING_CLASS, site::Setting, world::World};

impl World {
    pub fn edit_spec(&mut self, change: impl FnOnce(&mut EtcdClusterSpec)) -> Option<()> {
        let mut spec = self.api.cluster.spec.clone();
        change(&mut spec);
        (spec != self.api.cluster.spec).then(|| {
            let (args, class) = (&spec.etcd.extra_args, &spec.storage.storage_class_name);
            let (replicas, image, selector) =
                (spec.replicas, &spec.image, &spec.pod_template.node_selector);
            note!(
                self,
                "      spec: {replicas} {args:?} {image:?} {selector:?} {class:?} paused {}",
                spec.paused
            );
            self.edit_cluster(|cluster| {
                cluster.spec = spec;
                cluster.metadata.generation = cluster.metadata.generation.map(|it| it + 1);
            });
        })
    }

    pub(super) fn edit_config(&mut self) -> Option<()> {
        let flag = self.dice.one_of([None, Some("--a"), Some("--b")]);
        self.edit_spec(|spec| {
            mend(spec);
            spec.etcd.extra_args = flag.into_iter().map(str::to_owned).collect();
        })
    }

    pub(super) fn break_config(&mut self) -> Option<()> {
        let way = if self.is_static() { self.dice.one_of([0, 3]) } else { self.dice.within(0..5) };
        self.edit_spec(|spec| match way {
            0 => spec.image = Some("missing".to_owned()),
            1 => spec.pod_template.node_selector = [("no".to_owned(), "node".to_owned())].into(),
            2 if spec.storage.medium == Medium::Disk => {
                spec.storage.storage_class_name = Some(MISSING_CLASS.to_owned());
            }
            4 => spec.pod_template.metadata.labels = [("no".to_owned(), "a b".to_owned())].into(),
            _ => spec.etcd.extra_args = vec!["--bad".to_owned()],
        })
    }

    pub(super) fn upgrade(&mut self) -> Option<()> {
        self.edit_spec(|spec| spec.version = Version::new(6, spec.version.patch + 1))
    }

    pub(super) fn edit_class(&mut self) -> Option<()> {
        let class = self.dice.one_of([None, Some("standard"), Some("fast")]).map(str::to_owned);
        self.on_claims()?;
        self.on_disk()?;
        self.edit_spec(|spec| spec.storage.storage_class_name = class)
    }

    pub(super) fn on_claims(&self) -> Option<()> {
        (!self.is_static()).then_some(())
    }

    pub(super) fn on_disk(&self) -> Option<()> {
        (self.api.cluster.spec.storage.medium == Medium::Disk).then_some(())
    }

    pub(super) fn scale(&mut self) -> Option<()> {
        let replicas = self.dice.one_of([1, 2, 3, 3, 3, 4, 5, 5]);
        self.edit_spec(|spec| spec.replicas = replicas)
    }

    pub(super) fn hibernate(&mut self) -> Option<()> {
        let (replicas, duration) = (self.api.cluster.spec.replicas, self.duration());
        self.on_claims()?;
        self.on_disk()?;
        self.edit_spec(|spec| spec.replicas = 0)?;
        if self.dice.percent(85) {
            self.after(duration, move |world| _ = world.edit_spec(|spec| spec.replicas = replicas));
        }
        Some(())
    }

    pub(super) fn pause(&mut self) -> Option<()> {
        let duration = self.duration();
        self.after(duration, |world| _ = world.edit_spec(|spec| spec.paused = false));
        self.edit_spec(|spec| spec.paused = true)
    }

    pub(super) fn downgrade(&mut self) -> Option<()> {
        self.on_disk()
            .filter(|()| matches!(self.site.setting, Setting::Pods | Setting::StaticPods))?;
        self.edit_spec(|spec| spec.version = Version::new(5, 36))
    }

    pub(super) fn request_move(&mut self) -> Option<()> {
        let members = self.api.ledger().members.clone();
        let from = members.iter().find(|it| it.leader)?.name.clone();
        let names: Vec<_> = members.into_iter().map(|it| Some(it.name)).chain([None]).collect();
        let to = names[self.dice.within(0..names.len() as u64) as usize].clone();
        let id = self.unique().to_string();
        self.edit_spec(|spec| spec.requests.move_leader = Some(LeaderRequest { id, from, to }))
    }

    /// Beside old members, these wait until the join is complete.
    pub(super) fn request(
        &mut self,
        which: fn(&mut Requests) -> &mut Option<String>,
    ) -> Option<()> {
        let text = self.unique().to_string();
        self.site.old.is_empty().then_some(())?;
        self.edit_spec(|spec| *which(&mut spec.requests) = Some(text))
    }
}

/// Undoes each kind of bad configuration.
pub fn mend(spec: &mut EtcdClusterSpec) {
    spec.image = None;
    spec.pod_template.node_selector.clear();
    spec.pod_template.metadata.labels.clear();
    spec.etcd.extra_args.retain(|flag| flag != "--bad");
    spec.storage.storage_class_name.take_if(|class| class == MISSING_CLASS);
}
