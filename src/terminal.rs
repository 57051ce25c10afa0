//! What a user sees of a script: rows on stdout, everything else on stderr.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use skep_engine::{Observer, StageProgress, StageState, TaskLog};
use skep_session::{CounterValues, Flow, Listener, Outcome, Report, Result, Rows, Step};

use crate::progress_bar::{self, PROGRESS, ProgressBar};

/// Writes a line to stderr. Unlike `eprintln!`, it does not panic when stderr is closed.
pub fn say(line: impl Display) {
    let _ = writeln!(io::stderr(), "{}{line}", progress_bar::eraser());
}

/// Hive's closing lines for a statement. Warnings are shown even when `silent`.
pub fn report_finished(
    rows: Option<u64>,
    elapsed: Duration,
    counters: &CounterValues,
    silent: bool,
) {
    for warning in counters.warnings.values() {
        say(format_args!("WARNING: {warning}"));
    }
    let malformed = counters.counts.get("input").and_then(|counts| counts.get("malformed fields"));
    if let Some(count) = malformed {
        say(format_args!("WARNING: {count} malformed field(s) in all"));
    }
    if !silent {
        report_programs(counters);
        let fetched = rows.map(|rows| format!(", Fetched: {rows} row(s)")).unwrap_or_default();
        say(format_args!("OK\nTime taken: {:.3} seconds{fetched}", elapsed.as_secs_f64()));
    }
}

/// What users' programs wrote to stderr, and a streaming job's counters as Hadoop lists them.
fn report_programs(counters: &CounterValues) {
    if !counters.log.is_empty() {
        say(counters.log.trim_end());
    }
    if counters.counts.contains_key("Job Counters") {
        say(format_args!("Counters: {}", counters.counts.values().flatten().count()));
        for (group, counts) in &counters.counts {
            say(format_args!("\t{group}"));
            counts.iter().for_each(|(name, count)| say(format_args!("\t\t{name}={count}")));
        }
    }
}

/// Tells of the stages that local executors finish, and of the attempts that fail.
pub struct StageLines;

impl Observer for StageLines {
    fn stage(&self, stage: &StageProgress) {
        PROGRESS.set(stage.finished as u64, stage.tasks as u64);
        if stage.state == StageState::Succeeded {
            let StageProgress { name, tasks, rows, shuffle_bytes, .. } = stage;
            say(format_args!(
                "{name}: {tasks} task(s), {rows} row(s), {shuffle_bytes} bytes shuffled"
            ));
        }
    }

    fn task(&self, log: &TaskLog) {
        if !log.succeeded {
            say(log);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Style {
    pub report: Report,
    pub silent: bool,
    /// Echo each statement.
    pub verbose: bool,
    /// Draw rows as a table, in place of `report`.
    pub aligned: bool,
}

pub struct Terminal {
    style: Style,
    is_command: bool,
    bar: Option<ProgressBar>,
}

impl Terminal {
    pub fn new(style: Style) -> Self {
        Self { style, is_command: false, bar: None }
    }
}

#[async_trait]
impl Listener for Terminal {
    async fn started(&mut self, step: &Step) -> Result<Flow> {
        self.is_command = step.is_command;
        if self.style.verbose {
            say(&step.text);
        }
        if !self.style.silent && !step.is_command {
            self.bar = Some(ProgressBar::start());
        }
        Ok(Flow::Run)
    }

    async fn rows(&mut self, rows: Rows) -> Result<()> {
        let mut chunks =
            if self.style.aligned { rows.aligned() } else { rows.encode(self.style.report) };
        while let Some(chunk) = chunks.try_next().await? {
            self.bar.take_if(|_| io::stdout().is_terminal());
            io::stdout().write_all(&chunk)?;
        }
        Ok(io::stdout().flush()?)
    }

    async fn notice(&mut self, text: &str) -> Result<()> {
        say(text);
        Ok(())
    }

    async fn finished(&mut self, outcome: &Outcome) -> Result<()> {
        self.bar = None;
        let silent = self.style.silent || self.is_command;
        report_finished(outcome.rows, outcome.elapsed, &outcome.counters, silent);
        Ok(())
    }
}
