//! The rules by which the API server refuses a bad object. Each message names the fix.

mod access;
mod backup;
mod pods;
mod schedule;

pub(crate) use access::user_rules;
pub(crate) use backup::snapshot_rules;

use crate::{LOG_ROOM, Medium, Period, Size, Version, names::MAX_CLUSTER_NAME};

/// A CEL rule on the field at `path`. `[]` in a path stands for each item of a list.
pub(crate) struct Rule {
    pub path: &'static str,
    pub rule: String,
    pub message: String,
    /// Set if people leave this field's text out of quotes, so that YAML may make a number of it.
    pub number: Option<Number>,
}

/// What becomes of a number where text belongs. Server-side apply would answer with a dump of Go's types.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Accepted,
    /// With what to write in its place.
    Refused(&'static str),
}

impl Rule {
    fn and_number(self, number: Number) -> Self {
        Self { number: Some(number), ..self }
    }
}

fn rule(path: &'static str, rule: impl Into<String>, message: impl Into<String>) -> Rule {
    Rule { path, rule: rule.into(), message: message.into(), number: None }
}

/// Flags that decide who a member is, where it listens and whom it trusts.
const OWNED_FLAGS: &str = "name|data-dir|wal-dir|config-file|force-new-cluster.*|initial-cluster.*|\
    initial-advertise-peer-urls|advertise-client-urls|listen-.*|discovery.*|proxy.*|\
    strict-reconfig-check|max-learners|cert-file|key-file|client-key-file|trusted-ca-file|\
    client-cert-.*|auto-tls|peer-.*|version|help";

/// Whether `argument` is anything but one flag that a user may set.
pub fn is_owned_flag(argument: &str) -> bool {
    let flag = argument.strip_prefix("--").filter(|it| it.starts_with(char::is_lowercase));
    let Some(name) = flag.and_then(|flag| flag.split('=').next()) else { return true };
    let name = name.strip_prefix("experimental-").unwrap_or(name);
    let matches = |it: &str| it.strip_suffix(".*").map_or(name == it, |it| name.starts_with(it));
    OWNED_FLAGS.split('|').any(matches)
}

pub(crate) fn cluster_rules() -> Vec<Rule> {
    let mut rules = vec![
        rule(
            "",
            format!(
                "self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$') && \
                 self.metadata.name.size() <= {MAX_CLUSTER_NAME}"
            ),
            format!(
                "the name becomes part of Service names: start it with a letter, and use at most \
                 {MAX_CLUSTER_NAME} lower-case letters, digits and hyphens"
            ),
        ),
        rule(
            "spec.replicas",
            "self >= 0 && self <= 9",
            "replicas must be from 0 to 9: use 3 or 5 for a cluster that survives failures",
        ),
        rule(
            "spec",
            "self.replicas != 0 || self.storage.medium != 'Memory'",
            "replicas: 0 would erase a cluster with Memory storage: keep at least 1, or delete the cluster",
        ),
        rule(
            "spec.image",
            "self.matches('^[^[:space:]]+$')",
            "image must be an image reference with no spaces: remove it to use the official image",
        ),
        rule(
            "spec.podTemplate.metadata.labels",
            "self.all(key, !key.startsWith('quorate.dev/'))",
            "labels under quorate.dev/ are Quorate's own: use another prefix",
        ),
    ];
    rules.extend(version_rules());
    rules.extend(storage_rules());
    rules.extend(etcd_rules());
    rules.extend(tls_rules());
    rules.extend(static_pod_rules());
    rules.extend(bootstrap_rules());
    rules.extend(backup::rules());
    rules.extend(
        ["spec.backup.schedule", "spec.backup.verify.schedule"]
            .into_iter()
            .flat_map(schedule::rules),
    );
    rules.extend(pods::rules());
    rules.extend(access::rules());
    rules.extend([
        size("spec.maintenance.defragment.minSize", "1Mi"),
        rule(
            "spec.maintenance.defragment.window.start",
            "self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')",
            "start must be a time of day in UTC, such as 02:30",
        ),
        period("spec.maintenance.defragment.window.duration", "1m"),
        period("spec.healing.grace", "5s"),
        period("spec.healing.joinDeadline", "10s"),
        period("spec.healing.consistencyInterval", "5s"),
    ]);
    rules
}

