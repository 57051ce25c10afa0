//! The scheduler's knowledge of executors and jobs, and how each event changes it.
//!
//! Nothing here waits. Whatever has to happen outside is left in `effects` for the event loop.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedSender;

use super::SchedulerOptions;
use super::job::{Attempt, Done, Job};
use super::orders::Outgoing;
use super::sharing::Sharing;
use crate::exchange::TaskOutput;
use crate::launcher::{ExecutorSpec, Launcher, Loss, LossCause, Pool};
use crate::progress::{AttemptProgress, Observer, StageProgress, StageState, TaskLog};
use crate::wire::protocol::{Outcome, Report};

/// An error's text is cut here, since it ends up in a status.
const MAX_ERROR_BYTES: usize = 16 << 10;

pub(super) enum Link {
    Starting,
    Open(UnboundedSender<Outgoing>),
    /// The stream broke at this time. The launcher may yet tell why.
    Broken(Instant),
}

pub(super) struct Executor {
    pub(super) spec: ExecutorSpec,
    pub(super) pool: Pool,
    pub(super) link: Link,
    pub(super) draining: bool,
    pub(super) attempts: HashMap<u64, Attempt>,
    pub(super) last_needed: Instant,
}

impl Executor {
    pub(super) fn is_connected(&self) -> bool {
        matches!(self.link, Link::Open(_))
    }

    pub(super) fn has_free_slot(&self) -> bool {
        self.is_connected() && self.attempts.len() < self.spec.cores
    }

    /// Whether it takes tasks of the job, now or once it has started.
    pub(super) fn serves(&self, job: &Job) -> bool {
        let leaving = self.draining || matches!(self.link, Link::Broken(_));
        // Memory that a user chose for the stage is a limit too.
        let fits = self.spec.memory == job.memory
            || self.spec.memory > job.memory && job.spec.memory.is_none();
        let is_allowed = || {
            let claim = job.claim();
            !claim.is_paused && claim.queue.limit.allows([self.spec.memory])
        };
        !leaving && self.pool.name == job.spec.run.pool.name && fits && is_allowed()
    }

    pub(super) fn send(&self, order: Outgoing) {
        if let Link::Open(orders) = &self.link {
            // If the stream has broken, the gate is about to say so.
            orders.send(order).ok();
        }
    }
}

pub(super) enum Effect {
    Launch(Arc<dyn Launcher>, ExecutorSpec),
    /// Its attempts count as writing until it has been stopped.
    Stop(Arc<dyn Launcher>, String, Vec<Attempt>),
    Progress(Arc<dyn Observer>, StageProgress),
    Log(Arc<dyn Observer>, TaskLog),
    Attempt(Arc<dyn Observer>, AttemptProgress),
    Finish(String, Done, Result<Vec<TaskOutput>, String>),
}

impl Effect {
    pub(super) fn of_attempt(
        job: &Job,
        attempt: &Attempt,
        executor: &str,
        state: StageState,
    ) -> Option<Self> {
        Some(Self::Attempt(
            job.spec.run.observer.clone()?,
            job.progress_of(attempt, executor, state),
        ))
    }
}

/// How an attempt came to nothing.
enum Failure {
    Final,
    Charged,
    /// Charged, and the cause may last a while.
    Interrupted,
    Excused,
    OutOfMemory,
    /// Perhaps for memory.
    Killed,
    /// It is still running, and has another beside it.
    Slow,
}

pub(super) struct State {
    pub(super) url: String,
    pub(super) authority: Option<String>,
    pub(super) keep_warm: Duration,
    pub(super) executors: BTreeMap<String, Executor>,
    /// The ids sort by age.
    pub(super) jobs: BTreeMap<String, Job>,
    pub(super) attempts_made: u64,
    pub(super) sharing: Sharing,
    pub(super) effects: Vec<Effect>,
}

impl State {
    pub(super) fn new(options: &SchedulerOptions) -> Self {
        Self {
            url: options.url.clone(),
            authority: options.tls.as_ref().map(|tls| tls.authority_pem.clone()),
            keep_warm: options.keep_warm,
            executors: BTreeMap::new(),
            jobs: BTreeMap::new(),
            attempts_made: 0,
            sharing: Sharing::default(),
            effects: Vec::new(),
        }
    }

