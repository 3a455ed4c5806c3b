//! Many seeds, and what happened in them.

use std::{
    collections::BTreeMap,
    fmt,
    ops::Range,
    panic,
    sync::atomic::{AtomicU64, Ordering},
    thread,
};

use crate::{Setting, controllers, ending, faults, invariants, run};

/// How much of a trace a failure shows.
const TRACE_LINES: usize = 40;
const FAILURES_LISTED: usize = 300;

/// How often each thing happened, by kind and name.
pub type Tally = BTreeMap<(&'static str, &'static str), u64>;

pub struct Failure {
    pub seed: u64,
    pub violation: String,
}

#[derive(Default)]
pub struct Summary {
    pub seeds: u64,
    pub tally: Tally,
    pub failures: Vec<Failure>,
}

pub fn run_seeds(seeds: Range<u64>, threads: usize) -> Summary {
    run_seeds_in(&[], seeds, threads)
}

/// Runs only the seeds with one of these settings, unless none is given.
pub fn run_seeds_in(settings: &[Setting], seeds: Range<u64>, threads: usize) -> Summary {
    let is_wanted = |seed: &u64| settings.is_empty() || settings.contains(&Setting::of(*seed));
    let next = AtomicU64::new(seeds.start);
    let work = || {
        let mut summary = Summary::default();
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in claimed.take_while(|seed| seeds.contains(seed)).filter(is_wanted) {
            let (tally, violation) = match panic::catch_unwind(|| run(seed, false)) {
                Ok(run) => (run.tally, run.violation),
                Err(_) => (Tally::new(), Some("a panic".to_owned())),
            };
            let failures = violation.map(|violation| Failure { seed, violation });
            summary.add(Summary { seeds: 1, tally, failures: failures.into_iter().collect() });
        }
        summary
    };
    let mut total = Summary::default();
    thread::scope(|scope| {
        for worker in (0..threads).map(|_| scope.spawn(work)).collect::<Vec<_>>() {
            total.add(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
    });
    total.failures.sort_by_key(|failure| failure.seed);
    total
}

impl Summary {
    fn add(&mut self, other: Self) {
        self.seeds += other.seeds;
        self.failures.extend(other.failures);
        for (what, count) in other.tally {
            *self.tally.entry(what).or_default() += count;
        }
    }

    /// The faults, steps, outcomes and endings that no seed reached.
    pub fn never_seen(&self) -> Vec<(&'static str, &'static str)> {
        let faults = faults::FAULTS.iter().map(|fault| fault.name).chain(controllers::MISHAPS);
        let all = (faults.map(|name| ("fault", name)))
            .chain(controllers::STEPS.map(|name| ("step", name)))
            .chain(invariants::OUTCOMES.map(|name| ("outcome", name)))
            .chain(ending::ENDINGS.map(|name| ("ending", name)));
        all.filter(|what| !self.tally.contains_key(what)).collect()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ((kind, name), count) in &self.tally {
            writeln!(f, "{count:>9}  {kind}: {name}")?;
        }
        for (kind, name) in self.never_seen() {
            writeln!(f, "    never  {kind}: {name}")?;
        }
        if let Some(Failure { seed, .. }) = self.failures.first() {
            let trace = panic::catch_unwind(|| run(*seed, true).trace).unwrap_or_default();
            writeln!(f, "\nThe end of `cargo xtask sim --seeds 1 --seed {seed}`:")?;
            writeln!(f, "{}\n", trace[trace.len().saturating_sub(TRACE_LINES)..].join("\n"))?;
        }
        for Failure { seed, violation } in self.failures.iter().take(FAILURES_LISTED) {
            writeln!(f, "seed {seed}: {violation}")?;
        }
        write!(f, "{} of {} seeds failed", self.failures.len(), self.seeds)
    }
}
