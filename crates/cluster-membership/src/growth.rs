//! How soon to look again at a database that is filling up.

use std::time::{Duration, Instant};

/// How many looks must fit into the time that is left.
const LOOKS: f64 = 8.0;
const SHORTEST: Duration = Duration::from_millis(100);
/// A burst of writes is half forgotten after this long. A compaction only seems to end one.
const HALF_LIFE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Growth {
    last: Option<(Instant, u64)>,
    /// In bytes a second.
    rate: f64,
}

impl Growth {
    /// `headroom` is what is left of the quota. `None` if the database does not grow.
    pub fn pace(&mut self, headroom: Option<u64>, now: Instant) -> Option<Duration> {
        let headroom = headroom?;
        let (then, before) = self.last.replace((now, headroom))?;
        // etcd counts its size ten times a second, so less time than that shows no rate.
        let elapsed = now.duration_since(then);
        let measured = before.saturating_sub(headroom) as f64 / elapsed.max(SHORTEST).as_secs_f64();
        self.rate = measured.max(self.rate * 0.5_f64.powf(elapsed.div_duration_f64(HALF_LIFE)));
        let pace = Duration::try_from_secs_f64(headroom as f64 / self.rate / LOOKS).ok()?;
        Some(pace.max(SHORTEST))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looks_faster_while_the_quota_runs_out_and_not_for_ever() {
        let (mut growth, start) = (Growth::default(), Instant::now());
        let mut pace = |second, megabytes: u64| {
            growth.pace(Some(megabytes * 1_000_000), start + Duration::from_secs(second))
        };
        assert_eq!([pace(0, 300), pace(5, 300)], [None, None]);
        assert_eq!(pace(10, 200), Some(Duration::from_millis(1250)));
        assert_eq!(pace(11, 10), Some(SHORTEST));
        assert!(pace(12, 200) < Some(Duration::from_secs(1)), "a compaction is no end of it");
        assert!(pace(120, 200) > Some(Duration::from_secs(60)));
    }
}
