//! The outcomes of a round, as plain data. Every other layer may name them.

mod step;
mod wait;

pub use step::{Call, Found, Request, Step};
pub use wait::{Awaited, Conflict, JoinAwaits, Silence, Transfer, TransferStage, Wait};

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Step(Step),
    Wait(Wait),
    /// The spec is fully met.
    Settled,
}

impl From<Step> for Decision {
    fn from(step: Step) -> Self {
        Self::Step(step)
    }
}

impl From<Wait> for Decision {
    fn from(wait: Wait) -> Self {
        Self::Wait(wait)
    }
}
