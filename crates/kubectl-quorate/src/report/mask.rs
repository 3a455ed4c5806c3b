//! Keeps secrets that users have put outside Secrets out of a report.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

const MASK: &str = "MASKED";
const SENSITIVE: [&str; 5] = ["token", "password", "secret", "credential", "access_key"];
/// A shorter value is masked where it stands, but is too common to look for elsewhere.
const MIN_SOUGHT: usize = 6;

/// The text of each file, by name. What is masked in an object is masked wherever else it occurs,
/// since etcd logs its flags.
pub fn files(
    mut objects: BTreeMap<String, Value>,
    logs: BTreeMap<String, String>,
) -> Result<Vec<(String, String)>> {
    let mut found = BTreeSet::new();
    objects.values_mut().for_each(|object| mask(object, &mut found));
    let mut found: Vec<_> = found.into_iter().filter(|it| it.len() >= MIN_SOUGHT).collect();
    found.sort_by_key(|it| std::cmp::Reverse(it.len()));

    let mut files = Vec::new();
    for (name, object) in objects {
        files.push((format!("{name}.json"), serde_json::to_string_pretty(&object)? + "\n"));
    }
    files.extend(logs);
    for (_, text) in &mut files {
        for secret in &found {
            let quoted = serde_json::to_string(secret)?;
            *text = text.replace(&quoted[1..quoted.len() - 1], MASK).replace(secret, MASK);
        }
    }
    Ok(files)
}

fn is_sensitive(name: &str) -> bool {
    let name = name.to_lowercase();
    // This one only tells clusters apart, and has the cluster's name in it.
    SENSITIVE.iter().any(|word| name.contains(word)) && name != "--initial-cluster-token"
}

fn mask(value: &mut Value, found: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, found)),
        Value::Object(fields) => {
            fields.remove("managedFields");
            // They are free text, and kubectl keeps a copy of the spec in one.
            if let Some(Value::Object(annotations)) = fields.get_mut("annotations") {
                annotations.values_mut().for_each(|value| *value = MASK.into());
            }
            let is_variable = fields.get("name").and_then(Value::as_str).is_some_and(is_sensitive);
            if let Some(Value::String(text)) = fields.get_mut("value").filter(|_| is_variable) {
                found.insert(std::mem::replace(text, MASK.to_owned()));
            }
            fields.values_mut().for_each(|field| mask(field, found));
        }
        Value::String(text) => {
            let flag = text
                .split_once('=')
                .filter(|(name, _)| name.starts_with('-') && is_sensitive(name));
            let authority =
                text.split_once("://").and_then(|(_, rest)| rest.split(['/', ' ']).next());
            let login = authority.and_then(|it| it.rsplit_once('@')).map(|(login, _)| login);
            if let Some(secret) = flag.map(|(_, value)| value).or(login).filter(|it| !it.is_empty())
            {
                let secret = secret.to_owned();
                *text = flag.map_or_else(
                    || text.replace(&secret, MASK),
                    |(name, _)| format!("{name}={MASK}"),
                );
                found.insert(secret);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn flags_variables_logins_and_annotations_are_masked_in_objects_and_logs() {
        let object = json!({
            "metadata": {"annotations": {"note": "hunter0"}},
            "extraArgs": ["--auth-token=jwt,key=\"hunter1\"", "--snapshot-count=5"],
            "env": [{"name": "ROOT_PASSWORD", "value": "hunter2"}],
            "endpoint": "https://me:hunter3@store.test/a",
        });
        let log = r#"{"args":["--auth-token=jwt,key=\"hunter1\""]} hunter2 me:hunter3 started"#;
        let files =
            files([("a".into(), object)].into(), [("b".into(), log.into())].into()).unwrap();
        let all: String = files.into_iter().map(|(_, text)| text).collect();
        assert!(!all.contains("hunter"), "{all}");
        for kept in ["--snapshot-count=5", "--auth-token=MASKED", "MASKED@store.test/a", "started"]
        {
            assert!(all.contains(kept), "{all}");
        }
    }
}
