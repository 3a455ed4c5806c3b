//! Kubernetes Events.

use std::sync::Arc;

use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::PostParams;
use kube::core::ObjectMeta;
use kube::{Api, Client, ResourceExt};
use quorate_core::Problem;
use tokio::sync::Semaphore;

use crate::{ApiError, Object};

/// The API server refuses a longer note.
const NOTE_BYTES: usize = 1024;
/// With this many on their way, further Events are only logged.
const IN_FLIGHT: usize = 64;

/// Logs and publishes Events in the background. Each call makes one, so call it on a change.
#[derive(Clone)]
pub struct Events {
    client: Client,
    controller: &'static str,
    identity: String,
    in_flight: Arc<Semaphore>,
}

impl Events {
    pub(crate) fn new(client: Client, controller: &'static str, identity: String) -> Self {
        Self { client, controller, identity, in_flight: Arc::new(Semaphore::new(IN_FLIGHT)) }
    }

    pub fn normal<K: Object>(&self, regarding: &K, reason: &str, note: &str) {
        tracing::info!(reason, "{note}");
        self.publish(regarding, "Normal", reason, note);
    }

    pub fn warning<K: Object>(&self, regarding: &K, reason: &str, note: &str) {
        tracing::warn!(reason, "{note}");
        self.publish(regarding, "Warning", reason, note);
    }

    /// Warns of a problem, unless it is the one that status showed before.
    pub fn problem<K: Object>(&self, regarding: &K, was: Option<&Problem>, is: Option<&Problem>) {
        if let Some(problem) = is.filter(|_| is != was) {
            self.warning(regarding, problem.reason.as_str(), &problem.message);
        }
    }

    fn publish<K: Object>(&self, regarding: &K, kind: &str, reason: &str, note: &str) {
        let Ok(permit) = self.in_flight.clone().try_acquire_owned() else { return };
        let event = Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}-", regarding.name_any())),
                ..ObjectMeta::default()
            },
            event_time: Some(MicroTime(jiff::Timestamp::now())),
            regarding: Some(regarding.object_ref(&())),
            type_: Some(kind.to_owned()),
            action: Some("Reconcile".to_owned()),
            reason: Some(reason.to_owned()),
            note: Some(note[..note.floor_char_boundary(NOTE_BYTES)].to_owned()),
            reporting_controller: Some(format!("quorate.dev/{}", self.controller)),
            reporting_instance: Some(self.identity.clone()),
            ..Event::default()
        };
        let api = Api::namespaced(self.client.clone(), &regarding.namespace().unwrap_or_default());
        tokio::spawn(async move {
            if let Err(error) = ApiError::call(api.create(&PostParams::default(), &event)).await {
                tracing::warn!("cannot publish an Event: {error}");
            }
            drop(permit);
        });
    }
}
