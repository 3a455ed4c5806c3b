//! How the keyring changes: from one stage of a rotation to the next.

use jiff::{SignedDuration, Timestamp};
use quorate_core::RotationStage::{self, Dropping, Overlapping, Replacing, Trusting};

use super::{Ca, Facts, Found, Keys, Overlap, Progress, Source};

/// Enough for a kubelet to deliver a Secret, and for a client that watches its files to load them.
const BRIEF: SignedDuration = SignedDuration::from_mins(5);

/// What the keyring is to hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub current: Pick,
    pub next: Option<Pick>,
    pub former: Option<Pick>,
    pub progress: Progress,
}

impl Change {
    pub(super) fn first(progress: Progress) -> Self {
        Self { current: Pick::Wanted, next: None, former: None, progress }
    }

    pub(super) fn none(keys: &Keys<'_>) -> Self {
        Self {
            current: Pick::Current,
            next: keys.next.map(|_| Pick::Next),
            former: keys.former.map(|_| Pick::Former),
            progress: keys.progress.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    Current,
    Next,
    Former,
    /// Those of the Secret that has turned up while the spare stood in for it.
    Late,
    LateNext,
    /// A copy of the user's CA, or else a new pair of our own.
    Wanted,
}

/// Which CAs sign for one holder of certificates, and which it trusts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms<A> {
    /// Signs what is not for peers, and is the first in the files of CAs.
    pub first: A,
    pub second: Option<A>,
    /// Signs for peers and for a node's API server, which only members must trust.
    pub ahead: A,
}

impl<A: Copy> Terms<A> {
    /// Each stage's terms work with those of the stage before, and with no earlier ones.
    pub fn at(stage: Option<RotationStage>, is_member: bool, old: A, next: Option<A>) -> Self {
        let new = next.unwrap_or(old);
        let (first, second, ahead) = match (stage, is_member) {
            (Some(Trusting), _) => (old, Some(new), old),
            (Some(Overlapping), true) => (old, Some(new), new),
            (Some(Dropping), true) => (new, None, new),
            (Some(Overlapping | Dropping), false) => (new, Some(old), new),
            _ => (old, None, old),
        };
        Self { first, second, ahead }
    }
}

/// The user's CA, if it could sign now.
pub(super) fn offered(facts: &Facts<'_>) -> Option<Ca> {
    let Some(Source { found: Found::Usable(ca), .. }) = facts.offer else { return None };
    ca.is_valid_at(facts.now).then_some(ca)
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
    let overlap = match keys.progress.overlap {
        Overlap::Unasked(specified) if facts.overlap >= specified => SignedDuration::MAX,
        Overlap::Brief => facts.overlap.min(BRIEF),
        _ => facts.overlap,
    };
    let overlap = overlap.min(end.duration_since(since) / 10 * 9);
    let overlap = overlap.min(keys.next?.trust.not_after.duration_since(since) / 2);
    let second = since.checked_add(overlap).unwrap_or(end).as_second();
    Timestamp::from_second(second).ok().filter(|_| keys.progress.stage == Some(Overlapping))
}

pub(super) fn change(facts: &Facts<'_>, keys: &Keys<'_>) -> Option<Change> {
    let Keys { current, next, former, progress, .. } = *keys;
    let has_expired = |ca: Ca| ca.trust.not_after <= facts.now;
    // It was made while the clock was ahead.
    let is_early = |ca: Ca| ca.is_own && facts.latest < ca.not_before;
    // A Secret that cannot be used says nothing against the CA that there is.
    let is_wanted = |ca: Ca| match facts.offer {
        Some(_) => offered(facts).is_none_or(|offered| offered == ca),
        None => ca.is_own,
    };
    let has_successor = facts.offer.is_none() || offered(facts).is_some();
    let is_asked = facts.request.is_some() && facts.request != progress.request.as_deref();
    let is_ready = facts.ready_epoch == progress.epoch
        && facts.pin.is_some_and(|pin| pin.epoch == progress.epoch);

    let was_unasked = matches!(progress.overlap, Overlap::Unasked(_));
    // cert-manager renews a CA in the second half of its life. An earlier change is a person's.
    let is_renewal = current.is_own == facts.offer.is_none()
        && current.trust.not_after.duration_since(facts.now)
            <= facts.now.duration_since(current.not_before);
    let is_unasked = is_renewal && !is_asked && (progress.stage.is_none() || was_unasked);

    let request = facts.request.map(str::to_owned).or(progress.request.clone());
    let same = Change::none(keys);
    let with = |progress| Change { progress, ..same.clone() };
    // The clock that puts a CA out of use may be wrong, so its keys are kept. Not so a user's, who
    // has them, nor those that a person asked to be rid of.
    let former_or = |pick, ca: Ca| ca.is_own.then_some(pick).or(same.former);
    let stay = |current, former| Change {
        current,
        next: None,
        former,
        progress: Progress { stage: None, overlap: Overlap::default(), ..progress.clone() },
    };
    let enter = |stage: Option<RotationStage>, current, next: Option<Pick>| {
        let begins = current == Pick::Wanted || next == Some(Pick::Wanted);
        let request = if begins { request.clone() } else { progress.request.clone() };
        let overlap = match next {
            Some(Pick::Next) => progress.overlap,
            Some(_) if is_unasked => Overlap::Unasked(facts.overlap),
            _ => Overlap::AsSpecified,
        };
        let (epoch, since) = (progress.epoch + 1, facts.now);
        let progress = Progress { epoch, stage, since, request, overlap, stands_in: false };
        Change { current, next, former: same.former, progress }
    };
    let take_up = |current| Change {
        current,
        ..with(Progress { request: request.clone(), ..progress.clone() })
    };
    let replace = |pick| Change {
        former: former_or(Pick::Current, current),
        ..enter(Some(Replacing), pick, None)
    };
    let finish = || {
        let is_by_the_clock = was_unasked || has_expired(current);
        stay(Pick::Next, former_or(Pick::Current, current).filter(|_| is_by_the_clock))
    };
    let begin = || enter(Some(RotationStage::FIRST), Pick::Current, Some(Pick::Wanted));
    let go_on = || match progress.stage.and_then(RotationStage::next) {
        None => finish(),
        stage => enter(stage, Pick::Current, Some(Pick::Next)),
    };
    let is_worn = facts.offer.is_none() && (is_asked || retirement(current) <= facts.now);
    let overlap_is_over = overlap_end(facts, keys).is_some_and(|end| end <= facts.now);
    let clock_is_back = former.is_some_and(|former| {
        let was_behind = has_expired(current) && current.not_before < former.not_before;
        (is_early(current) || was_behind) && is_wanted(former) && former.is_valid_at(facts.now)
    });
    let can_go_back = current.is_valid_at(facts.now) && is_wanted(current);

    Some(match (progress.stage, next) {
        // Nobody relies on it yet.
        (None, _)
            if facts.founding
                && (!is_wanted(current)
                    || ((has_expired(current) || is_early(current)) && has_successor)) =>
        {
            take_up(Pick::Wanted)
        }
        (None | Some(Trusting | Replacing), _) if clock_is_back => replace(Pick::Former),
        // While the members serve, it may be our clock that is behind.
        (None | Some(Trusting | Replacing), _)
            if has_successor && (has_expired(current) || (is_early(current) && facts.is_down)) =>
        {
            replace(Pick::Wanted)
        }
        (None, _) if !facts.founding && (!is_wanted(current) || is_worn) => begin(),
        // The new CA has signed nothing yet, so it can still be taken back.
        (Some(Trusting), Some(next)) if !is_wanted(next) || has_expired(next) => {
            if is_wanted(current) { enter(None, Pick::Current, None) } else { begin() }
        }
        (Some(Trusting), Some(next)) if is_early(next) && current.is_valid_at(facts.now) => {
            if was_unasked {
                enter(None, Pick::Current, None)
            } else {
                begin()
            }
        }
        // Until they are dropping it, all members trust the old CA and need no restart together.
        (Some(stage @ (Overlapping | Dropping)), Some(next))
            if is_early(next) && can_go_back && (was_unasked || facts.is_down) =>
        {
            let stage = (stage == Dropping).then_some(Replacing);
            Change { former: Some(Pick::Next), ..enter(stage, Pick::Current, None) }
        }
        // What a person asks for does not wait for years behind it.
        (Some(Trusting | Overlapping), Some(next))
            if was_unasked && (is_asked || !is_wanted(next)) =>
        {
            with(Progress { overlap: Overlap::AsSpecified, since: facts.now, ..progress.clone() })
        }
        (Some(Trusting | Dropping), _) if is_ready => go_on(),
        (Some(Overlapping | Dropping), Some(next)) if has_expired(next) => finish(),
        (Some(Overlapping), _) if (is_ready && overlap_is_over) || has_expired(current) => go_on(),
        (Some(Replacing), _) if is_ready => stay(Pick::Current, same.former),
        // A request for a rotation of our own waits until this one is over.
        _ if is_asked && (facts.founding || facts.offer.is_some()) => take_up(Pick::Current),
        _ => return None,
    })
}
