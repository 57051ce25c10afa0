//! One file for the threads that have few rows to write, so that a small result does not come out
//! as a file for each core.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::task::JoinSet;

use super::error::external;
use super::exec::{WriteExec, write};
use super::file::Files;
use super::spec::{Report, Spec};

/// A thread holds this much of rows before it starts a file of its own.
const SMALL_BYTES: usize = 8 << 20;

/// For a plan whose partitions all run in this process.
pub fn merge_small_outputs(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    plan.transform_up(|node| {
        Ok(match node.downcast_ref::<WriteExec>().and_then(WriteExec::merging) {
            Some(merging) => Transformed::yes(Arc::new(merging) as Arc<dyn ExecutionPlan>),
            None => Transformed::no(node),
        })
    })
    .data()
}

enum Output {
    Written(RecordBatch),
    Small(Vec<RecordBatch>, Box<Files>),
}

async fn write_if_large(
    spec: Arc<Spec>,
    mut rows: SendableRecordBatchStream,
    files: Files,
) -> Result<Output> {
    let (mut held, mut bytes) = (Vec::new(), 0);
    while bytes < SMALL_BYTES {
        let Some(batch) = rows.try_next().await? else {
            return Ok(Output::Small(held, files.into()));
        };
        bytes += batch.get_array_memory_size();
        held.push(batch);
    }
    write(spec, stream::iter(held).map(Ok).chain(rows).boxed(), files).await.map(Output::Written)
}

/// Writes every partition of `input`, and gives their reports.
pub(super) async fn write_all(
    spec: Arc<Spec>,
    input: Arc<dyn ExecutionPlan>,
    context: Arc<TaskContext>,
) -> Result<RecordBatch> {
    let mut tasks = JoinSet::new();
    for partition in 0..input.output_partitioning().partition_count() {
        let files = Files::new(spec.clone(), partition, &context)?;
        let output =
            write_if_large(spec.clone(), input.execute(partition, context.clone())?, files);
        tasks.spawn(async move { output.await.map(|output| (partition, output)) });
    }
    let mut outputs = Vec::new();
    while let Some(done) = tasks.join_next().await {
        outputs.push(done.map_err(external)??);
    }
    outputs.sort_by_key(|(partition, _)| *partition);
    let (mut reports, mut small, mut first) = (Vec::new(), Vec::new(), None);
    for (_, output) in outputs {
        match output {
            Output::Written(report) => reports.push(report),
            Output::Small(rows, files) => {
                small.extend(rows);
                first.get_or_insert(files);
            }
        }
    }
    if let Some(files) = first {
        reports.push(write(spec, stream::iter(small).map(Ok).boxed(), *files).await?);
    }
    Ok(arrow::compute::concat_batches(&Report::schema(), &reports)?)
}
