//! The kubelet's own checks of a manifest. No API server tries a static pod in a dry run.

use crate::{PodTemplate, amount};

const MAX_ANNOTATION_BYTES: usize = 256 << 10;

fn is_word(text: &str, inner: &str, longest: usize) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric();
    text.len() <= longest
        && text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|letter| is_plain(letter) || inner.contains(letter))
}

fn is_key(key: &str) -> bool {
    let (domain, name) = key.split_once('/').unwrap_or(("a", key));
    let is_domain = domain.len() <= 253
        && domain == domain.to_lowercase()
        && domain.split('.').all(|part| is_word(part, "-", 253));
    is_domain && is_word(name, "-_.", 63)
}

impl PodTemplate {
    /// Why the kubelet would refuse a manifest with these settings.
    pub fn flaw(&self) -> Option<String> {
        let (labels, annotations) = (&self.metadata.labels, &self.metadata.annotations);
        let is_label =
            |key, value: &str| is_key(key) && (value.is_empty() || is_word(value, "-_.", 63));
        if let Some((key, value)) = labels.iter().find(|(key, value)| !is_label(key, value)) {
            return Some(format!("{key}={value} is not a valid label"));
        }
        if let Some(key) = annotations.keys().find(|key| !is_key(&key.to_lowercase())) {
            return Some(format!("{key} is not a valid key of an annotation"));
        }
        let bytes: usize = annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
        if bytes > MAX_ANNOTATION_BYTES {
            return Some("the annotations have more than 256Ki".to_owned());
        }
        let resources = self.resources.as_ref()?;
        let (requests, limits) = resources.requests.as_ref().zip(resources.limits.as_ref())?;
        let (name, _) = limits.iter().find(|(name, limit)| {
            requests.get(*name).is_some_and(|request| amount(&request.0) > amount(&limit.0))
        })?;
        Some(format!("the request for {name} is above its limit"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn finds_what_the_kubelet_would_refuse() {
        let cpu =
            |request| json!({"resources": {"requests": {"cpu": request}, "limits": {"cpu": "1"}}});
        for (template, is_flawed) in [
            (json!({"metadata": {"labels": {"example.com/a_b": "", "c": "D.e"}}}), false),
            (json!({"metadata": {"labels": {"team": "a b"}}}), true),
            (json!({"metadata": {"labels": {"a/b/c": "d"}}}), true),
            (json!({"metadata": {"annotations": {"Example.com/a": "any thing"}}}), false),
            (json!({"metadata": {"annotations": {"a b": ""}}}), true),
            (cpu("999m"), false),
            (cpu("1001m"), true),
        ] {
            let flaw = from_value::<PodTemplate>(template.clone()).unwrap().flaw();
            assert_eq!(flaw.is_some(), is_flawed, "{template}");
        }
    }
}