fn version_rules() -> Vec<Rule> {
    const SHAPE: &str = "^v?3[.][5-7][.](0|[1-9][0-9]{0,3})$";
    let minor = |of: &str| format!("int({of}.split('.')[1])");
    let patch = |of: &str| format!("int({of}.split('.')[2])");
    let (new, old) = (minor("self"), minor("oldSelf"));
    let floors = [5, 6].into_iter().flat_map(|from| {
        let floor = Version::new(from, 0).upgrade_floor();
        let down = rule(
            "spec.version",
            format!("!self.matches('{SHAPE}') || {new} != {from} || {old} <= {from} || {} >= {}", patch("self"), floor.patch),
            format!("go down to {floor} or a later patch, from which there is a way back"),
        );
        let up = rule(
            "spec.version",
            format!(
                "!self.matches('{SHAPE}') || {old} != {from} || {new} <= {from} || {} >= {}",
                patch("oldSelf"),
                floor.patch
            ),
            format!("etcd leaves 3.{from} safely only from {floor}: go to that or a later patch first, and wait for Ready"),
        );
        [down, up]
    });
    let rules = [
        rule(
            "spec.version",
            format!("self.matches('{SHAPE}') && ({new} > 5 || {} >= 19)", patch("self")),
            "unsupported version: use a full etcd release from 3.5.19 to 3.7.x, such as 3.6.17",
        )
        .and_number(Number::Refused("a full etcd release, such as 3.6.17")),
        rule(
            "spec.version",
            format!("!self.matches('{SHAPE}') || {new} - {old} in [-1, 0, 1]"),
            "etcd moves one minor version at a time: go to 3.6 first, and wait for Ready",
        ),
    ];
    rules.into_iter().chain(floors).collect()
}

/// A field that holds a size as text or as a number of bytes.
fn quantity(field: &str) -> String {
    format!("(type({field}) == int ? quantity('0').add(int({field})) : quantity({field}))")
}

/// Another rule speaks of such a field.
fn is_no_size(field: &str) -> String {
    format!("(has({field}) && type({field}) != int && !isQuantity({field}))")
}

/// The size that `storage` has or defaults to.
fn size_of(storage: &str) -> String {
    let (memory, disk) = (Medium::Memory.default_size(), Medium::Disk.default_size());
    format!(
        "(has({storage}.size) ? {} : \
         {storage}.medium == 'Memory' ? quantity('{memory}') : quantity('{disk}'))",
        quantity(&format!("{storage}.size"))
    )
}

fn storage_rules() -> Vec<Rule> {
    vec![
        size("spec.storage.size", "512Mi"),
        rule(
            "spec.storage",
            format!(
                "{} || !{}.isLessThan({})",
                is_no_size("self.size"),
                size_of("self"),
                size_of("oldSelf")
            ),
            "a volume cannot shrink: keep storage.size at least as large as it was",
        ),
        rule(
            "spec.storage.medium",
            "self == oldSelf",
            "storage.medium cannot change: make a new cluster and move the data to it",
        ),
        rule(
            "spec.storage",
            "self.medium != 'Memory' || !has(self.storageClassName)",
            "Memory storage has no StorageClass: remove storageClassName, or use medium: Disk",
        ),
    ]
}

