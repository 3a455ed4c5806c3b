//! The API server's refusals, sorted by what a controller can do about them.

use std::error::Error as _;
use std::time::Duration;

use quorate_core::{Problem, ProblemReason};

/// No call waits longer, so that a dead connection costs one retry and not a whole reconcile.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);

/// A failed call. One that timed out or lost its connection may still have happened.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// The object changed, or was replaced by a namesake, since it was read.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    AlreadyExists(String),
    /// Refused by validation, admission, a quota or RBAC.
    #[error("{0}")]
    Rejected(String),
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("{}", describe(.0))]
    Other(Box<kube::Error>),
}

/// kube's own text dumps a whole Status, and leaves out why a connection failed.
fn describe(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return format!("{} (HTTP {})", status.message, status.code);
    }
    match std::iter::successors(error.source(), |cause| (*cause).source()).last() {
        Some(root) => format!("{error}: {root}"),
        None => error.to_string(),
    }
}

impl ApiError {
    /// Whether the call was made on a stale view, which the next reconcile will not have.
    pub fn is_stale(&self) -> bool {
        matches!(self, Self::Conflict(_) | Self::NotFound(_) | Self::AlreadyExists(_))
    }

    /// What to tell the user, if trying again will not help.
    pub fn problem(&self) -> Option<Problem> {
        match self {
            Self::Rejected(message) => Some(Problem::new(ProblemReason::Rejected, message)),
            _ => None,
        }
    }

    /// Runs a call to the API server under a deadline, and sorts its error.
    pub async fn call<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, Self> {
        let call = tokio::time::timeout(CALL_TIMEOUT, crate::load::counted(call));
        Ok(call.await.map_err(|_| Self::Timeout)??)
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = &error else { return Self::Other(Box::new(error)) };
        let message = status.message.clone();
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        match status.code {
            404 => Self::NotFound(message),
            409 if status.is_already_exists() => Self::AlreadyExists(message),
            409 => Self::Conflict(message),
            // A patch that names another UID fails as an attempt to change it.
            422 if causes.any(|cause| cause.field == "metadata.uid") => Self::Conflict(message),
            400 | 403 | 413 | 422 => Self::Rejected(message),
            _ => Self::Other(Box::new(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sorted(code: u16, reason: &str, field: &str) -> ApiError {
        let status = json!({
            "code": code, "reason": reason, "message": "why",
            "details": {"causes": [{"field": field}]},
        });
        kube::Error::Api(serde_json::from_value(status).unwrap()).into()
    }

    #[test]
    fn only_a_refusal_is_a_problem_for_the_user() {
        let problem = Some(Problem::new(ProblemReason::Rejected, "why"));
        assert_eq!(sorted(403, "Forbidden", "").problem(), problem);
        assert_eq!(sorted(422, "Invalid", "spec.ports").problem(), problem);
        assert_eq!(sorted(500, "InternalError", "").problem(), None);
        assert_eq!(sorted(429, "TooManyRequests", "").to_string(), "why (HTTP 429)");
    }

    #[test]
    fn a_replaced_object_is_a_conflict() {
        assert!(matches!(sorted(422, "Invalid", "metadata.uid"), ApiError::Conflict(_)));
        assert!(matches!(sorted(409, "Conflict", ""), ApiError::Conflict(_)));
        assert!(matches!(sorted(409, "AlreadyExists", ""), ApiError::AlreadyExists(_)));
    }
}
