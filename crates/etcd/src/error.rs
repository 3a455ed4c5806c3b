//! etcd's error strings, as variants.

use tonic::Code;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The call may still have happened, or happen later.
    #[error("etcd did not answer in time")]
    Timeout,
    #[error("cannot reach etcd: {0}")]
    Unreachable(String),
    #[error("the member has no leader")]
    NoLeader,
    #[error("the member is not the leader")]
    NotLeader,
    #[error("a learner does not serve this call")]
    IsLearner,
    /// etcd wants links that have been up for 5 s before it changes its members.
    #[error("etcd has not been connected to its voters for long enough")]
    Unhealthy,
    #[error("too few voters have started")]
    TooFewStarted,
    #[error("etcd takes no more learners")]
    TooManyLearners,
    #[error("the learner has not caught up")]
    LearnerBehind,
    #[error("the member is not a learner")]
    NotLearner,
    #[error("a member already has that peer URL")]
    PeerUrlExists,
    #[error("there is no such member")]
    NoSuchMember,
    #[error("that revision has been compacted")]
    Compacted,
    #[error("the member does not have that revision")]
    FutureRevision,
    #[error("that lease exists already")]
    LeaseExists,
    #[error("there is no such user")]
    NoSuchUser,
    #[error("that user exists already")]
    UserExists,
    #[error("the user or its password is wrong")]
    WrongPassword,
    #[error("the answer is too large")]
    TooLarge,
    #[error("{0}")]
    Other(String),
}

/// Codes differ between releases, and these words do not.
const KNOWN: [(&str, Error); 20] = [
    ("invalid user ID or password", Error::WrongPassword),
    ("password was given for no password user", Error::WrongPassword),
    ("lease already exists", Error::LeaseExists),
    ("user name not found", Error::NoSuchUser),
    ("user name already exists", Error::UserExists),
    ("request timed out", Error::Timeout),
    ("no leader", Error::NoLeader),
    ("not leader", Error::NotLeader),
    ("rpc not supported for learner", Error::IsLearner),
    ("unhealthy cluster", Error::Unhealthy),
    ("not enough started members", Error::TooFewStarted),
    ("too many learner members", Error::TooManyLearners),
    ("which is in sync with leader", Error::LearnerBehind),
    ("can only promote a learner member", Error::NotLearner),
    ("Peer URLs already exists", Error::PeerUrlExists),
    ("member not found", Error::NoSuchMember),
    ("ID not found", Error::NoSuchMember),
    ("required revision has been compacted", Error::Compacted),
    ("required revision is a future revision", Error::FutureRevision),
    ("decoded message length too large", Error::TooLarge),
];

impl From<etcd_client::Error> for Error {
    fn from(error: etcd_client::Error) -> Self {
        let status = match error {
            etcd_client::Error::GRpcStatus(status) => status,
            other => return Self::Other(other.to_string()),
        };
        if let Some((_, known)) =
            KNOWN.into_iter().find(|(words, _)| status.message().contains(words))
        {
            return known;
        }
        // Only a status that was made on our side has a source.
        match (std::error::Error::source(&status), status.code()) {
            (Some(source), _) => Self::Unreachable(root_cause(source)),
            (None, Code::DeadlineExceeded | Code::Cancelled) => Self::Timeout,
            (None, _) => Self::Other(status.message().to_owned()),
        }
    }
}

pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(message: &str) -> Error {
        etcd_client::Error::GRpcStatus(tonic::Status::failed_precondition(message)).into()
    }

    #[test]
    fn tells_apart_refusals_that_begin_alike() {
        assert_eq!(sorted("etcdserver: can only promote a learner member"), Error::NotLearner);
        assert_eq!(
            sorted("etcdserver: can only promote a learner member which is in sync with leader"),
            Error::LearnerBehind
        );
        assert_eq!(sorted("something new"), Error::Other("something new".to_owned()));
    }
}
