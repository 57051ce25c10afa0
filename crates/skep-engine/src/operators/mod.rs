//! Plan operators that DataFusion lacks, and the walks over plans that the engine shares.

mod concat;
mod contenders;
mod contest;
mod fence;
mod keys;
mod large_window;
mod ranks;
mod shared;
mod spilling_join;
mod spilling_loop;
mod stored_keys;
mod window;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::windows::WindowAggExec;
use datafusion::physical_plan::{
    ChildrenPropertiesMode, ExecutionPlan, ExecutionPlanProperties, ReplaceChildrenOptions,
    StatisticsArgs, StatisticsContext,
};
use skep_tables::ScanExec;

pub(crate) use concat::ConcatExec;
pub(crate) use contenders::ContendersExec;
pub(crate) use contest::Top;
pub(crate) use fence::{fence_joins, remove_fences};
pub(crate) use keys::KeysExec;
pub(crate) use ranks::Ranking;
use ranks::RanksExec;
pub(crate) use shared::{SharedExec, connect_readers, drop_copies, has_lost_a_copy, unshare};
pub(crate) use spilling_join::TABLE_BYTES_PER_ROW;
use spilling_join::guard_joins;
use spilling_loop::SpillingLoopExec;
pub(crate) use stored_keys::{KEYS_SHARE, StoredKeys, StoredKeysExec};
use window::PartitionWindowExec;

/// A sort that is to keep more rows than this must be able to spill.
const MOST_TOP_ROWS: usize = 50_000;

pub(crate) type Plan = Arc<dyn ExecutionPlan>;

pub(crate) fn partitions(plan: &Plan) -> usize {
    plan.output_partitioning().partition_count()
}

/// The operator over other inputs, with its properties worked out anew.
pub(crate) fn with_children(plan: &Plan, children: Vec<Plan>) -> Result<Plan> {
    if children.is_empty() {
        return Ok(Arc::clone(plan));
    }
    let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute);
    Arc::clone(plan).replace_children(children, options)
}

/// Every operator of the type `T` in the plan.
pub(crate) fn find<T: ExecutionPlan>(plan: &Plan) -> Vec<&T> {
    let mut found = Vec::new();
    let mut pending = vec![plan];
    while let Some(node) = pending.pop() {
        found.extend(node.downcast_ref::<T>());
        pending.extend(node.children());
    }
    found
}

pub(crate) fn reads_table(plan: &Plan) -> bool {
    !find::<ScanExec>(plan).is_empty()
}

/// Whether the plan belongs on executors, if there are any. Users' programs run nowhere else.
pub(crate) fn needs_executors(plan: &Plan) -> bool {
    reads_table(plan) || !find::<skep_mapreduce::TransformExec>(plan).is_empty()
}

/// About how many bytes the plan reads from tables, once they are uncompressed.
pub(crate) fn scanned_bytes(plan: &Plan) -> u64 {
    find::<ScanExec>(plan).into_iter().map(ScanExec::bytes).fold(0, u64::saturating_add)
}

pub(crate) fn estimated_rows(plan: &dyn ExecutionPlan) -> Option<usize> {
    let statistics = StatisticsContext::new().compute(plan, &StatisticsArgs::new()).ok()?;
    statistics.num_rows.get_value().copied()
}

/// A guess at the size of the rows that `plan` puts out.
#[recursive::recursive]
pub(crate) fn estimated_bytes(plan: &dyn ExecutionPlan) -> u64 {
    let schema = plan.schema();
    let width = schema.fields().iter().map(|f| f.data_type().primitive_width().unwrap_or(32));
    if let Some(rows) = estimated_rows(plan) {
        return rows.saturating_mul(width.sum()) as u64;
    }
    let inputs = plan.children().into_iter().map(|input| estimated_bytes(input.as_ref()));
    inputs.fold(0, u64::saturating_add)
}

/// Replaces the operators that hold any amount of rows in memory with ones that do not, and
/// makes those that multiply rows yield.
///
/// The build sides of the joins that are `at_risk` get `allowance` bytes in each partition.
pub(crate) fn bound_memory(
    plan: Plan,
    allowance: usize,
    at_risk: impl Fn(&HashJoinExec) -> bool,
) -> Result<Plan> {
    let loops = find::<NestedLoopJoinExec>(&plan).len() + find::<CrossJoinExec>(&plan).len();
    let guard_loop = |join| SpillingLoopExec::guard(join, allowance / loops.max(1));
    let bounded = guard_joins(plan, allowance, at_risk)?.transform_up(|node| {
        if let Some(window) = node.downcast_ref::<WindowAggExec>() {
            let window = PartitionWindowExec::new(window, allowance / 2);
            return Ok(Transformed::yes(Arc::new(window) as Plan));
        }
        if let Some(ranks) = node.downcast_ref().and_then(RanksExec::new) {
            return Ok(Transformed::yes(Arc::new(ranks) as Plan));
        }
        // One batch of input can keep these busy for long, and a cancel must get its turn.
        if node.is::<HashJoinExec>() || node.is::<NestedLoopJoinExec>() || node.is::<UnnestExec>() {
            return Ok(Transformed::yes(Arc::new(CooperativeExec::new(guard_loop(node)?)) as Plan));
        }
        if node.is::<CrossJoinExec>() {
            let node = Arc::new(CooperativeExec::new(guard_loop(node)?));
            // It gives a batch for each left row, however few the right ones, and a filter fills batches.
            return Ok(Transformed::yes(Arc::new(FilterExec::try_new(lit(true), node)?) as Plan));
        }
        if let Some(top) = node.downcast_ref::<SortExec>()
            && let Some(rows) = top.fetch().filter(|rows| *rows > MOST_TOP_ROWS)
        {
            let sort = SortExec::new(top.expr().clone(), Arc::clone(top.input()))
                .with_preserve_partitioning(top.preserve_partitioning());
            return Ok(Transformed::yes(
                Arc::new(LocalLimitExec::new(Arc::new(sort), rows)) as Plan
            ));
        }
        Ok(Transformed::no(node))
    });
    bounded.data()
}