fn etcd_rules() -> Vec<Rule> {
    let quota = quantity("self.etcd.quota");
    vec![
        size("spec.etcd.quota", "1Mi"),
        rule(
            "spec",
            format!(
                "has(self.staticPods) || !has(self.etcd) || !has(self.etcd.quota) || {} || {} || \
                 !{}.isLessThan({quota}.add({quota}).add(quantity('{LOG_ROOM}')))",
                is_no_size("self.etcd.quota"),
                is_no_size("self.storage.size"),
                size_of("self.storage")
            ),
            format!(
                "a volume holds the log and, in a defragment, two copies of the database: make \
                 storage.size at least twice etcd.quota plus {LOG_ROOM}"
            ),
        ),
        rule(
            "spec.etcd.autoCompaction",
            format!(
                "type(self.retention) == int ? self.mode == 'Revision' : \
                 self.retention.matches(self.mode == 'Periodic' ? '{}' : '^[0-9]{{1,18}}$')",
                Period::PATTERN
            ),
            "retention must be a time such as 1h for mode Periodic, or a number such as 10000 for mode Revision",
        ),
        rule(
            "spec.etcd.autoCompaction.retention",
            "type(self) != int || self >= 0",
            "retention cannot be negative",
        )
        .and_number(Number::Accepted),
        rule(
            "spec.etcd.extraArgs[]",
            "self.matches('^--[a-z][-a-z0-9]*(=|$)')",
            "write each flag as one item, --name or --name=value",
        ),
        rule(
            "spec.etcd.extraArgs[]",
            format!("!self.matches('^--(experimental-)?({OWNED_FLAGS})(=|$)')"),
            "Quorate owns this flag, as it does all that set identity, addresses, certificates and membership: remove it",
        ),
        rule(
            "spec.etcd.extraArgs[]",
            "!self.matches('^--(quota-backend-bytes|auto-compaction-(mode|retention))(=|$)')",
            "Quorate owns this flag: set etcd.quota or etcd.autoCompaction in its place",
        ),
    ]
}

fn tls_rules() -> Vec<Rule> {
    const DNS_NAME: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*";
    vec![
        rule(
            "spec.tls.caSecretName",
            format!("self.matches('^{DNS_NAME}$')"),
            "caSecretName must be the name of a Secret in the cluster's own namespace",
        ),
        rule(
            "spec.tls.extraSANs[]",
            format!("isIP(self) || self.matches('^(?i)([*][.])?{DNS_NAME}$')"),
            "each of extraSANs must be a DNS name or an IP address, with no scheme or port",
        ),
        period("spec.tls.caLifetime", "1h"),
        period("spec.tls.caOverlap", "0s"),
        period("spec.tls.certificateLifetime", "2m"),
    ]
}

fn static_pod_rules() -> Vec<Rule> {
    let when_static = |holds: &str, message: &str| {
        rule("spec", format!("!has(self.staticPods) || ({holds})"), message)
    };
    vec![
        rule(
            "spec",
            "has(self.staticPods) == has(oldSelf.staticPods)",
            "staticPods cannot be added or removed: make a new cluster with bootstrap.join",
        ),
        rule(
            "spec.staticPods.nodeSelector",
            "self.size() > 0",
            "an empty nodeSelector would put the data on any node: name a label, such as node-role.kubernetes.io/control-plane",
        ),
        rule(
            "spec.staticPods.ports",
            "self == oldSelf",
            "the ports are part of the members' identity and cannot change: make a new cluster with bootstrap.join",
        ),
        rule(
            "spec.staticPods.ports",
            "self.client != self.peer && self.peer != self.metrics && self.metrics != self.client",
            "give client, peer and metrics a port each",
        ),
        when_static(
            "self.replicas > 0",
            "static pods may be what the API server runs on, so they cannot hibernate: keep at least 1",
        ),
        when_static(
            "self.storage.medium == 'Disk' && !has(self.storage.storageClassName) && self.storage.whenDeleted == 'Retain'",
            "static pods keep their data on the node, also when the EtcdCluster is deleted: remove storage",
        ),
        when_static(
            "!self.tls.metrics",
            "static pods serve metrics on the loopback address: remove tls.metrics",
        ),
        when_static(
            "!has(self.podTemplate) || !(has(self.podTemplate.affinity) || has(self.podTemplate.nodeSelector) || \
             has(self.podTemplate.topologySpreadConstraints) || has(self.podTemplate.imagePullSecrets))",
            "a static pod is not scheduled and cannot name a Secret: remove podTemplate's affinity, nodeSelector, topologySpreadConstraints and imagePullSecrets",
        ),
    ]
}

