use std::{num::NonZero, process::ExitCode, thread, time::Instant};

use clap::Parser;

/// Runs Quorate's controllers against a model of etcd and Kubernetes, with faults.
#[derive(Parser)]
struct Flags {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many seeds to run. With 1, the whole trace is printed
    #[arg(long, default_value_t = 10_000)]
    seeds: u64,
    /// Skip the seeds with any other setting
    #[arg(long, value_delimiter = ',')]
    only: Vec<quorate_sim::Setting>,
    /// How many threads to use [default: one for each core]
    #[arg(long)]
    threads: Option<NonZero<usize>>,
}

fn main() -> ExitCode {
    let flags = Flags::parse();
    if flags.seeds == 1 {
        let run = quorate_sim::run(flags.seed, true);
        println!("{}", run.trace.join("\n"));
        return ExitCode::from(u8::from(run.violation.is_some()));
    }
    let threads = flags.threads.or(thread::available_parallelism().ok()).map_or(1, NonZero::get);
    let began = Instant::now();
    let seeds = flags.seed..flags.seed.saturating_add(flags.seeds);
    let summary = quorate_sim::run_seeds_in(&flags.only, seeds, threads);
    println!("{summary}\n{:.1} s on {threads} threads", began.elapsed().as_secs_f64());
    ExitCode::from(u8::from(!summary.failures.is_empty()))
}
