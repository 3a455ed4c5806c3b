use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;

use tempfile::TempDir;

use super::*;

const SCRIPT: &str = "#!/bin/sh\necho released\n";

/// A maker's download site on loopback, and a folder to install into.
struct Site {
    files: TempDir,
    target: TempDir,
    url: String,
}

impl Site {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self {
            files: tempfile::tempdir().unwrap(),
            target: tempfile::tempdir().unwrap(),
            url: format!("http://{}", listener.local_addr().unwrap()),
        };
        let root = site.files.path().to_owned();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().take(32) {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = request[0].split(' ').nth(1).unwrap();
                let response = match fs::read(root.join(&path[1..])) {
                    Ok(body) => [b"HTTP/1.0 200 OK\r\n\r\n".to_vec(), body].concat(),
                    Err(_) => b"HTTP/1.0 404 Not Found\r\n\r\n".to_vec(),
                };
                stream.write_all(&response).unwrap();
            }
        });
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.files.path().join(name)
    }

    /// Publishes a stand-in for `artefact`. `checksums` gets its digest and its name.
    fn publish(&self, artefact: &mut Artefact, checksums: impl Fn(&str, &str) -> String) {
        artefact.base.clone_from(&self.url);
        let file = self.path(&artefact.file);
        match &artefact.content {
            Content::Program(_) => fs::write(&file, SCRIPT).unwrap(),
            Content::Archive { folder, programs } => {
                let tree = tempfile::tempdir().unwrap();
                for program in *programs {
                    files::write(tree.path().join(folder).join(program), SCRIPT).unwrap();
                }
                let mut tar = Command::new("tar");
                tar.current_dir(&tree).arg("-czf").arg(&file).arg(folder);
                tar.read().unwrap();
            }
        }
        let published = checksums(&files::sha256(&file).unwrap(), &artefact.file);
        fs::write(self.path(&artefact.checksums), published).unwrap();
    }

    fn check_installs(&self, artefacts: &[Artefact], programs: &[&str]) {
        install(artefacts, self.target.path()).unwrap();
        for program in programs {
            // Executing a file that was just written can race with another test's fork.
            let path = self.target.path().join("bin").join(program);
            assert_eq!(files::read(&path).unwrap(), SCRIPT);
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o755);
        }
    }

    fn check_refuses(&self, artefacts: &[Artefact], reason: &str) {
        let error = install(artefacts, self.target.path()).unwrap_err();
        assert!(format!("{error:#}").contains(reason), "{error:#}");
        let installed = fs::read_dir(self.target.path().join("bin")).unwrap();
        assert_eq!(installed.count(), 0);
    }
}

#[test]
fn installs_programs_that_have_a_bare_digest() {
    let (site, mut artefacts) = (Site::start(), kubernetes().unwrap());
    for artefact in &mut artefacts {
        site.publish(artefact, |digest, _| digest.to_owned());
    }
    site.check_installs(&artefacts, &KUBERNETES_PROGRAMS);
}

#[test]
fn installs_archives_from_a_signed_list_of_many_checksums() {
    let site = Site::start();
    let releases = [etcd("3.6.17"), containers(), coredns()];
    let mut artefacts: Vec<_> = releases.into_iter().flat_map(Result::unwrap).collect();
    for artefact in &mut artefacts {
        site.publish(artefact, |digest, file| {
            let other = "0".repeat(64);
            format!("-----BEGIN PGP SIGNED MESSAGE-----\n\n{other}  x{file}\n{digest} *{file}\n")
        });
    }
    site.check_installs(&artefacts, &["etcdutl", "ctr", "runc", "ptp", "coredns"]);
}

#[test]
fn refuses_a_download_with_a_wrong_checksum() {
    let (site, mut artefacts) = (Site::start(), coredns().unwrap());
    site.publish(&mut artefacts[0], |_, _| "0".repeat(64));
    site.check_refuses(&artefacts, "but its maker published 0000");
}

#[test]
fn refuses_a_download_that_the_checksum_file_does_not_list() {
    let (site, mut artefacts) = (Site::start(), coredns().unwrap());
    site.publish(&mut artefacts[0], |digest, _| format!("{digest}  other"));
    site.check_refuses(&artefacts, "has no checksum for");
}

#[test]
fn refuses_a_download_without_a_checksum_file() {
    let (site, mut artefacts) = (Site::start(), coredns().unwrap());
    site.publish(&mut artefacts[0], |digest, _| digest.to_owned());
    fs::remove_file(site.path(&artefacts[0].checksums)).unwrap();
    site.check_refuses(&artefacts, "404");
}
