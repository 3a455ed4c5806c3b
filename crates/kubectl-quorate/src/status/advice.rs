//! The next thing to try, by the reason of `Ready`.

use kube::ResourceExt;
use quorate_core::{EtcdCluster, Health};
use quorate_planner::ledger;

pub const UNSEEN: &str = "NotSeen";

/// A command is in backticks, and gets the cluster's namespace.
const ADVICE: &[(&[&str], &str)] = &[
    (
        &[UNSEEN],
        "If this lasts, see that cluster-membership runs in quorate-system and watches this namespace",
    ),
    (
        &["Released"],
        "`kubectl quorate release CLUSTER`, which now only deletes the EtcdCluster and the copy of the CA",
    ),
    (&["ReleaseBlocked"], "Do what it says, or set bootstrap.adopt.release to false"),
    (&["Paused"], "`kubectl quorate resume CLUSTER`"),
    (
        &["Hibernated"],
        "Give it its members back, as with `kubectl scale etcdcluster CLUSTER --replicas 3`",
    ),
    (
        &["MemberSilent"],
        "Bring it back, which loses nothing. If it is gone for good: `kubectl quorate replace CLUSTER MEMBER`",
    ),
    (&["Unreachable"], "Let cluster-membership reach the members. See `kubectl get networkpolicy`"),
    (&["Indispensable"], "Bring back the voters that are down"),
    (
        &["QuorumLost"],
        "Bring back the missing members, which loses nothing. If you cannot: `kubectl quorate recover CLUSTER`",
    ),
    (
        &["RecoveryBlocked"],
        "Make the choice that it asks for, with the flags of `kubectl quorate recover CLUSTER`",
    ),
    (&["Interrupted"], "Wait for its next try, and check that the store and etcd answer"),
    (&["RestoreFailed"], "Check the store, its Secret and the file's name"),
    (
        &["SplitBrain", "Inconsistent"],
        "Find out which members are right, and replace each of the others: `kubectl quorate replace CLUSTER NAME`",
    ),
    (
        &["UsersFailed"],
        "See that user-manager runs in quorate-system and reaches the members, and read its log",
    ),
    (&["Stranger"], "If it is unwanted: `kubectl quorate etcdctl CLUSTER` -- member remove ID"),
    (
        &[
            "StorageUnavailable",
            "Unschedulable",
            "ImagePullFailed",
            "StartFailed",
            "DataRefused",
            "RolloutHalted",
            "BackingOff",
        ],
        "Mend or revert the spec. For details: `kubectl describe pods -l quorate.dev/cluster=CLUSTER`",
    ),
    (
        &["Rejected", "NameTaken", "EvictionRefused", "NodeInUse", "ManifestShadowed"],
        "Remove what the message names",
    ),
    (&["SecretMissing", "InvalidCA"], "Put the CA's Secret back, or mend it"),
    (&["VersionBlocked"], "Change the spec as the message says"),
    (
        &["NoSpace"],
        "Raise etcd.quota (for Pods, storage.size too), or set maintenance.compactWhenFull",
    ),
    (
        &["QuotaTooSmall"],
        "Raise etcd.quota (for Pods, storage.size too), or make the database smaller",
    ),
    (
        &["VolumeTooSmall"],
        "See why it does not grow: `kubectl describe pvc -l quorate.dev/cluster=CLUSTER`",
    ),
    (&["NoRoomToJoin"], "Free space on the node"),
    (&["NoRoomToDefragment"], "Raise storage.size, or free space on the node"),
    (&["EtcdRefused"], "If etcd blames its links, delete one follower's Pod"),
    (
        &["OldVolumes"],
        "Label the cluster with the incarnation to resume, or set the old data aside",
    ),
    (
        &["NothingToRecover"],
        "Restore its volumes, or remove its quorate.dev/incarnation label to start empty",
    ),
    (&["StaticPodsRefused"], "Make the EtcdCluster in quorate-system"),
    (&["NoAgent"], "Install the agent, and see that its nodeSelector takes in that node"),
    (
        &["CannotRecover"],
        "Set spec.image to one that has etcdutl, or remove it and bootstrap.adopt.image",
    ),
    (&["NoNode"], "Select, uncordon or bring back a node, or lower replicas"),
    (
        &["NothingToTakeOver", "OldMemberUnhealthy"],
        "Check the etcd that is to be taken over, its addresses and its CA",
    ),
    (
        &["APIServerDepends", "APIServerUntrusting"],
        "Set staticPods.manageAPIServers, or change that API server by hand",
    ),
    (
        &["APIServerStuck"],
        "See the log of that node's agent, then turn staticPods.manageAPIServers off and on",
    ),
];

pub fn of(cluster: &EtcdCluster, reason: &str) -> Option<String> {
    let (_, advice) = ADVICE.iter().find(|(reasons, _)| reasons.contains(&reason))?;
    let silent =
        ledger(cluster).members.iter().find(|it| it.is_voter() && it.health != Health::Healthy);
    let namespace = cluster.namespace().unwrap_or_default();
    let parts = advice.split('`').enumerate().map(|(index, part)| match index % 2 {
        0 => part.to_owned(),
        _ => format!("{part} -n {namespace}"),
    });
    let advice = parts.collect::<String>().replace("CLUSTER", &cluster.name_any());
    Some(advice.replace("MEMBER", silent.map_or("NAME", |it| &it.name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_reason_in_the_manual_has_advice() {
        let pages = [
            include_str!("../../../../docs/healing.md"),
            include_str!("../../../../docs/static-pods.md"),
        ];
        for page in pages {
            let table = page.lines().skip_while(|line| !line.starts_with("| Reason |")).skip(2);
            let cells = table.map_while(|line| line.split('|').nth(1));
            let reasons: Vec<_> =
                cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
            assert!(reasons.len() > 5);
            for reason in reasons {
                assert!(ADVICE.iter().any(|(known, _)| known.contains(&reason)), "{reason}");
            }
        }
    }
}
