//! Fills in, as a status is read, the fields that an earlier release did not store.
//!
//! It runs at each read, because during an upgrade an old cluster-membership may still lead, and
//! each of its writes drops these fields again.

use serde::{Deserialize, Deserializer};

use crate::{Assignment, Dispute, Interruption, Ledger, condition};

/// A dispute was stored only as the message of the `Consistent` condition.
pub(crate) fn ledger<'de, D: Deserializer<'de>>(stored: D) -> Result<Ledger, D::Error> {
    let mut ledger = Ledger::deserialize(stored)?;
    ledger.dispute = ledger.dispute.or_else(|| {
        let message = &condition::find(&ledger.conditions, condition::CONSISTENT)?.message;
        let groups = message
            .strip_prefix("the data differs between [")?
            .strip_suffix("], with no majority on either side")?;
        let names = |group: &str| group.split(", ").map(str::to_owned).collect();
        Some(Dispute { groups: groups.split("] and [").map(names).collect() })
    });
    Ok(ledger)
}

/// An interruption was stored only as the phase, which is written together with the order.
pub(crate) fn assignment<'de, D: Deserializer<'de>>(stored: D) -> Result<Assignment, D::Error> {
    let mut assignment = Assignment::deserialize(stored)?;
    if let (Some(order), Some(view)) = (&mut assignment.order, &assignment.etcd) {
        let implied = Interruption::of(view.phase, order.action, &order.config);
        order.interruption = order.interruption.or(implied);
    }
    Ok(assignment)
}
