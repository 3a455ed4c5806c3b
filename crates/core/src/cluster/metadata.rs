//! The user's labels and annotations on the objects that Quorate makes.

use std::collections::BTreeMap;

use kube::core::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// These annotations list the keys that came from the spec, so that one which leaves it can be taken off.
const ADDED_LABELS: &str = "quorate.dev/added-labels";
const ADDED_ANNOTATIONS: &str = "quorate.dev/added-annotations";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ObjectMetadata {
    /// For the members' volume claims.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claims: ExtraMetadata,
    /// For the client Service and the members' own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub services: ExtraMetadata,
    /// For the Secrets of certificates and CAs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secrets: ExtraMetadata,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExtraMetadata {
    /// More labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 32, "additionalProperties" = {"type": "string", "maxLength": 63}))]
    pub labels: BTreeMap<String, String>,
    /// More annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 32, "additionalProperties" = {"type": "string", "maxLength": 4096}))]
    pub annotations: BTreeMap<String, String>,
}

impl ExtraMetadata {
    /// Puts these on `object`, and takes off those that it put there before. Other people's stay.
    pub fn put_on(&self, object: &mut ObjectMeta) {
        for (list, wanted) in [(ADDED_LABELS, &self.labels), (ADDED_ANNOTATIONS, &self.annotations)]
        {
            let earlier = object.annotations.as_mut().and_then(|all| all.remove(list));
            if earlier.is_none() && wanted.is_empty() {
                continue;
            }
            let field =
                if list == ADDED_LABELS { &mut object.labels } else { &mut object.annotations };
            let entries = field.get_or_insert_default();
            for key in earlier.iter().flat_map(|keys| keys.split(',')) {
                entries.remove(key);
            }
            entries.extend(wanted.clone());
            if !wanted.is_empty() {
                let keys = Vec::from_iter(wanted.keys().map(String::as_str)).join(",");
                object.annotations.get_or_insert_default().insert(list.to_owned(), keys);
            }
            // The API server stores no empty map, so one would never compare equal.
            object.annotations.take_if(|all| all.is_empty());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_key_that_leaves_the_spec_is_taken_off_and_no_other() {
        let before: ObjectMeta = from_value(json!({"labels": {"theirs": "a"}})).unwrap();
        let extra: ExtraMetadata =
            from_value(json!({"labels": {"a": "1", "b": "2"}, "annotations": {"c": "3"}})).unwrap();
        let mut object = before.clone();
        extra.put_on(&mut object);
        assert_eq!(json!(object.labels), json!({"theirs": "a", "a": "1", "b": "2"}));
        assert_eq!(json!(object.annotations)["c"], "3");

        let once = object.clone();
        extra.put_on(&mut object);
        assert_eq!(object, once);
        ExtraMetadata::default().put_on(&mut object);
        assert_eq!(object, before);
    }
}
