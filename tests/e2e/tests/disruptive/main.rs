//! Tests that stop nodes or controllers, and so run one at a time.

mod crashes;
mod nodes;
mod outages;
mod soak;
