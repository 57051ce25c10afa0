//! Joins in one process: which side is hashed, whether the threads share that table, and how far
//! its keys reach down.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode,
};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::unnest::UnnestExec;
use recursive::recursive;
use skep_tables::ScanExec;

use crate::operators::{Plan, SieveExec, estimated_bytes, estimated_rows, find, with_children};

/// How many times its size a row takes while it is put into a hash table.
const TABLE_GROWTH: u64 = 4;

/// The memory of a hash table of `build`, were none of its filters to drop a row.
pub(crate) fn worst_table_bytes(build: &Plan) -> u64 {
    if !find::<UnnestExec>(build).is_empty() {
        return u64::MAX;
    }
    let hashed = |plan: &dyn ExecutionPlan| estimated_bytes(plan).saturating_mul(TABLE_GROWTH);
    let scans = find::<ScanExec>(build).into_iter().map(|scan| {
        // Text and lists may be far longer than the estimate takes them to be.
        let is_open = scan.schema().fields().iter().any(|field| !field.data_type().is_primitive());
        hashed(scan).max(if is_open { scan.bytes() } else { 0 })
    });
    scans.fold(0, u64::saturating_add).max(hashed(build.as_ref()))
}

/// Swaps the sides of a join only where DataFusion's estimates clearly call for it.
///
/// It takes any filter that it cannot analyse to keep a fifth of the rows. The planner's guesses
/// are finer, and it has put the smaller side of each inner join on the left; but it knows nothing
/// of the partitions and blocks that were pruned since.
pub(crate) fn correct_build_sides(plan: Plan) -> Result<Plan> {
    plan.transform_up(|node| {
        let [left, right] = node.children()[..] else { return Ok(Transformed::no(node)) };
        let (left, right) = (left.as_ref(), right.as_ref());
        let left_exceeds = |times: f64| match estimated_rows(left).zip(estimated_rows(right)) {
            Some((left, right)) => left as f64 > right as f64 * times,
            None => estimated_bytes(left) as f64 > estimated_bytes(right) as f64 * times,
        };
        let chosen = if let Some(join) = node.downcast_ref::<HashJoinExec>() {
            if left_exceeds(if join.join_type == JoinType::Inner { 3.0 } else { 1.5 }) {
                join.swap_inputs(PartitionMode::Partitioned)
            } else {
                join.builder().with_partition_mode(PartitionMode::Partitioned).build_exec()
            }
        } else if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>()
            && left_exceeds(1.0)
        {
            join.swap_inputs()
        } else if let Some(join) = node.downcast_ref::<CrossJoinExec>()
            && left_exceeds(1.0)
        {
            join.swap_inputs()
        } else {
            return Ok(Transformed::no(node));
        };
        chosen.map(Transformed::yes)
    })
    .data()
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

/// Puts a sieve on each scan that has the keys of a join with other work below it.
pub(crate) fn add_sieves(plan: &Plan) -> Result<Plan> {
    descend(plan, &HashSet::new(), &HashSet::new())
}

/// `above` has the filters of all joins above `plan`, and `distant` those with work in between.
#[recursive]
fn descend(plan: &Plan, above: &HashSet<u64>, distant: &HashSet<u64>) -> Result<Plan> {
    if plan.is::<ScanExec>() {
        let mut filters = Vec::new();
        plan.apply_expressions(&mut |filter| {
            if filter.expression_id().is_some_and(|id| distant.contains(&id))
                && filter.children().into_iter().all(is_column)
            {
                filters.push(Arc::clone(filter));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        let scan = Arc::clone(plan);
        return Ok(if filters.is_empty() { scan } else { Arc::new(SieveExec::new(scan, filters)) });
    }
    let join = plan.downcast_ref::<HashJoinExec>();
    let distant = if join.is_some() || plan.is::<AggregateExec>() { above } else { distant };
    let mut above = above.clone();
    // The filter of a partitioned join has to find each row's partition, which is too slow.
    if join.is_some_and(|join| join.mode == PartitionMode::CollectLeft) {
        above.extend(plan.dynamic_expressions_produced().iter().filter_map(|f| f.expression_id()));
    }
    let old = plan.children();
    let new = old.iter().map(|child| descend(child, &above, distant));
    let new = new.collect::<Result<Vec<_>>>()?;
    if old.iter().zip(&new).all(|(old, new)| Arc::ptr_eq(old, new)) {
        return Ok(Arc::clone(plan));
    }
    with_children(plan, new)
}

/// Any other key might fail on a row that is filtered out later, or have another value each time.
fn is_column(key: &Arc<dyn PhysicalExpr>) -> bool {
    key.downcast_ref::<CastExpr>().map_or(key, CastExpr::expr).downcast_ref::<Column>().is_some()
}

/// Whether a dynamic filter on its way down `plan` could come to a name that two columns have.
/// DataFusion follows columns by name, and would filter the wrong one.
pub(crate) fn has_ambiguous_filter(plan: &Plan) -> bool {
    meets_twins(plan, HashSet::new())
}

#[recursive]
fn meets_twins(plan: &Plan, mut filtered: HashSet<String>) -> bool {
    let names = |expr: &Arc<dyn PhysicalExpr>| {
        collect_columns(expr).into_iter().map(|column| column.name().to_owned())
    };
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        let followed = projection.expr().iter().filter(|it| filtered.contains(&it.alias));
        filtered = followed.flat_map(|it| names(&it.expr)).collect();
    } else if let Some(top) = plan.downcast_ref::<SortExec>().filter(|it| it.fetch().is_some()) {
        filtered.extend(top.expr().iter().flat_map(|key| names(&key.expr)));
    }
    let children = plan.children();
    let schemas: Vec<_> = children.iter().map(|child| child.schema()).collect();
    // The branches of a union have the same names, and mean the same by them.
    let compared = if plan.is::<UnionExec>() { 1 } else { schemas.len() };
    let inputs = schemas.iter().take(compared).flat_map(|schema| schema.fields().iter());
    let mut seen = HashSet::new();
    if !inputs
        .map(|field| field.name())
        .filter(|name| filtered.contains(*name))
        .all(|name| seen.insert(name))
    {
        return true;
    }
    children.into_iter().enumerate().any(|(side, child)| {
        let mut filtered = filtered.clone();
        let join = plan.downcast_ref::<HashJoinExec>().filter(|_| side == 1);
        filtered.extend(join.into_iter().flat_map(|join| &join.on).flat_map(|(_, key)| names(key)));
        let schema = child.schema();
        filtered.retain(|name| schema.column_with_name(name).is_some());
        meets_twins(child, filtered)
    })
}
