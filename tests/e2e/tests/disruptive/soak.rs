//! `cargo xtask soak`, which by default lasts two minutes.

use anyhow::Result;
use quorate_e2e::scenario;
use quorate_e2e::soak::{self, Subject};
use serde_json::json;

#[test]
fn pods_lose_nothing_and_settle_under_random_faults() -> Result<()> {
    scenario("soak", |s| soak::run(s, &Subject::Pods(s.found(json!({}))?)))
}
