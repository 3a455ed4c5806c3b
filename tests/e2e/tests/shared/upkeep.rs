//! A CA's rotation, a downgrade and a full database, in brief. The suite `changes` has more.

use anyhow::{Result, ensure};
use quorate_core::RotationStage::Overlapping;
use quorate_core::condition::READY;
use quorate_e2e::{Writer, scenario, until};
use serde_json::json;
use xtask::tools::ETCD_3_5;

#[test]
fn rotates_its_ca_on_request_and_then_refuses_the_old_one() -> Result<()> {
    scenario("rotation", |s| {
        let demo = s.found(json!({}))?;
        let (voters, old, writer) =
            (demo.voters()?, demo.client_credentials()?, Writer::start(&demo)?);

        demo.edit(json!({"requests": {"rotateCA": "1"}}))?;
        demo.reaches(Some(Overlapping))?;
        demo.ready()?;
        let message = demo.condition(READY, true, &["Ready"])?;
        ensure!(message.contains("load their Secret again"), "Ready says {message}");
        writer.progresses()?;

        writer.reload()?;
        demo.edit(json!({"tls": {"caOverlap": "0s"}}))?;
        demo.reaches(None)?;
        assert_eq!(demo.ready()?, voters);
        demo.refuses(&old)?;
        writer.verify()?;
        demo.raised_no_false_alarm()
    })
}

#[test]
fn goes_down_a_minor_version_and_returns_to_service_from_a_full_database() -> Result<()> {
    scenario("full", |s| {
        // Whether a defragment alone makes room depends on how etcd batched the writes.
        let off = json!({"compactWhenFull": false, "defragment": {"enabled": false}});
        let demo = s.found(json!({"etcd": {"quota": "16Mi"}, "maintenance": off}))?;
        let voters = demo.voters()?;
        until("a first write", || demo.dial()?.put("kept", "value"))?;
        demo.goes_to(ETCD_3_5)?;

        ensure!(!demo.leader()?.dial()?.write_history(40)?, "etcd took more than its quota");
        let message = demo.condition(READY, false, &["NoSpace"])?;
        ensure!(message.contains("compactWhenFull"), "Ready says {message}");
        let on = json!({"compactWhenFull": true, "defragment": {"enabled": true}});
        demo.edit(json!({"maintenance": on}))?;
        until("writes to be taken again", || demo.dial()?.put("key", "value"))?;

        assert_eq!(demo.ready()?, voters);
        assert_eq!(voters[0].dial()?.get("kept")?.as_deref(), Some("value"));
        demo.raised_no_false_alarm()
    })
}
