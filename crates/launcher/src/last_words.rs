//! Why etcd ended, read from its log. The kubelet keeps only the end of that, which after a panic is
//! the foot of a stack trace.

/// The launcher's exit code when etcd fails on its own files.
pub const DATA_EXIT_CODE: u8 = 65;
/// Begins the launcher's last line, which repeats the cause.
pub const LAST_WORDS: &str = "launcher: etcd says: ";

const MAX_CHARS: usize = 400;
const PANICS: [&str; 3] = ["panic:", "fatal error:", "unexpected fault address"];
const BAD_FLAGS: [&str; 3] = ["flag provided but", "invalid value", "invalid boolean"];
/// What an orderly exit says when a file is at fault.
const FILES: [&str; 9] =
    ["wal", "snap", "crc", "corrupt", "inconsisten", "database", "backend", "bolt", "proto"];
/// What no request can make etcd panic with, however long it has served.
const PAGES: [&str; 3] = ["page ", "freelist", "tocommit"];
/// Causes that sound data meets too, and that a replacement might not mend.
const SURROUNDINGS: [&str; 19] = [
    "no space left",
    "quota",
    "permission denied",
    "not permitted",
    "read-only",
    "input/output",
    "too many open",
    "out of memory",
    "cannot allocate",
    "temporarily unavailable",
    "already locked",
    "address already",
    "certificate",
    "version",
    "downgrade",
    "for flag",
    "newosproc",
    "with peers",
    "--",
];

pub struct LastWords {
    /// Without a time or a stack, so that it reads the same at each try.
    pub cause: String,
    is_panic: bool,
}

impl LastWords {
    /// `None` unless etcd ends with this line.
    pub fn of(line: &str) -> Option<Self> {
        let starts = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
        let is_panic = starts(&PANICS) || starts(&[r#"{"level":"panic""#]);
        if !is_panic && !starts(&BAD_FLAGS) && !starts(&[r#"{"level":"fatal""#]) {
            return None;
        }
        let entry: serde_json::Value = serde_json::from_str(line).unwrap_or_default();
        let parts: Vec<_> = ["msg", "error"].iter().filter_map(|key| entry[key].as_str()).collect();
        let cause = if parts.is_empty() { line.to_owned() } else { parts.join(": ") };
        let cause = cause.lines().next().unwrap_or_default().chars().take(MAX_CHARS).collect();
        Some(Self { cause, is_panic })
    }

    /// Until etcd has served, it has had no input but its files and its peers' log.
    pub fn blames_data(&self, has_served: bool) -> bool {
        // A URL has the names of the cluster and the namespace, which may be any words.
        let words =
            self.cause.split(' ').filter(|word| !word.contains("://") && !word.contains(".svc"));
        let cause = words.collect::<Vec<_>>().join(" ").to_lowercase();
        let has_any = |words: &[&str]| words.iter().any(|word| cause.contains(word));
        let is_damage = if has_served {
            self.is_panic && has_any(&PAGES)
        } else {
            self.is_panic || has_any(&FILES)
        };
        is_damage && !has_any(&SURROUNDINGS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_data_is_blamed_only_where_nothing_else_explains_the_end() {
        for (line, blames_data) in [
            (r#"{"level":"panic","msg":"tocommit(9) is out of range [lastIndex(5)]"}"#, Some(true)),
            (
                "panic: assertion failed: Page expected to be: 7, but self identifies as 0",
                Some(true),
            ),
            (
                r#"{"level":"fatal","msg":"discovery failed","error":"wal: file not found"}"#,
                Some(true),
            ),
            (
                r#"{"level":"panic","msg":"failed to create WAL","error":"no space left on device"}"#,
                Some(false),
            ),
            (
                r#"{"level":"panic","msg":"failed to open database","error":"permission denied"}"#,
                Some(false),
            ),
            (
                r#"{"level":"fatal","msg":"discovery failed","error":"bind: address already in use"}"#,
                Some(false),
            ),
            (
                r#"{"level":"panic","msg":"invalid downgrade; server version is lower"}"#,
                Some(false),
            ),
            ("fatal error: runtime: out of memory", Some(false)),
            ("fatal error: newosproc", Some(false)),
            ("panic: page 7: has unexpected type/flags: 0", Some(true)),
            (r#"{"level":"fatal","msg":"a found data inconsistency with peers"}"#, Some(false)),
            (
                r#"{"level":"fatal","msg":"cannot resolve https://wallet-a.backend.svc:2380"}"#,
                Some(false),
            ),
            (r#"invalid value "x" for flag -snapshot-count: parse error"#, Some(false)),
            (
                r#"{"level":"warn","msg":"apply request took too long","request":"panic: "fatal""}"#,
                None,
            ),
        ] {
            assert_eq!(
                LastWords::of(line).map(|words| words.blames_data(false)),
                blames_data,
                "{line}"
            );
        }
        let later = |line| LastWords::of(line).unwrap().blames_data(true);
        assert!(
            later("panic: page 7: has unexpected type/flags: 0")
                && !later("panic: nil pointer dereference")
        );
    }
}
