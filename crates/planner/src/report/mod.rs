//! How to say it: the conditions and summaries in status, and the words for each step and wait.

pub(crate) mod conditions;
pub(crate) mod steps;
pub(crate) mod summary;
mod waits;
