//! What a founder gets when it reads its source: a snapshot, or a survivor that is stopped or runs.

use quorate_core::{MemberConfig, Survivor};

use crate::{api::Pod, etcd::Image, world::World};

#[derive(Clone, Copy, Debug)]
pub enum Unreadable {
    /// The launcher has proof that no cluster can be made from it.
    ForGood,
    ForNow,
}

impl Pod {
    /// The survivor whose volume claim it mounts.
    pub fn mounted_survivor(&self) -> Option<&String> {
        let survivor = self.config.survivor.as_ref().filter(|_| self.has_source)?;
        (!survivor.live).then_some(&survivor.member)
    }
}

impl World {
    pub fn read_source(&self, config: &MemberConfig, node: usize) -> Result<Image, Unreadable> {
        let image = match &config.survivor {
            Some(survivor) if survivor.live => self.copy_running(survivor, node),
            Some(survivor) => {
                return self.copy_stopped(survivor).and_then(|it| runs_on(it, config));
            }
            None => {
                let file = config.seed.as_ref().and_then(|seed| seed.file.as_ref());
                file.and_then(|file| self.backups.files.get(file)).map(|file| file.image)
            }
        };
        runs_on(image.ok_or(Unreadable::ForNow)?, config)
    }

    fn copy_running(&self, survivor: &Survivor, reader: usize) -> Option<Image> {
        let nodes = [reader, self.sandboxes.get(&survivor.member)?.node];
        nodes.iter().all(|node| self.nodes[*node].reaches_peers()).then_some(())?;
        self.etcd.probe(&survivor.member)?;
        Some(self.etcd.image(self.etcd.store_of(&survivor.member)?))
    }

    fn copy_stopped(&self, survivor: &Survivor) -> Result<Image, Unreadable> {
        if self.etcd.servers.contains_key(&survivor.member) {
            return Err(Unreadable::ForNow);
        }
        let disks = if self.is_static() { &self.site.archives } else { &self.disks };
        let disk = disks.get(&survivor.member).copied().unwrap_or_default();
        let store = &self.etcd.stores[disk.store.ok_or(Unreadable::ForGood)?];
        // Whether the damage has spared its database is left to its ID, which is as good as a coin.
        let is_ruined = disk.damaged && store.id.0.is_multiple_of(2);
        if is_ruined { Err(Unreadable::ForGood) } else { Ok(self.etcd.image(store)) }
    }
}

fn runs_on(image: Image, config: &MemberConfig) -> Result<Image, Unreadable> {
    if image.minor <= config.version.minor { Ok(image) } else { Err(Unreadable::ForNow) }
}
