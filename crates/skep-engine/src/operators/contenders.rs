//! Drops rows that cannot be among the first of their group, so that they are not sorted.
//!
//! It may let any others through, and does so rather than spill: the window above has the last word.

use std::fmt;
use std::mem::replace;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::BatchCoalescer;
use async_stream::try_stream;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, internal_datafusion_err};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execution_plan::apply_expression_roots;
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties,
    StatisticsArgs,
};
use futures::TryStreamExt;

use super::Plan;
use super::contest::{Contest, Top};

/// Beaten rows are swept out once there are this many rows, and again each time they have doubled.
const FIRST_SWEEP: usize = 1 << 16;
/// After this many rows, a contest that drops few is given up.
const TRIAL_ROWS: usize = 500_000;

#[derive(Debug)]
pub(crate) struct ContendersExec {
    input: Plan,
    pub(crate) top: Top,
    metrics: ExecutionPlanMetricsSet,
}

impl ContendersExec {
    pub(crate) fn new(input: Plan, top: Top) -> Self {
        Self { input, top, metrics: ExecutionPlanMetricsSet::new() }
    }
}

fn drops_few(contest: &Contest) -> bool {
    contest.held_rows > contest.seen_rows / 5 * 4
}

/// Adds the batch, and returns whether the contest can take more.
fn enter(
    contest: &mut Contest,
    batch: RecordBatch,
    next_sweep: &mut usize,
    memory: &MemoryReservation,
) -> Result<bool> {
    contest.enter(batch)?;
    let before = contest.bytes();
    let fits = memory.try_resize(before).is_ok();
    if fits && contest.held_rows < *next_sweep {
        return Ok(true);
    }
    contest.sweep()?;
    *next_sweep = FIRST_SWEEP.max(2 * contest.held_rows);
    // A sweep that frees little would be due again at once.
    let has_room = fits || contest.bytes() < before / 4 * 3;
    let is_futile = contest.seen_rows >= TRIAL_ROWS && drops_few(contest);
    Ok(has_room && !is_futile && memory.try_resize(contest.bytes()).is_ok())
}

impl DisplayAs for ContendersExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let groups: Vec<_> = self.top.groups.iter().map(ToString::to_string).collect();
        write!(f, "{}: places={}, groups=[{}]", self.name(), self.top.places, groups.join(", "))
    }
}

impl ExecutionPlan for ContendersExec {
    fn name(&self) -> &str {
        "ContendersExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let order = self.top.order.iter().map(|key| &key.expr);
        apply_expression_roots(self.top.groups.iter().chain(order), visit)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.pop().ok_or_else(|| internal_datafusion_err!("no input"))?;
        Ok(Arc::new(Self::new(input, self.top.clone())))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let input = inputs.first().ok_or_else(|| internal_datafusion_err!("no input"))?;
        Ok(Arc::new(Statistics::clone(input).to_inexact()))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let consumer = MemoryConsumer::new("The first rows of groups").with_can_spill(true);
        let memory = consumer.register(context.memory_pool());
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let (top, schema) = (self.top.clone(), self.schema());
        let mut output = BatchCoalescer::new(self.schema(), context.session_config().batch_size());
        let mut input = self.input.execute(partition, context)?;
        let batches = try_stream! {
            let (mut contest, mut next_sweep) = (Contest::new(&top, &schema)?, FIRST_SWEEP);
            let (mut has_ended, mut is_futile) = (false, false);
            while !has_ended && !is_futile {
                let batch = input.try_next().await?;
                let timer = metrics.elapsed_compute().timer();
                has_ended = batch.is_none();
                match batch {
                    Some(batch) => if enter(&mut contest, batch, &mut next_sweep, &memory)? {
                        continue;
                    },
                    None => contest.sweep()?,
                }
                timer.done();
                (is_futile, next_sweep) = (drops_few(&contest), FIRST_SWEEP);
                let rows = replace(&mut contest, Contest::new(&top, &schema)?).into_rows();
                memory.resize(rows.iter().map(RecordBatch::get_array_memory_size).sum());
                let mut rows = rows.into_iter();
                while let Some(batch) = rows.next() {
                    memory.shrink(batch.get_array_memory_size());
                    output.push_batch(batch)?;
                    if rows.as_slice().is_empty() {
                        output.finish_buffered_batch()?;
                    }
                    while let Some(batch) = output.next_completed_batch() {
                        yield batch.record_output(&metrics);
                    }
                }
            }
            if !has_ended {
                for await batch in input {
                    yield batch?.record_output(&metrics);
                }
            }
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
