//! What is issued, when, and by which CA. No I/O and no cryptography.

mod custody;
mod facts;
mod rotation;
mod status;
#[cfg(test)]
mod tests;

pub use custody::{is_stranded, prefers_spare};
pub use facts::*;
use jiff::{SignedDuration, Timestamp};
use quorate_core::{Problem, ProblemReason, RotationStage, WhenDeleted};
use quorate_runtime::{Standing, name_taken};
pub use rotation::{Change, Pick, Terms, overlap_end};
pub use status::ca_status;

use quorate_pki::Fingerprint;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CaStep {
    Keep,
    /// Make or change the keyring, and decide again.
    Write(Change),
    /// Write to the one of its Secret and the spare that does not count yet.
    WriteOther(Change),
    /// Put its labels and its finalizer back.
    Relabel,
    /// Let its deleted Secret go.
    LetGo,
    DropSpare,
    Delete,
    /// Mark it as having outlived its cluster.
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeafStep {
    Keep,
    Issue,
    /// Put its labels and owner back.
    Relabel,
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub ca: CaStep,
    /// One for each of [`Facts::leaves`].
    pub leaves: Vec<LeafStep>,
    /// Whether the keyring is fit to sign, and is not about to change.
    pub may_sign: bool,
    /// For status.
    pub pin: Option<Pin>,
    /// Whether the keyring is the one that the members trust.
    pub is_trusted: bool,
    pub problem: Option<Problem>,
    /// When time alone will change the decision.
    pub recheck: Option<Timestamp>,
}

impl Decision {
    /// Whether status may vouch for a Secret as it is now.
    pub fn vouches_for(&self, leaf: &LeafFacts<'_>, now: Timestamp) -> bool {
        leaf.issued.zip(self.pin).is_some_and(|(issued, pin)| {
            let mut cas = [Some(pin.trust.fingerprint), pin.next].into_iter().flatten();
            cas.any(|ca| issued.trusts(ca)) && now < issued.not_after
        })
    }
}

/// What becomes of the keyring before a deleted cluster's finalizer is removed. A pause does not
/// hold this up.
pub fn decide_deletion(when: WhenDeleted, is_only_a_copy: bool) -> CaStep {
    if when == WhenDeleted::Delete || is_only_a_copy { CaStep::Delete } else { CaStep::Release }
}

/// For a cluster that has an incarnation and is not being deleted.
pub fn decide(facts: &Facts<'_>) -> Decision {
    let (keys, change, problem) = match keyring(facts) {
        Ok((keys, change)) => (keys, change, None),
        Err(problem) => (None, None, Some(problem)),
    };
    let trusted = match facts.active().found {
        Found::Usable(keys) if facts.founding || is_trusted(facts, &keys) => Some(keys),
        _ => None,
    };
    // The keys change only while they are safe in one place.
    let custody = custody::step(facts, trusted);
    let change = change.filter(|_| custody.is_none());
    let unfit = keys.and_then(|keys| unfit(facts, facts.active().secret, keys.signer()));
    // What is issued before the keyring has changed would have to be issued again.
    let may_sign = keys.is_some() && unfit.is_none() && change.is_none();
    let unfit = unfit.filter(|_| change.is_none());
    let ca = match change {
        _ if facts.paused && facts.founding => CaStep::Keep,
        // Without the finalizer, a deletion could leave the keyring behind unmarked.
        Some(change) if facts.held => CaStep::Write(change),
        _ if keys.is_some_and(|keys| !keys.labelled) => CaStep::Relabel,
        _ => CaStep::Keep,
    };
    let foreign = facts.leaves.iter().find(|leaf| leaf.standing == Standing::Foreign);
    let taken = foreign.map(|leaf| name_taken("Secret", leaf.secret));
    let of_leaves = facts.issued().flat_map(|it| [renewal(&it, facts.lifetime), it.not_after]);
    let of_keys = keys.into_iter().flat_map(|keys| {
        let ends = [Some(keys.current), keys.next].map(|ca| Some(ca?.trust.not_after));
        let retirement = Some(rotation::retirement(keys.current));
        [retirement, overlap_end(facts, &keys), custody::vacancy_end(keys.progress)]
            .into_iter()
            .chain(ends)
    });
    Decision {
        ca: custody.unwrap_or(ca),
        leaves: facts.leaves.iter().map(|leaf| leaf_step(facts, may_sign, leaf)).collect(),
        may_sign,
        pin: pin(facts, keys),
        is_trusted: keys.is_some(),
        problem: bad_offer(facts).or(problem).or(unfit).or(taken),
        recheck: of_leaves.chain(of_keys.flatten()).filter(|deadline| *deadline > facts.now).min(),
    }
}

pub(crate) fn leaf_step(facts: &Facts<'_>, may_sign: bool, leaf: &LeafFacts<'_>) -> LeafStep {
    let is_untimely = |issued: Issued| {
        facts.latest < issued.not_before || renewal(&issued, facts.lifetime) <= facts.now
    };
    let is_due = leaf.issued.is_none_or(|issued| !issued.as_specified || is_untimely(issued));
    // A pause holds back edits and leaves a person's alone, but it does not stop time.
    let would_lapse =
        leaf.issued.map_or(leaf.standing == Standing::Absent && !facts.founding, is_untimely);
    match leaf.standing {
        _ if facts.paused && !would_lapse => LeafStep::Keep,
        Standing::Foreign => LeafStep::Keep,
        Standing::Obsolete if may_sign => LeafStep::Delete,
        _ if may_sign && is_due => LeafStep::Issue,
        Standing::Edited => LeafStep::Relabel,
        _ => LeafStep::Keep,
    }
}

fn pin(facts: &Facts<'_>, keys: Option<Keys<'_>>) -> Option<Pin> {
    let Some(Keys { current, next, progress, .. }) = keys else {
        // With no pin, the certificates that are out there tell which CA the members trust.
        let shown = |it: Issued| Pin { trust: it.by, next: it.beside, epoch: 0 };
        return facts.pin.or(facts.issued().next().map(shown));
    };
    // The members restart for an epoch, so it is told only once they all have its files.
    let is_delivered = facts.leaves.iter().all(|leaf| {
        leaf.standing == Standing::Foreign || leaf.issued.is_some_and(|it| it.as_specified)
    });
    let earlier = progress.epoch.saturating_sub(u32::from(progress.stage.is_some()));
    let epoch = match facts.pin {
        _ if is_delivered => progress.epoch,
        Some(pin) => pin.epoch,
        None => earlier,
    };
    Some(Pin { trust: current.trust, next: next.map(|ca| ca.trust.fingerprint), epoch })
}

/// A kubelet looks at a mounted Secret only every 60 to 90 s.
const DELIVERY: SignedDuration = SignedDuration::from_secs(100);

pub(crate) fn renewal(issued: &Issued, lifetime: SignedDuration) -> Timestamp {
    let life = issued.not_after.duration_since(issued.at);
    // A successor would end with the CA too, and be due ever sooner.
    if issued.not_after >= issued.by.not_after && life <= lifetime {
        return issued.not_after;
    }
    let usual = life.min(lifetime) / 3 * 2;
    let age = if life > DELIVERY { usual.min(life - DELIVERY) } else { usual };
    issued.at.checked_add(age).unwrap_or(issued.not_after)
}

fn missing(secret: &str, advice: &str) -> Problem {
    let message = format!("the CA Secret {secret} does not exist: {advice}");
    Problem::new(ProblemReason::SecretMissing, message)
}

fn invalid(secret: &str, fault: &str) -> Problem {
    Problem::new(
        ProblemReason::InvalidCA,
        format!("the CA Secret {secret} cannot be used: {fault}"),
    )
}

fn unfit(facts: &Facts<'_>, secret: &str, ca: Ca) -> Option<Problem> {
    let fault = match () {
        () if ca.trust.not_after <= facts.now => format!("expired at {}", ca.trust.not_after),
        () if facts.now < ca.not_before => format!("is not valid until {}", ca.not_before),
        () => return None,
    };
    Some(invalid(secret, &format!("its certificate {fault}")))
}

/// The keyring signs on meanwhile, so that no repair waits for this.
fn bad_offer(facts: &Facts<'_>) -> Option<Problem> {
    let Source { secret, found } = facts.offer?;
    match found {
        Found::Missing => Some(missing(secret, "create it, or fix spec.tls.caSecretName")),
        Found::Foreign => Some(name_taken("Secret", secret)),
        Found::Invalid(fault) => Some(invalid(secret, fault)),
        Found::Usable(ca) => unfit(facts, secret, ca),
    }
}

/// The keys that the members trust, and how they are to change.
fn keyring<'a>(facts: &Facts<'a>) -> Result<(Option<Keys<'a>>, Option<Change>), Problem> {
    let Source { secret, found } = facts.active();
    let keys = match found {
        Found::Missing if may_begin(facts) => {
            let (epoch, request) =
                (facts.pin.map_or(0, |pin| pin.epoch), facts.request.map(str::to_owned));
            let progress = Progress { epoch, request, ..Progress::default() };
            return Ok((None, Some(Change::first(progress))));
        }
        Found::Missing if is_stranded(facts) => {
            let advice = "restore it. The members cannot serve without a CA, so a new one is made \
                          after a minute, and clients must then load their Secret again";
            return Err(missing(secret, advice));
        }
        Found::Missing => {
            let advice = "restore it, or name your own CA again in spec.tls.caSecretName if it held \
                          that. A new CA would lock out today's clients, so one is made only while \
                          no member serves, as with spec.replicas: 0";
            return Err(missing(secret, advice));
        }
        Found::Foreign => return Err(name_taken("Secret", secret)),
        Found::Invalid(fault) => return Err(invalid(secret, fault)),
        Found::Usable(keys) => keys,
    };
    if !facts.founding && !is_trusted(facts, &keys) {
        let fault = "it does not hold the CA that the members trust. Put it back as it last was";
        return Err(invalid(secret, fault));
    }
    // It comes from a backup, from before a rotation that was called off.
    if let Some(Pin { epoch, .. }) = facts.pin.filter(|pin| pin.epoch > keys.progress.epoch) {
        let progress = Progress { epoch, ..keys.progress.clone() };
        return Ok((None, Some(Change { next: None, progress, ..Change::none(&keys) })));
    }
    // Each stage of a rotation is a rollout, so a pause holds it where it is.
    Ok((Some(keys), rotation::change(facts, &keys).filter(|_| !facts.paused)))
}

