//! The rules for EtcdUsers, for who may use a cluster, and for its client Service.

use super::{Number, Rule, rule};
use crate::{ACCOUNT_PREFIX, Version, names::secret_key::OF_USER};

const LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";

pub(super) fn rules() -> Vec<Rule> {
    let floors = [5, 6, 7].map(|minor| Version::new(minor, 0).users_floor());
    let [a, b, c] = floors;
    let is_below = floors.map(|Version { minor, patch }| {
        let patches = Vec::from_iter((0..patch).map(|patch| patch.to_string()));
        format!("{minor}[.]({})", patches.join("|"))
    });
    vec![
        rule(
            "",
            format!(
                "!oldSelf.?status.?access.?clusterID.hasValue() || \
                 self.spec.version == oldSelf.spec.version || \
                 !self.spec.version.matches('^v?3[.]({})$')",
                is_below.join("|")
            ),
            format!(
                "this cluster has had EtcdUsers, and that etcd lets a user out of its prefixes: \
                 use at least {a}, {b} or {c}"
            ),
        ),
        rule(
            "spec.access.namespaceSelector.matchExpressions[]",
            "has(self.values) && self.values.size() > 0 ? self.operator in ['In', 'NotIn'] : \
             self.operator in ['Exists', 'DoesNotExist']",
            "use the operator In or NotIn with values, or Exists or DoesNotExist without",
        ),
        rule(
            "spec.access.administrators[]",
            format!("!self.startsWith('{ACCOUNT_PREFIX}')"),
            format!("names under {ACCOUNT_PREFIX} are those of EtcdUsers: use another common name"),
        ),
        rule(
            "spec.service",
            "self.type != 'ClusterIP' || !has(self.nodePort)",
            "nodePort needs the type NodePort or LoadBalancer",
        ),
        rule(
            "spec.service",
            "self.type == 'LoadBalancer' || \
             !(has(self.loadBalancerClass) || has(self.loadBalancerSourceRanges))",
            "loadBalancerClass and loadBalancerSourceRanges need the type LoadBalancer",
        ),
        rule(
            "spec.service.loadBalancerSourceRanges[]",
            "isCIDR(self)",
            "write each range in CIDR notation, such as 192.0.2.0/24",
        ),
    ]
}

pub(crate) fn user_rules() -> Vec<Rule> {
    vec![
        rule(
            "",
            "self.metadata.name.size() <= 63",
            "the name becomes a label: use at most 63 characters",
        ),
        rule(
            "spec.cluster",
            "self == oldSelf",
            "cluster cannot change: delete this EtcdUser and make a new one",
        ),
        rule(
            "spec.cluster.name",
            format!("self.matches('{LABEL}')"),
            "must be the name of an EtcdCluster. Its namespace goes into cluster.namespace",
        ),
        rule(
            "spec.cluster.namespace",
            format!("self.matches('{LABEL}')"),
            "must be the name of a namespace: remove it to mean the user's own",
        ),
        rule(
            "spec.login",
            "self == oldSelf",
            "login cannot change: delete this EtcdUser and make a new one",
        ),
        rule(
            "spec.grants[].prefix",
            "!self.endsWith('*')",
            "a prefix is plain text, and covers all that follows it: remove the *",
        ),
        rule(
            "spec.aliases",
            format!(
                "self.all(key, key.matches('^[A-Za-z0-9][-._A-Za-z0-9]{{0,62}}$') && !(key in ['{}']))",
                OF_USER.join("', '")
            ),
            "each key must be a file's name that the Secret does not have already, such as client.crt",
        ),
        rule("spec.requests.newCertificate", "self.size() > 0", "must not be empty")
            .and_number(Number::Refused("text in quotes, such as \"2\"")),
    ]
}
