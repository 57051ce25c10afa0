//! One stage in the scheduler: its tasks, their attempts, and what each attempt's end means.

use std::collections::HashSet;
use std::fmt::Write;
use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ballista_core::serde::scheduler::TaskKey;
use skep_catalog::Location;
use skep_tables::{CounterValues, Counters};
use tokio::sync::oneshot;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::ballista::Ledger;
use crate::exchange::{Inherited, Sums, TaskOutput};
use crate::memory::size;
use crate::progress::{AttemptProgress, StageProgress, StageState};
use crate::run::RunOptions;
use crate::stages::{Exit, Stage};
use crate::tuning::Tuning;
use crate::wire::protocol::{MAX_INLINE_BYTES, Report};

/// A task fails its stage when this many attempts ended in a crash or a failed request.
const MAX_FAILURES: usize = 4;
/// Evictions are not the task's fault, but a task that fills its pod's disk is always evicted.
const MAX_ATTEMPTS: usize = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// No task puts out more rows or bytes. The bound keeps sums of reports from overflowing.
const MAX_OUTPUT: u64 = 1 << 48;

pub(crate) struct JobSpec {
    pub(crate) run: Arc<RunOptions>,
    pub(crate) stage: Stage,
    pub(crate) number: usize,
    /// Where the stage's objects go.
    pub(crate) folder: Location,
    /// Whether the tasks must not all go to the executor that happens to be ready first.
    pub(crate) spread: bool,
    /// How many tasks a later stage of the statement will have.
    pub(crate) foreseen: usize,
    /// The memory of its executors, if not the pool's.
    pub(crate) memory: Option<u64>,
    pub(crate) counters: Arc<Counters>,
    pub(crate) tuning: Tuning,
    /// Whether a later scheduler may reuse its objects.
    pub(crate) is_indexed: bool,
    /// What an earlier scheduler's attempts at this very stage left.
    pub(crate) inherited: Vec<Inherited>,
    /// Held by everything that may still write into the folder.
    pub(crate) writing: TaskTrackerToken,
}

pub(super) type Done = oneshot::Sender<Result<Vec<TaskOutput>, String>>;

#[derive(Clone, Default)]
pub(super) struct Task {
    /// The output of the first attempt that succeeded. A later one changes nothing.
    pub(super) output: Option<TaskOutput>,
    pub(super) attempts: usize,
    /// Attempts that came to nothing through no fault of the task.
    excused: usize,
    /// How many attempts were so slow that they got another beside them.
    pub(super) stragglers: usize,
}

pub(super) struct Attempt {
    pub(super) key: TaskKey,
    pub(super) task: usize,
    /// Counted from 1 for each task.
    pub(super) number: usize,
    pub(super) object: String,
    pub(super) started: Instant,
    /// When the executor was told to stop it.
    pub(super) cancelled: Option<Instant>,
    /// It is so slow that its task was queued again beside it.
    pub(super) doubled: bool,
    pub(super) _writing: TaskTrackerToken,
}

/// What a report of success says, once it is known to fit its task.
pub(super) struct Checked {
    counts: CounterValues,
    parts: Sums,
}

pub(super) struct Job {
    pub(super) spec: JobSpec,
    pub(super) ledger: Ledger,
    pub(super) done: Done,
    pub(super) tasks: Vec<Task>,
    pub(super) progress: StageProgress,
    /// The least memory of an executor for its tasks. It grows when one runs out.
    pub(super) memory: u64,
    pub(super) submitted: Instant,
    /// The executors that were given a task.
    pub(super) executors: HashSet<String>,
    /// How long each winning attempt took, the shortest first.
    pub(super) durations: Vec<Duration>,
    /// How many times in a row executors did not start, and when to try again.
    pub(super) failed_starts: u32,
    pub(super) next_start: Instant,
    /// No task starts before this, so that a store in trouble gets a pause.
    pub(super) next_task: Instant,
}

impl Job {
    pub(super) fn new(mut spec: JobSpec, ledger: Ledger, done: Done) -> Self {
        let (tasks, inherited) = (spec.stage.tasks(), take(&mut spec.inherited));
        let mut job = Self {
            ledger,
            done,
            tasks: vec![Task::default(); tasks],
            progress: spec.stage.progress(spec.number),
            memory: spec.memory.unwrap_or(spec.run.pool.memory),
            submitted: Instant::now(),
            executors: HashSet::new(),
            durations: Vec::new(),
            failed_starts: 0,
            next_start: Instant::now(),
            next_task: Instant::now(),
            spec,
        };
        inherited.into_iter().for_each(|attempt| job.reuse(attempt));
        job
    }

    fn reuse(&mut self, Inherited { task, object, report }: Inherited) {
        // A streaming map's last part names its staged files, which went with the earlier run.
        let staged = matches!(self.spec.stage.exit, Exit::Parts(_))
            && report.parts.iter().last().is_some_and(|part| part.rows > 0);
        if let Some(checked) = self.check(&report).filter(|_| self.needs(task) && !staged) {
            self.progress.reused += 1;
            self.spec.counters.merge(&checked.counts);
            self.finish(task, object, report, checked.parts, Duration::ZERO);
        }
    }

