//! The metrics that every controller has.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

#[derive(Clone)]
pub(crate) struct Metrics {
    pub reconciles: Counter,
    pub errors: Counter,
    pub conflicts: Counter,
    pub duration: Histogram,
    pub leader: Gauge,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            reconciles: Counter::default(),
            errors: Counter::default(),
            conflicts: Counter::default(),
            duration: Histogram::new(exponential_buckets(0.001, 4.0, 9)),
            leader: Gauge::default(),
        };
        let Self { reconciles, errors, conflicts, duration, leader } = metrics.clone();
        registry.register("reconciles", "Reconciles that have ended", reconciles);
        registry.register("reconcile_errors", "Reconciles that failed", errors);
        registry.register("reconcile_conflicts", "Reconciles that had a stale view", conflicts);
        let help = "How long a reconcile took";
        registry.register_with_unit("reconcile_duration", help, Unit::Seconds, duration);
        registry.register("leader", "1 while this process does the work", leader);
        metrics
    }
}
