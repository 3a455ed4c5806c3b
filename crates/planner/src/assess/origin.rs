//! What a cluster that has lost its quorum is rebuilt from.

use quorate_core::{
    Ledger, Loss, LossKind, Medium, MemberConfig, Phase, PodState, RecoveryRequest, Restorable,
    Role, Seed, Survivor,
};

use super::member::Member;
use crate::observe::Observed;

/// The grade of data that is unusable, or that nothing shows to be this cluster's.
const NOT_BY_ITSELF: u8 = 3;

pub(crate) enum Origin<'a> {
    Survivor(&'a Survivor),
    Snapshot(Box<Seed>),
}

/// The request in the spec, if it is for the present outage.
pub(crate) fn request<'a>(seen: &Observed<'a>, ledger: &Ledger) -> Option<&'a RecoveryRequest> {
    let asked = seen.cluster.spec.requests.recover.as_ref();
    asked.filter(|it| Some(&it.outage) == ledger.outage.as_ref())
}

/// Why a member cannot start on files that are still there for a founder to read.
fn flaw<'r>(seen: &Observed<'_>, member: &Member<'r>) -> Option<&'r Loss> {
    let is_readable = member.is_static() || seen.cluster.spec.storage.medium == Medium::Disk;
    member.loss().filter(|loss| {
        is_readable
            && matches!(
                loss.kind,
                LossKind::DataCopied | LossKind::DataCorrupt | LossKind::DataForeign
            )
    })
}

/// The lower, the better its data.
fn grade(survivor: &Survivor) -> u8 {
    match survivor.flaw.as_ref().map(|flaw| flaw.kind) {
        None => 0,
        Some(LossKind::DataCopied) => 1,
        Some(LossKind::DataCorrupt) => 2,
        Some(_) => NOT_BY_ITSELF,
    }
}

/// Sound data first, and of that the newest. Silent survivors come after those that answer.
pub(super) fn rank(survivors: &mut [Survivor]) {
    survivors.sort_by_key(|it| (grade(it), std::cmp::Reverse(it.revision)));
}

/// The voters whose data may still be had, the best first.
pub(crate) fn survivors(seen: &Observed<'_>, ledger: &Ledger) -> Vec<Survivor> {
    let is_sound = |it: &Member<'_>| {
        let has_voted = it.is_voter() || it.phase == Phase::Recovering;
        let is_kept = (it.loss().is_none() || flaw(seen, it).is_some())
            && (!it.is_static() || it.host().is_some());
        let is_there = it.answer.map_or(is_kept, |answer| {
            answer.role == Role::Voter && ledger.cluster_id.is_none_or(|id| id == answer.cluster_id)
        });
        has_voted && is_there && it.phase != Phase::Quarantined && !it.is_blank()
    };
    let members = ledger.members.iter().map(|record| Member::new(record, seen));
    let survivor = |it: Member<'_>| Survivor {
        member: it.name.clone(),
        flaw: flaw(seen, &it).cloned(),
        live: !it.is_static()
            && flaw(seen, &it).is_none()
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
    rank(&mut survivors);
    survivors
}

/// An error says what a person must decide or provide.
pub(crate) fn choose<'a>(
    seen: &Observed<'_>,
    ledger: &Ledger,
    survivors: &'a [Survivor],
) -> Result<Origin<'a>, String> {
    let request = request(seen, ledger);
    if let Some(file) = request.and_then(|it| it.file.as_ref()) {
        return snapshot(seen, request, Some(file));
    }
    let rewind = ledger
        .rebuilding()
        .and_then(|it| it.seed.clone())
        .or_else(|| ledger.trial.as_ref()?.seed.clone());
    if let Some(seed) = rewind.filter(|_| request.is_none_or(|it| it.member.is_none())) {
        return Ok(Origin::Snapshot(seed.into()));
    }
    let left: Vec<_> = survivors.iter().filter(|it| is_usable(seen, ledger, it)).collect();
    if let Some(name) = request.and_then(|it| it.member.as_ref()) {
        return match left.iter().find(|it| it.member == *name) {
            Some(survivor) if survivor.is_unusable() => Err(passed_over(survivor)),
            Some(survivor) => Ok(Origin::Survivor(survivor)),
            None => Err(format!(
                "requests.recover.member is {name}, but those that have data are [{}]",
                names(&left)
            )),
        };
    }
    let best = left.iter().map(|it| grade(it)).min().filter(|grade| *grade < NOT_BY_ITSELF);
    let equals: Vec<_> = left.iter().copied().filter(|it| Some(grade(it)) == best).collect();
    // A survivor that is silent may have anything.
    let is_passed_over = ledger.outage.is_some() && ledger.log_passed_over == ledger.outage;
    let logged = log(seen).filter(|_| !is_passed_over).map(|(_, log)| log.to_revision);
    let is_behind = |it: &&Survivor| it.revision.is_some() && it.revision < logged;
    if !equals.is_empty() && equals.iter().all(is_behind) {
        return snapshot(seen, request, None);
    }
    match equals[..] {
        [] => snapshot(seen, request, None).map_err(|why| {
            left.iter().fold(why, |why, survivor| format!("{why}. Also, {}", passed_over(survivor)))
        }),
        [only] => Ok(Origin::Survivor(only)),
        // The policy has nobody to ask, and damaged data is still newer than a snapshot.
        [first, ..] if first.revision.is_some() || (request.is_none() && first.flaw.is_some()) => {
            Ok(Origin::Survivor(first))
        }
        _ => Err(format!(
            "none of {} answers, so nothing shows whose data is newest: name one in requests.recover.member",
            names(&equals)
        )),
    }
}

