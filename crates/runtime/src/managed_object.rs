//! What the controllers that keep a named object in shape have in common.

use std::sync::Arc;
use std::time::Duration;

use kube::core::NamespaceResourceScope;
use quorate_core::{EtcdCluster, Problem, ProblemReason};
use serde::Serialize;
use serde_json::json;

use crate::{ApiError, Cache, Claim, Events, Next, Object, Precondition};

/// How soon a problem is looked at again. Its cause is outside the caches, so its end wakes no one.
const PROBLEM_RECHECK: Duration = Duration::from_secs(3);

/// What is under a name that a controller keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Absent,
    /// Ours, and as it should be.
    Intact,
    /// Ours, and to be put back.
    Edited,
    /// It has to go first: an earlier cluster left it, or it cannot be changed in place.
    Obsolete,
    /// Not Quorate's to touch.
    Foreign,
}

impl Standing {
    pub fn of(claim: Claim, is_intact: bool) -> Self {
        match claim {
            Claim::Ours if is_intact => Self::Intact,
            Claim::Ours => Self::Edited,
            Claim::Earlier => Self::Obsolete,
            Claim::Foreign => Self::Foreign,
        }
    }
}

/// The cluster and its incarnation, if objects are to be kept for it. Once it is being deleted, they
/// are the garbage collector's.
pub fn kept(cluster: Option<&EtcdCluster>) -> Option<(&EtcdCluster, &str)> {
    let cluster = cluster.filter(|it| !it.is_ending() && !it.is_misplaced())?;
    Some((cluster, cluster.incarnation()?))
}

pub fn name_taken(kind: &str, name: &str) -> Problem {
    let message = format!("{kind} {name} exists and is not this cluster's: delete or rename it");
    Problem::new(ProblemReason::NameTaken, message)
}

impl<K: Object<Scope = NamespaceResourceScope>> Cache<K> {
    /// Creates a new object, or writes back an edited copy of one that was read.
    pub async fn put(&self, object: &K) -> Result<Arc<K>, ApiError> {
        match object.meta().resource_version {
            Some(_) => self.replace(object).await,
            None => self.create(object).await,
        }
    }
}

impl Cache<EtcdCluster> {
    /// Writes a controller's `part` of the status if that has changed, and announces its problem.
    pub async fn report<S: PartialEq + Serialize>(
        &self,
        events: &Events,
        cluster: &EtcdCluster,
        part: &str,
        (was, now): (Option<&S>, &S),
        problem: fn(&S) -> Option<&Problem>,
    ) -> Result<(), ApiError> {
        if was != Some(now) {
            self.apply_status(cluster, &json!({part: now}), Precondition::SameObject).await?;
            events.problem(cluster, was.and_then(problem), problem(now));
        }
        Ok(())
    }
}

/// Collects the failures of a reconcile's writes, so that one holds up neither the others nor the
/// report.
#[derive(Default)]
pub struct Failures {
    refusal: Option<Problem>,
    error: Option<ApiError>,
}

impl Failures {
    pub fn note<T>(&mut self, result: Result<T, ApiError>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        match error.problem() {
            Some(problem) => self.refusal = self.refusal.take().or(Some(problem)),
            None => self.error = self.error.take().or(Some(error)),
        }
        None
    }

    /// The first refusal, for status.
    pub fn problem(&self) -> Option<Problem> {
        self.refusal.clone()
    }

    /// The result of the reconcile.
    pub fn finish(self, has_problem: bool, otherwise: Next) -> anyhow::Result<Next> {
        match self.error {
            Some(error) => Err(error.into()),
            None if has_problem => Ok(Next::After(PROBLEM_RECHECK)),
            None => Ok(otherwise),
        }
    }
}
