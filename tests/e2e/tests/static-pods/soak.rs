//! `cargo xtask soak --static-pods`.

use anyhow::Result;
use quorate_e2e::hosts::{StaticCluster, story};
use quorate_e2e::soak::{self, Subject};

#[test]
fn the_control_planes_etcd_loses_nothing_and_settles_under_random_faults() -> Result<()> {
    story("soak", |s| {
        let main = StaticCluster::adopted(s)?;
        main.ready_on(&["n1", "n2", "n3"])?;
        s.host("n4")?.select(true)?;
        soak::run(s, &Subject::Static(main))
    })
}
