//! Keeps drains from costing quorum.
