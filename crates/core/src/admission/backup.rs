//! The rules for stores, restores, recoveries and EtcdSnapshots.

use super::pods::not_a_controller;
use super::{Rule, period, rule};

/// One part of a path. It cannot be `..`, or hidden.
const PART: &str = "[-A-Za-z0-9_=][-A-Za-z0-9._=]*";
const IS_FILE_NAME: &str = "self.matches('^[^/.][^/]*$')";

pub(super) fn rules() -> Vec<Rule> {
    let restores = |of: &str| format!("(has({of}.bootstrap) && has({of}.bootstrap.restore))");
    let on_node = |store: &str| format!("self.{store}.url.startsWith('node:')");
    let asks = |of: &str| format!("(has({of}.spec.requests) && has({of}.spec.requests.recover))");
    let outage = "spec.requests.recover.outage";
    let mut rules = vec![
        rule(
            "",
            format!(
                "!{} || ({} && self.{outage} == oldSelf.{outage}) || \
                 (has(oldSelf.status) && has(oldSelf.status.outage) && self.{outage} == oldSelf.status.outage)",
                asks("self"),
                asks("oldSelf")
            ),
            "requests.recover.outage must be the value of status.outage, which is set only while there is no quorum",
        ),
        rule(
            "spec.requests.recover",
            "!has(self.member) || !has(self.file)",
            "name a member or a file, not both",
        ),
        rule(
            "spec.requests.recover.file",
            IS_FILE_NAME,
            "file must be a name in backup.store, with no folder",
        ),
        period("spec.backup.retention.age", "1m"),
        period("spec.backup.continuous.interval", "1s"),
        rule(
            "spec.backup.continuous.interval",
            "!self.contains('d') && duration(self) <= duration('1h')",
            "interval must be at most 1h",
        ),
        rule(
            "spec.backup.encryption.recipients[]",
            "self.matches('^[[:space:]]*age1(pq1)?[02-9ac-hj-np-z]{58,}[[:space:]]*$')",
            "each recipient must be a public key that begins with age1, as `age-keygen -y` prints it. A private key belongs in a Secret",
        ),
        rule(
            "spec.backup",
            "!has(self.verify) || !has(self.encryption) || has(self.encryption.identitySecretName)",
            "verify has to open the files: set encryption.identitySecretName",
        ),
        rule(
            "spec",
            "!self.healing.?recoverWhenLost.orValue(false) || !self.?backup.?encryption.hasValue() || has(self.backup.encryption.identitySecretName)",
            "healing.recoverWhenLost has to open the backups unasked: set backup.encryption.identitySecretName",
        ),
        rule(
            "spec.bootstrap.restore",
            "!(has(self.at) && has(self.revision))",
            "give at or revision, not both",
        ),
        rule(
            "spec.bootstrap.restore",
            "!(has(self.at) || has(self.revision)) || (has(self.store) && self.?file.orValue('.log').endsWith('.log'))",
            "a snapshot has only one moment: for at or revision, name the store and no snapshot",
        ),
        rule(
            "spec.requests.rewind",
            "[has(self.at), has(self.revision), has(self.snapshot)].exists_one(given, given)",
            "give one of at, revision and snapshot",
        ),
        rule(
            "spec.requests.rewind",
            "self.ticket != oldSelf.ticket || self == oldSelf",
            "a request to rewind cannot change: make another, with the value of status.backup.ticket",
        ),
        rule(
            "spec.bootstrap",
            "!has(self.restore) || !(has(self.adopt) || has(self.join))",
            "use one of adopt, join and restore",
        ),
        rule(
            "spec.bootstrap.restore",
            "has(self.snapshot) ? !has(self.store) && !has(self.file) : has(self.store)",
            "name a snapshot, or else a store and perhaps a file in it",
        ),
        rule(
            "spec.bootstrap.restore.file",
            IS_FILE_NAME,
            "file must be a name with no folder: put the folder in store.url",
        ),
        // For a manifest in Git, that says what the next life begins from.
        rule(
            "",
            format!(
                "!{} || {} || (has(oldSelf.status) && oldSelf.status.?founded.orValue(false) && \
                 has(self.spec.backup) && !has(self.spec.bootstrap.restore.file) && \
                 !has(self.spec.bootstrap.restore.at) && !has(self.spec.bootstrap.restore.revision) && \
                 self.spec.bootstrap.restore.?store.?url.orValue('') == self.spec.backup.store.url)",
                restores("self.spec"),
                restores("oldSelf.spec")
            ),
            "a restore only begins a cluster, and never overwrites one: make a new EtcdCluster. Only the store of backup can be added, for the next time",
        ),
        rule(
            "spec",
            format!(
                "has(self.staticPods) || !((has(self.backup) && {}) || ({} && has(self.bootstrap.restore.store) && {}))",
                on_node("backup.store"),
                restores("self"),
                on_node("bootstrap.restore.store")
            ),
            "a folder on a node is only for static pods: use pvc:// or a bucket",
        ),
    ];
    rules.extend(["spec.backup.store", "spec.bootstrap.restore.store"].into_iter().flat_map(store));
    rules
}

fn store(path: &'static str) -> [Rule; 7] {
    [
        not_a_controller(path),
        rule(
            path,
            "!has(self.serviceAccountName) || self.url.matches('^(s3|gs|az):')",
            "only a bucket takes a cloud's identity: remove serviceAccountName",
        ),
        rule(
            path,
            "!self.?virtualHost.orValue(false) || self.url.startsWith('s3:')",
            "virtualHost is only for s3://: remove it",
        ),
        rule(
            path,
            format!(
                "self.url.matches('^(s3|gs|az|pvc|node)://[a-z0-9][-a-z0-9._]*(/{PART})*/?$') && \
                 !self.url.matches('^node://[^/]*/?$')"
            ),
            "url must be s3://bucket/path, gs://bucket/path, az://container/path, pvc://claim/path \
             or node://node/path, with letters, digits and -_=. in the path",
        ),
        rule(
            path,
            "!self.url.matches('^(s3|gs|az):') || has(self.secretName) || has(self.serviceAccountName)",
            "a bucket needs credentials: set secretName, or serviceAccountName for a cloud's identity",
        ),
        rule(
            path,
            "!has(self.endpoint) || self.endpoint.matches('^https?://[^@ ]+$')",
            "endpoint must be an http or https URL, with no password in it",
        ),
        rule(
            path,
            "!has(self.region) || self.region.matches('^[-a-z0-9]+$')",
            "region must be a name such as eu-west-1",
        ),
    ]
}

pub(crate) fn snapshot_rules() -> Vec<Rule> {
    vec![
        rule(
            "spec.cluster",
            "self.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')",
            "cluster must be the name of an EtcdCluster",
        ),
        rule("spec", "self == oldSelf", "a snapshot is of one cluster: make another EtcdSnapshot"),
    ]
}
