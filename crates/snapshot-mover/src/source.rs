//! Which snapshot or log in a store a restore begins from.

use anyhow::{Result, anyhow, bail, ensure};
use quorate_core::{NewestLife, Seed};
use quorate_workload::catalog::{self, Entry};

use crate::log::chain::Listing;
use crate::store::Folder;

/// The snapshots in a store, and the logs that may be this cluster's.
pub struct Holdings {
    pub files: Vec<String>,
    pub logs: Vec<(String, Listing)>,
}

impl Holdings {
    pub async fn read(folder: &Folder, cluster: &str) -> Result<Self> {
        let (files, mut names) = folder.list().await?;
        let (files, own) = (Vec::from_iter(files.into_keys()), format!("{cluster}_"));
        names.retain(|name| catalog::is_log(name));
        if names.iter().any(|name| name.starts_with(&own)) {
            names.retain(|name| name.starts_with(&own));
        }
        let mut logs = Vec::new();
        for name in names {
            let listing = Listing::of(&folder.below(&name)?.files().await?);
            logs.push((name, listing));
        }
        Ok(Self { files, logs })
    }

    /// Each log's name, and the name of a snapshot that would be as new.
    fn stand_ins(&self) -> impl Iterator<Item = (&String, String)> {
        self.logs.iter().filter_map(|(name, listing)| {
            let head = listing.last()?.head();
            Some((name, Entry::of_log(name, head.revision, head.until)?.file()))
                .filter(|(_, it)| !self.files.contains(it))
        })
    }

    fn with_stand_ins(&self) -> Vec<String> {
        self.files.iter().cloned().chain(self.stand_ins().map(|(_, file)| file)).collect()
    }

    pub fn newest_life(&self, cluster: &str) -> Result<NewestLife> {
        catalog::newest_life(&self.with_stand_ins(), cluster)
    }

    fn newest(&self, cluster: &str) -> Result<String> {
        let named = |text: String| {
            self.stand_ins().fold(text, |text, (log, file)| text.replace(&file, log))
        };
        catalog::newest(&self.with_stand_ins(), cluster)
            .map(named)
            .map_err(|error| anyhow!(named(error.to_string())))
    }
}

/// The name of a snapshot, or of a log's folder.
pub async fn choose(seed: &Seed, cluster: &str, folder: &Folder) -> Result<String> {
    if let Some(log) =
        seed.file.as_ref().filter(|file| catalog::is_log(file) && seed.moment.is_last())
    {
        // The log may have stopped, or never have had a base.
        let (mut files, listing) =
            (folder.files().await?, Listing::of(&folder.below(log)?.files().await?));
        let is_its = |it: Entry| {
            it.writer().is_some_and(|writer| catalog::log_folder(&it.prefix, writer) == *log)
        };
        files.retain(|file| Entry::parse(file).is_some_and(is_its));
        return Ok(Holdings { files, logs: vec![(log.clone(), listing)] }
            .newest(cluster)
            .unwrap_or(log.clone()));
    }
    if let Some(file) = &seed.file {
        ensure!(
            seed.moment.is_last() || catalog::is_log(file),
            "{file} is a snapshot, and has only one moment"
        );
        return Ok(file.clone());
    }
    let holdings = Holdings::read(folder, cluster).await?;
    if seed.moment.is_last() {
        return holdings.newest(cluster);
    }
    let (mut having, mut lacks) = (Vec::new(), Vec::new());
    for (name, listing) in &holdings.logs {
        match listing.find(&seed.moment) {
            Ok(_) => having.push(name.clone()),
            Err(lack) => lacks.push(format!("{name}: {lack}")),
        }
    }
    match &having[..] {
        [only] => Ok(only.clone()),
        [] if lacks.is_empty() => bail!(
            "it has no log of changes, so only a snapshot can be restored: leave out the moment"
        ),
        [] => bail!("{}", lacks.join(". ")),
        _ => bail!(
            "several clusters, or copies of one, have that moment, so give one of these as `file`: {}",
            having.join(", ")
        ),
    }
}
