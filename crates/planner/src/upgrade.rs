//! Which etcd version the members can go to from the one that they really run.

use quorate_core::{MemberConfig, Membership, Version};

use crate::{Observed, Wait, member::Member};

/// The spec's configuration. Where its version is out of reach, it has the members' present version
/// in its place, so that repairs go on, and the wait says why.
pub(crate) fn reachable_config(
    seen: &Observed<'_>,
    ledger: &Membership,
) -> (MemberConfig, Option<Wait>) {
    let mut config = seen.cluster.spec.member_config();
    let voters = || ledger.members.iter().filter(|record| record.is_voter());
    let Some(oldest) = voters().filter_map(|record| record.version).min() else {
        return (config, None);
    };
    let Some(advice) = obstacle(oldest, config.version) else { return (config, None) };

    let wait = Wait::VersionBlocked { from: oldest, to: config.version, advice };
    // An adopted member does not run what its order says until it has been restarted.
    let mut ordered = voters()
        .filter(|record| record.revision.is_some())
        .filter_map(|record| Member::new(record, seen).config());
    let present = ordered.find(|config| config.version.minor == oldest.minor);
    (config.version, config.image) =
        present.map_or((oldest, None), |it| (it.version, it.image.clone()));
    (config, Some(wait))
}

/// While one member still runs the older minor, so does the cluster, and the rest can go back.
fn obstacle(oldest: Version, wanted: Version) -> Option<String> {
    let floor = oldest.upgrade_floor();
    if wanted.minor < oldest.minor {
        Some(format!(
            "Quorate does not downgrade a minor version: set spec.version back to {oldest}"
        ))
    } else if wanted.minor > oldest.minor && oldest < floor {
        Some(format!("go to {floor} or a later patch first"))
    } else if wanted.minor > oldest.minor + 1 {
        Some(format!("go to 3.{} first", oldest.minor + 1))
    } else {
        None
    }
}
