//! Ends the connections of an etcd that is cut off from its peers, by restarting it.
//!
//! Only cluster-membership can tell that the others have a quorum, so the order comes from there. An
//! etcd that is ready again by the time that it arrives is left alone.

use std::{ffi::OsString, fs, path::Path, time::Duration};

use crate::{probe, settings, supervisor::Life};

const POLL: Duration = Duration::from_secs(1);

pub(crate) fn last_order(pod_info: &Path) -> String {
    fs::read_to_string(pod_info.join(settings::HANG_UP_FILE)).unwrap_or_default()
}

/// Returns true at an order after `seen` that finds etcd unready, and false once etcd has ended.
pub(crate) fn await_order(
    pod_info: &Path,
    mut seen: String,
    flags: &[OsString],
    life: &Life,
) -> bool {
    let urls = settings::flag(flags, "--listen-metrics-urls=").unwrap_or_default();
    let port = urls.split(',').find_map(|url| url.strip_prefix("http://")?.rsplit(':').next());
    let is_ready = || port.is_some_and(|port| probe::ready(&format!("127.0.0.1:{port}")).is_ok());
    while life.lasts(POLL) {
        // The file is absent for a moment while the kubelet swaps its folder.
        let order = last_order(pod_info);
        if order.is_empty() || order == seen {
            continue;
        }
        seen = order;
        if !is_ready() && life.lasts(POLL) && !is_ready() {
            return true;
        }
    }
    false
}
