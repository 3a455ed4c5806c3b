//! A controller's stores, which behave as those of `quorate-runtime` do.

use std::rc::Rc;

use crate::{
    Millis,
    api::{Objects, put},
    dice::Dice,
    world::{Actor, World},
};

/// Each kind has its own watch, so each lags by itself. The reply to a call shows at once, until a
/// list that began before the call ends: the store then goes back to what that list had.
pub struct Cache {
    /// What the watches have delivered.
    watched: Objects,
    /// That, and the replies since.
    seen: Objects,
    /// For the cluster, members, Pods and claims.
    pub frozen_until: [Millis; 4],
}

/// The object in the reply to a write or a live read.
#[derive(Clone, Copy)]
pub enum Object<'a> {
    Cluster,
    Member(&'a str),
    Pod(&'a str),
    Claim(&'a str),
}

impl Objects {
    pub fn copy(&mut self, object: Object<'_>, live: &Self) {
        match object {
            Object::Cluster => self.cluster = live.cluster.clone(),
            Object::Member(name) => put(&mut self.members, name, live.members.get(name).cloned()),
            Object::Pod(name) => put(&mut self.pods, name, live.pods.get(name).cloned()),
            Object::Claim(name) => put(&mut self.claims, name, live.claims.get(name).cloned()),
        }
    }
}

impl Cache {
    pub fn new(live: &Objects) -> Self {
        Self { watched: live.clone(), seen: live.clone(), frozen_until: [0; 4] }
    }

    /// Returns when to try again, if it is still behind.
    fn refresh(&mut self, live: &Objects, now: Millis, dice: &mut Dice) -> Option<Millis> {
        fn follow<T>(
            views: [&mut Rc<T>; 2],
            live: &Rc<T>,
            until: Millis,
            now: Millis,
        ) -> Option<Millis> {
            let [watched, seen] = views;
            if now >= until {
                (*watched, *seen) = (live.clone(), live.clone());
            }
            (!Rc::ptr_eq(seen, live)).then_some(until)
        }
        if dice.percent(15) {
            let until = &mut self.frozen_until[dice.within(0..4) as usize];
            *until = (*until).max(now + dice.within(1..100));
        }
        let Self { watched, seen, frozen_until: until } = self;
        let behind = [
            follow([&mut watched.cluster, &mut seen.cluster], &live.cluster, until[0], now),
            follow([&mut watched.members, &mut seen.members], &live.members, until[1], now),
            follow([&mut watched.pods, &mut seen.pods], &live.pods, until[2], now),
            follow([&mut watched.claims, &mut seen.claims], &live.claims, until[3], now),
        ];
        behind.into_iter().flatten().min()
    }
}

impl World {
    pub fn read_cache(&mut self, actor: Actor) -> Objects {
        let cache = &mut self.caches[actor as usize];
        if self.dice.percent(self.weather.relists) {
            cache.seen = cache.watched.clone();
        }
        let behind_until = cache.refresh(&self.api, self.now, &mut self.dice);
        let seen = cache.seen.clone();
        if let Some(time) = behind_until {
            self.wake_at(actor, time);
        }
        seen
    }

    pub fn cache_reply(&mut self, actor: Actor, object: Object<'_>) {
        self.caches[actor as usize].seen.copy(object, &self.api);
    }

    /// Asks the API server for a member and all that goes with it. An answer that there is no such
    /// object leaves the store as it is.
    pub fn read_live(&mut self, actor: Actor, name: &str) -> Objects {
        let live = self.api.clone();
        let found = [
            live.has_cluster().then_some(Object::Cluster),
            live.members.get(name).map(|_| Object::Member(name)),
            live.pods.get(name).map(|_| Object::Pod(name)),
            live.claims.get(name).map(|_| Object::Claim(name)),
        ];
        found.into_iter().flatten().for_each(|object| self.cache_reply(actor, object));
        live
    }
}
