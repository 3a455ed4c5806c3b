//! The planner's imports point one way: to an earlier layer, or within a layer without a circle.

use std::collections::BTreeMap;
use std::{fs, path::Path};

const LAYERS: [&str; 8] =
    ["decision", "observe", "assess", "decide", "act", "report", "plan", "forecast"];

/// The name after each `prefix`, or each name in the braces after it. Comments and tests aside.
fn imports(file: &Path, prefix: &str) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    let code: String = lines.filter(|line| !line.trim().starts_with("//")).collect();
    let paths = code.split(prefix).skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    let name = |path: &str| {
        path.trim().chars().take_while(|c| c.is_alphanumeric() || "_*".contains(*c)).collect()
    };
    paths.map(name).filter(|name: &String| !name.is_empty()).collect()
}

#[test]
fn no_import_leads_in_a_circle() {
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = entry.unwrap().path();
        let stem = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
        if ["lib", "tests"].contains(&stem(&path).as_str()) {
            continue;
        }
        let depth = LAYERS.iter().position(|layer| *layer == stem(&path));
        let earlier = &LAYERS[..depth.unwrap_or_else(|| panic!("{path:?} is not in LAYERS"))];
        let files = match fs::read_dir(&path) {
            Ok(folder) => folder.map(|file| file.unwrap().path()).collect(),
            Err(_) => vec![path.clone()],
        };
        let mut siblings = BTreeMap::new();
        for file in &files {
            for layer in imports(file, "crate::") {
                assert!(earlier.contains(&&*layer), "{file:?} may import {earlier:?}, not {layer}");
            }
            siblings.insert(stem(file), imports(file, "super::"));
        }
        // An item of mod.rs is no sibling, so a module that imports one is never peeled off.
        let mut peeled = Vec::new();
        while let Some((module, _)) =
            siblings.iter().find(|(_, imports)| imports.iter().all(|name| peeled.contains(name)))
        {
            peeled.push(module.clone());
            siblings.retain(|module, _| !peeled.contains(module));
        }
        assert!(siblings.is_empty(), "{path:?} has a circle among {siblings:#?}");
    }
}