fn names(survivors: &[&Survivor]) -> String {
    survivors.iter().map(|it| it.member.as_str()).collect::<Vec<_>>().join(", ")
}

fn passed_over(survivor: &Survivor) -> String {
    let (name, why) = (&survivor.member, survivor.flaw.as_ref().map_or("", |flaw| &flaw.detail));
    match survivor.is_unusable() {
        true => format!("the data of {name} is unusable: {why}"),
        false => format!(
            "the data of {name} may be another cluster's ({why}), and is used only if requests.recover.member names it"
        ),
    }
}

fn is_usable(seen: &Observed<'_>, ledger: &Ledger, survivor: &Survivor) -> bool {
    // A static pod's record goes once its data is in the node's archive.
    let Some(record) = ledger.member(&survivor.member) else {
        return seen.cluster.static_pods().is_some();
    };
    let member = Member::new(record, seen);
    let has_its_data = |it: Member<'_>| {
        let origin = it.config().and_then(|config| config.survivor.as_ref());
        // The founder's Pod runs only once it has restored the copy too.
        let is_restoring = it.pod() == PodState::Starting && it.problem().is_none();
        let is_at_work = it.pod() == PodState::Running || (survivor.live && is_restoring);
        it.phase == Phase::Founding && is_at_work && origin == Some(survivor)
    };
    member.loss().is_none()
        || flaw(seen, &member).is_some()
        || (survivor.live && member.pod() == PodState::Running)
        || ledger.members.iter().any(|record| has_its_data(Member::new(record, seen)))
}

/// The log's folder in the store.
fn log<'a>(seen: &Observed<'a>) -> Option<(&'a str, &'a Restorable)> {
    let (backup, log) =
        (seen.cluster.spec.backup.as_ref()?, seen.cluster.backup()?.restorable.as_ref()?);
    Some((log.folder_in(&backup.store)?, log))
}

fn snapshot<'a>(
    seen: &Observed<'_>,
    request: Option<&RecoveryRequest>,
    file: Option<&String>,
) -> Result<Origin<'a>, String> {
    let cluster = seen.cluster;
    let store = cluster.spec.backup.as_ref().map(|backup| backup.store.clone());
    // Whatever else is in the store may be another cluster's.
    let (store, file) = match (file, cluster.backup().and_then(|backup| backup.last.clone())) {
        (Some(file), _) => (store, file.clone()),
        // snapshot-mover takes a snapshot in its place, if one is newer.
        (None, _) if let Some((folder, _)) = log(seen) => (store, folder.to_owned()),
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
    let identity_secret_name = request
        .and_then(|it| it.identity_secret_name.clone())
        .or_else(|| cluster.spec.backup.as_ref()?.identity());
    Ok(Origin::Snapshot(
        Seed { store, file: Some(file), identity_secret_name, ..Seed::default() }.into(),
    ))
}

impl Origin<'_> {
    pub fn name(&self) -> String {
        match self {
            Self::Survivor(survivor) => format!("the data of {}", survivor.member),
            Self::Snapshot(seed) => seed.store.url_of(seed.file.as_deref().unwrap_or_default()),
        }
    }

    /// Makes `config` that of the founder.
    pub fn apply(self, config: &mut MemberConfig) {
        match self {
            Self::Snapshot(seed) => config.seed = Some(*seed),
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
    let unusable = survivors.iter().filter(|it| it.is_unusable());
    let unusable: String = unusable.map(|it| format!(". Also, {}", passed_over(it))).collect();
    if let Some(seed @ Seed { store, file: Some(file), .. }) = &config.seed {
        let from = store.url_of(file);
        if let Some(rewind) = seen
            .cluster
            .backup()
            .and_then(|it| it.rewind.as_ref())
            .filter(|it| it.seed.as_ref() == Some(seed))
        {
            return Some(format!(
                "Rewound to {}",
                rewind.outcome.as_ref().map_or(&from, |it| &it.source)
            ));
        }
        if log(seen).is_some_and(|(folder, _)| folder == file) {
            return Some(format!(
                "Rebuilt from {from}. Writes after the moment in status.backup.restoredFrom are lost{unusable}"
            ));
        }
        let last = seen
            .cluster
            .backup()
            .and_then(|backup| backup.last.as_ref())
            .filter(|it| it.file == *file);
        let when = last.map_or("it was taken".to_owned(), |it| {
            format!("revision {} at {}", it.revision, it.taken_at.0)
        });
        return Some(format!("Rebuilt from {from}. Every write after {when} is lost{unusable}"));
    }
    let chosen = config.survivor.as_ref()?;
    let lost = match (&chosen.flaw, chosen.revision) {
        (Some(Loss { kind: LossKind::DataCopied, detail }), _) => {
            format!("Writes after the copy was made are not in it: {detail}")
        }
        (Some(Loss { kind: LossKind::DataCorrupt, detail }), _) => format!(
            "It was damaged ({detail}), so its last writes may be lost: those that were in neither its database nor the sound part of its log"
        ),
        (_, Some(revision)) => format!("Writes after revision {revision} may be lost"),
        (_, None) => "Writes that had not reached it are lost".to_owned(),
    };
    // At the same revision, another's log may still go further.
    let may_be_newer = |it: &&Survivor| {
        it.member != chosen.member
            && grade(it) < NOT_BY_ITSELF
            && (it.revision.is_none() || it.revision >= chosen.revision)
    };
    let others: Vec<_> = survivors.iter().filter(may_be_newer).collect();
    let others =
        (!others.is_empty()).then(|| format!(". The data of {} may have them", names(&others)));
    Some(format!(
        "Rebuilt from the data of {}. {lost}{}{unusable}",
        chosen.member,
        others.unwrap_or_default()
    ))
}
