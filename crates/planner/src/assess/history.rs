//! When old history must go, so that it does not fill the quota.
//!
//! etcd does not say how much of a database is history. So once half of the quota is in use, the
//! revision is marked, and when a third of what was left is used up too, the history before the
//! mark goes. The newest history thus always stays, and each compaction takes new growth: live data
//! alone causes none, and nor does a client that compacts in time.

use quorate_core::{HistoryMark, Phase};

use super::obstacles::awaits_flags;
use super::quota;
use super::round::Round;

/// The database against the room for it.
struct Gauge {
    in_use: u64,
    limit: u64,
    /// Whether there is history before the mark, or with an alarm any at all.
    has_history: bool,
}

impl Gauge {
    fn read(round: &Round<'_>) -> Option<Self> {
        // The quota of an adopted etcd is among its flags.
        if awaits_flags(round).is_some() {
            return None;
        }
        let ours = round.members().filter(|it| it.role.is_some() && !it.is_external());
        let limits = ours.filter(|it| it.phase != Phase::Quarantined).map(|it| {
            quota::quota(it, &round.config).min(quota::disk_limit(it).unwrap_or(u64::MAX))
        });
        let answers = || round.voters().filter(|it| it.is_healthy()).filter_map(|it| it.answer);
        Some(Self {
            in_use: answers().map(|answer| answer.db_size_in_use).max()?,
            limit: limits.min()?,
            has_history: answers().any(|answer| answer.has_history),
        })
    }

    /// How much the database may grow beyond `mark`.
    fn allowance(&self, mark: HistoryMark) -> u64 {
        const LEAST: u64 = 64 << 10;
        (self.limit.saturating_sub(mark.db_size_in_use) / 3).max(self.limit / 100).max(LEAST)
    }

    fn has_outgrown(&self, mark: HistoryMark) -> bool {
        self.in_use >= mark.db_size_in_use + self.allowance(mark)
    }
}

/// What [`quorate_core::Ledger::history_mark`] is now.
pub(super) fn history_mark(round: &Round<'_>) -> Option<HistoryMark> {
    let old = round.ledger.history_mark.filter(|_| round.spec.maintenance.compact_when_full);
    let (Some(quorum), Some(gauge)) = (round.quorum(), Gauge::read(round)) else { return old };
    let view = quorum.group.view;
    if !round.spec.maintenance.compact_when_full || !view.no_space.is_empty() {
        return None;
    }
    let stands = |mark: &HistoryMark| {
        let is_spent = gauge.has_outgrown(*mark) && !gauge.has_history;
        let has_shrunk = gauge.in_use + gauge.allowance(*mark) / 2 <= mark.db_size_in_use;
        // A recovery may have gone back in time.
        !is_spent && !has_shrunk && mark.revision <= view.revision
    };
    let new = HistoryMark { revision: view.compaction(), db_size_in_use: gauge.in_use };
    old.filter(stands).or((gauge.in_use > gauge.limit / 2).then_some(new))
}

/// The revision before which the history must go now, if any must.
pub(crate) fn due_compaction(round: &Round<'_>) -> Option<i64> {
    let mark = round.ledger.history_mark?;
    Gauge::read(round)?.has_outgrown(mark).then_some(mark.revision)
}
