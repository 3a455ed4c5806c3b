//! Prints the files of crds/ as a JSON object of name and content, for `cargo xtask crds`.

use std::{collections::BTreeMap, error::Error};

fn main() -> Result<(), Box<dyn Error>> {
    let mut files = BTreeMap::new();
    for crd in quorate_core::crd::all()? {
        let plural = crd["spec"]["names"]["plural"].as_str().ok_or("a CRD has no plural name")?;
        let yaml = serde_saphyr::to_string(&crd)?;
        files.insert(
            format!("{plural}.yaml"),
            format!("# Made by `cargo xtask crds`. Do not edit.\n{yaml}"),
        );
    }
    println!("{}", serde_json::to_string(&files)?);
    Ok(())
}
