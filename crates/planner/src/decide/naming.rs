//! New names, drawn from the round's random bits.

use quorate_core::names;

use crate::assess::Round;

/// Names that no member has or had lately.
pub(super) fn new_names(round: &Round<'_>, count: usize) -> Vec<String> {
    let cluster = round.seen.cluster.metadata.name.as_deref().unwrap_or_default();
    let is_free =
        |name: &String| round.ledger.member(name).is_none() && !round.ledger.retired.contains(name);
    let names = (0..1024).map(|index| names::member(cluster, random(round, index)));
    let mut chosen = Vec::new();
    for name in names.filter(is_free) {
        if chosen.len() == count {
            break;
        }
        if !chosen.contains(&name) {
            chosen.push(name);
        }
    }
    chosen.sort();
    chosen
}

pub(super) fn new_incarnation(round: &Round<'_>) -> String {
    names::random_text(random(round, u64::MAX), 12)
}

/// For --initial-cluster-token.
pub(super) fn new_token(round: &Round<'_>) -> String {
    names::random_text(random(round, u64::MAX - 1), 12)
}

/// Draws one of many numbers from the round's random bits.
fn random(round: &Round<'_>, index: u64) -> u64 {
    quorate_core::fingerprint(&[index.to_le_bytes(), round.seen.random.to_le_bytes()].concat())
}
