//! A user's shell: kubectl with the plugin, and a context for the scenario's namespace.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;
use xtask::cargo::target_folder;
use xtask::lab::Lab;
use xtask::process::Run;

use crate::Scenario;

pub struct Plugin {
    lab: Lab,
    programs: PathBuf,
    home: TempDir,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Scenario {
    pub fn plugin(&self) -> Result<Plugin> {
        Plugin::new(&self.lab, self.namespace(), &target_folder()?.join("debug"))
    }
}

impl Plugin {
    pub fn new(lab: &Lab, namespace: &str, programs: &Path) -> Result<Self> {
        let plugin =
            Self { lab: lab.clone(), programs: programs.to_owned(), home: tempfile::tempdir()? };
        fs::copy(lab.kubeconfig(), plugin.folder().join("kubeconfig"))?;
        plugin
            .shell(r#"kubectl config set-context --current --namespace "$1""#)?
            .arg(namespace)
            .read()?;
        Ok(plugin)
    }

    /// Where commands run.
    pub fn folder(&self) -> &Path {
        self.home.path()
    }

    /// More arguments become `$1` and so on.
    pub fn shell(&self, script: &str) -> Result<Command> {
        let mut shell = self.lab.command("sh")?;
        let script = format!("cd \"$HOME\"; PATH=\"$0:$PATH\"\n{script}");
        shell.args(["-ec", &script]).arg(&self.programs);
        shell.env("HOME", self.folder()).env("KUBECONFIG", self.folder().join("kubeconfig"));
        Ok(shell)
    }

    /// `kubectl quorate` with these words, and `input` on its standard input.
    pub fn run_with(&self, words: &str, input: &str) -> Result<Outcome> {
        let mut shell =
            self.shell(r#"input=$1; shift; printf %s "$input" | kubectl quorate "$@""#)?;
        let output = shell.arg(input).args(words.split(' ')).output()?;
        let [out, err] =
            [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
        eprintln!("$ kubectl quorate {words}\n{err}{out}");
        Ok(Outcome { code: output.status.code().context("it was killed")?, out, err })
    }

    /// What it prints, if it ends with `code`.
    pub fn ends(&self, code: i32, words: &str) -> Result<String> {
        let outcome = self.run_with(words, "")?;
        ensure!(outcome.code == code, "`{words}` gave {outcome:?}");
        Ok(outcome.out)
    }

    pub fn json(&self, words: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.ends(0, &format!("{words} -ojson"))?)?)
    }

    /// It must fail with `cause`, after whatever it says of its progress.
    pub fn gives_up(&self, words: &str, cause: &str) -> Result<()> {
        let outcome = self.run_with(words, "")?;
        let last = outcome.err.lines().last().unwrap_or_default();
        ensure!(outcome.code == 1 && last.contains(cause), "`{words}` gave {outcome:?}");
        Ok(())
    }

    /// It must fail with one line that has `cause`.
    pub fn refuses(&self, words: &str, cause: &str) -> Result<()> {
        let Outcome { code, out, err } = self.run_with(words, "")?;
        let is_clear =
            code == 1 && out.is_empty() && err.lines().count() == 1 && err.contains(cause);
        ensure!(is_clear, "`{words}` ended with {code} and said {out}{err}");
        Ok(())
    }
}
