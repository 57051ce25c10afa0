//! Window functions that need a whole window partition, computed one partition after the other.
//!
//! DataFusion's operator holds all of its input, and reserves none of it.

use std::fmt;
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::compute::{SortColumn, concat, concat_batches};
use async_stream::try_stream;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::utils::evaluate_partition_ranges;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::WindowAggExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties,
};
use futures::TryStreamExt;

use super::Plan;

#[derive(Clone, Debug)]
pub(super) struct PartitionWindowExec {
    /// Its input is sorted by the partition keys.
    window: Arc<WindowAggExec>,
    input: Plan,
}

impl PartitionWindowExec {
    pub(super) fn new(window: &WindowAggExec) -> Self {
        Self { input: Arc::clone(window.input()), window: Arc::new(window.clone()) }
    }

    fn partitions_of(&self, batch: &RecordBatch) -> Result<Vec<Range<usize>>> {
        let keys = self.window.window_expr().iter().take(1).flat_map(|f| f.partition_by());
        let keys = keys.map(|key| {
            let values = key.evaluate(batch)?.into_array(batch.num_rows())?;
            Ok(SortColumn { values, options: None })
        });
        evaluate_partition_ranges(batch.num_rows(), &keys.collect::<Result<Vec<_>>>()?)
    }

    /// The rows of whole partitions, with the functions' values added.
    fn evaluate(&self, batches: Vec<RecordBatch>, batch_size: usize) -> Result<Vec<RecordBatch>> {
        let rows = concat_batches(&self.input.schema(), &batches)?;
        drop(batches);
        let count = rows.num_rows();
        if count == 0 {
            return Ok(Vec::new());
        }
        let partitions = self.partitions_of(&rows)?;
        let mut columns = rows.columns().to_vec();
        for function in self.window.window_expr() {
            let values =
                partitions.iter().map(|p| function.evaluate(&rows.slice(p.start, p.len())));
            let values = values.collect::<Result<Vec<_>>>()?;
            columns.push(concat(&values.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?);
        }
        let rows = RecordBatch::try_new(self.schema(), columns)?;
        let starts = (0..count).step_by(batch_size);
        Ok(starts.map(|start| rows.slice(start, batch_size.min(count - start))).collect())
    }
}

impl DisplayAs for PartitionWindowExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.window.fmt_as(format, f)
    }
}

impl ExecutionPlan for PartitionWindowExec {
    fn name(&self) -> &str {
        "PartitionWindowExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.window.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.window.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.pop().ok_or_else(|| internal_datafusion_err!("no input"))?;
        Ok(Arc::new(Self { input, window: Arc::clone(&self.window) }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let reservation = MemoryConsumer::new("A window partition").register(context.memory_pool());
        let batch_size = context.session_config().batch_size();
        let mut input = self.input.execute(partition, context)?;
        let this = self.clone();
        let batches = try_stream! {
            let mut held = Vec::new();
            let mut counter = RecordBatchMemoryCounter::new();
            while let Some(mut batch) = input.try_next().await? {
                let open = this.partitions_of(&batch)?.pop().unwrap_or_default();
                if open.start > 0 {
                    held.push(batch.slice(0, open.start));
                    for rows in this.evaluate(take(&mut held), batch_size)? {
                        yield rows;
                    }
                    counter = RecordBatchMemoryCounter::new();
                    batch = batch.slice(open.start, open.len());
                }
                counter.count_batch(&batch);
                // The rows are copied into one batch.
                reservation.try_resize(2 * counter.memory_usage())?;
                held.push(batch);
            }
            for rows in this.evaluate(held, batch_size)? {
                yield rows;
            }
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
