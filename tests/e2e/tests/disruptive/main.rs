//! Tests that stop nodes or controllers, or need the whole machine, and so run one at a time.

mod crashes;
mod fleet;
mod nodes;
mod outages;
mod soak;
