//! What status is to say. No I/O.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::ResourceExt;
use quorate_core::condition::{self, Finding, READY};
use quorate_core::{AccessStatus, AccountStatus, ClusterId, EtcdMember, EtcdUser, names};

use crate::keep::Outcome;

#[derive(Clone, Copy, Debug)]
pub enum Verdict<'a> {
    NoCluster,
    NotAdmitted,
    /// By this life of the cluster, if it has begun.
    Admitted(Option<&'a str>, InEtcd<'a>),
}

#[derive(Clone, Copy, Debug)]
pub enum InEtcd<'a> {
    AsWanted,
    Lacking,
    Unfit(&'a str),
    /// What is waited for.
    Unseen(&'a str),
}

impl Outcome {
    pub fn of(&self, account: &str) -> InEtcd<'_> {
        match &self.obstacle {
            Some(why) => InEtcd::Unfit(why),
            None if self.lacking.contains(account) => InEtcd::Lacking,
            None if self.untried.contains(account) => InEtcd::Unseen("its password to be tried"),
            None => InEtcd::AsWanted,
        }
    }

    /// `members` are those that etcd lists, and that are meant to run.
    pub fn access(
        &self,
        mut status: AccessStatus,
        id: ClusterId,
        members: &[Arc<EtcdMember>],
        now: Timestamp,
    ) -> AccessStatus {
        // After a restore, clients would be refused until their own account is there.
        let is_complete = !self.has_more || status.cluster_id.is_none();
        if self.obstacle.is_none() && !self.is_too_wide && is_complete {
            status.cluster_id = Some(id);
        }
        // A rollout that began anew at each revocation might never reach its last member.
        let mut orders = members.iter().filter_map(|member| member.order());
        let has_rolled = orders.all(|order| order.config.revoked_at == status.revoked_at);
        if status.revoking && !self.is_too_wide && has_rolled {
            let now = Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now);
            (status.revoking, status.revoked_at) = (false, Some(MicroTime(now)));
        }
        status
    }
}

pub fn account(user: &EtcdUser, verdict: Verdict<'_>, now: Timestamp) -> AccountStatus {
    let was = user.account().cloned().unwrap_or_default();
    let asked = user.spec.requests.new_certificate.as_ref();
    let is_asked = asked.is_some() && asked != was.request.as_ref();
    let is_expelled = matches!(verdict, Verdict::NotAdmitted) && was.incarnation.is_some();
    let mut status = AccountStatus {
        observed_generation: user.metadata.generation,
        conditions: Vec::new(),
        serial: was.serial + u64::from(is_asked || is_expelled),
        request: asked.cloned().or(was.request.clone()),
        incarnation: match verdict {
            Verdict::Admitted(incarnation, _) => {
                incarnation.map(str::to_owned).or(was.incarnation.clone())
            }
            // The cluster may come back with its data and its CA.
            Verdict::NoCluster => was.incarnation.clone(),
            Verdict::NotAdmitted => None,
        },
    };
    let was_ready = condition::holds(&was.conditions, READY) == Some(true)
        && AccountStatus { conditions: Vec::new(), ..was.clone() } == status;
    let finding = finding(user, verdict, (status.serial, was_ready), now);
    status.conditions.push(finding.into_condition(
        READY,
        &was.conditions,
        user.metadata.generation,
        now,
    ));
    status
}

