//! A mutating webhook for new Pods, as meshes, clouds and OpenShift have.

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::api::{PODS, WEBHOOKS};
use crate::waiting::lock;
use crate::{Mock, Scenario, until};

const PROBE: &str = "is-it-in-force";

pub struct Webhook {
    seen: Arc<Mutex<Vec<Value>>>,
}

impl Webhook {
    /// The Pods that it has let in, as they were sent.
    pub fn seen(&self) -> Vec<Value> {
        lock(&self.seen).clone()
    }
}

impl Scenario {
    /// Has `edit` change or refuse the spec of each new Pod in this namespace, and in `others`.
    pub fn webhook(
        &self,
        others: &[&str],
        edit: impl Fn(&mut Value) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Webhook> {
        let seen = Arc::<Mutex<Vec<Value>>>::default();
        let log = seen.clone();
        let mock = Mock::start(move |_, body| {
            let request = serde_json::from_slice::<Value>(body)?["request"].take();
            let (pod, mut spec) = (&request["object"], request["object"]["spec"].clone());
            let outcome = if pod["metadata"]["name"] == PROBE {
                Err(anyhow::anyhow!("in force"))
            } else {
                edit(&mut spec)
            };
            let mut response = match outcome {
                Ok(()) => {
                    lock(&log).push(pod.clone());
                    let patch = json!([{"op": "replace", "path": "/spec", "value": spec}]);
                    json!({"allowed": true, "patchType": "JSONPatch", "patch": ByteString(patch.to_string().into())})
                }
                Err(why) => {
                    json!({"allowed": false, "status": {"code": 403, "message": why.to_string()}})
                }
            };
            response["uid"] = request["uid"].clone();
            Ok(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string())
        })?;
        let (api, name) = (self.api.clone(), self.namespace().to_owned());
        let namespaces = [others, &[&name]].concat();
        let configuration = json!({"metadata": {"name": name}, "webhooks": [{
            "name": "platform.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": mock.url, "caBundle": ByteString(mock.certificate.clone().into())},
            "namespaceSelector": {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}]},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
        }]});
        self.on_exit(move || api.delete(WEBHOOKS, &name).map(|()| drop(mock)));
        self.api.create(WEBHOOKS, &configuration)?;
        until("the webhook to be in force", || {
            let probe = json!({"metadata": {"name": PROBE}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
            let said = format!("{:?}", self.api.dry_run().create(PODS, &probe).err());
            ensure!(said.contains("in force"), said);
            Ok(())
        })?;
        Ok(Webhook { seen })
    }
}
