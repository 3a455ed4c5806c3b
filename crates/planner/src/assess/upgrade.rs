//! Which etcd version, and which edition of Quorate's defaults, the members can go to.

use quorate_core::{
    KnownImage, Ledger, Medium, MemberConfig, MemberRecord, Phase, Version, etcd_flags, quorum,
};

use super::agreement::Agreement;
use super::member::Member;
use crate::decision::Wait;
use crate::observe::Observed;

/// Nobody asked for a rollout to new defaults, so it waits while a restart would stop writes.
pub(super) fn affordable_edition(ledger: &Ledger, config: &MemberConfig) -> u32 {
    let count = ledger.voters();
    let counts = |it: &&MemberRecord| match count {
        0 => it.phase == Phase::Founding,
        _ => it.is_voter() && !it.is_external(),
    };
    let voters = || ledger.members.iter().filter(counts);
    let all_run = |edition: &u32| {
        let revision = MemberConfig { edition: *edition, ..config.clone() }.revision();
        voters().all(|voter| {
            voter.revision.as_deref().map(MemberConfig::shared_part) == Some(&revision)
        })
    };
    if voters().next().is_none() || quorum::spare(count, count) > 0 {
        return config.edition;
    }
    (0..config.edition).find(all_run).unwrap_or(config.edition)
}

/// The target of the downgrade that etcd has enabled.
pub(crate) fn enabled_downgrade(seen: &Observed<'_>, agreement: &Agreement<'_>) -> Option<Version> {
    let Agreement::Quorum(quorum) = agreement else { return None };
    quorum.group.members.iter().find_map(|name| seen.look.get(*name)?.downgrade)
}

/// What [`Ledger::downgrade`] is now.
pub(super) fn prepared_downgrade(
    seen: &Observed<'_>,
    ledger: &Ledger,
    agreement: &Agreement<'_>,
) -> Option<Version> {
    if !matches!(agreement, Agreement::Quorum(_)) {
        return ledger.downgrade;
    }
    let to = enabled_downgrade(seen, agreement)?;
    let mut voters = ledger.members.iter().filter(|record| record.is_voter());
    let is_fit = |name| seen.look.get(name).is_some_and(|it| it.storage_version == Some(to));
    (ledger.downgrade == Some(to) || voters.all(|voter| is_fit(&voter.name))).then_some(to)
}

/// What [`Ledger::image`] is now.
pub(super) fn known_image(seen: &Observed<'_>, ledger: &Ledger) -> Option<KnownImage> {
    let name = seen.cluster.spec.image.as_ref().filter(|name| Version::of_image(name).is_none())?;
    let runs_it = |member: &Member<'_>| {
        member.phase == Phase::Active
            && member.is_healthy()
            && member.config().is_some_and(|config| config.image.as_ref() == Some(name))
            && member.obeyed().is_some_and(|runtime| {
                runtime.revision.is_some() && runtime.revision == member.revision
            })
    };
    let members = ledger.members.iter().map(|record| Member::new(record, seen));
    let running = members.filter(runs_it).filter_map(|member| member.version).min();
    let earlier = ledger.image.as_ref().filter(|known| known.name == *name);
    Some(KnownImage {
        name: name.clone(),
        version: running.or(earlier.map(|known| known.version))?,
    })
}

