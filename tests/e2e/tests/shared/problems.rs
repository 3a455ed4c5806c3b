//! What admission cannot see shows in a condition, and clears when the spec is fixed.

use anyhow::{Result, ensure};
use quorate_core::condition::READY;
use quorate_e2e::{Writer, scenario, throughout};
use serde_json::{Value, json};

/// The lab has no registry, so nothing pulls.
const BAD_IMAGE: &str = "registry.invalid/etcd:none";

fn is_named_and_clears(mut bad: Value, reason: &str, cause: &str, fix: Value) -> Result<()> {
    scenario("problem", |s| {
        bad["replicas"] = json!(1);
        let demo = s.create("demo", bad)?;
        let message = demo.condition(READY, false, &[reason])?;
        ensure!(message.contains(cause), "{message:?} does not name {cause:?}");
        demo.edit(fix)?;
        demo.ready()?;
        demo.has_claims(&[])
    })
}

#[test]
fn a_missing_storage_class_is_named() -> Result<()> {
    let class = |name: Option<&str>| json!({"storage": {"storageClassName": name}});
    is_named_and_clears(class(Some("no-such")), "StorageUnavailable", "no-such", class(None))
}

#[test]
fn a_lack_of_room_is_named() -> Result<()> {
    let bad = json!({"podTemplate": {"resources": {"requests": {"cpu": 4000}}}});
    is_named_and_clears(bad, "Unschedulable", "Insufficient cpu", json!({"podTemplate": null}))
}

#[test]
fn an_image_that_does_not_pull_is_named() -> Result<()> {
    let image = |name: Option<&str>| json!({"image": name});
    is_named_and_clears(image(Some(BAD_IMAGE)), "ImagePullFailed", BAD_IMAGE, image(None))
}

#[test]
fn long_a_bad_image_or_flag_stops_at_one_member_and_a_revert_heals_it() -> Result<()> {
    scenario("rollout", |s| {
        let demo = s.found(json!({}))?;
        let writer = Writer::start(&demo)?;
        let bad_flag = json!({"etcd": {"extraArgs": ["--no-such-flag"]}});
        for (bad, reason) in
            [(json!({"image": BAD_IMAGE}), "ImagePullFailed"), (bad_flag, "StartFailed")]
        {
            let (voters, before) = (demo.voters()?, demo.pods()?);
            demo.edit(bad)?;
            demo.condition(READY, false, &["RolloutHalted", reason])?;
            demo.edit(json!({"healing": {"grace": "5s"}}))?;
            throughout(10, "a halt that outlasts the grace", || {
                let now = demo.pods()?;
                let untouched = before.iter().filter(|(name, life)| now.get(*name) == Some(life));
                ensure!(untouched.count() == 2, "{before:?} became {now:?}");
                Ok(())
            })?;
            writer.progresses()?;
            demo.edit(json!({"image": null, "etcd": null, "healing": {"grace": "5m"}}))?;
            assert_eq!(demo.ready()?, voters, "a crash loop alone costs no member");
        }
        writer.verify().map(drop)
    })
}

#[test]
fn long_a_changed_pod_template_is_rolled_out_to_the_same_members() -> Result<()> {
    scenario("template", |s| {
        let demo = s.found(json!({}))?;
        let (voters, writer) = (demo.voters()?, Writer::start(&demo)?);
        let annotations = json!({"example.com/note": "$(HOME) stays text"});
        let template = json!({
            "metadata": {"labels": {"team": "a"}, "annotations": annotations},
            "resources": {"requests": {"cpu": "10m"}},
        });
        demo.hands_over(&demo.leader()?, || demo.edit(json!({"podTemplate": template})))?;
        assert_eq!(demo.ready()?, voters);
        for voter in &voters {
            let pod = voter.pod()?;
            assert_eq!(pod["metadata"]["labels"]["team"], "a");
            assert_eq!(pod["metadata"]["annotations"]["example.com/note"], "$(HOME) stays text");
            assert_eq!(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"], "10m");
        }
        writer.verify().map(drop)
    })
}
