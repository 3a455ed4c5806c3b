//! Shell completion: a script for `kubectl-quorate`, and answers for kubectl's own completion.

use std::{env, time::Duration};

use anyhow::Result;
use clap::{Arg, ArgMatches, Command, CommandFactory};
use kube::ResourceExt;
use quorate_core::{EtcdCluster, EtcdMember, EtcdSnapshot};

use crate::{
    api::{Kind, Session},
    block_on,
    cli::{Cli, Global},
    exit::Exit,
    out,
};

pub fn script(shell: clap_complete::Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "kubectl-quorate", &mut script);
    out::print(&String::from_utf8(script)?)?;
    Ok(Exit::Done)
}

/// kubectl passes the words so far, and reads candidates and then a directive: 0 offers files, and
/// 4 does not.
pub fn complete() {
    let mut words: Vec<_> =
        env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()).collect();
    let begun = words.pop().unwrap_or_default();
    let answer = match candidates(&words, &begun) {
        Some(all) => {
            all.iter()
                .filter(|it| it.starts_with(&begun))
                .map(|it| format!("{it}\n"))
                .collect::<String>()
                + ":4\n"
        }
        None => ":0\n".to_owned(),
    };
    // The shell shows nothing either way.
    let _ = out::print(&answer);
}

/// None where a file is wanted.
fn candidates(words: &[String], begun: &str) -> Option<Vec<String>> {
    let mut top = Cli::command().ignore_errors(true);
    top.build();
    let line = ["kubectl-quorate".to_owned()].into_iter().chain(words.iter().cloned());
    let matches = top.clone().try_get_matches_from(line).unwrap_or_default();
    let verb =
        matches.subcommand().and_then(|(name, given)| Some((top.find_subcommand(name)?, given)));
    let (command, given) = verb.unwrap_or((&top, &matches));
    let Some(argument) = expected(command, given, words.last(), begun) else {
        let flags = command.get_arguments().filter_map(Arg::get_long).map(|it| format!("--{it}"));
        let verbs = command.get_subcommands().map(|it| it.get_name().to_owned());
        return Some(if begun.starts_with('-') { flags.collect() } else { verbs.collect() });
    };
    let text = |id| given.try_get_one::<String>(id).ok().flatten().cloned();
    let global = Global {
        namespace: text("namespace"),
        context: text("context"),
        kubeconfig: given.try_get_one("kubeconfig").ok().flatten().cloned(),
        request_timeout: Some(Duration::from_secs(2)),
        ..Global::default()
    };
    let cluster = text("cluster");
    Some(match argument.get_id().as_str() {
        "filename" | "kubeconfig" | "ca_cert" | "ca_key" => return None,
        "cluster" | "like" => names(global, |_: &EtcdCluster| true),
        "member" | "to" => {
            names(global, |it: &EtcdMember| Some(&it.spec.cluster) == cluster.as_ref())
        }
        "snapshot" => names(global, |it: &EtcdSnapshot| it.stored().is_some()),
        _ => argument.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect(),
    })
}

/// The argument whose value comes next.
fn expected<'a>(
    command: &'a Command,
    given: &ArgMatches,
    last: Option<&String>,
    begun: &str,
) -> Option<&'a Arg> {
    let is_last = |it: &&Arg| {
        let spellings =
            [it.get_long().map(|it| format!("--{it}")), it.get_short().map(|it| format!("-{it}"))];
        it.get_action().takes_values() && spellings.iter().flatten().any(|it| Some(it) == last)
    };
    let is_open = |it: &&Arg| {
        !begun.starts_with('-') && !given.try_contains_id(it.get_id().as_str()).unwrap_or(false)
    };
    command.get_arguments().find(is_last).or_else(|| command.get_positionals().find(is_open))
}

fn names<K>(global: Global, keep: impl Fn(&K) -> bool) -> Vec<String>
where
    K: Kind + kube::Resource<Scope = k8s_openapi::NamespaceResourceScope>,
{
    let all = block_on(async {
        let session = Session::open(global).await?;
        session.list::<K>(&session.chosen(), "").await
    });
    all.unwrap_or_default().iter().filter(|it| keep(it)).map(ResourceExt::name_any).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offers_verbs_flags_values_and_files() {
        let offers = |line: &str, begun| {
            candidates(&line.split_whitespace().map(str::to_owned).collect::<Vec<_>>(), begun)
        };
        assert!(offers("-n a", "").unwrap().contains(&"move-leader".to_owned()));
        assert!(offers("restart", "--").unwrap().contains(&"--no-wait".to_owned()));
        assert_eq!(offers("status demo -o", "").unwrap(), ["json", "yaml"]);
        assert_eq!(offers("plan -f", ""), None);
    }
}