/// Whether a new keyring locks nobody out.
fn may_begin(facts: &Facts<'_>) -> bool {
    if facts.offer.is_none() {
        return facts.founding && facts.issued().next().is_none();
    }
    rotation::offered(facts).is_some_and(|ca| {
        // Our client CA, offered as a user's, has the same fingerprint but would replace the peers'.
        let is_its_own = |it: Issued| it.by == ca.trust && it.beside.is_none() && !it.has_peer_ca;
        let is_pinned = facts.pin.is_none_or(|pin| pin.trust == ca.trust && pin.next.is_none());
        facts.founding || (is_pinned && facts.issued().all(is_its_own))
    })
}

fn is_trusted(facts: &Facts<'_>, keys: &Keys<'_>) -> bool {
    let (current, epoch) = (keys.current.trust.fingerprint, keys.progress.epoch);
    if keys.progress.stands_in {
        let runs_on_another = |leaf: &LeafFacts<'_>| {
            let is_of_another = |it: Issued| facts.now < it.not_after && !it.trusts(current);
            leaf.runs == Some(true) && leaf.issued.is_some_and(is_of_another)
        };
        return !facts.leaves.iter().any(runs_on_another);
    }
    let replaced = keys.former.filter(|_| keys.progress.stage == Some(RotationStage::Replacing));
    let Some(pin) = facts.pin else {
        let cas = [Some(keys.current), keys.next, replaced];
        let cas = || cas.into_iter().flatten().map(|it| it.trust.fingerprint);
        let valid = || facts.issued().filter(|issued| facts.now < issued.not_after);
        return valid().next().is_none() || valid().any(|issued| cas().any(|ca| issued.trusts(ca)));
    };
    let is_known = |ca: Fingerprint| ca == pin.trust.fingerprint || Some(ca) == pin.next;
    match keys.progress.stage {
        Some(RotationStage::Replacing) if epoch > pin.epoch => {
            pin.trust.not_after <= facts.now
                || is_known(current)
                || replaced.is_some_and(|it| is_known(it.trust.fingerprint))
        }
        None if pin.next.is_none() => is_known(current),
        _ => is_known(current) && epoch >= pin.epoch,
    }
}