/// The spec's configuration. Where its version is out of reach, it has the members' present version
/// in its place, so that repairs go on, and the wait says why.
pub(super) fn reachable_config(
    seen: &Observed<'_>,
    ledger: &Ledger,
) -> (MemberConfig, Option<Wait>) {
    let mut config = seen.cluster.spec.member_config();
    let voters = || {
        let records = ledger.members.iter().filter(|record| record.is_voter());
        records.map(|record| Member::new(record, seen))
    };
    let oldest = voters().filter_map(|voter| voter.version).min();
    let differs = config.image.clone().and_then(|image| {
        let known = Version::of_image(&image).or(ledger.image.as_ref().map(|known| known.version));
        Some((image, known.filter(|holds| *holds != config.version)?))
    });
    let differs = differs
        .map(|(image, holds)| (holds, Wait::ImageDiffers { image, holds, wanted: config.version }));
    // The image is what runs already, or all that there is to go by.
    if let Some((holds, wait)) = differs
        .clone()
        .filter(|(holds, _)| voters().filter_map(|voter| voter.version).all(|runs| runs == *holds))
    {
        config.version = holds;
        return (config, Some(wait));
    }
    let Some(oldest) = oldest else { return (config, None) };
    let is_foreign =
        |it: Member<'_>| it.is_external() || it.lacks_launcher() || it.revision.is_none();
    let advice = obstacle(oldest, &config, voters().any(is_foreign))
        .or_else(|| lacking_flag(oldest, &config, ledger));
    let blocked =
        advice.map(|advice| Wait::VersionBlocked { from: oldest, to: config.version, advice });
    let is_wrong_image = |has: &MemberConfig| differs.is_some() && has.image == config.image;
    let wait = match differs.clone().map(|(_, wait)| wait).or(blocked) {
        Some(wait) => wait,
        None if awaits_snapshot(seen, voters(), config.version) => {
            Wait::SnapshotFirst(config.version)
        }
        None if config.version.minor >= oldest.minor => return (config, None),
        None if ledger.downgrade == Some(config.version.series()) => return (config, None),
        None => Wait::Downgrading(config.version.series()),
    };
    // An adopted member does not run what its order says until it has been restarted.
    let ordered =
        voters().filter(|it| it.revision.is_some()).filter_map(|it| Some((it, it.config()?)));
    let present = ordered.filter(|(_, config)| config.version.minor == oldest.minor);
    let present = present.min_by_key(|(it, has)| {
        (is_wrong_image(has), !it.is_healthy() || it.phase == Phase::Restarting)
    });
    config.version = present.map_or(oldest, |(_, it)| it.version);
    config.image = config.image.and(present.and_then(|(_, it)| it.image.clone()));
    (config, Some(wait))
}

/// Whether a change of minor version has yet to begin, and its snapshot is not stored.
fn awaits_snapshot<'r>(
    seen: &Observed<'_>,
    mut voters: impl Iterator<Item = Member<'r>>,
    to: Version,
) -> bool {
    let cluster = seen.cluster;
    let taken_for = cluster.backup().and_then(|backup| backup.before_generation);
    let has_begun = |it: Member<'_>| {
        let ordered = it.config().filter(|_| it.revision.is_some()).map(|config| config.version);
        [it.version, ordered].into_iter().flatten().any(|version| version.minor == to.minor)
    };
    cluster.spec.backup.is_some()
        && taken_for != cluster.metadata.generation
        && !voters.any(has_begun)
}

/// While one member still runs the older minor, so does the cluster, and the rest can go back.
fn obstacle(oldest: Version, config: &MemberConfig, has_foreign: bool) -> Option<String> {
    let (floor, wanted) = (oldest.upgrade_floor(), config.version);
    let back = format!("set spec.version back to {oldest}");
    if wanted.minor < oldest.minor && has_foreign {
        Some(format!("Quorate does not downgrade members that it did not start, so {back}"))
    } else if wanted.minor < oldest.minor && config.medium == Medium::Memory {
        Some(format!(
            "members in memory change only by being replaced, and etcd lets none join during a \
             downgrade, so {back}"
        ))
    } else if wanted.minor + 1 < oldest.minor {
        Some(format!("go to 3.{} first", oldest.minor - 1))
    } else if wanted.minor > oldest.minor && oldest < floor {
        Some(format!("go to {floor} or a later patch first"))
    } else if wanted.minor > oldest.minor + 1 {
        Some(format!("go to 3.{} first", oldest.minor + 1))
    } else {
        None
    }
}

fn lacking_flag(oldest: Version, config: &MemberConfig, ledger: &Ledger) -> Option<String> {
    let wanted = Some(config.version).filter(|wanted| wanted.minor != oldest.minor)?;
    let own = etcd_flags::lacking(&config.etcd.extra_args, wanted);
    let own = own.map(|flag| format!("{flag}: remove it from etcd.extraArgs first"));
    let inherited = || {
        let flag = etcd_flags::lacking(ledger.inherited_args.as_ref()?, wanted)?;
        Some(format!(
            "{flag}, which came from kubeadm's manifest: set spec.version back to {oldest}"
        ))
    };
    own.or_else(inherited).map(|lack| format!("etcd 3.{} has no {lack}", wanted.minor))
}
