//! Links in the docs and in the alerts must lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use xtask::cargo::root;

fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let headings = text.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && it != '-', "")
    };
    headings.map(anchor).collect()
}

#[track_caller]
fn check(from: &Path, folder: &Path, link: &str) {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { from.to_owned() } else { folder.join(file) };
    let leads =
        target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|it| it == anchor));
    assert!(leads, "{} has the dead link {link}", from.display());
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut pages: Vec<PathBuf> =
        fs::read_dir(root().join("docs")).unwrap().map(|it| it.unwrap().path()).collect();
    pages.extend(["README.md", "CONTRIBUTING.md"].map(|name| root().join(name)));
    for page in pages {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        links
            .filter(|it| !it.contains("://"))
            .for_each(|link| check(&page, page.parent().unwrap(), link));
    }
}

#[test]
fn every_alert_links_to_the_runbook_which_names_it() {
    let file = root().join("deploy/chart/monitoring/alerts.yaml");
    let runbook = fs::read_to_string(root().join("docs/runbook.md")).unwrap();
    let text = fs::read_to_string(&file).unwrap();
    for alert in text.split("- alert: ").skip(1) {
        let link = alert.lines().find_map(|line| line.trim().strip_prefix("runbook_url: "));
        check(&file, root(), link.unwrap());
        assert!(runbook.contains(alert.lines().next().unwrap()), "{alert}");
    }
}
