//! Why the launcher refused to start etcd, in the form that member-pods and the agent read.

use serde::{Deserialize, Serialize};

/// The launcher's exit code with a verdict. etcd never uses it, so its log cannot pass for one.
pub const REFUSED_EXIT_CODE: u8 = 78;

const VERSION: u32 = 1;
/// The kubelet cuts a longer termination message, which then would not parse.
const MAX_DETAIL_CHARS: usize = 300;

/// Proof that the member cannot start on its data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    version: u32,
    #[serde(rename = "verdict")]
    pub kind: VerdictKind,
    /// What was found, for people.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum VerdictKind {
    DataMissing,
    DataCorrupt,
    DataForeign,
    /// The Pod or its data is a copy of a member that may be running elsewhere.
    DataCopied,
    /// No cluster can be founded from the survivor's data.
    SourceUnusable,
}

impl Verdict {
    pub fn new(kind: VerdictKind, detail: &str) -> Self {
        Self { version: VERSION, kind, detail: detail.chars().take(MAX_DETAIL_CHARS).collect() }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// The verdict that a container ended with. One of an unknown version proves nothing.
    pub fn from_termination(exit_code: i32, message: &str) -> Option<Self> {
        if exit_code != i32::from(REFUSED_EXIT_CODE) {
            return None;
        }
        // The kubelet may put the container runtime's own message in front.
        let line = message.lines().next_back()?;
        let verdict: Self = serde_json::from_str(&line[line.find('{')?..]).ok()?;
        (verdict.version == VERSION).then_some(verdict)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = r#"{"version":1,"verdict":"DataMissing","detail":"no log"}"#;

    #[test]
    fn the_stored_form_never_changes() {
        let verdict = Verdict::new(VerdictKind::DataMissing, "no log");
        assert_eq!(verdict.to_json(), STORED);
        for message in [STORED.to_owned(), format!("log\n{STORED}\n"), format!("Error: {STORED}")] {
            assert_eq!(Verdict::from_termination(78, &message).as_ref(), Some(&verdict));
        }
    }

    #[test]
    fn nothing_else_passes_for_a_verdict() {
        assert_eq!(Verdict::from_termination(1, STORED), None);
        assert_eq!(Verdict::from_termination(78, &STORED.replace(":1", ":2")), None);
        assert_eq!(Verdict::from_termination(78, r#"{"level":"fatal"}"#), None);
        assert_eq!(Verdict::from_termination(78, ""), None);
    }

    #[test]
    fn a_verdict_fits_in_a_termination_message() {
        let verdict = Verdict::new(VerdictKind::DataForeign, &"\u{1}".repeat(10_000));
        assert!(verdict.to_json().len() < 2048);
    }
}
