//! New clusters take turns. Founded all at once, a fleet would hold up every repair, and run into its
//! own deadline for founders.

use std::time::{Duration, Instant};

use quorate_runtime::Key;

const AT_ONCE: usize = 32;
/// One that takes longer is stuck, and gives up its place.
const TURN: Duration = Duration::from_secs(60);

/// In the order of their arrival, each with the start of its turn.
#[derive(Default)]
pub(crate) struct Newcomers(Vec<(Key, Option<Instant>)>);

impl Newcomers {
    /// How long `key` should wait before it asks again, unless it may begin.
    pub fn wait(&mut self, key: &Key, now: Instant) -> Option<Duration> {
        self.0.retain(|(_, since)| since.is_none_or(|since| now < since + TURN));
        let place = self.0.iter().position(|(it, _)| it == key).unwrap_or_else(|| {
            self.0.push((key.clone(), None));
            self.0.len() - 1
        });
        for (_, since) in self.0.iter_mut().take(AT_ONCE) {
            since.get_or_insert(now);
        }
        (place >= AT_ONCE).then(|| Duration::from_secs((place / AT_ONCE) as u64))
    }

    pub fn forget(&mut self, key: &Key) {
        self.0.retain(|(it, _)| it != key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_begins_when_one_is_founded_or_stuck() {
        let (mut line, start) = (Newcomers::default(), Instant::now());
        let key = |number: usize| Key::new("ns", &number.to_string());
        let begun = (0..AT_ONCE + 2).filter(|it| line.wait(&key(*it), start).is_none());
        assert_eq!(begun.count(), AT_ONCE);
        line.forget(&key(0));
        assert!(line.wait(&key(AT_ONCE + 1), start).is_some());
        assert_eq!(line.wait(&key(AT_ONCE), start), None);
        assert_eq!(line.wait(&key(AT_ONCE + 1), start + TURN), None);
    }
}
