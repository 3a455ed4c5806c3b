//! Stopping, killing and muzzling the controllers. Only the disruptive suite may.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use xtask::install::NAMESPACE;
use xtask::lab::Node;

use crate::api::{Api, BINDINGS, CLUSTERS, DEPLOYMENTS, LEASES, PODS, POLICIES, text};
use crate::member::kill_container;
use crate::{Cluster, Scenario, Undo, until};

pub const MEMBERSHIP: &str = "cluster-membership";
/// Those that are Deployments.
pub const CONTROLLERS: [&str; 7] = [
    MEMBERSHIP,
    "member-pods",
    "cert-signer",
    "endpoint-publisher",
    "pdb-manager",
    "user-manager",
    "snapshot-manager",
];
const NOT_AGENTS: &str = "app.kubernetes.io/name!=static-pod-agent";
const NODE: &str = "n1";

pub struct Controllers<'a> {
    scenario: &'a Scenario,
    api: Api,
}

impl<'a> Controllers<'a> {
    pub(crate) fn pinned(scenario: &'a Scenario) -> Result<Self> {
        let api = scenario.api.in_namespace(NAMESPACE);
        for name in api.names(DEPLOYMENTS, "")? {
            select_node(&api, &name, Some(NODE))?;
        }
        running(&api)?;
        Ok(Self { scenario, api })
    }

    pub fn node(&self) -> Result<Node> {
        self.scenario.lab.node(NODE)
    }

    /// Waits until every controller is ready.
    pub fn running(&self) -> Result<()> {
        running(&self.api)
    }

    /// Scales them all to 0, and waits until they are gone.
    pub fn stop(&self) -> Result<Undo> {
        let (api, deployments) = (self.api.clone(), self.api.list(DEPLOYMENTS, "")?);
        let undo = self.scenario.on_exit(move || {
            for deployment in &deployments {
                let name = text(deployment, "/metadata/name")?;
                scale(&api, &name, &deployment["spec"]["replicas"])?;
            }
            running(&api)
        });
        for name in self.api.names(DEPLOYMENTS, "")? {
            scale(&self.api, &name, &json!(0))?;
        }
        self.api.none_left(PODS, NOT_AGENTS)?;
        Ok(undo)
    }

    pub fn pods(&self, controller: &str) -> Result<Vec<Value>> {
        let mut pods = self.api.list(PODS, "")?;
        pods.retain(|pod| text(pod, "/metadata/name").is_ok_and(|name| name.contains(controller)));
        ensure!(!pods.is_empty(), "{controller} has no Pod");
        Ok(pods)
    }

    /// The Pod that holds a controller's Lease.
    pub fn leader(&self, controller: &str) -> Result<Value> {
        let holder = text(&self.api.get(LEASES, controller)?, "/spec/holderIdentity")?;
        self.api.get(PODS, &holder)
    }

    /// Gives a controller's Lease to a process that does not exist, for long enough to be noticed.
    pub fn take_lease(&self, controller: &str) -> Result<()> {
        let spec = json!({"holderIdentity": "nobody", "leaseDurationSeconds": 5});
        self.api.patch(LEASES, controller, &json!({"spec": spec})).map(drop)
    }

    /// Lets a controller run where its manifest puts it, and returns the worker on which it leads.
    pub fn lead_from_a_worker(&self, controller: &str) -> Result<Node> {
        select_node(&self.api, controller, None)?;
        until(&format!("{controller} to lead from a worker"), || {
            self.running()?;
            let leader = self.leader(controller)?;
            let node = text(&leader, "/spec/nodeName")?;
            if node == NODE {
                self.api.delete(PODS, &text(&leader, "/metadata/name")?)?;
                bail!("it leads from {NODE}");
            }
            self.scenario.lab.node(&node)
        })
    }

    /// Ends a controller's leader and standby with SIGKILL, and waits for those that follow.
    pub fn kill(&self, controller: &str) -> Result<()> {
        for pod in self.pods(controller)? {
            kill_container(&self.scenario.lab, &pod)?;
        }
        // A new Pod is spared the crash back-off, which would grow from kill to kill.
        self.restart(controller)
    }

    /// [`Self::kill`], for all at once.
    pub fn kill_all(&self) -> Result<()> {
        let pods = self.api.list(PODS, NOT_AGENTS)?;
        for pod in &pods {
            kill_container(&self.scenario.lab, pod)?;
        }
        self.replace(&pods)
    }

