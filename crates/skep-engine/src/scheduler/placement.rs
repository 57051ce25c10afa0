//! Which task goes to which executor, and which slow task gets a second attempt beside it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::job::{Attempt, Job};
use super::orders::Outgoing;
use super::state::{Effect, Executor, State};
use crate::progress::StageState;

/// How long a stage that must spread keeps its last task for an executor that is starting.
const SPREAD_PATIENCE: Duration = Duration::from_secs(60);
/// An attempt straggles once it has run this long and this many times its stage's median.
const STRAGGLER_TIME: Duration = Duration::from_secs(10);
const STRAGGLER_FACTOR: u32 = 3;
/// A task that straggles more often than this is slow wherever it runs.
const MAX_STRAGGLERS: usize = 2;

impl State {
    /// Hands out tasks one at a time, each to the least busy executor. Returns whether it gave any.
    pub(super) fn dispatch(&mut self) -> bool {
        if self.jobs.values().all(|job| job.ledger.queued() == 0) {
            return false;
        }
        let takers = self.executors.values().filter(|it| it.has_free_slot());
        let mut takers: BinaryHeap<_> =
            takers.map(|it| Reverse((it.attempts.len(), it.spec.id.clone()))).collect();
        let before = self.attempts_made;
        while let Some(Reverse((busy, executor))) = takers.pop() {
            if self.bind(&executor).is_some() {
                takers.push(Reverse((busy + 1, executor)));
            }
        }
        self.attempts_made > before
    }

    /// Of the jobs that the executor may serve now, the oldest with the best claim to it.
    pub(super) fn job_for(&self, executor: &Executor) -> Option<&String> {
        if !executor.has_free_slot() {
            return None;
        }
        let candidates = self.jobs.iter().filter(|(id, job)| {
            executor.serves(job)
                && job.ledger.queued() > 0
                && job.next_task <= Instant::now()
                && !self.keeps_for_another(id, job, executor)
                && self.is_within_limit(job, executor)
                && self.queue_allows(job, executor)
        });
        let (id, job) = self.best_claim(candidates.collect(), executor)?;
        (!self.holds_back(executor, job)).then_some(id)
    }

    /// How many attempts the executor holds for the job's run.
    fn held(&self, executor: &Executor, job: &Job) -> usize {
        let jobs = executor.attempts.values().filter_map(|a| self.jobs.get(a.key.job_id.as_str()));
        jobs.filter(|other| Arc::ptr_eq(&other.spec.run, &job.spec.run)).count()
    }

    fn is_within_limit(&self, job: &Job, executor: &Executor) -> bool {
        let (most, attempts) = (job.spec.run.max_executors.max(1), self.attempts_of(job));
        // Counting is the last resort, since it would be done for each task.
        self.executors.len() <= most
            || attempts < most
            || self.held(executor, job) > 0
            || attempts < most.saturating_mul(executor.spec.cores)
                && self.executors.values().filter(|other| self.held(other, job) > 0).count() < most
    }

    fn keeps_for_another(&self, id: &str, job: &Job, executor: &Executor) -> bool {
        let mut own = executor.attempts.values().filter(|a| a.key.job_id.as_str() == id);
        let took_all = job.executors.len() == 1 && job.executors.contains(&executor.spec.id);
        let must_spread = job.spec.spread && job.submitted.elapsed() < SPREAD_PATIENCE;
        own.any(|attempt| attempt.doubled)
            || must_spread
                && took_all
                && job.ledger.queued() == 1
                && self.executors.values().filter(|other| other.serves(job)).count() > 1
    }

    /// Starts an attempt on the executor, if there is a task for it.
    fn bind(&mut self, id: &str) -> Option<()> {
        let job_id = self.job_for(self.executors.get(id)?)?.clone();
        let (job, executor) = (self.jobs.get_mut(&job_id)?, self.executors.get_mut(id)?);
        let (task, key) = job.ledger.bind(id, |task| job.needs(task))?;
        job.tasks[task].attempts += 1;
        job.progress.running += 1;
        job.failed_starts = 0;
        job.executors.insert(id.to_owned());
        self.sharing.bound(id, job);
        self.attempts_made += 1;
        let number = job.tasks[task].attempts;
        let attempt = Attempt {
            key,
            task,
            number,
            object: format!("{}/task-{task}-attempt-{number}", job.spec.folder),
            started: Instant::now(),
            cancelled: None,
            doubled: false,
            _writing: job.spec.writing.clone(),
        };
        self.effects.extend(Effect::of_attempt(job, &attempt, id, StageState::Running));
        executor.send(Outgoing::run(job, &attempt, self.attempts_made));
        executor.attempts.insert(self.attempts_made, attempt);
        self.advance(&job_id);
        Some(())
    }

    /// Queues a second attempt at each task that takes far longer than the rest of its stage.
    pub(super) fn double_stragglers(&mut self) {
        let mut doubled = Vec::new();
        let attempts = self.executors.iter_mut().flat_map(|(id, executor)| {
            executor.attempts.iter_mut().map(move |(number, attempt)| (id, *number, attempt))
        });
        for (executor, number, attempt) in attempts {
            let Some(job) = self.jobs.get_mut(attempt.key.job_id.as_str()) else { continue };
            let elapsed = attempt.started.elapsed();
            let may_double = !attempt.doubled
                && attempt.cancelled.is_none()
                && job.tasks[attempt.task].stragglers < MAX_STRAGGLERS;
            if may_double && elapsed > STRAGGLER_TIME && straggles(job, elapsed) {
                job.tasks[attempt.task].stragglers += 1;
                attempt.doubled = job.requeue(attempt, false);
                doubled.push((executor.clone(), number));
            }
        }
        doubled.into_iter().for_each(|(executor, number)| self.log_straggler(&executor, number));
    }
}

fn straggles(job: &Job, elapsed: Duration) -> bool {
    let median = job.durations.get(job.durations.len() / 2);
    job.progress.finished >= job.unfinished()
        && median.is_some_and(|median| elapsed > *median * STRAGGLER_FACTOR)
        && job.spec.tuning.speculates(job.spec.stage.reduces())
}
