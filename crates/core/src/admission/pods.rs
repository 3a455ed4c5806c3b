//! The rules for what a user adds to Pods and to other objects.

use super::{Rule, rule};
use crate::names::CONTROLLERS;

const WORD: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const DOMAIN: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*";

pub(super) fn not_a_controller(path: &'static str) -> Rule {
    rule(
        path,
        format!(
            "!has(self.serviceAccountName) || !(self.serviceAccountName in ['{}'])",
            CONTROLLERS.join("', '")
        ),
        "serviceAccountName is the name of one of Quorate's controllers, which lend their identity to no one: use an account of another name",
    )
}

pub(super) fn rules() -> Vec<Rule> {
    let mut rules = vec![
        not_a_controller("spec.podTemplate"),
        rule(
            "spec.podTemplate.env[]",
            "!self.name.startsWith('ETCD_') && !self.name.startsWith('QUORATE_')",
            "Quorate owns the variables that begin with ETCD_ or QUORATE_: put etcd's flags in etcd.extraArgs",
        ),
        rule(
            "spec.mover.env[]",
            "!self.name.startsWith('QUORATE_')",
            "Quorate owns the variables that begin with QUORATE_",
        ),
        rule(
            "spec",
            "!has(self.staticPods) || !has(self.podTemplate) || !has(self.podTemplate.env) || self.podTemplate.env.all(it, !has(it.valueFrom))",
            "a static pod cannot name a Secret or a ConfigMap: give each of podTemplate.env a value",
        ),
    ];
    let kinds = [
        "spec.objectMetadata.claims",
        "spec.objectMetadata.services",
        "spec.objectMetadata.secrets",
    ];
    rules.extend(kinds.into_iter().flat_map(metadata));
    rules.extend(keys("spec.service", &["annotations"]));
    rules
}

/// A key that the API server refuses would keep a volume or a certificate from being made.
fn keys(path: &'static str, maps: &[&str]) -> [Rule; 2] {
    let keys = |holds: &str| {
        let of = |it| format!("(!has(self.{it}) || self.{it}.all(key, {holds}))");
        Vec::from_iter(maps.iter().map(of)).join(" && ")
    };
    [
        rule(
            path,
            keys(
                "!key.matches('^(quorate[.]dev/|app[.]kubernetes[.]io/(name|instance|managed-by)$)')",
            ),
            "Quorate owns the keys under quorate.dev/, and app.kubernetes.io's name, instance and managed-by: use another",
        ),
        rule(
            path,
            keys(&format!("key.indexOf('/') <= 253 && key.matches('^({DOMAIN}/)?{WORD}$')")),
            "each key must be a name such as team or example.com/team",
        ),
    ]
}

fn metadata(path: &'static str) -> [Rule; 3] {
    let [owned, well_formed] = keys(path, &["labels", "annotations"]);
    [
        owned,
        well_formed,
        rule(
            path,
            format!(
                "!has(self.labels) || self.labels.all(key, self.labels[key].matches('^({WORD})?$'))"
            ),
            "a label's value has only letters and digits, with -_. between them",
        ),
    ]
}