    /// Sends SIGKILL to the one Pod of the scenario that matches `selector`.
    pub fn kill_helper(&self, selector: &str) -> Result<()> {
        let pod = self.scenario.api.list(PODS, selector)?.pop().context("there is no such Pod")?;
        kill_container(&self.scenario.lab, &pod).map(drop)
    }

    pub fn restart(&self, controller: &str) -> Result<()> {
        self.replace(&self.pods(controller)?)
    }

    fn replace(&self, pods: &[Value]) -> Result<()> {
        let names = pods.iter().map(|pod| text(pod, "/metadata/name"));
        let names = names.collect::<Result<Vec<_>>>()?;
        names.iter().try_for_each(|name| self.api.delete(PODS, name))?;
        names.iter().try_for_each(|name| self.api.gone(PODS, name))?;
        self.running()
    }

    /// Has the API server refuse each status of `cluster` for which a CEL expression over its
    /// `voters` and `learners` holds. So a step happens in etcd, but is never recorded.
    pub fn refuse_status(&self, cluster: &Cluster, name: &str, refused: &str) -> Result<Undo> {
        let api = self.scenario.api.clone();
        let name = format!("{}-{name}", api.namespace());
        let count = |role| {
            format!(
                "object.status.?members.orValue([]).filter(m, m.?role.orValue('') == '{role}').size()"
            )
        };
        let policy = json!({"metadata": {"name": name}, "spec": {
            "matchConstraints": {
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": api.namespace()}},
                "resourceRules": [{
                    "apiGroups": ["etcd.quorate.dev"],
                    "apiVersions": ["*"],
                    "resources": ["etcdclusters/status"],
                    "operations": ["UPDATE"],
                }],
            },
            "variables": [
                {"name": "voters", "expression": count("voter")},
                {"name": "learners", "expression": count("learner")},
            ],
            "validations": [
                {"expression": format!("!({refused})")},
                {"expression": format!("object.status.?selector.orValue('') != '{name}'"), "message": "in force"},
            ],
        }});
        let binding = json!({
            "metadata": {"name": name},
            "spec": {"policyName": name, "validationActions": ["Deny"]},
        });
        let undo = self.scenario.on_exit({
            let (api, name) = (api.clone(), name.clone());
            move || api.delete(BINDINGS, &name).and(api.delete(POLICIES, &name))
        });
        api.create(POLICIES, &policy)?;
        api.create(BINDINGS, &binding)?;
        until("the policy to be in force", || {
            let (status, probe) = (format!("{}/status", cluster.name), json!({"selector": name}));
            let outcome = api.dry_run().patch(CLUSTERS, &status, &json!({"status": probe}));
            let error = outcome.err().context("the probe was let in")?;
            ensure!(format!("{error:#}").contains("in force"), error);
            Ok(())
        })?;
        Ok(undo)
    }
}

fn select_node(api: &Api, name: &str, node: Option<&str>) -> Result<()> {
    let pod = json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": node}}});
    api.patch(DEPLOYMENTS, name, &json!({"spec": {"template": pod}})).map(drop)
}

fn scale(api: &Api, name: &str, replicas: &Value) -> Result<()> {
    api.patch(DEPLOYMENTS, name, &json!({"spec": {"replicas": replicas}})).map(drop)
}

fn running(api: &Api) -> Result<()> {
    until("the controllers to run", || {
        let (deployments, mut wanted) = (api.list(DEPLOYMENTS, "")?, 0);
        ensure!(!deployments.is_empty(), "there are none: run `cargo xtask install`");
        for it in &deployments {
            let (status, replicas) = (&it["status"], &it["spec"]["replicas"]);
            ensure!(
                status["observedGeneration"] == it["metadata"]["generation"]
                    && status["updatedReplicas"] == *replicas
                    && status["readyReplicas"] == *replicas,
                "{} has the status {status}",
                it["metadata"]["name"]
            );
            wanted += replicas.as_u64().unwrap_or(0);
        }
        let pods = api.names(PODS, NOT_AGENTS)?;
        ensure!(pods.len() as u64 == wanted, "the Pods are {pods:?}");
        Ok(())
    })
}
