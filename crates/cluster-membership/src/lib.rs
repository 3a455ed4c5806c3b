//! Observes etcd, asks the planner and takes one step.
