//! What a wait is called in conditions and Events.
//!
//! The text goes into status, so it holds nothing that changes by itself, such as a countdown.

use std::fmt;

use quorate_core::{Dispute, names};

use super::steps::because;
use crate::decision::{Awaited, Conflict, JoinAwaits, Silence, Transfer, TransferStage, Wait};

impl Wait {
    /// The reason of the conditions during this wait.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Paused => "Paused",
            Self::Released => "Released",
            Self::ReleaseBlocked(_) => "ReleaseBlocked",
            Self::Hibernated(_) => "Hibernated",
            Self::OldVolumes { .. } => "OldVolumes",
            Self::NothingToRecover => "NothingToRecover",
            Self::StaticPodsRefused => "StaticPodsRefused",
            Self::NothingToTakeOver { .. } => "NothingToTakeOver",
            Self::NoNode(_) => "NoNode",
            Self::ApiServerDepends { .. } => "APIServerDepends",
            Self::ApiServerStuck(_) => "APIServerStuck",
            Self::OldMemberUnhealthy(_) => "OldMemberUnhealthy",
            Self::Founding => "Founding",
            Self::Recovering => "Recovering",
            Self::Problem { problem, .. } => problem.reason.as_str(),
            Self::BackingOff { .. } => "BackingOff",
            Self::Unsettled | Self::Settling(_) => "Settling",
            Self::QuorumLost { .. } => "QuorumLost",
            Self::Rebuilding(_) => "Rebuilding",
            Self::RecoveryBlocked(_) => "RecoveryBlocked",
            Self::SplitBrain(_) => "SplitBrain",
            Self::Inconsistent(_) => "Inconsistent",
            Self::MemberSilent { .. } => "MemberSilent",
            Self::Indispensable(_) => "Indispensable",
            Self::Joining { .. } => "Joining",
            Self::Removing { .. } => "Removing",
            Self::Restarting { .. } => "Restarting",
            Self::RolloutHalted { .. } => "RolloutHalted",
            Self::Transferring { reason, .. } => reason,
            Self::Unreachable { .. } => "Unreachable",
            Self::VersionBlocked { .. } | Self::ImageDiffers { .. } => "VersionBlocked",
            Self::Strangers(_) => "Stranger",
            Self::NoSpace { .. } => "NoSpace",
            Self::QuotaTooSmall { .. } => "QuotaTooSmall",
            Self::VolumeTooSmall { .. } => "VolumeTooSmall",
            Self::NoRoomToJoin { .. } => "NoRoomToJoin",
            Self::ApiServerUntrusting { .. } => "APIServerUntrusting",
            Self::Downgrading(_) => "Downgrading",
            Self::SnapshotFirst(_) => "SnapshotFirst",
            Self::Defragmenting { .. } => "Defragmenting",
            Self::NoRoomToDefragment { .. } => "NoRoomToDefragment",
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Paused => write!(f, "spec.paused is set: Quorate only renews certificates"),
            Self::Released => write!(
                f,
                "kubeadm keeps this etcd again. Delete this EtcdCluster, and the Secret in tls.caSecretName"
            ),
            Self::ReleaseBlocked(why) => write!(f, "kubeadm could not keep this etcd: {why}"),
            Self::Hibernated(None) => {
                write!(f, "replicas is 0 and there is no data: scale up to found the cluster")
            }
            Self::Hibernated(Some(claims)) if claims.is_empty() => {
                write!(f, "replicas is 0, and no volume claim with its data is known")
            }
            Self::Hibernated(Some(claims)) => write!(
                f,
                "replicas is 0. The data is in the volume claims {}: scale up to resume",
                claims.join(", ")
            ),
            Self::OldVolumes { cluster, lives, doubt } => {
                write!(f, "the data of an earlier cluster of this name is here, and {doubt}:")?;
                for (incarnation, members) in lives {
                    let incarnation = incarnation.as_deref().unwrap_or("unknown");
                    write!(f, " incarnation {incarnation} in {};", members.join(", "))?;
                }
                write!(
                    f,
                    " to resume one, run `kubectl label etcdcluster {cluster} quorate.dev/incarnation=INCARNATION`. \
                     To begin without them, run `kubectl label pvc,etcdmember -l quorate.dev/cluster={cluster} \
                     quorate.dev/set-aside=true`"
                )
            }
            Self::NothingToRecover => write!(
                f,
                "the quorate.dev/incarnation label says that this cluster existed, but none of its members or \
                 volumes are here. Restore them, or remove the label to found an empty cluster"
            ),
            Self::StaticPodsRefused => write!(
                f,
                "staticPods gives root on a node, so it is honoured only in the namespace {}",
                names::SYSTEM_NAMESPACE
            ),
            Self::NothingToTakeOver { asked, .. } if asked.is_empty() => {
                write!(f, "no node matches staticPods.nodeSelector, so there is no etcd to adopt")
            }
            Self::NothingToTakeOver { asked, why } => {
                write!(f, "cannot take over the etcd at {}: {why}", asked.join(", "))
            }
            Self::NoNode(count) => write!(
                f,
                "no node is free for a new member ({count} wanted). One must match \
                 staticPods.nodeSelector, be ready and not cordoned, and have an address of its own"
            ),
            Self::ApiServerDepends { node, members } => write!(
                f,
                "the kube-apiserver on {node} would have no member without {}. Set \
                 staticPods.manageAPIServers, or give its --etcd-servers the published list. In a join, \
                 add a member or set bootstrap.join.complete",
                members.join(", ")
            ),
            Self::ApiServerStuck(node) => write!(
                f,
                "the kube-apiserver on {node} did not come back with its new etcd flags, so no \
                 other is restarted. See the log of its static-pod-agent. To try again, turn \
                 staticPods.manageAPIServers off and on"
            ),
            Self::OldMemberUnhealthy(url) => write!(
                f,
                "the old member at {url} does not serve, or its data differs. Quorate leaves it \
                 alone until bootstrap.join.complete is set"
            ),
            Self::Founding => write!(f, "waiting for the founders to serve"),
            Self::Recovering => {
                write!(f, "starting the members on their data, to rebuild status from etcd")
            }
            Self::Problem { member: Some(member), problem } => write!(f, "{member}: {problem}"),
            Self::Problem { member: None, problem } => write!(f, "{problem}"),
            Self::BackingOff { failures, problem } => {
                write!(
                    f,
                    "new members failed to start (tries so far: {failures}). The next try is at status.backoff.until, or when the spec changes"
                )?;
                problem
                    .iter()
                    .try_for_each(|problem| write!(f, ". The last one ran into: {problem}"))
            }
            Self::Unsettled => write!(
                f,
                "waiting for the members to agree after an election or a change of members"
            ),
            Self::Unreachable { ready, cause } => {
                write!(
                    f,
                    "cluster-membership reaches no member, but the Pods of {ready} voters are ready, so etcd most likely serves. "
                )?;
                match cause {
                    Silence::Tls(cause) => {
                        write!(f, "The TLS handshake fails ({cause}): check the certificates")?
                    }
                    Silence::Timeout | Silence::Refused => write!(
                        f,
                        "A NetworkPolicy or a firewall is the likely cause: let the Pods of {} reach the members' client port",
                        names::SYSTEM_NAMESPACE
                    )?,
                }
                write!(f, ". Quorate heals nothing meanwhile, and refuses a recovery")
            }
            Self::QuorumLost { missing, all_crash, lost, needed, outage } => {
                write!(f, "no quorum: {needed} voters must serve")?;
                missing.iter().try_for_each(|voter| write!(f, ". {voter}"))?;
                match all_crash {
                    _ if missing.is_empty() => write!(
                        f,
                        ". All of them answer and have no leader, so check the network between them"
                    )?,
                    true => write!(f, ". Mend what keeps them from starting")?,
                    false => write!(f, ". Bring back their nodes, Pods or network")?,
                }
                if !lost.is_empty() {
                    write!(f, ". The data of {} is gone", lost.join(", "))?;
                }
                write!(f, ". Quorate removes and deletes nothing meanwhile")?;
                outage.iter().try_for_each(|name| {
                    write!(
                        f,
                        ". To rebuild from what is left, set spec.requests.recover.outage to {name}"
                    )
                })
            }
            Self::Rebuilding(what) => write!(f, "rebuilding the cluster: waiting for {what}"),
            Self::RecoveryBlocked(why) => write!(f, "cannot rebuild the cluster: {why}"),
            Self::SplitBrain(groups) => write!(
                f,
                "no group of members is clearly this cluster: {}. Quorate touches nothing: delete the EtcdMembers that are wrong, or that the right group no longer lists",
                groups.join(" ")
            ),
            Self::Inconsistent(conflict) => write!(
                f,
                "{conflict}, and no majority shows who is right. Quorate touches nothing: delete the EtcdMembers that are wrong, and any that will not come back"
            ),
            Self::MemberSilent { member, complaint, grace, to_catch_up } => {
                write!(f, "{member} {complaint}. It is left alone for {grace} (healing.grace)")?;
                if !to_catch_up.0.is_zero() {
                    write!(f, " and {to_catch_up} more for the size of its database")?;
                }
                f.write_str(", then replaced")
            }
            Self::Indispensable(member) => write!(
                f,
                "{member} cannot be spared: too few of the other voters are known to be healthy"
            ),
            Self::Joining { member, awaits } => {
                write!(f, "{member} is joining: waiting for {awaits}")
            }
            Self::Removing { member, cause } => {
                write!(f, "{member} is leaving: {}", because(*cause))
            }
            Self::Restarting { member, pauses_service: false } => {
                write!(f, "{member} is restarting")
            }
            Self::Restarting { member, pauses_service: true } => {
                write!(f, "{member} is restarting, and there is no quorum until it is back")
            }
            Self::RolloutHalted { member, complaint } => write!(
                f,
                "{member} {complaint}. That began just after its configuration changed, so it is not replaced \
                 and no further member is restarted. Mend or revert the spec. If the spec is not the cause, \
                 delete the EtcdMember to replace it"
            ),
            Self::Transferring { member, transfer, .. } => write!(f, "{member} is {transfer}"),
            Self::ImageDiffers { image, holds, wanted } => write!(
                f,
                "spec.version is {wanted}, but the image {image} holds {holds}, so no member changes its version: \
 change or remove spec.image, or set spec.version to {holds}"
            ),
            Self::VersionBlocked { from, to, advice } => {
                write!(f, "the members cannot go from {from} to {to}: {advice}")
            }
            Self::Strangers(strangers) => {
                write!(f, "etcd lists members that Quorate did not make and will not remove:")?;
                for stranger in strangers {
                    write!(f, " {} {}", stranger.role.as_str(), stranger.id)?;
                    stranger.peer_urls.iter().try_for_each(|url| write!(f, " at {url}"))?;
                    write!(f, ";")?;
                }
                write!(f, " use `etcdctl member remove` if they are unwanted")
            }
            Self::NoSpace { has_volumes, could_compact, could_defragment } => {
                write!(
                    f,
                    "the database has reached its quota and etcd refuses writes. Raise etcd.quota"
                )?;
                let ways = [
                    (has_volumes, " or, if that is unset, storage.size"),
                    (could_compact, ". Or set maintenance.compactWhenFull to drop its history"),
                    (could_defragment, ". Or turn maintenance.defragment on"),
                ];
                ways.iter().filter(|(helps, _)| **helps).try_for_each(|(_, way)| f.write_str(way))
            }
            Self::QuotaTooSmall { wanted, stored, kept } => {
                write!(
                    f,
                    "the database has about {stored}, and a quota of {wanted} would stop writes. "
                )?;
                match kept {
                    Some(kept) => write!(f, "The members keep their quota of {kept}")?,
                    None => write!(f, "No member joins")?,
                }
                write!(
                    f,
                    " until etcd.quota is raised (for Pods, with storage.size to hold it), or the \
                     database is compacted and defragmented to fit"
                )
            }
            Self::VolumeTooSmall { member, has, wanted, needs_restart: true } => write!(
                f,
                "the volume of {member} has {has}, and grows to {wanted} when its Pod restarts. To \
                 restart the members in turn, set spec.requests.restart"
            ),
            Self::VolumeTooSmall { member, has, wanted, needs_restart: false } => write!(
                f,
                "the volume of {member} has {has} and has not grown to {wanted}, so the quota is not \
                 raised. See kubectl describe pvc {member}, or delete that EtcdMember to replace it \
                 with one on a new volume"
            ),
            Self::NoRoomToJoin { member, needed } => write!(
                f,
                "{member} cannot join: its node needs {needed} free for the database and the log. \
                 Free space there, or take the node out of staticPods.nodeSelector"
            ),
            Self::NoRoomToDefragment { member, needed } => write!(
                f,
                "{member} has no room for the second copy of its database, {needed}, that a \
                 defragment writes. Raise storage.size, or free space on a static pod's node"
            ),
            Self::Defragmenting { member, pauses_service: false } => {
                write!(f, "{member} is being defragmented")
            }
            Self::Defragmenting { member, pauses_service: true } => {
                write!(f, "{member} is being defragmented, and service pauses until it is done")
            }
            Self::SnapshotFirst(to) => write!(
                f,
                "waiting for a snapshot before going to {to}. If that fails, BackupReady says why"
            ),
            Self::Downgrading(to) => {
                write!(f, "waiting for etcd to lay out its data for 3.{}", to.minor)
            }
            Self::ApiServerUntrusting { node, file } => write!(
                f,
                "the old CA stays until the kube-apiserver on {node} has the new one. That needs \
                 staticPods.manageAPIServers and a ready node with a member. Or give it a client \
                 certificate of the new CA yourself, and status.tls.rotation.bundle in an \
                 --etcd-cafile named {file}"
            ),
            Self::Settling(what) => write!(f, "waiting for {what}"),
        }
    }
}

