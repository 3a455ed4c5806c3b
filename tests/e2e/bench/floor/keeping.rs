//! The floor's defragment, snapshot, restore and recovery, as etcd's own tools do them.

use anyhow::{Result, ensure};
use quorate_e2e::api::PODS;
use quorate_e2e::{Member, Scenario};
use serde_json::{Value, json};

use super::{Floor, soon};
use crate::Figure;
use crate::changes::Operator;
use crate::large::Keeper;

const SNAPSHOT: &str = "/store/saved.db";

fn with_store(mut pod: Value) -> Value {
    let volume = json!({"name": "store", "persistentVolumeClaim": {"claimName": "backups"}});
    for (list, item) in [
        ("/spec/volumes", volume),
        ("/spec/containers/0/volumeMounts", json!({"name": "store", "mountPath": "/store"})),
    ] {
        if let Some(Value::Array(items)) = pod.pointer_mut(list) {
            items.push(item);
        }
    }
    pod
}

/// etcd's container, made to run something else.
fn tool(pod: &Value, command: &str) -> Value {
    let mut container = pod["spec"]["containers"][0].clone();
    container["name"] = json!("tool");
    container["command"] = command.split_whitespace().collect();
    container["readinessProbe"] = Value::Null;
    container
}

impl Floor {
    /// Starts a founder whose data etcdutl makes first.
    fn start_from(&self, member: &Member, mut pod: Value, source: &str) -> Result<()> {
        let peers = self.voters.iter().map(|it| format!("{}={}", it.name, it.peer_url()));
        let command = format!(
            "etcdutl snapshot restore {source} --bump-revision=1000000000 --mark-compacted --data-dir={} \
             --name={} --initial-advertise-peer-urls={} --initial-cluster={} --initial-cluster-token=again",
            self.data_dir,
            member.name,
            member.peer_url(),
            Vec::from_iter(peers).join(",")
        );
        pod["spec"]["initContainers"] = json!([tool(&pod, &command)]);
        self.cluster.api.create(PODS, &pod).map(drop)
    }
}

impl Keeper for Floor {
    fn watch_over(&mut self, s: &Scenario) -> Result<()> {
        s.store_on_claim().map(drop)
    }

    fn members(&self) -> Result<Vec<Member>> {
        Ok(self.voters.clone())
    }

    fn defragment(&mut self) -> Result<()> {
        self.in_turn(|member| member.dial()?.defragment())
    }

    fn save(&mut self) -> Result<()> {
        let (api, source) = (&self.cluster.api, &self.voters[0]);
        let mut pod = with_store(self.pod(source, &[], "new"));
        let command = format!(
            "etcdctl --endpoints=https://{}:2379 --cacert=/tls/ca.crt --cert=/tls/tls.crt --key=/tls/tls.key \
             snapshot save {SNAPSHOT}",
            source.host()
        );
        pod["metadata"] = json!({"name": "save"});
        pod["spec"]["volumes"][0] = json!({"name": "data", "emptyDir": {}});
        pod["spec"]["containers"] = json!([tool(&pod, &command)]);
        pod["spec"]["restartPolicy"] = json!("Never");
        api.create(PODS, &pod)?;
        soon(|| {
            let status = api.get(PODS, "save")?["status"].take();
            let ended = &status["containerStatuses"][0]["state"]["terminated"];
            ensure!(ended["exitCode"] == 0, "it is {status}");
            Ok(())
        })?;
        api.delete(PODS, "save")
    }

    fn restore(&self, s: &Scenario) -> Result<Self> {
        let copy = Self::planned(s, "copy", false)?;
        for member in &copy.voters {
            copy.furnish(member)?;
            copy.start_from(member, with_store(copy.pod(member, &copy.voters, "new")), SNAPSHOT)?;
        }
        copy.serves().map(|()| copy)
    }

    fn lose_quorum(&mut self) -> Result<String> {
        for member in self.voters.split_off(1) {
            self.take_down(&member)?;
            member.wipe()?;
        }
        Ok(String::new())
    }

    /// `--force-new-cluster` would be quicker, but leaves watchers with revisions that come again.
    fn recover(&mut self, _: &str) -> Result<()> {
        let survivor = self.voters[0].clone();
        let source = format!("{}/member/snap/db --skip-hash-check", self.data_dir);
        self.take_down(&survivor)?;
        self.data_dir = "/data/again";
        self.start_from(&survivor, self.pod(&survivor, &self.voters, "new"), &source)?;
        self.serves()?;
        self.resize(3)
    }

    fn memory() -> Result<Vec<Figure>> {
        Ok(Vec::new())
    }
}