fn bootstrap_rules() -> Vec<Rule> {
    let has = |of: &str, way: &str| format!("(has({of}.bootstrap) && has({of}.bootstrap.{way}))");
    let (adopts, joins) = (has("self", "adopt"), has("self", "join"));
    vec![
        rule(
            "spec.bootstrap",
            "!(has(self.adopt) && has(self.join))",
            "use adopt or join, not both",
        ),
        rule(
            "spec",
            format!("!{adopts} || has(self.staticPods)"),
            "kubeadm's etcd runs as static pods: set staticPods.nodeSelector to adopt it",
        ),
        rule(
            "spec",
            format!("!({adopts} || {joins}) || has(self.tls.caSecretName)"),
            "the running etcd must trust the new certificates: put its CA in a Secret and set tls.caSecretName",
        ),
        rule(
            "spec",
            format!(
                "{adopts} == {} && (!{joins} || {})",
                has("oldSelf", "adopt"),
                has("oldSelf", "join")
            ),
            "bootstrap says how a cluster began, so adopt and join cannot be added later, and adopt stays: make a new EtcdCluster",
        ),
        rule(
            "",
            "!has(oldSelf.status) || !has(oldSelf.status.released) || self.spec.bootstrap.adopt.?release.orValue(false)",
            "the etcd is kubeadm's again: to take it over once more, delete this EtcdCluster and adopt it anew",
        ),
        rule(
            "spec",
            "oldSelf.hasValue() || !self.?bootstrap.?adopt.?release.orValue(false)",
            "a new EtcdCluster would adopt this etcd only to release it: after a release, take the manifest out of Git",
        ),
        rule(
            "spec.bootstrap.join.endpoints[]",
            "self.matches('^https://([-.a-zA-Z0-9]+|\\\\[[:a-fA-F0-9]+\\\\]):[0-9]{1,5}/?$')",
            "write each endpoint as https://host:port. An etcd without TLS cannot be joined",
        ),
    ]
}

fn size(path: &'static str, least: &str) -> Rule {
    rule(
        path,
        format!(
            "(type(self) == int || self.matches('{}')) && !{}.isLessThan(quantity('{least}'))",
            Size::PATTERN,
            quantity("self")
        ),
        format!("must be a size of at least {least}, such as 512Mi or 2Gi"),
    )
    .and_number(Number::Accepted)
}

/// CEL knows no days. No lower bound is over an hour, so they can count as hours.
fn period(path: &'static str, least: &str) -> Rule {
    rule(
        path,
        format!(
            "self.matches('{}') && duration(self.replace('d', 'h')) >= duration('{least}')",
            Period::PATTERN
        ),
        format!(
            "must be a time of at least {least}, in whole days, hours, minutes and seconds, such as 1h30m or 30d"
        ),
    )
    .and_number(Number::Refused("a time with its unit, such as 90s, 1h30m or 30d"))
}

pub(crate) fn member_rules() -> Vec<Rule> {
    vec![
        rule("spec.replicas", "self == 1", "a member is one Pod: scale its EtcdCluster"),
        rule(
            "spec",
            "self == oldSelf",
            "a member's identity cannot change: delete the EtcdMember to replace it",
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_a_users_own_flag_from_the_rest() {
        for own in ["--snapshot-count=5", "--quota-backend-bytes=1", "--unsafe-no-fsync"] {
            assert!(!is_owned_flag(own), "{own}");
        }
        let skip = "--experimental-peer-skip-client-san-verification";
        for other in ["--name=a", "--listen-peer-urls=x", skip, "-name=a", "---name=a", "--", "x"] {
            assert!(is_owned_flag(other), "{other}");
        }
    }
}