    pub(super) fn add_job(&mut self, id: &str, job: Job) {
        self.jobs.insert(id.to_owned(), job);
        self.advance(id);
    }

    /// Ends the job if every task has a winner, and otherwise tells how far it is.
    pub(super) fn advance(&mut self, id: &str) {
        let Some(job) = self.jobs.get(id) else { return };
        if job.unfinished() == 0 {
            self.end_job(id, Ok(()));
        } else if let Some(observer) = &job.spec.run.observer {
            self.effects.push(Effect::Progress(Arc::clone(observer), job.progress.clone()));
        }
    }

    pub(super) fn end_job(&mut self, id: &str, outcome: Result<(), String>) {
        self.cancel_attempts(id, |_| true);
        let Some(Job { spec, done, tasks, mut progress, .. }) = self.jobs.remove(id) else {
            return;
        };
        progress.running = 0;
        progress.state = if outcome.is_ok() { StageState::Succeeded } else { StageState::Failed };
        self.effects.extend(spec.run.observer.clone().map(|to| Effect::Progress(to, progress)));
        let outputs = outcome.map(|()| tasks.into_iter().filter_map(|task| task.output).collect());
        self.effects.push(Effect::Finish(id.to_owned(), done, outputs));
    }

    fn cancel_attempts(&mut self, id: &str, of_task: impl Fn(usize) -> bool) {
        let Some(job) = self.jobs.get_mut(id) else { return };
        for executor in self.executors.values_mut() {
            let mut cancelled = Vec::new();
            for (number, attempt) in &mut executor.attempts {
                let wanted = attempt.key.job_id.as_str() == id && of_task(attempt.task);
                if wanted && attempt.cancelled.is_none() {
                    attempt.cancelled = Some(Instant::now());
                    // Ballista would dial the executor of an attempt that it takes for running.
                    job.ledger.retry(&attempt.key, usize::MAX);
                    job.progress.running -= 1;
                    cancelled.push(*number);
                }
            }
            cancelled.into_iter().for_each(|number| executor.send(Outgoing::Cancel(number)));
        }
    }

    /// Settles the end of an attempt. An executor that reports what cannot be is dropped.
    pub(super) fn report(&mut self, id: &str, mut report: Report) {
        let Some(executor) = self.executors.get_mut(id) else { return };
        let Some(attempt) = executor.attempts.remove(&report.attempt) else {
            return self.distrust(id, "a task that it was not given");
        };
        executor.last_needed = Instant::now();
        let memory = executor.spec.memory;
        report.error.truncate(report.error.floor_char_boundary(MAX_ERROR_BYTES));
        let failure = match report.outcome() {
            Outcome::Succeeded => return self.succeed(id, &attempt, report),
            Outcome::Failed => Failure::Final,
            Outcome::Interrupted => Failure::Interrupted,
            Outcome::Cancelled => Failure::Excused,
            Outcome::OutOfMemory => Failure::OutOfMemory,
        };
        self.fail(id, memory, &attempt, &failure, &report.error);
    }

    fn succeed(&mut self, executor: &str, attempt: &Attempt, report: Report) {
        let id = attempt.key.job_id.as_str();
        let Some(job) = self.jobs.get_mut(id).filter(|_| attempt.cancelled.is_none()) else {
            return;
        };
        let Some(checked) = job.check(&report) else {
            let what = "output that does not fit its task";
            self.fail(executor, 0, attempt, &Failure::Charged, &format!("it reported {what}"));
            return self.distrust(executor, what);
        };
        job.progress.running -= 1;
        let log = job.win(attempt, report, checked);
        let may_have_rivals = job.tasks[attempt.task].attempts > 1;
        self.log(executor, attempt, None, log);
        if may_have_rivals {
            self.cancel_attempts(id, |task| task == attempt.task);
        }
        self.advance(id);
    }

