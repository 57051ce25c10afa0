//! `EXPLAIN ANALYZE`: what a plan's operators or stages did when it ran.

use std::fmt::Write;
use std::time::Duration;

use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::displayable;

use crate::exchange::StageOutput;
use crate::memory::size;
use crate::operators::Plan;

/// An operator that does not time itself, such as a scan, still reports a few nanoseconds.
const LEAST_NANOS: usize = 500_000;

pub(crate) fn seconds(time: Duration) -> String {
    format!("{:.3} s", time.as_secs_f64())
}

/// Each operator of a plan that has run in this process, with what it measured.
pub(crate) fn operators(plan: &Plan) -> String {
    let mut text = String::new();
    let mut pending = vec![(1, plan)];
    while let Some((depth, node)) = pending.pop() {
        if let Some(wrapper) = node.downcast_ref::<CooperativeExec>() {
            pending.push((depth, wrapper.input()));
            continue;
        }
        let line = displayable(node.as_ref()).one_line().to_string();
        let metrics = node.metrics().unwrap_or_default();
        let time = metrics.elapsed_compute().filter(|nanos| *nanos >= LEAST_NANOS);
        let spilled = metrics.spilled_bytes().filter(|bytes| *bytes > 0);
        let measures = [
            metrics.output_rows().map(|rows| format!("{rows} rows")),
            time.map(|nanos| seconds(Duration::from_nanos(nanos as u64))),
            spilled.map(|bytes| format!("spilled {}", size(bytes as u64))),
        ];
        let measures = measures.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let measures = if measures.is_empty() { measures } else { format!("({measures}) ") };
        writeln!(text, "{}{measures}{}", "  ".repeat(depth), line.trim_end()).ok();
        pending.extend(node.children().into_iter().rev().map(|child| (depth + 1, child)));
    }
    text
}

/// One line on what the tasks of a stage did.
pub(crate) fn tasks(output: &StageOutput) -> String {
    let mut times: Vec<_> = output.tasks.iter().map(|task| task.elapsed).zip(0..).collect();
    times.sort();
    let (slowest, number): (_, usize) = times.last().copied().unwrap_or_default();
    let (median, _) = times.get(times.len().saturating_sub(1) / 2).copied().unwrap_or_default();
    let retries: usize = output.tasks.iter().map(|task| task.attempts.saturating_sub(1)).sum();
    let peak = output.tasks.iter().map(|task| task.peak_memory).max().unwrap_or_default();
    format!(
        "{} rows, {}; median task {}, slowest {} (task {number}); {retries} retries; peak memory {}",
        output.rows(),
        size(output.bytes()),
        seconds(median),
        seconds(slowest),
        size(peak),
    )
}
