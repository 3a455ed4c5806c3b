//! The run that guards every change. `cargo xtask sim` runs any number of seeds.

use std::{num::NonZero, thread};

use quorate_sim::{run, run_seeds};

#[test]
fn ten_thousand_seeds_break_no_invariant_and_reach_every_fault_and_step() {
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let summary = run_seeds(0..10_000, threads);
    assert!(summary.failures.is_empty() && summary.never_seen().is_empty(), "{summary}");
    assert_eq!(summary.seeds, 10_000);
}

#[test]
fn one_seed_is_too_few_to_reach_everything() {
    assert!(!run_seeds(0..1, 1).never_seen().is_empty());
}

#[test]
fn a_seed_always_gives_the_same_run() {
    let mut previous = Vec::new();
    for seed in 0..50 {
        let (first, second) = (run(seed, true), run(seed, true));
        assert_eq!(first.trace, second.trace, "seed {seed}");
        assert_eq!(first.tally, run(seed, false).tally, "tracing changed seed {seed}");
        assert_ne!(first.trace, previous, "seed {seed} repeats the one before");
        previous = first.trace;
    }
}
