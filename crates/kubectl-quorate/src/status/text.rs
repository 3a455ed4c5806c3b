//! A summary, for people.

use jiff::Timestamp;
use quorate_core::Role;

use super::summary::{Member, Summary};
use crate::{
    exit::Exit,
    out::{self, bytes, span},
};

fn state(it: &Summary) -> &'static str {
    match it.exit() {
        _ if it.stale_since.is_some() => "Unknown",
        Exit::Done => "Ready",
        _ if it.ready => "Ready, but backups fail",
        _ if it.available == Some(true) => "Serving, not ready",
        Exit::Unavailable => "Not serving",
        _ => "Unknown",
    }
}

fn count(known: Option<usize>) -> String {
    known.map(|count| count.to_string()).unwrap_or_default()
}

pub fn table(all: &[Summary]) -> String {
    let row = |it: &Summary| {
        [
            it.namespace.clone(),
            it.name.clone(),
            state(it).to_owned(),
            format!("{}/{}", it.healthy_voters, it.desired_voters),
            it.failures_tolerated.to_string(),
            count(it.node_failures_tolerated),
            count(it.zone_failures_tolerated),
            it.db_size.map(bytes).unwrap_or_default(),
            it.reason.clone(),
        ]
    };
    out::table(
        [
            "NAMESPACE",
            "NAME",
            "STATE",
            "VOTERS",
            "CAN FAIL",
            "NODES",
            "ZONES",
            "DATABASE",
            "REASON",
        ],
        all.iter().map(row),
    )
}

pub fn screen(it: &Summary, now: Timestamp) -> String {
    let mut text = format!("{}/{}: {}\n", it.namespace, it.name, out::paint(state(it), it.exit()));
    let mut line = |title: &str, value: Option<String>| {
        text.extend(value.map(|value| format!("  {title:<14}{}\n", out::plain(&value))));
    };
    match it.stale_since {
        Some(at) => {
            let age = (at != Timestamp::UNIX_EPOCH)
                .then(|| format!(" for {}", span(now.duration_since(at))));
            let why = it.doubt.as_ref().map(|why| {
                format!("{why}. Nothing has been checked or healed{}", age.unwrap_or_default())
            });
            line("Out of date", why);
        }
        None => line("Unconfirmed", it.doubt.clone()),
    }
    let wanted =
        (it.desired_voters != it.voters).then(|| format!(", {} wanted", it.desired_voters));
    let margin = match it.failures_tolerated {
        _ if it.available != Some(true) => String::new(),
        0 => ". One more failure stops it".to_owned(),
        count => format!(". {count} more can fail"),
    };
    line(
        "Voters",
        Some(format!(
            "{} of {} serve{}{margin}",
            it.healthy_voters,
            it.voters,
            wanted.unwrap_or_default()
        )),
    );
    line(
        "Can fail",
        it.node_failures_tolerated.map(|nodes| {
            let zones =
                it.zone_failures_tolerated.map(|zones| format!(", or {zones} of their zones"));
            format!("{nodes} of the voters' nodes{}", zones.unwrap_or_default())
        }),
    );
    line(
        "Database",
        it.db_size.map(|size| {
            let share = size.saturating_mul(100) / it.quota.max(1);
            let in_use = bytes(it.db_size_in_use.unwrap_or(size));
            format!("{} of {} ({share}%), {in_use} in use", bytes(size), bytes(it.quota))
        }),
    );
    line("Certificates", certificates(it, now));
    line("Last backup", Some(backup(it, now)));
    line(
        "Restorable",
        it.restorable.as_ref().map(|log| {
            let time = |at: Timestamp| at.strftime("%Y-%m-%dT%H:%M:%SZ");
            // Part of its first second is before the window.
            let from = time(log.from.0 + std::time::Duration::from_millis(999));
            match log.live {
                true => format!("from {from} until now"),
                false => format!(
                    "from {from} to {}. The log is {} behind",
                    time(log.to.0),
                    span(now.duration_since(log.to.0))
                ),
            }
        }),
    );
    line(
        "Verified",
        it.verified
            .as_ref()
            .filter(|proof| proof.passed)
            .map(|proof| format!("{} ago", span(now.duration_since(proof.at.0)))),
    );
    line("Backups fail", it.backup_problem.clone());
    let has_news = !it.ready
        || it.node_failures_tolerated.is_some_and(|nodes| nodes < it.failures_tolerated)
        || it.rotation_stage.is_some();
    line("Now", has_news.then(|| format!("{}: {}", it.reason, it.message)));
    line("Broken", it.problem.clone());
    for member in &it.members {
        line("Member", trouble(member, it, now));
    }
    line("Try", it.advice.clone());
    if !it.members.is_empty() {
        let head = ["MEMBER", "ROLE", "HEALTH", "PHASE", "NODE", "ZONE", "VERSION", "DATABASE"];
        text += &format!("\n{}", out::table(head, it.members.iter().map(row)));
    }
    text
}

