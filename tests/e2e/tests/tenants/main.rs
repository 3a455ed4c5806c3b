//! Several users share a cluster, one test at a time.

mod hosted;
mod restores;
mod sharing;
