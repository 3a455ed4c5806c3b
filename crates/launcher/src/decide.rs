//! Whether etcd may start. Pure.

use crate::{Verdict, VerdictKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts<'a> {
    pub permit: Permit,
    /// Whether this Pod has handed over to etcd before. The record is outside the data's volume.
    pub permit_used: bool,
    /// Whether the ticket is still there, which proves that etcd has not made its log yet.
    pub ticket: bool,
    pub owner: Owner<'a>,
    pub data: Data<'a>,
}

/// The leave to start without data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permit {
    /// Not decided yet.
    Pending,
    /// Granted to this very Pod.
    Granted,
    /// Revoked, or another Pod's.
    Withheld,
}

/// Whom the identity file beside the data names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner<'a> {
    /// There is no such file.
    Nobody,
    Us,
    /// This member, under that other peer URL: the volume was copied from another namespace.
    Copy(&'a str),
    /// Someone else, described for people.
    Other(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data<'a> {
    /// None of etcd's files.
    Empty,
    /// A database or a snapshot, but no write-ahead log.
    NoLog,
    /// A write-ahead log, and no proof of damage.
    Log,
    /// A write-ahead log, and this proof that etcd cannot start on it.
    Damaged(&'a str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Start(Start),
    /// Decide again when the permit has changed.
    Wait,
    Refuse(Verdict),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// Without a log. Write the ticket, the identity and the permit's use first, in that order.
    First,
    /// On the member's own data.
    Resume,
}

pub fn decide(facts: &Facts) -> Decision {
    let refuse = |kind, detail: &str| Decision::Refuse(Verdict::new(kind, detail));
    match (facts.owner, facts.data) {
        (Owner::Other(owner), _) => {
            refuse(VerdictKind::DataForeign, &format!("the data belongs to {owner}"))
        }
        (Owner::Copy(original), _) => Decision::Refuse(refuse_copy(facts, original)),
        (Owner::Nobody, Data::NoLog | Data::Log | Data::Damaged(_)) => {
            refuse(VerdictKind::DataForeign, "the volume holds etcd data with no identity file")
        }
        (Owner::Us, Data::Damaged(damage)) => refuse(VerdictKind::DataCorrupt, damage),
        (Owner::Us, Data::Log) => Decision::Start(Start::Resume),
        (_, Data::Empty | Data::NoLog) => {
            // The ticket is written before both other records, and goes only when the log comes.
            let had_log = !facts.ticket && (facts.permit_used || facts.owner == Owner::Us);
            match facts.permit {
                // A recovery can still use it, and a repair must not delete it.
                _ if had_log && facts.data == Data::NoLog => refuse(
                    VerdictKind::DataCorrupt,
                    "its write-ahead log is gone, and only its database is left",
                ),
                _ if had_log => refuse(
                    VerdictKind::DataMissing,
                    "the member has started before, and its write-ahead log is gone",
                ),
                Permit::Granted => Decision::Start(Start::First),
                Permit::Pending => Decision::Wait,
                Permit::Withheld => refuse(
                    VerdictKind::DataMissing,
                    "there is no write-ahead log, and this Pod has no permit to start without one",
                ),
            }
        }
    }
}

/// A copy has the ID, the keys and the peers of the member at `original`, and would vote beside it.
pub(crate) fn refuse_copy(facts: &Facts, original: &str) -> Verdict {
    let kind = match (facts.owner, facts.data) {
        (_, Data::Empty) => VerdictKind::DataMissing,
        (Owner::Us | Owner::Copy(_), _) => VerdictKind::DataCopied,
        (Owner::Nobody | Owner::Other(_), _) => VerdictKind::DataForeign,
    };
    Verdict::new(kind, &format!("it is a copy of the member at {original}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW: Facts = Facts {
        permit: Permit::Granted,
        permit_used: false,
        ticket: false,
        owner: Owner::Nobody,
        data: Data::Empty,
    };
    const PERMITS: [Permit; 3] = [Permit::Pending, Permit::Granted, Permit::Withheld];

    #[track_caller]
    fn refuses(facts: Facts, kind: VerdictKind) {
        let decision = decide(&facts);
        assert!(matches!(&decision, Decision::Refuse(v) if v.kind == kind), "{decision:?}");
    }

    #[test]
    fn an_empty_member_starts_only_on_its_own_permit() {
        assert_eq!(decide(&NEW), Decision::Start(Start::First));
        assert_eq!(decide(&Facts { permit: Permit::Pending, ..NEW }), Decision::Wait);
        for ticket in [false, true] {
            refuses(Facts { permit: Permit::Withheld, ticket, ..NEW }, VerdictKind::DataMissing);
        }
    }

    #[test]
    fn a_first_start_that_is_cut_short_anywhere_is_tried_again() {
        let ticket = Facts { ticket: true, ..NEW };
        let identity = Facts { owner: Owner::Us, ..ticket };
        let used = Facts { permit_used: true, ..identity };
        for facts in [ticket, identity, used, Facts { data: Data::NoLog, ..used }] {
            assert_eq!(decide(&facts), Decision::Start(Start::First), "{facts:?}");
        }
    }

    #[test]
    fn a_member_that_had_a_log_never_starts_without_it() {
        for permit in PERMITS {
            refuses(Facts { permit, permit_used: true, ..NEW }, VerdictKind::DataMissing);
            let own = Facts { permit, owner: Owner::Us, ..NEW };
            refuses(own, VerdictKind::DataMissing);
            refuses(Facts { data: Data::NoLog, ..own }, VerdictKind::DataCorrupt);
        }
    }

    #[test]
    fn own_data_needs_no_permit_and_no_permit_excuses_other_data() {
        for permit in PERMITS {
            let own = Facts { permit, owner: Owner::Us, data: Data::Log, ..NEW };
            assert_eq!(decide(&own), Decision::Start(Start::Resume));
            refuses(Facts { data: Data::Damaged("torn"), ..own }, VerdictKind::DataCorrupt);
            for owner in [Owner::Nobody, Owner::Other("b")] {
                for data in [Data::NoLog, Data::Log, Data::Damaged("torn")] {
                    refuses(Facts { owner, data, ticket: true, ..own }, VerdictKind::DataForeign);
                }
            }
        }
    }
}
