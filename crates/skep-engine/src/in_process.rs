//! Runs a plan on this process's cores. Exchanges are channels, and nothing is shuffled to files.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::{RecordBatchReceiverStream, RecordBatchStreamAdapter};
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, stream};

use crate::memory::{self, Budget, MIB};
use crate::operators::{Plan, find, guard_joins, partitions, scanned_bytes};
use crate::planning;

/// An input up to this size is done sooner on one thread than the others can join in.
const SMALL_INPUT: u64 = 2 * MIB;
/// How many batches a partition may get ahead of the one whose rows are being passed on.
const BATCHES_AHEAD: usize = 8;

pub(crate) fn execute(
    draft: Plan,
    config: SessionConfig,
    budget: Budget,
) -> Result<SendableRecordBatchStream> {
    let small = scanned_bytes(&draft) <= SMALL_INPUT;
    let threads = if small { 1 } else { config.target_partitions() };
    let mut config = config.with_target_partitions(threads);
    budget.fit(&mut config, threads);
    let plan = match threads {
        1 => planning::for_one_thread(draft)?,
        _ => planning::optimize(draft, config.options())?,
    };
    // A guarded join has no dynamic filter, so only one that might not fit gets a guard.
    let allowance = budget.bytes() / 2;
    let plan = guard_joins(plan, allowance / threads, |join| {
        scanned_bytes(join.left()).saturating_mul(4) > allowance as u64
    })?;
    let context = TaskContext::default()
        .with_session_config(config)
        .with_runtime(memory::runtime(budget.pool())?);
    if partitions(&plan) > 1 && find::<RepartitionExec>(&plan).is_empty() {
        in_order(&plan, &Arc::new(context))
    } else {
        execute_stream(plan, Arc::new(context))
    }
}

/// Runs all partitions at once and gives their rows in turn, so that a plain scan keeps the order
/// of its files. Behind an exchange this would pile up the rows of the waiting partitions.
fn in_order(plan: &Plan, context: &Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
    let mut streams = Vec::new();
    for partition in 0..partitions(plan) {
        let mut batches = plan.execute(partition, Arc::clone(context))?;
        let mut receiver = RecordBatchReceiverStream::builder(plan.schema(), BATCHES_AHEAD);
        let sender = receiver.tx();
        receiver.spawn(async move {
            while let Some(batch) = batches.next().await {
                let failed = batch.is_err();
                if sender.send(batch).await.is_err() || failed {
                    break;
                }
            }
            Ok(())
        });
        streams.push(receiver.build());
    }
    Ok(Box::pin(RecordBatchStreamAdapter::new(plan.schema(), stream::iter(streams).flatten())))
}
