//! Container image archives that `ctr images import` and `docker load` read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

use crate::{elf, files, tools};

/// An image of one layer, with no shell: some programs and the libraries that they load.
pub struct Image {
    pub name: String,
    /// Each goes into /usr/local/bin under its own file name.
    pub programs: Vec<PathBuf>,
    /// Fields of the image's configuration, such as `User` or `Cmd`.
    pub config: Value,
}

impl Image {
    /// Writes the archive. The same programs always give the same bytes.
    pub fn write(&self, path: &Path) -> Result<()> {
        let folder = path.parent().context("an archive needs a folder")?;
        files::create_folder(folder)?;
        let scratch = tempfile::tempdir_in(folder)?;
        let layer = scratch.path().join("layer.tar");
        self.write_layer(&layer)?;

        let mut config = self.config.clone();
        config["Env"] = json!(["PATH=/usr/local/bin:/usr/bin:/bin"]);
        let config = json!({
            "architecture": tools::architecture()?,
            "os": "linux",
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", files::sha256(&layer)?)]},
        });
        let manifest =
            json!([{"Config": "config.json", "RepoTags": [self.name], "Layers": ["layer.tar"]}]);

        let staged = scratch.path().join("image.tar");
        let mut archive = Builder::new(File::create(&staged)?);
        add_file(&mut archive, Path::new("layer.tar"), &layer)?;
        add_text(&mut archive, "config.json", &config.to_string())?;
        add_text(&mut archive, "manifest.json", &manifest.to_string())?;
        archive.finish()?;
        Ok(fs::rename(staged, path)?)
    }

    fn write_layer(&self, path: &Path) -> Result<()> {
        let mut contents = BTreeMap::new();
        for program in &self.programs {
            let name = program.file_name().context("a program needs a name")?;
            contents.insert(Path::new("usr/local/bin").join(name), program.clone());
            for library in elf::runtime_files(program)? {
                contents.insert(library.strip_prefix("/")?.to_owned(), library);
            }
        }
        let folders: BTreeSet<_> = contents
            .keys()
            .flat_map(|path| path.ancestors().skip(1))
            .filter(|folder| !folder.as_os_str().is_empty())
            .chain([Path::new("etc")])
            .collect();

        let mut layer = Builder::new(File::create(path)?);
        let folders = folders.into_iter().map(|folder| (folder, 0o755));
        for (folder, mode) in folders.chain([(Path::new("tmp"), 0o1777)]) {
            add(&mut layer, folder, EntryType::Directory, mode, 0, io::empty())?;
        }
        add_text(&mut layer, "etc/nsswitch.conf", "hosts: files dns\n")?;
        for (name, source) in &contents {
            add_file(&mut layer, name, source)?;
        }
        Ok(layer.finish()?)
    }
}

fn add_file(tar: &mut Builder<File>, name: &Path, source: &Path) -> Result<()> {
    let file = File::open(source).with_context(|| format!("cannot read {}", source.display()))?;
    let size = file.metadata()?.len();
    add(tar, name, EntryType::Regular, 0o755, size, file)
}

fn add_text(tar: &mut Builder<File>, name: &str, text: &str) -> Result<()> {
    let (size, data) = (text.len() as u64, text.as_bytes());
    add(tar, Path::new(name), EntryType::Regular, 0o644, size, data)
}

fn add(
    tar: &mut Builder<File>,
    name: &Path,
    kind: EntryType,
    mode: u32,
    size: u64,
    data: impl Read,
) -> Result<()> {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    Ok(tar.append_data(&mut header, name, data)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packs_a_program_with_its_loader_reproducibly() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let image = Image {
            name: "example.test/shell:1".into(),
            programs: vec!["/bin/sh".into()],
            config: json!({"User": "65532"}),
        };
        image.write(&path("a.tar")).unwrap();
        image.write(&path("b.tar")).unwrap();
        let digest = |name| files::sha256(&path(name)).unwrap();
        assert_eq!(digest("a.tar"), digest("b.tar"));

        for archive in ["a.tar", "layer.tar"] {
            let file = File::open(path(archive)).unwrap();
            tar::Archive::new(file).unpack(&folder).unwrap();
        }
        let config = files::read(path("config.json")).unwrap();
        assert!(config.contains(&digest("layer.tar")), "{config}");
        let loader = elf::interpreter(&path("usr/local/bin/sh")).unwrap().unwrap();
        assert!(path(&loader.to_str().unwrap()[1..]).is_file());
    }
}
