//! What a soak does to its cluster.

use anyhow::Result;
use serde_json::Value;
use xtask::install::NAMESPACE;
use xtask::lab::Node;
use xtask::process::in_parallel;

use super::subject::{Subject, Voter};
use super::{Dice, Witness};
use crate::api::{PODS, text};
use crate::member::{kill_container, signal_container};
use crate::{Scenario, Undo, until};

#[derive(Clone, Debug)]
pub(super) enum Fault {
    Wipe(Voter),
    KillControllers,
    Drain(String),
    Freeze(Voter),
    FreezeApiServers,
    Partition(String),
    PowerCut(String),
    Blackout,
}

impl Fault {
    /// One or two, of which at most one destroys data. Those that need the API come first.
    pub fn choose(dice: &mut Dice, voters: &[Voter]) -> Vec<Self> {
        let mut kinds = vec![dice.below(12), dice.below(24)];
        kinds.sort_unstable();
        kinds.dedup();
        let fault = |kind| {
            let voter = dice.pick(voters);
            Some(match kind {
                0 | 1 => Self::Wipe(voter),
                2 => Self::KillControllers,
                3 => Self::Drain(voter.node),
                4 | 5 => Self::Freeze(voter),
                6 => Self::FreezeApiServers,
                7 | 8 => Self::Partition(voter.node),
                9 | 10 => Self::PowerCut(voter.node),
                11 => Self::Blackout,
                _ => return None,
            })
        };
        let mut chosen: Vec<_> = kinds.into_iter().filter_map(fault).collect();
        chosen.dedup_by(|a, b| matches!((a, b), (Self::Wipe(_), Self::Wipe(_))));
        chosen
    }

    /// Whether a quorum must serve throughout, whatever Quorate is doing.
    pub fn spares_etcd(&self) -> bool {
        matches!(self, Self::KillControllers | Self::Drain(_) | Self::FreezeApiServers)
    }

    pub fn cause_all(
        all: &[Self],
        s: &Scenario,
        subject: &Subject,
        witness: &Witness,
    ) -> Result<Vec<Undo>> {
        // One fault may take away the API that the next would ask.
        let targets =
            all.iter().map(|it| until("", || it.pods(s, subject))).collect::<Result<Vec<_>>>()?;
        let ends =
            all.iter().zip(targets).map(|(fault, pods)| fault.cause(s, subject, witness, pods));
        Ok(ends.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn pods(&self, s: &Scenario, subject: &Subject) -> Result<Vec<Value>> {
        match self {
            // The round's edit may have removed it.
            Self::Wipe(voter) | Self::Freeze(voter) => {
                Ok(subject.pod_of(s, voter).into_iter().collect())
            }
            Self::KillControllers => {
                s.api.in_namespace(NAMESPACE).list(PODS, "app.kubernetes.io/part-of=quorate")
            }
            Self::FreezeApiServers => {
                s.api_hosts()?.iter().map(|it| it.mirror_pod("kube-apiserver")).collect()
            }
            _ => Ok(Vec::new()),
        }
    }

    fn cause(
        &self,
        s: &Scenario,
        subject: &Subject,
        witness: &Witness,
        pods: Vec<Value>,
    ) -> Result<Option<Undo>> {
        let lab = s.lab.clone();
        // A container that has just ended cannot be signalled, which is no failure of the product.
        let note = |outcome: Result<String>| {
            outcome.inspect_err(|error| eprintln!("    missed: {error}")).is_ok()
        };
        Ok(match self {
            Self::Wipe(voter) => {
                match subject {
                    Subject::Static(_) => s.host(&voter.node)?.empty("/var/lib/etcd")?,
                    Subject::Pods(cluster) => {
                        note(cluster.member(&voter.name).wipe().map(|()| String::new()));
                    }
                }
                for pod in &pods {
                    note(kill_container(&lab, pod));
                }
                None
            }
            Self::KillControllers => {
                for pod in &pods {
                    note(kill_container(&lab, pod));
                    // A new Pod is spared the crash back-off, which would grow from round to round.
                    let name = text(pod, "/metadata/name")?;
                    until("", || s.api.in_namespace(NAMESPACE).delete(PODS, &name))?;
                }
                None
            }
            Self::Drain(node) => {
                let selector = format!("--pod-selector={}", subject.selector());
                let name = node.clone();
                let undo =
                    s.on_exit(move || until("", || lab.kubectl(&["uncordon", &name])).map(drop));
                let drain = ["drain", node, &selector, "--delete-emptydir-data", "--timeout=15s"];
                if s.lab.kubectl(&drain).is_err() {
                    eprintln!("    the drain was held back");
                }
                Some(undo)
            }
            Self::Freeze(_) | Self::FreezeApiServers => {
                let frozen: Vec<_> = pods
                    .into_iter()
                    .filter(|pod| note(signal_container(&lab, pod, "SIGSTOP")))
                    .collect();
                Some(s.on_exit(move || {
                    for pod in &frozen {
                        note(signal_container(&lab, pod, "SIGCONT"));
                    }
                    Ok(())
                }))
            }
            Self::Partition(name) => {
                let node = lab.node(name)?;
                node.cut()?;
                witness.is_down(name);
                Some(s.on_exit(move || node.heal()))
            }
            Self::PowerCut(_) | Self::Blackout => {
                let mut nodes = lab.nodes();
                nodes.retain(|it| {
                    it.is_on() && !matches!(self, Self::PowerCut(name) if name != it.name())
                });
                let undo = s.on_exit(move || in_parallel(&lab.nodes(), Node::boot));
                Node::off_together(&nodes)?;
                nodes.iter().for_each(|node| witness.is_down(node.name()));
                Some(undo)
            }
        })
    }
}
