//! A deterministic simulator. From a seed, it runs the planner and the other controllers' own
//! decision functions against a model of etcd and Kubernetes, injects faults, and checks the
//! invariants. Then the faults stop, and the cluster must reach its spec and fall quiet.

/// Adds a line to the trace. It costs nothing while no trace is kept.
macro_rules! note {
    ($world:expr, $($text:tt)*) => {
        if let Some(trace) = &mut $world.trace {
            trace.push(format!("{:8.3} {}", $world.now as f64 / 1000.0, format_args!($($text)*)));
        }
    };
}

mod api;
mod batch;
mod cache;
mod controllers;
mod deletion;
mod dice;
mod ending;
pub mod etcd;
mod faults;
mod invariants;
mod kubelet;
mod scheduler;
mod site;
mod source;
mod spread;
mod world;

pub use batch::{Failure, Summary, Tally, run_seeds, run_seeds_in};
pub use site::Setting;
pub use world::{Run, run};

/// Simulated time.
pub type Millis = u64;