    /// Returns how many rows the task put out, and how many bytes it stored.
    fn finish(
        &mut self,
        task: usize,
        object: String,
        report: Report,
        parts: Sums,
        elapsed: Duration,
    ) -> (u64, u64) {
        let rows = parts.total.rows;
        let stored = if report.inline.is_empty() { parts.total.length } else { 0 };
        self.progress.finished += 1;
        self.progress.rows += rows;
        self.progress.shuffle_bytes += stored;
        self.progress.peak_memory = self.progress.peak_memory.max(report.peak_memory);
        self.tasks[task].output = Some(TaskOutput {
            object,
            parts,
            inline: report.inline,
            elapsed,
            attempts: self.tasks[task].attempts,
            peak_memory: report.peak_memory,
        });
        (rows, stored)
    }

    pub(super) fn progress_of(
        &self,
        attempt: &Attempt,
        executor: &str,
        state: StageState,
    ) -> AttemptProgress {
        let output = self.tasks[attempt.task].output.as_ref();
        AttemptProgress {
            stage: self.progress.number,
            task: attempt.task,
            attempt: attempt.number,
            executor: executor.to_owned(),
            state,
            rows: output.map_or(0, TaskOutput::rows),
            peak_memory: output.map_or(0, |it| it.peak_memory),
        }
    }

    pub(super) fn unfinished(&self) -> usize {
        self.progress.tasks - self.progress.finished
    }

    pub(super) fn needs(&self, task: usize) -> bool {
        self.tasks.get(task).is_some_and(|task| task.output.is_none())
    }

    /// Whether a report of success fits the task that it is about.
    pub(super) fn check(&self, report: &Report) -> Option<Checked> {
        let parts = report.parts.sums();
        let total = parts.total;
        let inline = report.inline.len() as u64;
        let is_result = matches!(self.spec.stage.exit, Exit::Result);
        let fits = parts.count() == self.spec.stage.reducers()
            && total.length.max(total.bytes).max(total.rows) <= MAX_OUTPUT
            && (inline == 0 || is_result && inline <= MAX_INLINE_BYTES);
        Some(Checked {
            counts: serde_json::from_str(&report.counters).ok().filter(|_| fits)?,
            parts,
        })
    }

    /// Makes `attempt` the winner of its task, and returns its log.
    pub(super) fn win(&mut self, attempt: &Attempt, report: Report, checked: Checked) -> String {
        let Checked { counts, parts } = checked;
        self.spec.counters.merge(&counts);
        let (elapsed, peak_memory) = (attempt.started.elapsed(), report.peak_memory);
        self.ledger.succeed(&attempt.key);
        self.durations.insert(self.durations.partition_point(|other| *other < elapsed), elapsed);
        if self.progress.slowest.is_none_or(|(_, longest)| elapsed > longest) {
            self.progress.slowest = Some((attempt.task, elapsed));
        }
        let object = attempt.object.clone();
        let (rows, stored) = self.finish(attempt.task, object, report, parts, elapsed);
        let mut log = format!(
            "finished in {:.3} s: {rows} rows out, {} to the store, peak memory {}",
            elapsed.as_secs_f64(),
            size(stored),
            size(peak_memory),
        );
        for (group, counts) in &counts.counts {
            for (name, count) in counts {
                write!(log, "\n{group}: {name} = {count}").ok();
            }
        }
        for warning in counts.warnings.values() {
            write!(log, "\nwarning: {warning}").ok();
        }
        for line in counts.log.lines() {
            write!(log, "\nstderr: {line}").ok();
        }
        log
    }

    /// Queues the task again after an attempt that came to nothing, or says why not.
    pub(super) fn retry(
        &mut self,
        attempt: &Attempt,
        charged: bool,
        cause: &str,
    ) -> Result<(), String> {
        self.progress.retries += 1;
        if attempt.doubled || self.requeue(attempt, charged) {
            return Ok(());
        }
        let (stage, attempts) = (&self.progress.name, self.tasks[attempt.task].attempts);
        Err(format!(
            "task {} of {stage} failed {attempts} times, last because {cause}",
            attempt.task
        ))
    }

    /// Holds back all tasks, twice as long for each attempt that this one's task has had.
    pub(super) fn back_off(&mut self, attempt: &Attempt) {
        self.next_task = Instant::now() + FIRST_PAUSE * (1 << attempt.number.clamp(1, 6)) / 2;
    }

    pub(super) fn requeue(&mut self, attempt: &Attempt, charged: bool) -> bool {
        let task = &mut self.tasks[attempt.task];
        task.excused += usize::from(!charged);
        self.ledger.retry(&attempt.key, (MAX_FAILURES + task.excused).min(MAX_ATTEMPTS))
    }

    /// Moves the stage to executors twice as large as the one that ran out, if it may.
    pub(super) fn outgrow(
        &mut self,
        attempt: &Attempt,
        had: u64,
        cause: &str,
    ) -> Result<(), String> {
        let larger = had.saturating_mul(2).min(self.spec.run.pool.max_memory);
        if larger <= had {
            let own =
                self.spec.memory.map_or("--memory, or executors.memory", |_| "the stage's memory");
            return Err(format!(
                "{} ran out of memory in an executor of {}. Raise {own} or \
                 executors.maxMemory in a manifest. {cause}",
                self.progress.name,
                size(had),
            ));
        }
        self.memory = self.memory.max(larger);
        self.retry(attempt, false, cause)
    }
}
