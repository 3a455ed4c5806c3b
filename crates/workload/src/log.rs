//! Bounds etcd's log in bytes. It is outside the quota, and fills every member's volume at once.
//!
//! etcd lets go of its log only after a number of entries, so that number is chosen for the case
//! that each is as large as a write can be. The launcher deletes what etcd has let go of.

use quorate_core::{LOG_ROOM, Medium, MemberConfig};

/// The segment with the last snapshot, the one that is being written, and one made in advance.
const SEGMENTS: u64 = 3 * 64_000_000;
/// etcd's own default.
const MOST_ENTRIES: u64 = 10_000;

pub(crate) fn flags(config: &MemberConfig) -> Vec<String> {
    let entries = entries(config);
    let mut flags = vec!["--max-wals=2".to_owned(), format!("--snapshot-count={entries}")];
    // etcd keeps 5,000 more entries on its heap for slow followers, and this heap has a limit.
    if config.medium == Medium::Memory {
        flags.push(format!("--snapshot-catchup-entries={entries}"));
    }
    flags
}

fn entries(config: &MemberConfig) -> u64 {
    let quota = config.enforced_quota().0;
    let beside_two_copies = match config.host {
        Some(_) => u64::MAX,
        None => config.size.0.saturating_sub(quota.saturating_mul(2)).saturating_sub(SEGMENTS),
    };
    // The size may be one that the volume has yet to reach. The quota is one that it can hold.
    let room = beside_two_copies.min(quota).max(LOG_ROOM.0 - SEGMENTS);
    (room / config.largest_write().0).clamp(1, MOST_ENTRIES)
}

#[cfg(test)]
mod tests {
    use quorate_core::{EtcdClusterSpec, Size, Version};

    use super::*;

    #[test]
    fn the_log_fits_beside_a_full_database_and_its_copy_whatever_the_size_of_a_write() {
        for size in [512, 1024, 4096, 8192, 65536].map(Size::mebibytes) {
            for largest in [1 << 10, 1536 << 10, 10 << 20] {
                let mut config = EtcdClusterSpec::new(3, Version::new(6, 17)).member_config();
                config.size = size;
                config.etcd.extra_args = vec![format!("--max-request-bytes={largest}")];
                let log = SEGMENTS + entries(&config) * config.largest_write().0;
                assert!(log + 2 * config.quota().0 <= size.0, "{size}, {largest}");
            }
        }
    }
}
