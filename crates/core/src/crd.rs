//! The CustomResourceDefinitions.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{EtcdCluster, EtcdMember, EtcdSnapshot, EtcdUser, admission};

const QUANTITY: &str =
    "^[+]?([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the schema has no field {0}")]
    NoSuchField(String),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

/// Every CRD, with its admission rules.
pub fn all() -> Result<Vec<Value>, Error> {
    let mut cluster = define::<EtcdCluster>(
        admission::cluster_rules(),
        &["tls", "endpoints", "budget", "backup", "access"],
    )?;
    let mut user = define::<EtcdUser>(admission::user_rules(), &["certificate"])?;
    // Flux, Helm and other users of kstatus take an object with no status for healthy.
    for crd in [&mut cluster, &mut user] {
        let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        field(schema, "status")?["default"] = json!({"observedGeneration": 0});
    }
    Ok(vec![
        cluster,
        define::<EtcdMember>(
            admission::member_rules(),
            &["etcd", "order", "nextConfig", "runtime", "certificate", "certificateRequest"],
        )?,
        define::<EtcdSnapshot>(admission::snapshot_rules(), &["stored", "failure"])?,
        user,
    ])
}

/// `reports` are the status fields that their one writer always replaces whole.
fn define<K: CustomResourceExt>(
    rules: Vec<admission::Rule>,
    reports: &[&str],
) -> Result<Value, Error> {
    let mut crd = serde_json::to_value(K::crd())?;
    // Deleting a CRD deletes every object of its kind, so no tool may do that in passing.
    crd["metadata"]["annotations"] = json!({
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "helm.sh/resource-policy": "keep",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
    });
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    tidy(schema);
    for report in reports {
        field(schema, &format!("status.{report}"))?["x-kubernetes-map-type"] = json!("atomic");
    }
    for admission::Rule { path, rule, message, number } in rules {
        if let Some(number) = number {
            take_number(field(schema, path)?, number);
        }
        let rules = &mut field(schema, path)?["x-kubernetes-validations"];
        let mut list = rules.as_array().cloned().unwrap_or_default();
        let mut entry = json!({ "rule": rule, "message": message });
        if rule.contains("oldSelf.hasValue()") {
            entry["optionalOldSelf"] = true.into();
        }
        list.push(entry);
        *rules = list.into();
    }
    Ok(crd)
}

/// Lets a number get as far as validation.
fn take_number(field: &mut Value, number: admission::Number) {
    field.as_object_mut().map(|field| field.remove("type"));
    field["x-kubernetes-int-or-string"] = json!(true);
    if let admission::Number::Refused(advice) = number {
        // No rule runs on a value of the wrong type, and only an `enum` puts words of ours into that
        // error. The second choice is met by all text and by no number.
        field["anyOf"] = json!([{"enum": [advice]}, {"minimum": 1, "maximum": 0}]);
    }
}

fn field<'a>(schema: &'a mut Value, path: &str) -> Result<&'a mut Value, Error> {
    let pointer: String = path
        .split_terminator('.')
        .map(|name| format!("/properties/{}", name.replace("[]", "/items")))
        .collect();
    schema.pointer_mut(&pointer).ok_or_else(|| Error::NoSuchField(path.to_owned()))
}

/// Drops `nullable`, so that the API server prunes a null before any rule or controller sees it,
/// and the integer formats that it would warn of. Holds quantities to their syntax, which would
/// otherwise be checked only when a Pod is made.
fn tidy(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("nullable");
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if schema.get("format").and_then(Value::as_str).is_some_and(|format| format.starts_with("uint"))
    {
        schema.insert("format".to_owned(), json!("int64"));
    }
    let description = schema.get("description").and_then(Value::as_str);
    if description.is_some_and(|text| text.starts_with("Quantity is")) {
        schema.insert("description".to_owned(), json!("A quantity such as 2, 500m or 1Gi."));
        schema.insert("pattern".to_owned(), json!(QUANTITY));
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(tidy);
    }
    for key in ["items", "additionalProperties"] {
        if let Some(inner) = schema.get_mut(key) {
            tidy(inner);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undescribed(path: &str, schema: &Value, found: &mut Vec<String>) {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{name}");
            if property["description"].as_str().is_none_or(str::is_empty) {
                found.push(path.clone());
            }
            undescribed(&path, property, found);
            undescribed(&path, &property["items"], found);
        }
    }

    #[test]
    fn every_field_has_a_description() {
        let mut found = Vec::new();
        for crd in all().unwrap() {
            let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
            assert!(schema["properties"]["spec"].is_object());
            undescribed("", schema, &mut found);
        }
        assert_eq!(found, [""; 0]);
    }

    #[test]
    fn argo_cd_flux_and_helm_are_told_to_keep_every_kind() {
        for crd in all().unwrap() {
            let told = &crd["metadata"]["annotations"];
            assert_eq!(told["argocd.argoproj.io/sync-options"], "Prune=false,Delete=false");
            assert_eq!(told["kustomize.toolkit.fluxcd.io/prune"], "disabled");
            assert_eq!(told["helm.sh/resource-policy"], "keep");
        }
    }

    #[test]
    fn a_new_cluster_reads_as_not_yet_observed() {
        let schema = &all().unwrap()[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let status: crate::EtcdClusterStatus =
            serde_json::from_value(schema["properties"]["status"]["default"].clone()).unwrap();
        assert_eq!(status.ledger.observed_generation, Some(0));
    }

    #[test]
    fn every_kind_is_in_the_one_group() {
        for crd in all().unwrap() {
            let (group, version) = (&crd["spec"]["group"], &crd["spec"]["versions"][0]["name"]);
            assert_eq!(
                format!("{}/{}", group.as_str().unwrap(), version.as_str().unwrap()),
                crate::API_VERSION
            );
        }
    }
}
