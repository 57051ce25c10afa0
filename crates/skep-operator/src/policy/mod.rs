//! The reconciler of compaction policies.
//!
//! Each compaction is a HiveQuery that the policy owns, so it has a run's pods, retries and log, and
//! outlives this operator. Its name follows from its table and partition, so two never overlap.

mod rules;

use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::watcher;
use kube::{Api, Resource, ResourceExt};
use serde_json::json;
use skep_api::{
    CompactionPolicy, CompactionPolicyStatus, CompactionStatus, HiveQuery, HiveQuerySpec, Phase,
    Reason, shorten,
};
use skep_engine::Engine;
use skep_session::{Due, Session, Survey};

pub use self::rules::Policy;
use crate::protocol::sha256;
use crate::{Error, Operator, Result};

const POLICY_LABEL: &str = "skep.dev/policy-uid";
const TARGET: &str = "skep.dev/compaction-target";
const KIND: &str = "skep.dev/compaction-kind";
/// Marks a failed run that has been counted.
const REPORTED: &str = "skep.dev/reported";
const DEFAULT_INTERVAL_SECONDS: i32 = 300;
const RETRY: Duration = Duration::from_secs(10);
/// While a failed run is kept, its log can be read and its compaction is not tried again.
const FAILURE_KEPT: SignedDuration = SignedDuration::from_mins(5);
const LISTED: usize = 20;
const MAX_TEXT_BYTES: usize = 400;

pub async fn control(operator: Arc<Operator>) {
    let policies = Api::<CompactionPolicy>::default_namespaced(operator.client.clone());
    let runs = Api::<HiveQuery>::default_namespaced(operator.client.clone());
    let retry = |policy: Arc<CompactionPolicy>, error: &Error, _: Arc<Operator>| {
        tracing::warn!(policy = policy.name_any(), %error, "cannot reconcile");
        Action::requeue(RETRY)
    };
    Controller::new(policies, watcher::Config::default())
        .owns(runs, watcher::Config::default().labels(POLICY_LABEL))
        .run(reconcile, retry, operator)
        .for_each(|_| std::future::ready(()))
        .await;
}

async fn reconcile(cached: Arc<CompactionPolicy>, operator: Arc<Operator>) -> Result<Action> {
    let policies = Api::<CompactionPolicy>::default_namespaced(operator.client.clone());
    // The status counts runs, so it must not be built on a stale copy.
    let policy = policies.get_opt(&cached.name_any()).await?;
    let Some(policy) = policy.filter(|policy| policy.metadata.deletion_timestamp.is_none()) else {
        return Ok(Action::await_change());
    };
    let mut pass = Pass {
        runs: Api::default_namespaced(operator.client.clone()),
        status: policy.status.clone().unwrap_or_default(),
        operator: &operator,
        policy: &policy,
    };
    let selector = format!("{POLICY_LABEL}={}", policy.uid().unwrap_or_default());
    let runs = pass.runs.list(&ListParams::default().labels(&selector)).await?.items;
    let ended = pass.count(&runs);
    let checks = !ended.is_empty() || pass.until_check().is_zero();
    if checks {
        pass.check(&runs).await?;
    }
    if policy.status.as_ref() != Some(&pass.status) {
        let patch = serde_json::from_value(json!([
            {"op": "test", "path": "/metadata/uid", "value": policy.uid()},
            {"op": "add", "path": "/status", "value": pass.status},
        ]))?;
        let patch = Patch::<()>::Json(patch);
        policies.patch_status(&policy.name_any(), &PatchParams::default(), &patch).await?;
    }
    for run in &runs {
        pass.retire(run).await?;
    }
    Ok(Action::requeue(pass.until_check().max(Duration::from_secs(1))))
}

struct Pass<'a> {
    operator: &'a Operator,
    policy: &'a CompactionPolicy,
    runs: Api<HiveQuery>,
    status: CompactionPolicyStatus,
}

