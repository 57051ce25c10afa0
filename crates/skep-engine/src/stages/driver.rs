//! The walk that replaces each exchange with a reader of the stage below it.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::Result;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode,
};
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{Distribution, ExecutionPlan, Partitioning};
use futures::FutureExt;
use futures::future::{BoxFuture, poll_fn, try_join_all};
use recursive::recursive;

use super::buckets::read_by_bucket;
use super::joins::can_broadcast;
use super::merge::merge_reducers;
use super::{Exit, Sizing, Stage};
use crate::exchange::{ExchangeReadExec, Layout, StageOutput};
use crate::operators::{Plan, partitions, with_children};

/// Runs stages: on executors, or only on paper for `EXPLAIN`.
#[async_trait]
pub(crate) trait Runner: Sync {
    async fn run(&self, stage: Stage) -> Result<StageOutput>;

    /// Runs it on executors of that memory, if one is given and there are executors.
    async fn run_within(&self, stage: Stage, _memory: Option<u64>) -> Result<StageOutput> {
        self.run(stage).await
    }

    /// Whether the operators above a gather may join the stage below it, if that has one task.
    fn extends_single_tasks(&self) -> bool {
        true
    }
}

pub(crate) struct Driver<'a> {
    pub(crate) runner: &'a dyn Runner,
    pub(crate) sizing: &'a Sizing,
}

impl Driver<'_> {
    /// Runs every stage of `plan` and returns the output of the last.
    pub(crate) async fn run(&self, plan: &Plan) -> Result<StageOutput> {
        let plan = self.cut_input(plan).await?;
        self.runner.run(Stage { plan, exit: Exit::Result }).await
    }

    /// Runs the stages below `plan`'s exchanges and returns what remains above them.
    ///
    /// `relied_on` says that an operator above needs the rows partitioned as they were planned.
    pub(super) fn cut<'a>(
        &'a self,
        plan: &'a Plan,
        relied_on: bool,
    ) -> BoxFuture<'a, Result<Plan>> {
        let mut cutting = self.cut_operator(plan, relied_on).boxed();
        poll_fn(move |context| with_enough_stack(|| cutting.poll_unpin(context))).boxed()
    }

    async fn cut_operator(&self, plan: &Plan, relied_on: bool) -> Result<Plan> {
        if let Some(exchange) = plan.downcast_ref::<RepartitionExec>() {
            if !matches!(exchange.partitioning(), Partitioning::Hash(..)) {
                // Dealing batches out to more cores is not worth a trip through the store.
                return self.cut(exchange.input(), relied_on).await;
            }
            let input = self.cut_input(exchange.input()).await?;
            return Ok(reducers_of(exchange, self.shuffle(exchange, input).await?));
        }
        if let Some(gather) = plan.downcast_ref::<CoalescePartitionsExec>() {
            let input = self.gather(gather.input(), Layout::Whole).await?;
            let limited = |fetch| Arc::new(LocalLimitExec::new(Arc::clone(&input), fetch)) as Plan;
            return Ok(gather.fetch().map(limited).unwrap_or(input));
        }
        if let Some(merge) = plan.downcast_ref::<SortPreservingMergeExec>() {
            return with_children(plan, vec![self.gather(merge.input(), Layout::Maps).await?]);
        }
        if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
            if join.mode == PartitionMode::Partitioned {
                return self.cut_partitioned_join(join, relied_on).await;
            }
            let whole_probe = join.null_aware || !can_broadcast(join.join_type);
            return self.cut_broadcast_join(plan, whole_probe, relied_on).await;
        }
        if let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>() {
            let whole_probe = !can_broadcast(*join.join_type());
            return self.cut_broadcast_join(plan, whole_probe, relied_on).await;
        }
        if plan.is::<CrossJoinExec>() {
            return self.cut_broadcast_join(plan, false, relied_on).await;
        }
        let requirements = plan.input_distribution_requirements().into_per_child();
        let children = plan.children().into_iter().zip(requirements).map(|(child, required)| {
            let passed_down = relied_on && !plan.is::<UnionExec>();
            self.cut(
                child,
                passed_down || !matches!(required, Distribution::UnspecifiedDistribution),
            )
        });
        with_children(plan, try_join_all(children).await?)
    }

    /// Cuts the plan of a whole stage, whose number of tasks is then final.
    pub(crate) async fn cut_input(&self, plan: &Plan) -> Result<Plan> {
        let by_bucket = read_by_bucket(plan, self.sizing)?;
        merge_reducers(&self.cut(by_bucket.as_ref().unwrap_or(plan), false).await?, self.sizing)
    }

    /// Runs `input` as the stage below a hash exchange.
    pub(super) async fn shuffle(
        &self,
        exchange: &RepartitionExec,
        input: Plan,
    ) -> Result<Arc<StageOutput>> {
        let exit = match exchange.partitioning() {
            Partitioning::Hash(keys, reducers) => Exit::Hash(keys.clone(), *reducers),
            _ => Exit::Gather,
        };
        Ok(Arc::new(self.runner.run(Stage { plan: input, exit }).await?))
    }

    /// Brings all rows of `plan` within reach of one task.
    async fn gather(&self, plan: &Plan, layout: Layout) -> Result<Plan> {
        let input = self.cut_input(plan).await?;
        if partitions(&input) == 1 && self.runner.extends_single_tasks() {
            return Ok(input);
        }
        self.store(input, layout).await
    }

    /// Runs `plan` as a stage and returns a reader of its undivided rows.
    pub(super) async fn store(&self, plan: Plan, layout: Layout) -> Result<Plan> {
        let known = plan.properties().equivalence_properties().clone();
        let output = self.runner.run(Stage { plan, exit: Exit::Gather }).await?;
        Ok(Arc::new(ExchangeReadExec::new(Arc::new(output), layout, known)))
    }
}

/// What takes the place of a hash exchange once its maps have run.
pub(super) fn reducers_of(exchange: &RepartitionExec, output: Arc<StageOutput>) -> Plan {
    let reader = reader(exchange, output, Layout::Reducers);
    // An exchange of one sorted partition was planned to keep the order, and merged reducers do not.
    match exchange.properties().output_ordering() {
        Some(order) => {
            Arc::new(SortExec::new(order.clone(), reader).with_preserve_partitioning(true))
        }
        None => reader,
    }
}

/// Reads what the maps of an exchange wrote.
pub(super) fn reader(exchange: &RepartitionExec, output: Arc<StageOutput>, layout: Layout) -> Plan {
    let known = exchange.properties().equivalence_properties().clone();
    Arc::new(ExchangeReadExec::new(output, layout, known))
}

/// The futures nest as deep as the plan does.
#[recursive]
fn with_enough_stack<T>(work: impl FnOnce() -> T) -> T {
    work()
}
