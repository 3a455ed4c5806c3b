//! Longer work that a round begins before its faults, and checks once the cluster has settled.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::subject::Subject;
use crate::api::{CLUSTERS, PODS, USERS, unless};
use crate::etcd::Etcd;
use crate::{Scenario, is_denied, past_dead_connections, patiently, until};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Chore {
    /// Takes a prefix back by one write.
    Rewind,
    /// Makes one user, and deletes another.
    Users,
    /// Restores the round's middle, its end and the last moment from the log, each as a second cluster.
    Restore,
    /// Puts two voters on one node, so that a move is due.
    Crowd,
    /// Deletes the EtcdCluster, and applies it again.
    Reapply,
}

type Check<'a> = Box<dyn FnOnce() -> Result<()> + 'a>;

impl Chore {
    /// They take turns. Every third round has none.
    pub fn of_round(subject: &Subject, round: usize) -> Option<Self> {
        let all = match subject {
            Subject::Pods(_) => {
                &[Self::Rewind, Self::Users, Self::Restore, Self::Crowd, Self::Reapply][..]
            }
            // An adopted cluster has no users and no moves.
            Subject::Static(_) => &[Self::Rewind, Self::Reapply],
        };
        (!round.is_multiple_of(3)).then(|| all[(round - 1 - round / 3) % all.len()])
    }

    pub fn begin<'a>(
        self,
        s: &'a Scenario,
        subject: &'a Subject,
        round: usize,
    ) -> Result<Check<'a>> {
        match self {
            Self::Rewind => rewind(subject, round),
            Self::Users => users(s, subject, round),
            Self::Restore => restore(s, subject, round),
            Self::Crowd => crowd(s, subject),
            Self::Reapply => reapply(subject),
        }
    }
}

fn at_a_voter<T>(subject: &Subject, mut call: impl FnMut(&mut Etcd) -> Result<T>) -> Result<T> {
    until("", || {
        let voter = subject.voters()?.pop().context("it has no voter")?;
        call(&mut voter.dial(&subject.credentials()?)?)
    })
}

fn rewind(subject: &Subject, round: usize) -> Result<Check<'_>> {
    subject.logs()?;
    let key = format!("/undone/{round}/key");
    let revision = at_a_voter(subject, |etcd| etcd.put(&key, "right"))?;
    at_a_voter(subject, |etcd| etcd.put(&key, "wrong"))?;
    let ticket = subject.get()?.backup().and_then(|it| it.ticket.clone());
    let request =
        json!({"ticket": ticket, "revision": revision, "prefix": format!("/undone/{round}/")});
    subject.change(json!({"requests": {"rewind": request}}))?;
    Ok(Box::new(move || {
        patiently("the rewind", || {
            let status = subject.get()?.backup().and_then(|it| it.rewind.clone());
            let value = at_a_voter(subject, |etcd| etcd.get(&key))?;
            ensure!(value.as_deref() == Some("right"), "{key} is {value:?}: {status:?}");
            Ok(())
        })
    }))
}

fn users<'a>(s: &Scenario, subject: &Subject, round: usize) -> Result<Check<'a>> {
    let old = subject.user(&s.api, &format!("old-{round}"), &["/shop/"])?;
    until("", || old.dial()?.put("/shop/key", ""))?;
    let (revoked, host) = (old.credentials()?, subject.client_host());
    let new = subject.user(&s.api, &format!("new-{round}"), &["/shop/"])?;
    s.api.delete(USERS, &old.name)?;
    Ok(Box::new(move || {
        until("the new user to work", || new.dial()?.put("/shop/key", ""))?;
        until("", || new.dial()?.cannot_reach("/soak/", "/soak0"))?;
        until("the old user to be refused", || {
            is_denied(Etcd::dial(&host, &host, &revoked)?.get("/shop/key"))
        })?;
        old.api.gone(USERS, &old.name)
    }))
}

fn restore<'a>(s: &'a Scenario, subject: &'a Subject, round: usize) -> Result<Check<'a>> {
    subject.logs()?;
    let first = at_a_voter(subject, |etcd| etcd.put("/restored", "early"))?;
    Ok(Box::new(move || {
        subject.logs()?;
        let last = at_a_voter(subject, |etcd| etcd.put("/restored", &round.to_string()))?;
        for revision in [first.midpoint(last), last] {
            let wanted = at_a_voter(subject, |etcd| etcd.entries_at(revision))?;
            let found = in_copy(s, subject, Some(revision), |etcd| etcd.entries_at(0))?;
            let differs = wanted.iter().zip(&found).find(|(wanted, found)| wanted != found);
            ensure!(
                wanted == found,
                "revision {revision} had {} keys and its copy has {}: {differs:?}",
                wanted.len(),
                found.len()
            );
        }
        let found = in_copy(s, subject, None, |etcd| etcd.get("/restored"))?;
        ensure!(found == Some(round.to_string()), "the last moment is before {last}: {found:?}");
        Ok(())
    }))
}

/// Restores the log for just as long as it takes to `read`.
fn in_copy<T>(
    s: &Scenario,
    subject: &Subject,
    revision: Option<i64>,
    read: impl FnOnce(&mut Etcd) -> Result<T>,
) -> Result<T> {
    let store = s.api.get(CLUSTERS, &subject.name)?["spec"]["backup"]["store"].take();
    let spec = json!({
        "replicas": 1,
        "storage": {"whenDeleted": "Delete"},
        "bootstrap": {"restore": {"store": store, "revision": revision}},
    });
    let copy = s.create(&format!("copy-{}", Timestamp::now().as_second()), spec)?;
    let found = read(&mut copy.ready()?[0].dial()?)?;
    s.api.delete(CLUSTERS, &copy.name)?;
    s.api.none_left(PODS, &copy.selector()).map(|()| found)
}

fn crowd<'a>(s: &Scenario, subject: &'a Subject) -> Result<Check<'a>> {
    let voters = subject.voters()?;
    let (lost, host) = voters.first().zip(voters.last()).context("it has no voter")?;
    let lab = s.lab.clone();
    let others = format!("--selector=kubernetes.io/hostname!={}", host.node);
    let open = s
        .on_exit(move || lab.kubectl(&["uncordon", "--selector=kubernetes.io/hostname"]).map(drop));
    s.lab.kubectl(&["cordon", &others])?;
    let member = subject.member(&lost.name);
    member.wipe()?;
    member.crash()?;
    patiently("two voters to share a node", || {
        let now = subject.voters()?;
        ensure!(now.len() == voters.len() && !now.contains(lost), "the voters are {now:?}");
        Ok(())
    })?;
    open.now()?;
    Ok(Box::new(move || {
        patiently("the voters to be apart", || {
            let tolerance = subject.ledger()?.tolerance;
            ensure!(tolerance.as_ref().is_some_and(|it| it.zones >= Some(1)), "{tolerance:?}");
            let nodes = BTreeSet::from_iter(subject.voters()?.into_iter().map(|voter| voter.node));
            ensure!(nodes.len() >= 3, "they are on {nodes:?}");
            Ok(())
        })
    }))
}

fn reapply<'a>(subject: &Subject) -> Result<Check<'a>> {
    let (api, name) = (&subject.api, &subject.name);
    let manifest = crate::Cluster::manifest(name, api.get(CLUSTERS, name)?["spec"].take());
    past_dead_connections(|| api.delete(CLUSTERS, name))?;
    api.gone(CLUSTERS, name)?;
    past_dead_connections(|| unless(409, api.create(CLUSTERS, &manifest)))?;
    // The clients' own checks show whether it has its data.
    Ok(Box::new(|| Ok(())))
}
