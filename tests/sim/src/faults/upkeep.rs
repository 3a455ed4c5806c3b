//! What befalls an etcd whose members are all well.

use crate::world::World;

impl World {
    pub(super) fn fragment(&mut self) -> Option<()> {
        self.etcd.grow(self.witness.log?, 200 << 20);
        Some(())
    }

    /// With history, which the spec lets Quorate drop.
    pub(super) fn fill_database(&mut self) -> Option<()> {
        let via = self.serving_member(1).filter(|_| self.site.old.is_empty())?;
        let quotas = self.sandboxes.values().map(|it| it.pod.config.quota().0);
        let size = if self.is_static() { 2 << 30 } else { quotas.min()? };
        let (index, id) = (self.witness.log?, self.etcd.store_of(&via)?.id);
        self.etcd.grow(index, size);
        let log = &mut self.etcd.logs[index];
        (log.in_use, log.has_history, log.no_space) = (size, true, vec![id]);
        Some(())
    }

    /// The leader does, and perhaps every member.
    pub(super) fn doubt_links(&mut self) -> Option<()> {
        let (leader, all) = (self.log()?.leader?, self.dice.percent(50));
        for server in self.etcd.servers.values_mut() {
            server.doubts_links |= all || self.etcd.stores[server.store].id == leader;
        }
        Some(())
    }
}
