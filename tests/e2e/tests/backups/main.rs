//! Snapshots and restores, one test at a time.

mod restores;
mod snapshots;
