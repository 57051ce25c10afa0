//! The controls of a run on this machine: waits, retries, time limits, clean-up and notices.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use chrono::Utc;
use skep_api::{Controls, Occasion, Phase, Reason, RunKind};
use skep_catalog::Location;
use skep_operator::Error;
use skep_operator::client::Scheduled;
use skep_operator::controls::{self, Durations, Lateness};
use skep_operator::notice::Notice;
use skep_operator::schedule::History;
use skep_session::SessionOptions;

use super::{Interrupted, Machine};
use crate::Failure;
use crate::cluster::interruption;
use crate::terminal::say;

const TICK: Duration = Duration::from_millis(200);

fn time_named_by(reference: &str) -> Option<&str> {
    match Scheduled::of(reference)? {
        Scheduled::Run(name) => Some(name),
        Scheduled::Schedule(_) => None,
    }
}

pub struct Controlled<'a> {
    pub machine: &'a Machine,
    pub kind: RunKind,
    pub name: &'a str,
    pub controls: &'a Controls,
    /// The run's `output`: an object, or a job's folder.
    pub output: Option<&'a str>,
    /// Makes those of the run's session.
    pub options: &'a (dyn Fn() -> Result<SessionOptions, Failure> + Sync),
}

impl Controlled<'_> {
    pub async fn run(&self, attempt: impl AsyncFn() -> Result<(), Failure>) -> Result<(), Failure> {
        self.check().map_err(|cause| format!("{} {}: {cause}", self.kind, self.name))?;
        let options = (self.options)()?;
        let durations = self.controls.overrun.as_ref().map(|overrun| {
            let series = overrun.series.as_deref().unwrap_or(self.name);
            Durations::new(options.stores.clone(), &options.warehouse, series)
        });
        let lateness = match self.controls.overrun.as_ref().zip(durations.as_ref()) {
            Some((overrun, past)) => Some(Lateness::new(overrun, Utc::now(), &past.read().await?)?),
            None => None,
        };
        let started = std::sync::OnceLock::new();
        let work = async {
            self.machine.await_prerequisites(self.controls, &options).await?;
            started.get_or_init(Instant::now);
            self.retrying(&attempt).await
        };
        let running = || started.get().map(Instant::elapsed);
        let (mut work, mut deadline) = (Box::pin(work), None);
        let outcome = tokio::select! {
            outcome = &mut work => outcome,
            error = self.keep_vigil(lateness, &running) => {
                // The work closes its session and its executors.
                self.machine.errand.stop.cancel();
                deadline = Some(error);
                work.await
            }
        };
        let outcome = outcome.map_err(|failure| deadline.map_or(failure, Failure::from));
        match &outcome {
            Ok(()) => {
                if let Some((durations, took)) = durations.zip(running())
                    && let Err(error) = durations.add(took).await
                {
                    say(format_args!("WARNING: the duration was not recorded: {error}"));
                }
                self.machine.succeeded.lock().push((self.kind, self.name.to_owned()));
                self.notify(Occasion::Success, "It has finished", self.reports(&options).await);
            }
            Err(failure) => {
                let bookmark = self.machine.errand.bookmark.get();
                let is_overtaken = match bookmark {
                    Some(bookmark) => bookmark.is_overtaken().await,
                    None => false,
                };
                if !is_overtaken && failure.downcast_ref().is_none_or(controls::calls_for_clean_up)
                {
                    if let Some(bookmark) = bookmark {
                        bookmark.end(&options).await;
                    }
                    if running().is_some() {
                        self.clean_up().await?;
                    }
                }
                if !failure.is::<Interrupted>() {
                    self.notify(Occasion::Failure, &failure.to_string(), Vec::new());
                }
            }
        }
        outcome
    }

    fn check(&self) -> Result<(), String> {
        let Controls { suspend, cancel, resume_from, depends_on, notify, .. } = self.controls;
        let for_clusters =
            [("suspend", *suspend), ("cancel", *cancel), ("resumeFrom", resume_from.is_some())];
        if let Some((field, _)) = for_clusters.iter().find(|(_, is_set)| *is_set) {
            return Err(format!("spec.{field} needs a cluster"));
        }
        for reference in depends_on.iter().filter(|it| time_named_by(it).is_none()) {
            let (kind, name) = reference.split_once('/').unwrap_or(("", reference));
            let is_meant = |(its_kind, its_name): &(RunKind, String)| {
                its_name == name && (kind.is_empty() || RunKind::named(kind) == Some(*its_kind))
            };
            if !self.machine.succeeded.lock().iter().any(is_meant) {
                return Err(format!(
                    "spec.dependsOn: no run {reference} comes before it in the files"
                ));
            }
        }
        let Some(notify) = notify else { return Ok(()) };
        if notify.attach && self.output.is_none() {
            return Err("spec.notify.attach needs spec.output".into());
        }
        let checked = self.machine.destinations.as_ref().map(|known| known.check(notify));
        checked.transpose().map(drop).map_err(|error| error.to_string())
    }

    async fn retrying(
        &self,
        attempt: &impl AsyncFn() -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut made = 0;
        loop {
            let Err(failure) = Box::pin(attempt()).await else { return Ok(()) };
            if made > 0
                && let Some(Error::Invalid(why)) = failure.downcast_ref()
            {
                // Unlike a run that is refused at once, it has something to clean up.
                let message = format!("it cannot be tried again: {why}");
                return Err(Error::Stopped { reason: Reason::Interrupted, message }.into());
            }
            let is_worth = failure.downcast_ref::<Error>().is_some_and(controls::is_worth_retrying)
                && !self.machine.errand.has_torn_result.load(Ordering::Relaxed);
            let Some(pause) = controls::backoff(self.controls, made).filter(|_| is_worth) else {
                return Err(failure);
            };
            made += 1;
            self.machine.report(&format!("Retry {made} follows in {pause:?}, after: {failure}"));
            self.machine.unless_stopped(tokio::time::sleep(pause)).await?;
        }
    }

    /// Returns once the deadline has passed.
    async fn keep_vigil(
        &self,
        mut lateness: Option<Lateness>,
        running: &impl Fn() -> Option<Duration>,
    ) -> Error {
        loop {
            tokio::time::sleep(TICK).await;
            let running = running().unwrap_or_default();
            let warning = lateness.as_ref().and_then(|late| late.warning(Utc::now(), running));
            if let Some(warning) = warning.map(str::to_owned) {
                lateness = None;
                self.machine.errand.note(&warning);
                say(format_args!("WARNING: {} {}: {warning}", self.kind, self.name));
                self.notify(Occasion::Overrun, &warning, Vec::new());
            }
            let deadline = self.controls.active_deadline_seconds;
            if let Some(limit) = deadline.filter(|limit| running > controls::seconds(*limit)) {
                return controls::deadline_exceeded(limit);
            }
        }
    }

    async fn clean_up(&self) -> Result<(), Failure> {
        let Some(script) = &self.controls.on_failure else { return Ok(()) };
        self.machine.report("Cleaning up after a failure");
        let options = (self.options)()?;
        let engine = options.engine.clone();
        let step = self.machine.errand.bookmark.get().map(|bookmark| &**bookmark);
        let outcome = tokio::select! {
            outcome = Box::pin(controls::clean_up(script, options, step, None)) => outcome.map_err(Failure::from),
            code = interruption()? => Err(Interrupted(code).into()),
        };
        engine.close().await;
        if let Err(failure) = outcome {
            say(format_args!("WARNING: spec.onFailure failed too: {failure}"));
        }
        Ok(())
    }

    async fn reports(&self, options: &SessionOptions) -> Vec<Location> {
        let attach = self.controls.notify.as_ref().is_some_and(|notify| notify.attach);
        match self.output.filter(|_| attach) {
            Some(folder) if self.kind == RunKind::MRJob => {
                controls::parts_of(folder, options).await
            }
            Some(_) => {
                let written = self.machine.errand.output.lock().clone();
                written.and_then(|url| Location::parse(&url).ok()).into_iter().collect()
            }
            None => Vec::new(),
        }
    }

    fn notify(&self, occasion: Occasion, message: &str, attachments: Vec<Location>) {
        let Some(notify) = self.controls.notify.as_ref().filter(|it| it.wants(occasion)) else {
            return;
        };
        let notice = Notice {
            key: uuid::Uuid::new_v4().to_string(),
            occasion,
            to: notify.to.clone(),
            kind: self.kind.to_string(),
            name: self.name.into(),
            uid: None,
            message: message.into(),
            cancelled: Vec::new(),
            attachments,
        };
        self.machine.announce(notice);
    }
}

impl Machine {
    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        tokio::select! {
            done = work => Ok(done),
            code = interruption()? => Err(Interrupted(code).into()),
            () = self.errand.stop.cancelled() => Err(Interrupted(1).into()),
        }
    }

    fn report(&self, line: &str) {
        self.errand.note(line);
        self.tell(line);
    }

    pub(super) async fn await_prerequisites(
        &self,
        wanted: &Controls,
        options: &SessionOptions,
    ) -> Result<(), Failure> {
        for name in wanted.depends_on.iter().filter_map(|it| time_named_by(it)) {
            let phase = History::phase_of_run(options.stores.clone(), &options.warehouse, name);
            if phase.await? != Phase::Succeeded {
                return Err(format!("spec.dependsOn: ScheduleRun/{name} has not succeeded").into());
            }
        }
        let mut last = String::new();
        let waiting = |what: &str| {
            if std::mem::replace(&mut last, what.to_owned()) != what {
                self.report(&format!("Waiting for {what}"));
            }
        };
        let present = controls::await_present(wanted, Utc::now(), options, waiting);
        Ok(self.unless_stopped(present).await??)
    }
}
