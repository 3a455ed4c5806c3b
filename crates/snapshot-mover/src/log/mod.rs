//! The log of changes, as it lies in a store. docs/log-format.md describes it.

pub mod chain;
pub mod frame;
pub mod names;
pub mod record;