impl fmt::Display for Awaited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CertSigner => write!(f, "cert-signer to report"),
            Self::ControllerCertificate => write!(f, "the controllers' certificate"),
            Self::Snapshot => write!(f, "the snapshot to be found"),
            Self::RunningEtcd => write!(f, "the running etcd to be found"),
            Self::KubeadmFlags => {
                write!(f, "a static-pod-agent to report the flags in kubeadm's manifest")
            }
            Self::SteadyMember(member) => write!(f, "{member} to be healthy, ready and published"),
            Self::Probation(member) => {
                write!(f, "{member}, which failed a moment ago, to stay healthy for a while")
            }
            Self::DryRun(member) => write!(f, "a dry run of the next Pod of {member}"),
            Self::ClientAccess => {
                write!(f, "etcd to say whether its users let the client Secret in")
            }
            Self::Users => write!(f, "user-manager to match etcd's users to the EtcdUsers"),
            Self::MemberCertificates(member) => write!(f, "the certificates of {member}"),
            Self::VolumeGrowth { member, size } => {
                write!(f, "the volume of {member} to grow to {size}")
            }
            Self::Tidying { node } => write!(f, "the agent on {node} to remove Quorate's files"),
            Self::ApiServerRestart { node } => write!(f, "the kube-apiserver on {node} to restart"),
            Self::ApiServerReady { node } => write!(f, "the kube-apiserver on {node} to be ready"),
            Self::ClientSecret => write!(f, "the client Secret"),
            Self::ClientService => write!(f, "the client Service"),
            Self::Budget => write!(f, "the disruption budget"),
            Self::RotationStart => write!(f, "the CA's rotation to begin"),
            Self::RotationStage => write!(f, "the next stage of the CA's rotation"),
            Self::OverlapEnd => write!(f, "the end of the CA's overlap"),
            Self::JoinComplete => {
                write!(f, "bootstrap.join.complete, since a new CA would lock out the old members")
            }
        }
    }
}

