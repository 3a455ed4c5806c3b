//! Manifests, as people save them.

use std::{fs, io, io::Read, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

#[derive(Debug, Default)]
pub struct Manifest {
    pub clusters: Vec<Value>,
    /// The kind and the name of each other object, which would be applied with them.
    pub others: Vec<(String, String)>,
}

pub fn read(path: &Path) -> Result<Manifest> {
    let (name, bytes) = if path == Path::new("-") {
        let mut bytes = Vec::new();
        ("standard input".to_owned(), io::stdin().read_to_end(&mut bytes).map(|_| bytes))
    } else {
        (path.display().to_string(), fs::read(path))
    };
    let manifest = bytes.map_err(Into::into).and_then(|bytes| parse(&bytes));
    manifest.with_context(|| format!("cannot read {name}"))
}

fn parse(bytes: &[u8]) -> Result<Manifest> {
    // This follows a byte order mark: PowerShell's `>` writes UTF-16.
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(bytes);
    ensure!(
        !is_garbled && !text.contains('\0'),
        "it is not text in UTF-8, or in UTF-16 with a byte order mark"
    );
    // Files that were joined with `cat` have a mark each.
    let text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
    let json: Result<Vec<Value>, _> =
        serde_json::Deserializer::from_str(&text).into_iter().collect();
    let documents = json.or_else(|_| serde_saphyr::from_multiple(&text)).map_err(|error| {
        // The rest is an excerpt of the file, which may hold a Secret.
        let error = error.to_string();
        anyhow!("{}", error.lines().next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    let mut manifest = Manifest::default();
    documents.into_iter().try_for_each(|document| collect(document, &mut manifest))?;
    Ok(manifest)
}

fn collect(mut document: Value, manifest: &mut Manifest) -> Result<()> {
    match document["kind"].as_str() {
        Some("EtcdCluster") => {
            let version = document["apiVersion"].as_str().unwrap_or("none");
            let wanted = quorate_core::API_VERSION;
            ensure!(
                version == wanted,
                "an EtcdCluster has the apiVersion {version}, and not {wanted}"
            );
            manifest.clusters.push(document);
        }
        Some("List" | "EtcdClusterList") => return collect(document["items"].take(), manifest),
        Some(kind) => manifest.others.extend(
            document["metadata"]["name"].as_str().map(|name| (kind.to_owned(), name.to_owned())),
        ),
        None => match document {
            Value::Null => {}
            Value::Array(items) => items.into_iter().try_for_each(|it| collect(it, manifest))?,
            _ => bail!("a document has no kind"),
        },
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const YAML: &str =
        "apiVersion: etcd.quorate.dev/v1alpha1\nkind: EtcdCluster # é\nspec: {version: 3.6.17}\n";

    #[test]
    fn every_way_to_save_a_manifest_reads_alike() {
        let wanted = parse(YAML.as_bytes()).unwrap().clusters;
        assert_eq!(wanted[0]["spec"]["version"], "3.6.17");
        let json = format!("{:#}", wanted[0]);
        let wide = format!("\u{feff}{YAML}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let texts = [
            format!("\u{feff}{}", YAML.replace('\n', "\r\n")),
            format!("# Notes\n---\n---\nkind: Secret\n---\n\u{feff}{YAML}---\n# The end"),
            format!("\u{feff}{}", json.replace("  ", "\t")),
            format!("{{\"kind\": \"Secret\"}}\n{json}"),
            format!("{{\"kind\": \"List\", \"items\": [{json}]}}"),
        ];
        for bytes in texts.map(String::into_bytes).into_iter().chain([wide]) {
            assert_eq!(
                parse(&bytes).unwrap().clusters,
                wanted,
                "{}",
                String::from_utf8_lossy(&bytes)
            );
        }
    }

    #[test]
    fn a_bad_file_gets_one_line_with_the_cause() {
        for (text, cause) in [
            (&b"kind: A\npassword: hunter2\n  b: ["[..], "line 3"),
            (b"kind: A\nkind: B", "duplicate"),
            (b"just words", "no kind"),
            (b"kind: EtcdCluster\napiVersion: etcd.io/v1", "etcd.io/v1"),
            (b"\xff\x00", "UTF-8"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(
                error.contains(cause) && !error.contains('\n') && !error.contains("hunter2"),
                "{error}"
            );
        }
    }
}