fn finding(
    user: &EtcdUser,
    verdict: Verdict<'_>,
    (serial, was_ready): (u64, bool),
    now: Timestamp,
) -> Finding {
    let (home, cluster) = user.cluster().unwrap_or_default();
    let (namespace, secret) =
        (user.namespace().unwrap_or_default(), names::user_secret(&user.name_any()));
    let no = |reason, message: String| Finding::new(false, reason, message);
    let etcd = match verdict {
        // A guest is not told whether the cluster exists.
        Verdict::NoCluster | Verdict::NotAdmitted if user.is_guest() => {
            let message = format!(
                "the namespace {home} has no EtcdCluster {cluster} whose spec.access.namespaceSelector admits {namespace}"
            );
            return no("NotAdmitted", message);
        }
        Verdict::NoCluster => {
            return no("NoCluster", format!("this namespace has no EtcdCluster {cluster}"));
        }
        Verdict::NotAdmitted => {
            return no("Deleting", "it is being deleted, and so is revoked".to_owned());
        }
        Verdict::Admitted(_, InEtcd::Unfit(why)) => return no("ClusterUnfit", why.to_owned()),
        Verdict::Admitted(_, etcd) => etcd,
    };
    if let Some(grant) = user.spec.grants.iter().find(|grant| !user.may_have(grant)) {
        let message = format!(
            "{:?} is not granted: a user of another namespace than its cluster's gets only prefixes under /{namespace}/, and none under /registry/",
            grant.prefix
        );
        return no("OutsideNamespace", message);
    }
    let certificate = user.certificate().cloned().unwrap_or_default();
    if let Some(problem) = certificate.problem {
        return no(problem.reason.as_str(), problem.message);
    }
    let has_secret = certificate.user == Some(user.account_name(serial))
        && certificate.not_after.is_some_and(|end| now < end.0);
    match etcd {
        // The cluster's own conditions tell of an outage, which takes no grant away.
        InEtcd::Unseen(what) if !was_ready => {
            Finding::new(None, "Pending", format!("waiting for {what}"))
        }
        _ if !has_secret => {
            no("Pending", format!("waiting for cert-signer to write the Secret {secret}"))
        }
        InEtcd::Lacking => no("Pending", "waiting for etcd to have its grants".to_owned()),
        _ => Finding::new(true, "Granted", format!("the Secret {secret} opens its prefixes")),
    }
}

#[cfg(test)]
mod tests {
    use quorate_core::{EtcdUserStatus, UserCertificate};
    use serde_json::{from_value, json};

    use super::*;
    use crate::admission::tests::user;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    /// Stores the status, and returns the reason and the serial.
    fn tell(user: &mut EtcdUser, verdict: Verdict<'_>) -> String {
        let account = account(user, verdict, NOW);
        let told = format!("{} {}", account.conditions[0].reason, account.serial);
        user.status = Some(EtcdUserStatus { account, certificate: user.certificate().cloned() });
        told
    }

    fn issue(user: &mut EtcdUser, serial: u64) {
        let issued = json!({"user": user.account_name(serial), "notAfter": "2030-01-01T00:00:00Z"});
        user.status.as_mut().unwrap().certificate =
            Some(from_value::<UserCertificate>(issued).unwrap());
    }

    #[test]
    fn a_guest_cannot_tell_a_missing_cluster_from_one_that_refuses_it() {
        let of = |verdict| account(&user("a", &["/a/"]), verdict, NOW);
        assert_eq!(of(Verdict::NoCluster), of(Verdict::NotAdmitted));
    }

    #[test]
    fn a_request_and_an_expulsion_each_end_the_certificate_once() {
        let (user, admitted) =
            (&mut user("a", &["/a/"]), |etcd| Verdict::Admitted(Some("i"), etcd));
        assert_eq!(tell(user, admitted(InEtcd::AsWanted)), "Pending 0");
        issue(user, 0);
        assert_eq!(tell(user, admitted(InEtcd::Unseen("etcd"))), "Pending 0");
        assert_eq!(tell(user, admitted(InEtcd::AsWanted)), "Granted 0");
        assert_eq!(tell(user, admitted(InEtcd::Unseen("etcd"))), "Granted 0");
        user.spec.requests.new_certificate = Some("1".to_owned());
        for _ in 0..2 {
            assert_eq!(tell(user, admitted(InEtcd::AsWanted)), "Pending 1");
        }
        issue(user, 1);
        assert_eq!(tell(user, admitted(InEtcd::AsWanted)), "Granted 1");
        assert_eq!(tell(user, Verdict::NoCluster), "NotAdmitted 1");
        for _ in 0..2 {
            assert_eq!(tell(user, Verdict::NotAdmitted), "NotAdmitted 2");
        }
    }

    #[test]
    fn restored_data_is_vouched_for_and_watches_are_ended_only_once_all_is_narrowed() {
        let before = AccessStatus {
            cluster_id: Some(ClusterId(1)),
            revoking: true,
            ..AccessStatus::default()
        };
        let after = |outcome: Outcome| outcome.access(before.clone(), ClusterId(2), &[], NOW);
        assert_eq!(
            after(Outcome { is_too_wide: true, has_more: true, ..Outcome::default() }),
            before
        );
        assert_eq!(
            after(Outcome { has_more: true, ..Outcome::default() }).cluster_id,
            before.cluster_id
        );
        let done = after(Outcome::default());
        assert_eq!(
            (done.cluster_id, done.revoking, done.revoked_at),
            (Some(ClusterId(2)), false, Some(MicroTime(NOW)))
        );
    }
}
