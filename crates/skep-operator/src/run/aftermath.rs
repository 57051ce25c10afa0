//! What follows a run's work: clean-up after a failure, the record of its duration, and notices.

use futures::FutureExt;
use kube::ResourceExt;
use skep_api::{ConditionType, MRJobSpec, Occasion, Overrun, Reason, RunKind, RunStatus};
use skep_catalog::Location;
use skep_engine::Engine;
use skep_session::SessionOptions;

use super::{Run, status};
use crate::Error;
use crate::controls::{self, Bookmark, Durations};
use crate::notice::Notice;
use crate::record::{self, Folder};
use crate::roster::{Runs, Seen};

const FAILED: &str = "FAILED: ";

impl Run {
    /// Runs `onFailure`. An operator that takes over meanwhile finds the failure in the status.
    pub(super) async fn clean_up(&self, failure: &Error, options: SessionOptions) {
        if !controls::calls_for_clean_up(failure) {
            return;
        }
        let step = self.operator.bookmark_of(&self.resource);
        if let Some(step) = &step {
            step.end(&options).await;
        }
        let Some(script) = &self.resource.spec.controls.on_failure else { return };
        if self.running_time().is_none() {
            return;
        }
        let (_, message) = failure.failure();
        self.status.send_modify(|status| {
            status.set_condition(ConditionType::FailureTarget, true, failure.reason(), &message);
            status.set_message("Cleaning up after a failure");
        });
        status::flush(self).await;
        self.note("Cleaning up after a failure");
        self.stages.lock().statement = 0;
        self.ask_seat_for_clean_up();
        let Folder { stores, location } = self.folder.child(record::CLEAN_UP);
        let own = Bookmark::within(stores, &location);
        let cleaning = controls::clean_up(script, options, step.as_ref(), Some(own.into()));
        let outcome = tokio::select! {
            outcome = super::apart::apart(cleaning.boxed()) => outcome,
            error = self.look_after_executors() => Err(error),
        };
        let reason = if outcome.is_ok() { Reason::Succeeded } else { Reason::CleanUpFailed };
        self.status.send_modify(|status| {
            status.set_condition(ConditionType::CleanedUp, outcome.is_ok(), reason, "");
        });
        if let Err(error) = outcome {
            let text = format!("spec.onFailure failed too: {error}");
            self.announce(Reason::CleanUpFailed, &text);
            self.clean_up_fault.get_or_init(|| text);
        }
    }

    /// The failure whose clean-up an earlier operator began.
    pub(super) fn earlier_failure(&self) -> Option<Error> {
        let target = self.resource.status.as_ref()?.holding(ConditionType::FailureTarget)?;
        let reason = serde_json::from_value(target.reason.clone().into()).ok()?;
        let message = target.message.strip_prefix(FAILED).unwrap_or(&target.message).into();
        Some(Error::Stopped { reason, message })
    }

    pub(super) fn durations(&self, overrun: &Overrun) -> Durations {
        let series = overrun.series.clone().unwrap_or_else(|| self.resource.name_any());
        Durations::new(self.operator.stores.clone(), &self.operator.config.warehouse, &series)
    }

    pub(super) async fn record_duration(&self) {
        let overrun = self.resource.spec.controls.overrun.as_ref();
        let Some((overrun, took)) = overrun.zip(self.running_time()) else { return };
        if let Err(error) = self.durations(overrun).add(took).await {
            self.note(&format!("its duration was not recorded: {error}"));
        }
    }

    pub(super) fn notice(&self, occasion: Occasion, message: &str) -> Notice {
        notice(&self.seen(), occasion, message)
    }

    /// Sends the notice to this run's destinations, if they want one.
    pub(super) async fn post(&self, occasion: Occasion, notice: Notice) {
        let notify = self.resource.spec.controls.notify.as_ref();
        if let Some(notify) = notify.filter(|notify| notify.wants(occasion)) {
            self.operator.notices.post(Notice { to: notify.to.clone(), ..notice }).await;
        }
    }

    /// It comes before the final status is published, so no restart can lose it.
    pub(super) async fn tell_of_ending(&self, status: &RunStatus) {
        let Some(notify) = &self.resource.spec.controls.notify else { return };
        if status.holding(ConditionType::Failed).is_some() {
            let runs = self.operator.roster.runs();
            // A cancelled run passes its cause's notice on, so each destination gets just one.
            let cause = status.caused_by.as_deref().and_then(|cause| {
                runs.named(cause).next().or_else(|| runs.first_cancelled(cause, &self.seen()))
            });
            let notice = match cause.and_then(|cause| Some((cause, cause.status()?))) {
                Some((cause, status)) => failure_notice(cause, status, &runs),
                None => failure_notice(&self.seen(), status, &runs),
            };
            if let Some(notice) = notice {
                self.post(Occasion::Failure, notice).await;
            }
        } else if !ended_with(status, ConditionType::Complete, Reason::AlreadySucceeded) {
            let mut notice = self.notice(Occasion::Success, &status.message);
            if notify.attach {
                notice.attachments = self.reports(status).await;
            }
            self.post(Occasion::Success, notice).await;
        }
    }

    async fn reports(&self, status: &RunStatus) -> Vec<Location> {
        if self.kind == RunKind::MRJob
            && let Ok(job) = self.resource.spec.typed::<MRJobSpec>()
        {
            let options = self.operator.session_options(Engine::in_process(None));
            return controls::parts_of(&job.output, &options).await;
        }
        let output = status.result.as_ref().and_then(|result| result.output.as_deref());
        output.and_then(|url| Location::parse(url).ok()).into_iter().collect()
    }
}

fn ended_with(status: &RunStatus, kind: ConditionType, reason: Reason) -> bool {
    status.holding(kind).is_some_and(|condition| condition.reason == reason.to_string())
}

fn notice(run: &Seen, occasion: Occasion, message: &str) -> Notice {
    Notice {
        key: format!("{}/{occasion:?}", run.resource.uid().unwrap_or_default()),
        occasion,
        to: Vec::new(),
        kind: run.kind.to_string(),
        name: run.resource.name_any(),
        uid: run.resource.uid(),
        message: message.into(),
        cancelled: Vec::new(),
        attachments: Vec::new(),
    }
}

/// There is none for a run that somebody cancelled on purpose.
fn failure_notice(run: &Seen, status: &RunStatus, runs: &Runs) -> Option<Notice> {
    if ended_with(status, ConditionType::Failed, Reason::Cancelled) {
        return None;
    }
    let message = &status.holding(ConditionType::Failed)?.message;
    let cancelled = runs.dependants(run).into_iter().map(Seen::title);
    let cancelled = cancelled.filter(|title| *title != run.title()).collect();
    Some(Notice { cancelled, ..notice(run, Occasion::Failure, message) })
}
