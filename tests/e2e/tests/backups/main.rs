//! Snapshots, restores and recoveries, one test at a time.

mod keeping;
mod log;
mod recoveries;
mod restores;
mod snapshots;
