//! Events on a resource. They are made here, not by `kube`'s recorder, whose names for them are too
//! long when the resource's own name is.

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use skep_api::{Reason, shorten};

const MAX_NOTE_BYTES: usize = 1024;

#[derive(Clone)]
pub struct Events {
    api: Api<Event>,
    instance: String,
}

impl Events {
    pub fn new(client: &Client, instance: &str) -> Self {
        Self { api: Api::default_namespaced(client.clone()), instance: shorten(instance, 128) }
    }

    /// Publishes in the background: an Event is never worth delaying or failing a run for.
    pub fn publish(&self, regarding: &ObjectReference, reason: Reason, note: &str) {
        let event = Event {
            metadata: ObjectMeta { generate_name: Some("skep-".into()), ..Default::default() },
            regarding: Some(regarding.clone()),
            event_time: Some(MicroTime(Timestamp::now())),
            type_: Some(if reason.is_normal() { "Normal" } else { "Warning" }.into()),
            action: Some("Run".into()),
            reason: Some(reason.to_string()),
            note: Some(shorten(note, MAX_NOTE_BYTES)),
            reporting_controller: Some("skep.dev/operator".into()),
            reporting_instance: Some(self.instance.clone()),
            ..Default::default()
        };
        let api = self.api.clone();
        tokio::spawn(async move {
            if let Err(error) = api.create(&PostParams::default(), &event).await {
                tracing::warn!(%error, "cannot publish an Event");
            }
        });
    }
}
