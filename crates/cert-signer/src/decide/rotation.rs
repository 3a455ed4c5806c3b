//! How the keyring changes: from one stage of a rotation to the next.

use jiff::Timestamp;
use quorate_core::RotationStage::{self, Dropping, Overlapping, Replacing, Trusting};

use super::{Ca, Facts, Found, Keys, Progress, Source};

/// What the keyring is to hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub current: Pick,
    pub next: Option<Pick>,
    pub progress: Progress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    Current,
    Next,
    /// A copy of the user's CA, or else a new pair of our own.
    Wanted,
}

/// The user's CA, if it could sign now.
pub(super) fn offered(facts: &Facts<'_>) -> Option<Ca> {
    let Some(Source { found: Found::Usable(ca), .. }) = facts.offer else { return None };
    (ca.not_before..ca.trust.not_after).contains(&facts.now).then_some(ca)
}

/// When one of our own CAs has had two thirds of its life.
pub(super) fn retirement(ca: Ca) -> Timestamp {
    let life = ca.trust.not_after.duration_since(ca.not_before);
    ca.not_before.checked_add(life / 3 * 2).unwrap_or(ca.trust.not_after)
}

/// It leaves a tenth of the old CA's time for the restarts that follow, and half of the new one's
/// for the rotation after that.
pub fn overlap_end(facts: &Facts<'_>, keys: &Keys<'_>) -> Option<Timestamp> {
    let (since, end) = (keys.progress.since, keys.current.trust.not_after);
    let overlap = facts.overlap.min(end.duration_since(since) / 10 * 9);
    let overlap = overlap.min(keys.next?.trust.not_after.duration_since(since) / 2);
    let second = since.checked_add(overlap).unwrap_or(end).as_second();
    Timestamp::from_second(second).ok().filter(|_| keys.progress.stage == Some(Overlapping))
}

pub(super) fn change(facts: &Facts<'_>, keys: &Keys<'_>) -> Option<Change> {
    let Keys { current, next, progress, .. } = *keys;
    let has_expired = |ca: Ca| ca.trust.not_after <= facts.now;
    // A Secret that cannot be used says nothing against the CA that there is.
    let is_wanted = |ca: Ca| match facts.offer {
        Some(_) => offered(facts).is_none_or(|offered| offered == ca),
        None => ca.is_own,
    };
    let has_successor = facts.offer.is_none() || offered(facts).is_some();
    let is_asked = facts.request.is_some() && facts.request != progress.request.as_deref();
    let is_ready = facts.ready_epoch == progress.epoch
        && facts.pin.is_some_and(|pin| pin.epoch == progress.epoch);

    let request = facts.request.map(str::to_owned).or(progress.request.clone());
    let stay = |current, stage| Change {
        current,
        next: None,
        progress: Progress { stage, ..progress.clone() },
    };
    let enter = |stage: Option<RotationStage>, current, next: Option<Pick>| {
        let begins = current == Pick::Wanted || next == Some(Pick::Wanted);
        let request = if begins { request.clone() } else { progress.request.clone() };
        let progress = Progress { epoch: progress.epoch + 1, stage, since: facts.now, request };
        Change { current, next, progress }
    };
    let take_up = |current| Change {
        current,
        next: next.map(|_| Pick::Next),
        progress: Progress { request: request.clone(), ..progress.clone() },
    };
    let replace = || enter(Some(Replacing), Pick::Wanted, None);
    let begin = || enter(Some(Trusting), Pick::Current, Some(Pick::Wanted));
    let go_on = |stage| enter(Some(stage), Pick::Current, Some(Pick::Next));
    let is_worn = facts.offer.is_none() && (is_asked || retirement(current) <= facts.now);
    let overlap_is_over = overlap_end(facts, keys).is_some_and(|end| end <= facts.now);

    Some(match (progress.stage, next) {
        // Nobody relies on it yet.
        (None, _)
            if facts.founding
                && (!is_wanted(current) || (has_expired(current) && has_successor)) =>
        {
            take_up(Pick::Wanted)
        }
        (None | Some(Trusting | Replacing), _) if has_expired(current) && has_successor => {
            replace()
        }
        (None, _) if !facts.founding && (!is_wanted(current) || is_worn) => begin(),
        // The new CA has signed nothing yet, so it can still be taken back.
        (Some(Trusting), Some(next)) if !is_wanted(next) || has_expired(next) => {
            if is_wanted(current) { enter(None, Pick::Current, None) } else { begin() }
        }
        (Some(Trusting), _) if is_ready => go_on(Overlapping),
        (Some(Overlapping | Dropping), Some(next)) if has_expired(next) => stay(Pick::Next, None),
        (Some(Overlapping), _) if (is_ready && overlap_is_over) || has_expired(current) => {
            go_on(Dropping)
        }
        (Some(Dropping), _) if is_ready => stay(Pick::Next, None),
        (Some(Replacing), _) if is_ready => stay(Pick::Current, None),
        // A request for a rotation of our own waits until this one is over.
        _ if is_asked && (facts.founding || facts.offer.is_some()) => take_up(Pick::Current),
        _ => return None,
    })
}
