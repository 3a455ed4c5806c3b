//! A test's own namespace, and the undoing of whatever the test did outside it.

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use anyhow::Result;
use quorate_core::names;
use serde_json::{Value, json};
use xtask::cargo::root;
use xtask::lab::Lab;

use crate::api::{Api, CLUSTERS, NAMESPACES, NODES};
use crate::{Cluster, Controllers, diagnostics, past_dead_connections, until};

pub struct Scenario {
    pub lab: Lab,
    pub api: Api,
    undo: RefCell<Vec<Undo>>,
}

type Step = Box<dyn FnOnce() -> Result<()>>;

/// Ends a fault. The scenario's end does so if the test has not.
#[derive(Clone)]
pub struct Undo(Rc<RefCell<Option<Step>>>);

impl Undo {
    pub fn now(&self) -> Result<()> {
        self.0.take().map_or(Ok(()), |step| step())
    }
}

/// Runs a test in a new namespace. If it fails, prints the state of things before cleaning up.
pub fn scenario(name: &str, test: impl FnOnce(&Scenario) -> Result<()>) -> Result<()> {
    let scenario = Scenario::begin(name)?;
    let outcome = catch_unwind(AssertUnwindSafe(|| test(&scenario)));
    let passed = matches!(outcome, Ok(Ok(())));
    if !passed {
        diagnostics::print(&scenario);
    }
    let cleaned = scenario.end(passed);
    if let Err(error) = &cleaned {
        eprintln!("cannot clean up: {error:#}");
    }
    outcome.unwrap_or_else(|panic| resume_unwind(panic)).and(cleaned)
}

impl Scenario {
    fn begin(name: &str) -> Result<Self> {
        let lab = Lab::attach()?;
        // After an earlier test's power cut, the API server's idle connection to that member fails once.
        let api = until("", || {
            let suffix = names::random_text(RandomState::new().hash_one(0), 4);
            let api = Api::connect(&lab.kubeconfig(), &format!("{name}-{suffix}"))?;
            let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
            let namespace = json!({"metadata": {"name": api.namespace(), "labels": labels}});
            api.create(NAMESPACES, &namespace).map(|_| api)
        })?;
        Ok(Self { lab, api, undo: RefCell::default() })
    }

    /// Tries every step, whatever becomes of the others.
    fn end(&self, passed: bool) -> Result<()> {
        let mut outcomes: Vec<_> = self.undo.take().iter().rev().map(Undo::now).collect();
        if passed {
            // So every test also shows that deleting a cluster in its last state does not hang.
            outcomes.push(self.delete_clusters().inspect_err(|_| diagnostics::print(self)));
        }
        outcomes.push(until("the namespace's deletion to begin", || {
            self.api.delete(NAMESPACES, self.namespace())
        }));
        outcomes.into_iter().collect()
    }

    fn delete_clusters(&self) -> Result<()> {
        // A connection from before a power cut fails once.
        for name in until("the API to answer", || self.api.names(CLUSTERS, ""))? {
            past_dead_connections(|| self.api.delete(CLUSTERS, &name))?;
        }
        self.api.none_left(CLUSTERS, "")
    }

    pub fn namespace(&self) -> &str {
        self.api.namespace()
    }

    /// Call it before causing the fault, which may itself fail half-way.
    pub fn on_exit(&self, step: impl FnOnce() -> Result<()> + 'static) -> Undo {
        let undo = Undo(Rc::new(RefCell::new(Some(Box::new(step)))));
        self.undo.borrow_mut().push(undo.clone());
        undo
    }

    /// Creates an EtcdCluster. Unless `spec` says otherwise, it has three members of etcd 3.6.
    pub fn create(&self, name: &str, spec: Value) -> Result<Cluster> {
        self.api.create(CLUSTERS, &Cluster::manifest(name, spec))?;
        Ok(Cluster::new(self, name))
    }

    /// Creates the EtcdCluster `demo`, and waits until it is ready.
    pub fn found(&self, spec: Value) -> Result<Cluster> {
        let cluster = self.create("demo", spec)?;
        cluster.ready()?;
        Ok(cluster)
    }

    /// Applies a file of deploy/examples, and waits until its EtcdCluster `name` is ready.
    pub fn found_example(&self, file: &str, name: &str) -> Result<Cluster> {
        let path = root().join("deploy/examples").join(file);
        self.lab.apply(self.namespace(), &std::fs::read_to_string(path)?)?;
        let cluster = Cluster::new(self, name);
        cluster.ready()?;
        Ok(cluster)
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        self.lab.kubectl(&[&["--namespace", self.namespace()], arguments].concat())
    }

    /// The controllers, moved to n1 so that they outlive the workers.
    pub fn controllers(&self) -> Result<Controllers<'_>> {
        Controllers::pinned(self)
    }

    /// A nodeSelector that every node meets, until [`Self::take_away_room`].
    pub fn room(&self) -> Result<Value> {
        let (api, lab) = (self.api.clone(), self.lab.clone());
        self.on_exit(move || label_nodes(&api, &lab, None));
        label_nodes(&self.api, &self.lab, Some("true"))?;
        Ok(json!({ room_label(&self.api): "true" }))
    }

    /// Leaves no node for new Pods with the selector of [`Self::room`]. Other tests keep theirs.
    pub fn take_away_room(&self) -> Result<Undo> {
        let (api, lab) = (self.api.clone(), self.lab.clone());
        let undo = self.on_exit(move || label_nodes(&api, &lab, Some("true")));
        label_nodes(&self.api, &self.lab, None)?;
        Ok(undo)
    }
}

fn room_label(api: &Api) -> String {
    format!("room.example.com/{}", api.namespace())
}

fn label_nodes(api: &Api, lab: &Lab, value: Option<&str>) -> Result<()> {
    let patch = json!({"metadata": {"labels": { room_label(api): value }}});
    lab.nodes().iter().try_for_each(|node| api.patch(NODES, node.name(), &patch).map(drop))
}