fn phase(run: &HiveQuery) -> Phase {
    run.status.as_ref().map(|status| status.phase).unwrap_or_default()
}

fn describe(run: &HiveQuery) -> CompactionStatus {
    let annotation = |key: &str| run.annotations().get(key).cloned().unwrap_or_default();
    let ended = run.status.as_ref().filter(|status| status.is_finished());
    CompactionStatus {
        target: annotation(TARGET),
        kind: annotation(KIND),
        run: run.name_any(),
        message: match phase(run) {
            Phase::Succeeded => "Succeeded".into(),
            _ => ended.map(|status| status.message.clone()).unwrap_or_default(),
        },
        completion_time: ended.and_then(|status| status.completion_time.clone()),
    }
}

impl Pass<'_> {
    fn publish(&self, reason: Reason, note: &str) {
        self.operator.events.publish(&self.policy.object_ref(&()), reason, note);
    }

    fn until_check(&self) -> Duration {
        let judged = self.status.conditions.first().and_then(|ready| ready.observed_generation);
        let last = self
            .status
            .last_check_time
            .as_ref()
            .filter(|_| judged == self.policy.metadata.generation);
        let interval = self.policy.spec.interval_seconds.unwrap_or(DEFAULT_INTERVAL_SECONDS);
        let since = last
            .map_or(Duration::MAX, |last| Timestamp::now().duration_since(last.0).unsigned_abs());
        Duration::from_secs(interval.unsigned_abs().into()).saturating_sub(since)
    }

    /// Takes note of the runs that have ended since the last pass, and gives them.
    fn count(&mut self, runs: &[HiveQuery]) -> Vec<CompactionStatus> {
        let (mut ended, mut running) = (Vec::new(), Vec::new());
        for run in runs.iter().filter(|run| run.metadata.deletion_timestamp.is_none()) {
            let item = describe(run);
            let known =
                run.annotations().contains_key(REPORTED) || self.status.recent.contains(&item);
            let what = format!("{} compaction of {}", item.kind, item.target);
            match phase(run) {
                Phase::Pending | Phase::Running => running.push(item),
                _ if known => {}
                Phase::Succeeded => {
                    self.status.succeeded += 1;
                    self.publish(Reason::Compacted, &format!("Finished a {what}"));
                    ended.push(item);
                }
                Phase::Failed => {
                    self.status.failed += 1;
                    self.publish(Reason::CompactionFailed, &format!("A {what}: {}", item.message));
                    ended.push(item);
                }
            }
        }
        self.status.running = running;
        let recent = &mut self.status.recent;
        recent.extend(ended.iter().cloned());
        recent.drain(..recent.len().saturating_sub(LISTED));
        ended
    }

    /// Deletes a run that has been counted: at once, or after a while if it failed.
    async fn retire(&self, run: &HiveQuery) -> Result<()> {
        let ended =
            describe(run).completion_time.filter(|_| run.metadata.deletion_timestamp.is_none());
        let Some(Time(ended)) = ended else { return Ok(()) };
        if phase(run) == Phase::Succeeded || Timestamp::now().duration_since(ended) > FAILURE_KEPT {
            let only = Preconditions { uid: run.uid(), resource_version: None };
            self.runs.delete(&run.name_any(), &DeleteParams::default().preconditions(only)).await?;
        } else if !run.annotations().contains_key(REPORTED) {
            let patch = Patch::Merge(json!({"metadata": {"annotations": {REPORTED: "true"}}}));
            self.runs.patch(&run.name_any(), &PatchParams::default(), &patch).await?;
        }
        Ok(())
    }

    async fn survey(&self) -> Result<(Policy, Survey), (Reason, String)> {
        let policy =
            Policy::new(&self.policy.spec).map_err(|fault| (Reason::InvalidSpec, fault))?;
        let failed = |error: skep_session::Error| (Reason::StorageError, error.to_string());
        let options = self.operator.session_options(Engine::in_process(None));
        let session = Session::open(options).await.map_err(failed)?;
        let survey = session.survey(&policy.rules).boxed().await.map_err(failed)?;
        match policy.selects_nothing(&survey) {
            Some(message) => Err((Reason::NoTables, message.into())),
            None => Ok((policy, survey)),
        }
    }

    /// Starts what is due and has room, and lists the rest.
    async fn check(&mut self, runs: &[HiveQuery]) -> Result<()> {
        self.status.last_check_time = Some(Time(Timestamp::now()));
        self.status.waiting.clear();
        let (policy, survey) = match self.survey().await {
            Ok(found) => found,
            Err((reason, message)) => {
                self.status.tables = 0;
                self.set_ready(false, reason, &message);
                return Ok(());
            }
        };
        let concurrency = self.policy.spec.concurrency.unwrap_or(1).unsigned_abs() as usize;
        let mut waiting = Vec::new();
        for due in &survey.due {
            let run = self.run_for(due);
            let earlier = runs.iter().find(|other| other.name_any() == run.name_any());
            let reason = match earlier.map(phase) {
                Some(Phase::Pending | Phase::Running) => continue,
                Some(Phase::Failed) => Some("its last try failed".into()),
                Some(Phase::Succeeded) => Some("it was compacted a moment ago".into()),
                None => {
                    (self.status.running.len() >= concurrency).then(|| "others are running".into())
                }
            };
            if let Some(reason) = due.held.clone().or(policy.pause.clone()).or(reason) {
                let message = shorten(&reason, MAX_TEXT_BYTES);
                waiting.push(CompactionStatus { message, run: String::new(), ..describe(&run) });
                continue;
            }
            self.runs.create(&PostParams::default(), &run).await?;
            self.publish(
                Reason::Started,
                &format!("Started a {} compaction of {}", due.kind, due.target),
            );
            self.status.running.push(describe(&run));
        }
        self.status.running.sort_by(|a, b| a.run.cmp(&b.run));
        let message = format!("{} running, {} waiting", self.status.running.len(), waiting.len());
        waiting.truncate(LISTED);
        (self.status.tables, self.status.waiting) = (survey.tables as i64, waiting);
        self.set_ready(true, Reason::Checked, &message);
        Ok(())
    }

    fn run_for(&self, due: &Due) -> HiveQuery {
        let uid = self.policy.uid().unwrap_or_default();
        let digest: String = sha256(&format!("{uid}/{}", due.target)).chars().take(16).collect();
        let executors = self.policy.spec.executors.clone();
        let spec = HiveQuerySpec { sql: Some(due.script.clone()), executors, ..Default::default() };
        let mut run = HiveQuery::new(&format!("compaction-{digest}"), spec);
        run.owner_references_mut().extend(self.policy.controller_owner_ref(&()));
        run.labels_mut().insert(POLICY_LABEL.into(), uid);
        run.annotations_mut().insert(TARGET.into(), shorten(&due.target, MAX_TEXT_BYTES));
        run.annotations_mut().insert(KIND.into(), due.kind.clone());
        run
    }

    fn set_ready(&mut self, ready: bool, reason: Reason, message: &str) {
        let (status, message) =
            (if ready { "True" } else { "False" }, shorten(message, MAX_TEXT_BYTES));
        let old = self.status.conditions.pop();
        if !ready && old.as_ref().is_none_or(|old| old.message != message) {
            self.publish(reason, &message);
        }
        let since = old.filter(|old| old.status == status).map(|old| old.last_transition_time);
        self.status.conditions = vec![Condition {
            type_: "Ready".into(),
            status: status.into(),
            reason: reason.to_string(),
            message: message.clone(),
            last_transition_time: since.unwrap_or_else(|| Time(Timestamp::now())),
            observed_generation: self.policy.metadata.generation,
        }];
        self.status.message = message;
    }
}