fn certificates(it: &Summary, now: Timestamp) -> Option<String> {
    let end = |at: Timestamp| match at > now {
        true => format!("in {}", span(at.duration_since(now))),
        false => format!("{} ago", span(now.duration_since(at))),
    };
    let stage = it.rotation_stage.map(|stage| format!(". A rotation is at the stage {stage:?}"));
    let (first, ca) = (end(it.certificates_expire?), end(it.ca_expires?));
    Some(format!("the next expires {first}, the CA {ca}{}", stage.unwrap_or_default()))
}

fn backup(it: &Summary, now: Timestamp) -> String {
    match &it.last_backup {
        Some(last) => {
            let age = span(now.duration_since(last.taken_at.0));
            format!("{age} ago, at revision {}, in {}", last.revision, last.store.url)
        }
        None if it.restorable.is_some() => "the log, and no snapshot yet".to_owned(),
        None if it.has_store => "none yet".to_owned(),
        None => "none: there is no backup until spec.backup.store is set".to_owned(),
    }
}

fn trouble(member: &Member, it: &Summary, now: Timestamp) -> Option<String> {
    let node = match (&member.node, member.node_state) {
        (Some(node), Some(state)) => format!(" on {node} (node {state})"),
        (Some(node), None) => format!(" on {node}"),
        (None, _) => String::new(),
    };
    let silence =
        member.silent_since.map(|at| format!("silent for {}", span(now.duration_since(at))));
    let next =
        member.replace_after.filter(|_| it.available == Some(true)).map(|at| match at > now {
            true => {
                format!("unless it returns, it is replaced in {}", span(at.duration_since(now)))
            }
            false => "it is replaced as soon as that is safe".to_owned(),
        });
    let parts: Vec<_> = [silence, member.problem.clone(), next].into_iter().flatten().collect();
    (!parts.is_empty()).then(|| format!("{}{node}: {}", member.name, parts.join("; ")))
}

fn row(it: &Member) -> [String; 8] {
    let role = if it.leader { Some("leader") } else { it.role.map(Role::as_str) };
    [
        it.name.clone(),
        role.unwrap_or_default().to_owned(),
        format!("{:?}", it.health),
        format!("{:?}", it.phase),
        it.node.clone().unwrap_or_default(),
        it.zone.clone().unwrap_or_default(),
        it.version.map(|version| version.to_string()).unwrap_or_default(),
        it.db_size.map(bytes).unwrap_or_default(),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn failing_backups_and_shared_nodes_show_though_the_cluster_is_ready() {
        let condition = |type_, status| json!({"type": type_, "status": status, "reason": "A", "message": "", "lastTransitionTime": "1970-01-01T00:00:00Z"});
        let conditions = [
            condition("Ready", "True"),
            condition("Available", "True"),
            condition("BackupReady", "False"),
        ];
        let status = json!({"replicas": 3, "readyReplicas": 3, "tolerance": {"nodes": 0, "zones": 0}, "conditions": conditions});
        let cluster =
            json!({"metadata": {}, "spec": {"replicas": 3, "version": "3.6.17"}, "status": status});
        let summary = Summary::of(&from_value(cluster).unwrap(), &[]);
        assert_eq!((summary.exit(), state(&summary)), (Exit::NotReady, "Ready, but backups fail"));
        assert!(
            screen(&summary, Timestamp::UNIX_EPOCH)
                .contains("0 of the voters' nodes, or 0 of their zones")
        );
    }

    #[test]
    fn a_silent_member_is_named_with_its_node_and_its_fate_and_a_message_stays_text() {
        let since = "1970-01-01T00:00:00.000000Z";
        let condition = |type_, status, reason| json!({"type": type_, "status": status, "reason": reason, "message": "a\n\u{1b}[2Jb", "lastTransitionTime": since});
        let cluster = json!({
            "metadata": {"name": "demo", "namespace": "ns"},
            "spec": {"replicas": 3, "version": "3.6.17"},
            "status": {
                "replicas": 3,
                "readyReplicas": 2,
                "conditions": [condition("Ready", "False", "MemberSilent"), condition("Available", "True", "Quorum")],
                "members": [{"name": "demo-a", "node": "n2", "role": "voter", "phase": "Active", "since": since, "silentSince": since}],
            },
        });
        let summary = Summary::of(&from_value(cluster).unwrap(), &[]);
        assert_eq!(summary.exit(), Exit::NotReady);
        let text = screen(&summary, Timestamp::from_second(40).unwrap());
        for wanted in [
            "2 of 3 serve. One more failure stops it",
            "demo-a on n2: silent for 40s; unless it returns, it is replaced in 4m20s",
            "kubectl quorate replace demo demo-a -n ns",
            "MemberSilent: a  [2Jb",
        ] {
            assert!(text.contains(wanted), "{text}");
        }
    }
}
