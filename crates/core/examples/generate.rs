//! Prints the CRDs and docs/api.md as a JSON object of path and content, for `cargo xtask generate`.

use std::{collections::BTreeMap, error::Error};

use serde_json::Value;

const MADE: &str = "Made by `cargo xtask generate`. Do not edit.";

/// Status fields that only Quorate reads, each with all that is below it. They are no interface.
const BOOKKEEPING: &str = "apiServer backoff.config backup.beforeGeneration backup.scheduledSince \
    awaitedSeed backup.newestLife backup.rewind.seed backup.tried recovery.seed rewound rewindFailure logPassedOver trial.seed \
    backup.rewind.request backup.rewind.clusterID \
    backup.seed budget.yielded checksClient defragmentRequest dispute downgrade endpoints.unready \
    etcdRepository founded image members[].hungUpAt members[].lapses members[].reconfiguredFrom \
    rebalance.moving \
    historyMark inheritedArgs leaderRequest members[].defragmentDue members[].errand \
    members[].firstStart members[].place members[].revision members[].serial recovery.harmless \
    recovery.survivors restartRequest retired serial tls.epoch tls.operatorFingerprint tls.request \
    trial.crowded trial.requested trial.survivors trustEpoch \
    certificate.issued certificateRequest nextConfig order runtime.betterSpots runtime.dryRun \
    runtime.addressGone runtime.handedBack runtime.kubeadmLacks runtime.orderSerial runtime.ownArgs runtime.podUID \
    runtime.released runtime.revision runtime.role \
    seal access.clusterID access.revoking certificate.secretVersion request";

fn main() -> Result<(), Box<dyn Error>> {
    let mut files = BTreeMap::new();
    let mut base = format!("# {MADE}\nresources:\n");
    let mut api = format!("<!-- {MADE} -->\n# API: etcd.quorate.dev/v1alpha1\n");
    for crd in quorate_core::crd::all()? {
        let names = &crd["spec"]["names"];
        let plural = names["plural"].as_str().ok_or("a CRD has no plural name")?;
        let yaml = serde_saphyr::to_string(&crd)?;
        // The chart has copies, since Flux drops a symlink.
        for folder in ["crds", "deploy/chart/definitions"] {
            files.insert(format!("{folder}/{plural}.yaml"), format!("# {MADE}\n{yaml}"));
        }
        base += &format!("  - {plural}.yaml\n");

        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        api += &format!("\n## {}\n\n{}\n", text(&names["kind"]), text(&schema["description"]));
        let [spec, status] = ["spec", "status"].map(|part| rows("", &schema["properties"][part]));
        let (bookkeeping, status) = status.into_iter().partition(|row| is_bookkeeping(row));
        api += &(table("spec", spec) + &table("status", status));
        api += "\n### Bookkeeping\n\nQuorate stores these for itself. They are no interface, and any release may change them.\n";
        api += &table("status", bookkeeping);
    }
    // With no extension, `kubectl apply -f crds/` passes it over.
    files.insert("crds/Kustomization".into(), base);
    files.insert("docs/api.md".into(), api);
    println!("{}", serde_json::to_string(&files)?);
    Ok(())
}

fn is_bookkeeping(row: &str) -> bool {
    let mut below =
        BOOKKEEPING.split(' ').filter_map(|path| row.strip_prefix(&format!("| `{path}")));
    below.any(|rest| rest.starts_with(['`', '.', '[']))
}

fn table(part: &str, rows: Vec<String>) -> String {
    format!("\n| `{part}` | Type | Default | Meaning |\n|---|---|---|---|\n{}", rows.concat())
}

fn rows(prefix: &str, schema: &Value) -> Vec<String> {
    let mut table = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        let default = match &field["default"] {
            Value::Null if is_required => "Required".to_owned(),
            Value::Null | Value::Object(_) => String::new(),
            value => format!("`{}`", text(value)),
        };
        let (kind, meaning) = (kind(field), text(&field["description"]));
        table.push(format!("| `{prefix}{name}` | {kind} | {default} | {meaning} |\n"));
        // Kubernetes documents its own types, and a member's config repeats the cluster's spec.
        if !prefix.ends_with("podTemplate.")
            && !["conditions", "config", "env", "resources", "clients", "namespaceSelector"]
                .contains(&name.as_str())
        {
            table.extend(rows(&format!("{prefix}{name}."), field));
            table.extend(rows(&format!("{prefix}{name}[]."), &field["items"]));
        }
    }
    table
}

fn kind(field: &Value) -> String {
    if let Some(values) = field["enum"].as_array() {
        let values = values.iter().filter_map(Value::as_str).map(|it| format!("`{it}`"));
        return values.collect::<Vec<_>>().join(", ");
    }
    match field["type"].as_str() {
        Some("array") => format!("list of {}", kind(&field["items"])),
        None if field["anyOf"][0]["enum"].is_array() => "string".to_owned(),
        None if field["pattern"].is_null() => "string or integer".to_owned(),
        other => other.unwrap_or("quantity").to_owned(),
    }
}

/// On one line, and safe in a table.
fn text(value: &Value) -> String {
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}
