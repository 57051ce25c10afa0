//! One attempt at one task: decode its plan, run one partition, upload the rows.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, exec_err};
use datafusion::execution::{SessionStateDefaults, TaskContext};
use datafusion::physical_plan::Partitioning;
use datafusion::physical_plan::repartition::RepartitionExec;
use futures::{FutureExt, TryStreamExt};
use skep_catalog::{Location, Stores};
use skep_mapreduce::{SideFileCache, TasksExec};
use skep_tables::{Counters, ScanExec};
use tokio_util::sync::CancellationToken;

use crate::error::{describe, external, is_out_of_memory, is_transient};
use crate::exchange::{ExchangeReadExec, Shuffler, encode_index};
use crate::key_filters::add_key_filters;
use crate::memory::{Budget, MIB};
use crate::operators::{KEYS_SHARE, Plan, bound_memory};
use crate::wire::protocol::{Assignment, MAX_INLINE_BYTES, Outcome, Report};
use crate::{planning, wire};

/// More memory than this for its output does not make a task faster.
const MAX_OUTPUT_BUFFER: u64 = 32 * MIB;
/// Keeps a report within what the scheduler accepts.
const MAX_ERROR_BYTES: usize = 1 << 20;
/// How many of a task's inputs are fetched before their turn, which bounds their memory.
const EARLY_INPUTS: usize = 8;

/// What all tasks of an executor share.
pub(super) struct Worker {
    stores: Arc<Stores>,
    budget: Budget,
    /// Holds the functions that travel by name.
    functions: TaskContext,
    _side_files: Arc<SideFileCache>,
}

impl Worker {
    pub(super) fn new(stores: Arc<Stores>, budget: Budget) -> Self {
        let scalars = SessionStateDefaults::default_scalar_functions();
        let scalars = scalars.into_iter().chain(skep_planner::functions());
        let aggregates = SessionStateDefaults::default_aggregate_functions().into_iter();
        let windows = SessionStateDefaults::default_window_functions().into_iter();
        let defaults = TaskContext::default();
        let functions = TaskContext::new(
            None,
            defaults.session_id(),
            defaults.session_config().clone(),
            scalars.map(|function| (function.name().to_owned(), function)).collect(),
            Default::default(),
            aggregates.map(|function| (function.name().to_owned(), function)).collect(),
            windows.map(|function| (function.name().to_owned(), function)).collect(),
            defaults.runtime_env(),
        );
        Self { stores, budget, functions, _side_files: SideFileCache::shared() }
    }

    /// When this returns, the attempt writes nothing more to the shuffle.
    pub(super) async fn run(
        self: Arc<Self>,
        task: Assignment,
        cancel: CancellationToken,
    ) -> Report {
        let mut report = Report { attempt: task.attempt, ..Report::default() };
        let attempt = AssertUnwindSafe(self.attempt(&task, &cancel, &mut report)).catch_unwind();
        let outcome = attempt.await.unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str);
            let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
            exec_err!("a task met a bug in skep: {message}")
        });
        let outcome = outcome.unwrap_or_else(|error| {
            report.error = describe(&error);
            report.error.truncate(report.error.floor_char_boundary(MAX_ERROR_BYTES));
            if is_out_of_memory(&error) {
                Outcome::OutOfMemory
            } else if is_transient(&error) {
                Outcome::Interrupted
            } else {
                Outcome::Failed
            }
        });
        report.set_outcome(outcome);
        report
    }

    async fn attempt(
        &self,
        task: &Assignment,
        cancel: &CancellationToken,
        report: &mut Report,
    ) -> Result<Outcome> {
        let counters = Arc::new(Counters::default());
        let config = planning::config(&self.stores, &counters).with_target_partitions(1);
        let config = task.map_aggregation.apply(config);
        let (context, pool) = self.budget.context(self.budget.fit(config))?;
        let Some(output) = cancel.run_until_cancelled(self.compute(task, context)).await else {
            return Ok(Outcome::Cancelled);
        };
        let mut output = output?;
        report.parts = output.finish()?;
        report.peak_memory = pool.max_reserved() as u64;
        report.counters = serde_json::to_string(&counters.values()).map_err(external)?;
        let length = report.parts.sums().total.length;
        if task.is_indexed {
            output.index = encode_index(report);
        } else if length == 0 || task.is_result && length <= MAX_INLINE_BYTES {
            report.inline = output.into_bytes()?;
            return Ok(Outcome::Succeeded);
        }
        // An upload is never dropped halfway: its object could appear after the folder is removed.
        let object = Location::parse(&task.object).map_err(external)?;
        output.upload(&self.stores, &object).await?;
        if cancel.is_cancelled() {
            self.stores.delete(vec![object]).await.map_err(external)?;
            return Ok(Outcome::Cancelled);
        }
        Ok(Outcome::Succeeded)
    }

    /// A join asks for one input after the other, and would wait for the store each time. The
    /// requests for footers end when the result is dropped.
    fn prefetch(&self, plan: &Plan) -> Result<Vec<SpawnedTask<()>>> {
        let (mut footers, mut inputs) = (Vec::new(), 0);
        plan.apply(|node| {
            if let Some(exchange) = node.downcast_ref::<ExchangeReadExec>() {
                exchange.prefetch(&self.stores)?;
            } else if let Some(scan) = node.downcast_ref::<ScanExec>() {
                footers.extend(scan.prefetch_footers(&self.stores));
            }
            inputs += usize::from(node.children().is_empty());
            let is_enough = inputs >= EARLY_INPUTS;
            Ok(if is_enough { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
        })?;
        Ok(footers)
    }

    async fn compute(&self, task: &Assignment, context: Arc<TaskContext>) -> Result<Shuffler> {
        let root = wire::decode_plan(&task.plan, &self.functions)?;
        let _footers = self.prefetch(&root)?;
        let exchange = root.downcast_ref::<RepartitionExec>();
        let (plan, keys, reducers) = match exchange.map(|e| (e.input(), e.partitioning())) {
            Some((input, Partitioning::Hash(keys, reducers))) => (input, keys.clone(), *reducers),
            _ => (&root, Vec::new(), 1),
        };
        let plan = add_key_filters(Arc::clone(plan), self.budget.bytes() / KEYS_SHARE)?;
        let plan = bound_memory(plan, self.budget.bytes() / 2, |_| true)?;
        let buffer = MAX_OUTPUT_BUFFER.min(self.budget.0 / 8) as usize;
        let mut output = match root.downcast_ref::<TasksExec>() {
            Some(tasks) => Shuffler::of_parts(tasks.parts(), buffer),
            None => Shuffler::new(keys, reducers, buffer),
        };
        let mut batches = plan.execute(task.partition as usize, context)?;
        while let Some(batch) = batches.try_next().await? {
            output.push(batch)?;
        }
        Ok(output)
    }
}
