//! Stops deleted runs and removes their files.
//!
//! Runs have no finalizer, which would hold up the deletion of a namespace whose operator has gone
//! first. A deletion that no operator saw is made good by a sweep.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::ResourceExt;
use kube::api::{Api, ListParams, PartialObjectMeta};
use kube::runtime::{WatchStreamExt, watcher};
use skep_api::{AnyRun, RunKind};
use tokio::sync::Notify;

use crate::{Operator, Result};

const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
const SWEEP_RETRY: Duration = Duration::from_secs(30);

pub async fn clean(operator: Arc<Operator>) {
    let missed = Arc::new(Notify::new());
    let watches = RunKind::ALL.iter().map(|kind| watch(&operator, *kind, &missed));
    tokio::join!(futures::future::join_all(watches), sweep(&operator, &missed));
}

async fn watch(operator: &Arc<Operator>, kind: RunKind, missed: &Arc<Notify>) {
    let api: Api<PartialObjectMeta<AnyRun>> =
        Api::default_namespaced_with(operator.client.clone(), &kind.resource());
    let events = watcher(api, watcher::Config::default());
    let mut events = events.default_backoff().boxed();
    while let Some(event) = events.next().await {
        match event {
            Ok(watcher::Event::Delete(run)) => {
                let (operator, missed) = (operator.clone(), missed.clone());
                tokio::spawn(async move {
                    if remove(&operator, &run.uid().unwrap_or_default()).await.is_err() {
                        missed.notify_one();
                    }
                });
            }
            // The watch has started afresh, and has no word of what went before.
            Ok(watcher::Event::InitDone) => missed.notify_one(),
            _ => {}
        }
    }
}

async fn remove(operator: &Operator, uid: &str) -> Result<()> {
    if let Some(run) = operator.run(uid) {
        run.cancel().await;
    }
    operator.attendance.forget(uid);
    operator.folder(uid).remove().await
}

async fn sweep(operator: &Operator, missed: &Notify) {
    loop {
        let _ = tokio::time::timeout(SWEEP_INTERVAL, missed.notified()).await;
        while let Err(error) = sweep_once(operator).await {
            tracing::warn!(%error, "cannot sweep the folders of deleted runs");
            tokio::time::sleep(SWEEP_RETRY).await;
        }
    }
}

async fn sweep_once(operator: &Operator) -> Result<()> {
    // These first: a resource exists before they do, so a new run is never swept.
    let mut orphans: HashSet<_> = operator.runs.lock().keys().cloned().collect();
    orphans.extend(operator.folders.folders().await?);
    for kind in RunKind::ALL {
        let runs = operator.api(*kind).list_metadata(&ListParams::default()).await?;
        runs.iter().filter_map(ResourceExt::uid).for_each(|uid| _ = orphans.remove(&uid));
    }
    for uid in &orphans {
        remove(operator, uid).await?;
    }
    Ok(())
}
