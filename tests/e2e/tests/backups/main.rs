//! Snapshots, restores and recoveries, one test at a time.

mod keeping;
mod recoveries;
mod restores;
mod snapshots;