    fn fail(&mut self, executor: &str, memory: u64, attempt: &Attempt, how: &Failure, cause: &str) {
        let id = attempt.key.job_id.as_str();
        let Some(job) = self.jobs.get_mut(id).filter(|_| attempt.cancelled.is_none()) else {
            return;
        };
        job.progress.running -= 1;
        let next = match how {
            Failure::Final => Err(cause.to_owned()),
            Failure::Charged => job.retry(attempt, true, cause),
            Failure::Interrupted => {
                job.back_off(attempt);
                job.retry(attempt, true, cause)
            }
            Failure::Excused | Failure::Slow => job.retry(attempt, false, cause),
            Failure::OutOfMemory => job.outgrow(attempt, memory, cause),
            Failure::Killed => job.outgrow(attempt, memory, cause).or_else(|out_of_memory| {
                job.retry(attempt, true, cause).map_err(|_| out_of_memory)
            }),
        };
        if next.is_err() {
            job.ledger.retry(&attempt.key, usize::MAX);
        }
        self.log(executor, attempt, Some(how), format!("failed: {cause}"));
        match next {
            Ok(()) => self.advance(id),
            Err(message) => self.end_job(id, Err(message)),
        }
    }

    pub(super) fn log_straggler(&mut self, executor: &str, number: u64) {
        let attempt = self.executors.get(executor).and_then(|it| it.attempts.get(&number));
        let Some(attempt) = attempt else { return };
        let seconds = attempt.started.elapsed().as_secs();
        let text = format!("still runs after {seconds} s, so another attempt starts beside it");
        let log = self.entry(executor, attempt, Some(&Failure::Slow), text);
        self.effects.extend(log);
    }

    fn log(&mut self, executor: &str, attempt: &Attempt, failure: Option<&Failure>, text: String) {
        let log = self.entry(executor, attempt, failure, text);
        self.effects.extend(log);
        let state = if failure.is_none() { StageState::Succeeded } else { StageState::Failed };
        let job = self.jobs.get(attempt.key.job_id.as_str());
        self.effects.extend(job.and_then(|job| Effect::of_attempt(job, attempt, executor, state)));
    }

    fn entry(
        &self,
        executor: &str,
        attempt: &Attempt,
        failure: Option<&Failure>,
        text: String,
    ) -> Option<Effect> {
        let job = self.jobs.get(attempt.key.job_id.as_str())?;
        let log = TaskLog {
            stage: job.progress.name.clone(),
            task: attempt.task,
            attempt: attempt.number,
            executor: executor.to_owned(),
            succeeded: failure.is_none(),
            suspects_machine: matches!(failure, Some(Failure::Charged | Failure::Interrupted)),
            text,
        };
        job.spec.run.observer.clone().map(|to| Effect::Log(to, log))
    }

    fn distrust(&mut self, id: &str, reported: &str) {
        self.lose(
            id,
            &Loss { cause: LossCause::Crashed, message: format!("it reported {reported}") },
        );
    }

    /// Queues the executor's running tasks again. What it finished is in the store, and stands.
    pub(super) fn lose(&mut self, id: &str, loss: &Loss) {
        let Some(mut executor) = self.executors.remove(id) else { return };
        let cause = format!("executor {id} was lost: {}", loss.message);
        if matches!(executor.link, Link::Starting) && loss.cause != LossCause::Evicted {
            self.fail_start(&executor, &loss.message);
        }
        let failure = match loss.cause {
            LossCause::OutOfMemory => Failure::OutOfMemory,
            LossCause::Killed => Failure::Killed,
            LossCause::Evicted => Failure::Excused,
            LossCause::Crashed => Failure::Charged,
        };
        let attempts: Vec<_> = take(&mut executor.attempts).into_values().collect();
        for attempt in &attempts {
            self.fail(id, executor.spec.memory, attempt, &failure, &cause);
        }
        self.effects.push(Effect::Stop(executor.pool.launcher, id.to_owned(), attempts));
    }

    /// Stops an executor that nothing is wrong with.
    pub(super) fn dismiss(&mut self, id: &str, why: &str) {
        self.lose(id, &Loss { cause: LossCause::Evicted, message: why.to_owned() });
    }
}
