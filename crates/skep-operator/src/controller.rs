//! The reconciler of runs. It starts a run that has not ended and is not running here, and
//! removes what a deleted one left. The run itself is a task of its own: see [`crate::run`].

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams, Preconditions};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::finalizer::{self, finalizer};
use kube::runtime::watcher;
use skep_api::{AnyRun, Reason, RunKind, RunStatus};
use tokio::time::timeout;

use crate::{Error, Operator, Result, run};

const FINALIZER: &str = "skep.dev/run";
const RETRY: Duration = Duration::from_secs(2);
/// Picks up a run that another operator took over and then left.
const RECHECK: Duration = Duration::from_secs(60);
/// How long the caller of `skep sql --cluster` may be away before its run is deleted.
const CALLER_ABSENCE: Duration = Duration::from_secs(20);
/// How long a store that fails may hold up a deletion. The sweep then removes the run's files.
const CLEANUP_PATIENCE: Duration = Duration::from_secs(10);
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);

type Failure = finalizer::Error<Error>;

pub async fn control(operator: Arc<Operator>) {
    let kinds = RunKind::ALL.iter().map(|kind| control_kind(operator.clone(), *kind));
    futures::future::join_all(kinds).await;
}

async fn control_kind(operator: Arc<Operator>, kind: RunKind) {
    let passes =
        Controller::new_with(operator.api(kind), watcher::Config::default(), kind.resource());
    let report = async |pass| {
        if let Err(kube::runtime::controller::Error::QueueError(error)) = pass {
            tracing::warn!(%error, %kind, "cannot watch");
        }
    };
    let reconcile = move |resource, operator| reconcile(kind, resource, operator);
    passes.run(reconcile, retry, operator).for_each(report).await;
}

async fn reconcile(
    kind: RunKind,
    resource: Arc<AnyRun>,
    operator: Arc<Operator>,
) -> Result<Action, Failure> {
    finalizer(&operator.api(kind), FINALIZER, resource, async |event| match event {
        finalizer::Event::Apply(resource) => apply(&operator, kind, resource).await,
        finalizer::Event::Cleanup(resource) => clean_up(&operator, &resource).await,
    })
    .await
}

fn retry(resource: Arc<AnyRun>, failure: &Failure, operator: Arc<Operator>) -> Action {
    // A pass over a stale copy loses a race with a later change, which brings a pass of its own.
    let stale = matches!(failure,
        Failure::AddFinalizer(kube::Error::Api(status))
        | Failure::RemoveFinalizer(kube::Error::Api(status))
        | Failure::ApplyFailed(Error::Kubernetes(kube::Error::Api(status)))
            if status.is_not_found() || status.is_conflict() || status.is_invalid());
    if stale {
        tracing::debug!(run = resource.name_any(), %failure, "reconciled a stale copy");
    } else {
        tracing::warn!(run = resource.name_any(), %failure, "cannot reconcile");
        operator.metrics.reconcile_errors.inc();
    }
    Action::requeue(RETRY)
}

async fn apply(operator: &Arc<Operator>, kind: RunKind, resource: Arc<AnyRun>) -> Result<Action> {
    let uid = resource.uid().unwrap_or_default();
    let ended = resource.status.as_ref().is_some_and(RunStatus::is_finished);
    if !ended && operator.run(&uid).is_none() {
        run::start(operator, kind, resource.clone()).await?;
    }
    if resource.spec.caller.is_none() {
        return Ok(if ended { Action::await_change() } else { Action::requeue(RECHECK) });
    }
    if operator.attendance.absence(&uid) >= CALLER_ABSENCE {
        tracing::info!(run = resource.name_any(), "deleting a run whose caller has gone");
        let only = Preconditions { uid: Some(uid), resource_version: None };
        operator
            .api(kind)
            .delete(&resource.name_any(), &DeleteParams::default().preconditions(only))
            .await?;
    }
    Ok(Action::requeue(CALLER_ABSENCE / 4))
}

async fn clean_up(operator: &Operator, resource: &AnyRun) -> Result<Action> {
    let uid = resource.uid().unwrap_or_default();
    let removal = async {
        if let Some(run) = operator.run(&uid) {
            run.cancel().await;
        }
        operator.folder(&uid).remove().await
    };
    let slow =
        || Error::Stopped { reason: Reason::StorageError, message: "it takes too long".into() };
    if let Err(error) = timeout(CLEANUP_PATIENCE, removal).await.unwrap_or_else(|_| Err(slow())) {
        let deleted = resource.metadata.deletion_timestamp.as_ref().map(|time| time.0);
        let waited =
            deleted.map_or(SignedDuration::MAX, |time| Timestamp::now().duration_since(time));
        if waited.unsigned_abs() < CLEANUP_PATIENCE {
            return Err(error);
        }
        tracing::warn!(run = resource.name_any(), %error, "leaving a deleted run's files to the sweep");
    }
    operator.attendance.forget(&uid);
    Ok(Action::await_change())
}

/// Removes, now and every hour, the folders of runs whose resource is gone.
pub async fn sweep(operator: Arc<Operator>) {
    loop {
        if let Err(error) = sweep_once(&operator).await {
            tracing::warn!(%error, "cannot sweep the folders of deleted runs");
        }
        tokio::time::sleep(SWEEP_INTERVAL).await;
    }
}

async fn sweep_once(operator: &Operator) -> Result<()> {
    // Folders first: a resource exists before its folder does, so a new run is never swept.
    let folders = operator.folders.folders().await?;
    let mut uids = HashSet::new();
    for kind in RunKind::ALL {
        let runs = operator.api(*kind).list_metadata(&ListParams::default()).await?;
        uids.extend(runs.iter().filter_map(ResourceExt::uid));
    }
    for uid in folders.iter().filter(|uid| !uids.contains(*uid)) {
        operator.folder(uid).remove().await?;
    }
    Ok(())
}
