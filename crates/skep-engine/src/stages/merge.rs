//! Gives neighbouring reducers to one task when they turned out small.

use std::ops::Range;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::union::UnionExec;
use recursive::recursive;

use super::Sizing;
use crate::exchange::{ExchangeReadExec, Layout, Piece, StageOutput};
use crate::operators::{Plan, with_children};

/// Merges the reducers of every exchange that the stage reads. Both sides of a join have to be
/// merged alike; only the branches of a union are free of each other.
pub(super) fn merge_reducers(plan: &Plan, sizing: &Sizing) -> Result<Plan> {
    let mut inputs = Vec::new();
    collect_unmerged(plan, &mut inputs);
    apply(plan, &reducer_runs(&inputs, sizing), sizing)
}

/// The reducers that each task reads of all these inputs.
pub(super) fn reducer_runs(inputs: &[&StageOutput], sizing: &Sizing) -> Vec<Range<usize>> {
    let reducers = inputs.iter().map(|input| input.reducers).max().unwrap_or_default();
    let sizes: Vec<u64> = (0..reducers)
        .map(|reducer| inputs.iter().map(|input| input.reducer_bytes(reducer)).sum())
        .collect();
    match sizing.reduce_tasks(sizes.iter().sum()) {
        Some(tasks) => even_runs(&sizes, tasks),
        None => (0..reducers).map(|reducer| reducer..reducer + 1).collect(),
    }
}

#[recursive]
fn collect_unmerged<'a>(plan: &'a Plan, inputs: &mut Vec<&'a StageOutput>) {
    inputs.extend(
        plan.downcast_ref::<ExchangeReadExec>()
            .and_then(ExchangeReadExec::unmerged)
            .map(Arc::as_ref),
    );
    if !plan.is::<UnionExec>() {
        plan.children().into_iter().for_each(|child| collect_unmerged(child, inputs));
    }
}

#[recursive]
fn apply(plan: &Plan, runs: &[Range<usize>], sizing: &Sizing) -> Result<Plan> {
    if let Some(output) = plan.downcast_ref().and_then(ExchangeReadExec::unmerged) {
        let known = plan.properties().equivalence_properties().clone();
        let piece =
            |run: &Range<usize>| Piece { maps: 0..output.tasks.len(), reducers: run.clone() };
        let layout = Layout::Pieces(runs.iter().map(piece).collect());
        return Ok(Arc::new(ExchangeReadExec::new(Arc::clone(output), layout, known)));
    }
    let children = plan.children().into_iter().map(|child| {
        if plan.is::<UnionExec>() {
            merge_reducers(child, sizing)
        } else {
            apply(child, runs, sizing)
        }
    });
    with_children(plan, children.collect::<Result<_>>()?)
}

/// Cuts reducers or maps of these sizes into at most `tasks` runs of about the same size.
pub(super) fn even_runs(sizes: &[u64], tasks: usize) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut remaining: u64 = sizes.iter().sum();
    let (mut start, mut taken) = (0, 0);
    for (reducer, size) in sizes.iter().enumerate() {
        let tasks_left = tasks.saturating_sub(runs.len()) as u64;
        if tasks_left > 1 && taken > 0 && taken + size / 2 > remaining / tasks_left {
            runs.push(start..reducer);
            remaining -= taken;
            (start, taken) = (reducer, 0);
        }
        taken += size;
    }
    runs.push(start..sizes.len());
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_even_and_a_large_reducer_stands_alone() {
        assert_eq!(even_runs(&[10; 8], 2), [0..4, 4..8]);
        assert_eq!(even_runs(&[1, 1, 100, 1, 1], 3), [0..2, 2..3, 3..5]);
        assert_eq!(even_runs(&[0; 4], 3).len(), 1);
    }

    #[test]
    fn every_reducer_is_in_exactly_one_run() {
        for (count, tasks) in (1..20).flat_map(|count| (1..25).map(move |tasks| (count, tasks))) {
            let sizes: Vec<u64> = (0..count).map(|i| (i * i * 37 + tasks) as u64 % 11).collect();
            let runs = even_runs(&sizes, tasks);
            assert!(runs.len() <= tasks && runs.iter().all(|run| !run.is_empty()), "{runs:?}");
            assert!(runs.into_iter().flatten().eq(0..count));
        }
    }
}
