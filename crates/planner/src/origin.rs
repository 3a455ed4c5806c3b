//! What a cluster that has lost its quorum is rebuilt from.

use quorate_core::{
    Medium, MemberConfig, Membership, Phase, PodState, RecoveryRequest, Role, Seed, Survivor,
};

use crate::{Observed, member::Member};

pub(crate) enum Origin<'a> {
    Survivor(&'a Survivor),
    Snapshot(Seed),
}

/// The request in the spec, if it is for the present outage.
pub(crate) fn request<'a>(seen: &Observed<'a>, ledger: &Membership) -> Option<&'a RecoveryRequest> {
    let asked = seen.cluster.spec.requests.recover.as_ref();
    asked.filter(|it| Some(&it.outage) == ledger.outage.as_ref())
}

/// The voters whose data may still be had, the newest first. Those that do not answer come last.
pub(crate) fn survivors(seen: &Observed<'_>, ledger: &Membership) -> Vec<Survivor> {
    let is_sound = |it: &Member<'_>| {
        let has_voted = it.is_voter() || it.phase == Phase::Recovering;
        let is_kept = it.loss().is_none() && (!it.is_static() || it.host().is_some());
        let is_there = it.answer.map_or(is_kept, |answer| {
            answer.role == Role::Voter && ledger.cluster_id.is_none_or(|id| id == answer.cluster_id)
        });
        has_voted && is_there && it.phase != Phase::Quarantined && !it.is_blank()
    };
    let members = ledger.members.iter().map(|record| Member::new(record, seen));
    let survivor = |it: Member<'_>| Survivor {
        member: it.name.clone(),
        live: !it.is_static()
            && (seen.cluster.spec.storage.medium == Medium::Memory || it.loss().is_some()),
        revision: it.answer.map(|answer| answer.revision),
        node: it.node.clone(),
        version: it
            .config()
            .filter(|_| it.revision.is_some())
            .map(|config| config.version)
            .or(it.version),
        image: it.config().and_then(|config| config.image.clone()),
    };
    let mut survivors: Vec<_> = members.filter(is_sound).map(survivor).collect();
    survivors.sort_by_key(|it| std::cmp::Reverse(it.revision));
    survivors
}

/// An error says what a person must decide or provide.
pub(crate) fn choose<'a>(
    seen: &Observed<'_>,
    ledger: &Membership,
    survivors: &'a [Survivor],
) -> Result<Origin<'a>, String> {
    let request = request(seen, ledger);
    if let Some(file) = request.and_then(|it| it.file.as_ref()) {
        return snapshot(seen, Some(file));
    }
    let left: Vec<_> = survivors.iter().filter(|it| is_usable(seen, ledger, it)).collect();
    let names = || left.iter().map(|it| it.member.as_str()).collect::<Vec<_>>().join(", ");
    match (request.and_then(|it| it.member.as_ref()), &left[..]) {
        (Some(name), _) => match left.iter().find(|it| it.member == *name) {
            Some(survivor) => Ok(Origin::Survivor(survivor)),
            None => Err(format!(
                "requests.recover.member is {name}, but those that have data are [{}]",
                names()
            )),
        },
        (None, []) => snapshot(seen, None),
        (None, [best, rest @ ..]) if best.revision.is_some() || rest.is_empty() => {
            Ok(Origin::Survivor(best))
        }
        (None, _) => Err(format!(
            "none of {} answers, so nothing shows whose data is newest: name one in requests.recover.member",
            names()
        )),
    }
}

fn is_usable(seen: &Observed<'_>, ledger: &Membership, survivor: &Survivor) -> bool {
    // A static pod's record goes once its data is in the node's archive.
    let Some(record) = ledger.member(&survivor.member) else {
        return seen.cluster.static_pods().is_some();
    };
    let member = Member::new(record, seen);
    let has_its_data = |it: Member<'_>| {
        let origin = it.config().and_then(|config| config.survivor.as_ref());
        it.phase == Phase::Founding && it.pod() == PodState::Running && origin == Some(survivor)
    };
    member.loss().is_none()
        || (survivor.live && member.pod() == PodState::Running)
        || ledger.members.iter().any(|record| has_its_data(Member::new(record, seen)))
}

fn snapshot<'a>(seen: &Observed<'_>, file: Option<&String>) -> Result<Origin<'a>, String> {
    let cluster = seen.cluster;
    let store = cluster.spec.backup.as_ref().map(|backup| backup.store.clone());
    // Whatever else is in the store may be another cluster's.
    let (store, file) = match (file, cluster.backup().and_then(|backup| backup.last.clone())) {
        (Some(file), _) => (store, file.clone()),
        // The spec has the credentials of today.
        (None, Some(last)) => {
            (store.filter(|it| it.url == last.store.url).or(Some(last.store)), last.file)
        }
        (None, None) => {
            return Err("no member has data, and status knows of no snapshot: name one in requests.recover.file".to_owned());
        }
    };
    let store = store
        .filter(|store| cluster.may_use(store))
        .ok_or("set spec.backup.store to where the snapshot is")?;
    Ok(Origin::Snapshot(Seed { store, file: Some(file), snapshot: None }))
}

impl Origin<'_> {
    /// Makes `config` that of the founder.
    pub fn apply(self, config: &mut MemberConfig) {
        match self {
            Self::Snapshot(seed) => config.seed = Some(seed),
            Self::Survivor(survivor) => {
                // A change of minor version waits until there is a cluster to go through it.
                if let Some(version) =
                    survivor.version.filter(|it| it.minor != config.version.minor)
                {
                    (config.version, config.image) = (version, survivor.image.clone());
                }
                config.survivor = Some(survivor.clone());
            }
        }
    }
}

/// What a founder with this configuration begins from, and what it may lack.
pub(crate) fn describe(
    seen: &Observed<'_>,
    config: &MemberConfig,
    survivors: &[Survivor],
) -> Option<String> {
    if let Some(Seed { store, file: Some(file), .. }) = &config.seed {
        let from = store.url_of(file);
        let last = seen
            .cluster
            .backup()
            .and_then(|backup| backup.last.as_ref())
            .filter(|it| it.file == *file);
        let when = last.map_or("it was taken".to_owned(), |it| {
            format!("revision {} at {}", it.revision, it.taken_at.0)
        });
        return Some(format!("Rebuilt from {from}. Every write after {when} is lost"));
    }
    let chosen = config.survivor.as_ref()?;
    let lost = match chosen.revision {
        Some(revision) => format!("Writes after revision {revision} may be lost"),
        None => "Writes that had not reached it are lost".to_owned(),
    };
    let may_be_newer =
        |it: &&Survivor| *it != chosen && (it.revision.is_none() || it.revision > chosen.revision);
    let others: Vec<_> =
        survivors.iter().filter(may_be_newer).map(|it| it.member.as_str()).collect();
    let others =
        (!others.is_empty()).then(|| format!(". The data of {} may have them", others.join(", ")));
    Some(format!(
        "Rebuilt from the data of {}. {lost}{}",
        chosen.member,
        others.unwrap_or_default()
    ))
}
