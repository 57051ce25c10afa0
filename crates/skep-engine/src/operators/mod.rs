//! Plan operators that DataFusion lacks, and the walks over plans that the engine shares.

mod concat;
mod spilling_join;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::{
    ChildrenPropertiesMode, ExecutionPlan, ExecutionPlanProperties, ReplaceChildrenOptions,
};
use skep_tables::ScanExec;

pub(crate) use concat::ConcatExec;
pub(crate) use spilling_join::guard_joins;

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

/// About how many bytes the plan reads from tables, once they are uncompressed.
pub(crate) fn scanned_bytes(plan: &Plan) -> u64 {
    find::<ScanExec>(plan).into_iter().map(ScanExec::bytes).fold(0, u64::saturating_add)
}
