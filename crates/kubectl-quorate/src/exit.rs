//! The exit codes. clap gives 2 for bad usage.

use std::{error::Error, fmt};

pub const HELP: &str = "Exit codes: 0 done or ready, 1 error, 2 bad usage, 3 not ready and in need of you \
    or of time, 4 not serving, 5 timed out, 6 not confirmed.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    NotReady = 3,
    Unavailable = 4,
    TimedOut = 5,
    Declined = 6,
}

#[derive(Debug)]
struct Coded(Exit, String);

impl Exit {
    pub fn because(self, message: impl Into<String>) -> anyhow::Error {
        Coded(self, message.into()).into()
    }

    pub fn of(error: &anyhow::Error) -> Self {
        error.downcast_ref::<Coded>().map_or(Self::Failed, |coded| coded.0)
    }
}

impl fmt::Display for Coded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1)
    }
}

impl Error for Coded {}
