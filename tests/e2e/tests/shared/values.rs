//! Values as people write them, by server-side dry run.

use anyhow::{Result, ensure};
use quorate_core::{Period, Size};
use quorate_e2e::Cluster;
use serde_json::{Value, json};
use xtask::lab::Lab;
use xtask::process::Run;

use crate::admission::{accepts, editing, refused, rejects};

fn scheduled(schedule: &str) -> Value {
    json!({"backup": {"store": {"url": "pvc://claim"}, "schedule": schedule}})
}

#[test]
fn accepts_the_schedules_that_a_cron_job_takes() -> Result<()> {
    let schedules = "@daily|@annually|@every 1h30m|0/15 * * * *|*/90 ? ? ? ?|5,10-20/5  00-23 1 jan-DEC Mon-fri\
                     |0 0 29 2 *|0 0 31 2,3 *|0 0 31 2 mon|0 0 L * 5#2|0 0 * * FRI-SUN|9-10 * * * 7";
    schedules.split('|').try_for_each(|schedule| accepts(scheduled(schedule)).map(drop))
}

#[test]
fn rejects_a_schedule_that_cannot_run_and_names_the_field() -> Result<()> {
    for (schedule, message) in [
        ("60 * * * *", "minute must be"),
        ("*/0 * * * *", "minute must be"),
        ("0 25 * * *", "hour must be 0 to 23"),
        ("0 0 0 * *", "day of month must be"),
        ("0 0 1 13 *", "schedule's month must be"),
        ("0 0 * * 8", "day of week must be"),
        ("0 22-2 * * *", "must rise"),
        ("0 0 * * fri-mon", "must rise"),
        ("0 0 31 2,4 *", "in none of its months"),
        ("0 0 * * * *", "five cron fields"),
        ("TZ=UTC 0 0 * *", "in UTC"),
        ("@reboot", "five cron fields"),
    ] {
        rejects(scheduled(schedule), message)?;
    }
    Ok(())
}

#[test]
fn accepts_days_and_numbers_of_bytes() -> Result<()> {
    let etcd = json!({"quota": 8_589_934_592_u64, "autoCompaction": {"mode": "Revision", "retention": 1000}});
    let spec = accepts(
        json!({"etcd": etcd, "storage": {"size": 20_u64 << 30}, "tls": {"caOverlap": "30d"}}),
    )?
    .spec;
    assert_eq!(
        (spec.etcd.quota, spec.tls.ca_overlap),
        (Some(Size(8 << 30)), Period::seconds(30 * 86_400))
    );
    rejects(json!({"etcd": etcd}), "at least twice etcd.quota")?;
    rejects(json!({"storage": {"size": 20}}), "a size of at least 512Mi")?;
    editing(json!({"storage": {"size": 2_u64 << 30}}), |edit| {
        edit(json!({"storage": {"size": "2Gi"}}))?;
        refused(edit(json!({"storage": {"size": "1Gi"}})), "cannot shrink")
    })
}

#[test]
fn a_number_in_place_of_text_gets_a_plain_message_from_server_side_apply() -> Result<()> {
    for (spec, advice) in [
        (json!({"version": 3.6}), "a full etcd release, such as 3.6.17"),
        (json!({"healing": {"grace": 300}}), "a time with its unit"),
    ] {
        let mut apply = Lab::attach()?.command("kubectl")?;
        apply.args(["apply", "--server-side", "--dry-run=server", "--filename=-"]);
        let said =
            format!("{:?}", apply.read_with_input(&Cluster::manifest("dry-run", spec).to_string()));
        ensure!(said.contains(advice) && !said.contains("valueUnstructured"), said);
    }
    Ok(())
}

#[test]
fn rejects_what_would_keep_an_object_from_being_made_or_lend_an_identity() -> Result<()> {
    let claims = |extra| json!({"objectMetadata": {"claims": extra}});
    accepts(claims(
        json!({"labels": {"example.com/team": "a"}, "annotations": {"note": "any thing"}}),
    ))?;
    for (spec, message) in [
        (claims(json!({"labels": {"team": "a b"}})), "a label's value"),
        (claims(json!({"annotations": {"a b": ""}})), "each key"),
        (claims(json!({"labels": {"app.kubernetes.io/instance": "a"}})), "Quorate owns"),
        (json!({"podTemplate": {"env": [{"name": "ETCD_NAME", "value": "a"}]}}), "Quorate owns"),
        (json!({"podTemplate": {"serviceAccountName": "cert-signer"}}), "lend their identity"),
        (
            json!({"backup": {"store": {"url": "s3://b", "serviceAccountName": "snapshot-manager"}}}),
            "lend their identity",
        ),
    ] {
        rejects(spec, message)?;
    }
    Ok(())
}
