//! Joins in one process: whether the threads share a hash table, and how far its keys reach down.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::physical_expr::conjunction_opt;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use recursive::recursive;
use skep_tables::ScanExec;

use crate::operators::{Plan, estimated_bytes, estimated_rows, find, with_children};

/// How many times its size a row takes while it is put into a hash table.
const TABLE_GROWTH: u64 = 4;

/// The memory of a hash table of `build`, were none of its filters to drop a row.
pub(crate) fn worst_table_bytes(build: &Plan) -> u64 {
    let scans = find::<ScanExec>(build).into_iter().map(|scan| estimated_bytes(scan));
    let bytes = scans.fold(0, u64::saturating_add).max(estimated_bytes(build.as_ref()));
    bytes.saturating_mul(TABLE_GROWTH)
}

/// Lets the threads share one hash table where that is the faster way and it is sure to fit.
///
/// One thread builds such a table and it cannot spill, but the larger side needs no exchange.
pub(crate) fn share_tables(plan: Plan, threads: usize, mut allowance: u64) -> Result<Plan> {
    plan.transform_up(|node| {
        let Some(join) = node.downcast_ref::<HashJoinExec>() else {
            return Ok(Transformed::no(node));
        };
        let rows = estimated_rows(join.left.as_ref()).zip(estimated_rows(join.right.as_ref()));
        let idle_threads = threads.saturating_sub(2);
        let is_faster =
            rows.is_none_or(|(build, probe)| build.saturating_mul(idle_threads) <= probe);
        match allowance.checked_sub(worst_table_bytes(&join.left)) {
            Some(rest) if is_faster => allowance = rest,
            _ => return Ok(Transformed::no(node)),
        }
        let shared = join.builder().with_partition_mode(PartitionMode::CollectLeft);
        shared.build_exec().map(Transformed::yes)
    })
    .data()
}

/// Drops rows that a join will not match before they are grouped, instead of after.
///
/// A scan uses a join's keys only to skip blocks. Testing each row as well pays below an
/// aggregation, which is where a correlated subquery ends up.
pub(crate) fn filter_before_grouping(plan: &Plan) -> Result<Plan> {
    descend(plan, &HashSet::new(), &HashSet::new())
}

/// `above` has the filters of all joins above `plan`, and `worthwhile` those above an aggregation.
#[recursive]
fn descend(plan: &Plan, above: &HashSet<u64>, worthwhile: &HashSet<u64>) -> Result<Plan> {
    if plan.is::<ScanExec>() {
        let mut filters = Vec::new();
        plan.apply_expressions(&mut |filter| {
            if filter.expression_id().is_some_and(|id| worthwhile.contains(&id)) {
                filters.push(Arc::clone(filter));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        return Ok(match conjunction_opt(filters) {
            Some(filter) => Arc::new(FilterExec::try_new(filter, Arc::clone(plan))?),
            None => Arc::clone(plan),
        });
    }
    let mut above = above.clone();
    if plan.downcast_ref::<HashJoinExec>().is_some_and(|j| j.mode == PartitionMode::CollectLeft) {
        above.extend(plan.dynamic_expressions_produced().iter().filter_map(|f| f.expression_id()));
    }
    let worthwhile = if plan.is::<AggregateExec>() { &above } else { worthwhile };
    let old = plan.children();
    let new = old.iter().map(|child| descend(child, &above, worthwhile));
    let new = new.collect::<Result<Vec<_>>>()?;
    if old.iter().zip(&new).all(|(old, new)| Arc::ptr_eq(old, new)) {
        return Ok(Arc::clone(plan));
    }
    with_children(plan, new)
}
