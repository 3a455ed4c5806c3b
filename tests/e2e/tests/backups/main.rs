//! Snapshots, restores and recoveries, one test at a time.

mod recoveries;
mod restores;
mod snapshots;