impl fmt::Display for JoinAwaits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CertificatesAndVolume => "its certificates and its volume",
            Self::BrokenVoters => "every voter to be healthy or removed",
            Self::Relink => "a voter to restart and make its links anew",
            Self::Start => "it to start",
            Self::CatchUp => "it to catch up",
            Self::HealthyVoters => "enough healthy voters",
            Self::Budget => "the disruption budget to cover it",
        })
    }
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.stage {
            TransferStage::Receiving => "receiving the database from the leader",
            TransferStage::Fetching => "fetching the data to restore",
            TransferStage::Restoring => "restoring the database and checking it",
        };
        write!(f, "{what}: {}Mi", self.done >> 20)?;
        match self.total {
            Some(total) => write!(f, " of {}Mi", total.div_ceil(1 << 20)),
            None => write!(f, " so far"),
        }
    }
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hashes(Dispute { groups }) => {
                let groups: Vec<_> = groups.iter().map(|names| names.join(", ")).collect();
                write!(f, "the data differs between [{}]", groups.join("] and ["))
            }
            Self::Alarm(members) if members.is_empty() => {
                write!(f, "etcd raised a CORRUPT alarm that names no member")
            }
            Self::Alarm(members) => {
                write!(f, "etcd raised a CORRUPT alarm for {}", members.join(", "))
            }
        }
    }
}
