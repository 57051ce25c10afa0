//! Joins and groups tables that are bucketed alike, with no shuffle.
//!
//! The operators of a stage need only that its exchanges send equal keys to the same task. If each
//! of them draws on a table that is bucketed by the same keys, the buckets have done that already.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlan, Partitioning, PhysicalExpr};
use skep_tables::{Bucketing, ScanExec};

use super::Sizing;
use crate::operators::{Plan, scanned_bytes};

/// The plan of a stage with its exchanges gone and its scans cut by bucket, if that can be.
pub(super) fn read_by_bucket(plan: &Plan, sizing: &Sizing) -> Result<Option<Plan>> {
    let inputs = bucketed_inputs(plan).unwrap_or_default();
    let Some(shared) = Bucketing::shared(&inputs) else { return Ok(None) };
    let Some(tasks) = sizing.bucket_tasks(scanned_bytes(plan), shared as usize) else {
        return Ok(None);
    };
    let plan = Arc::clone(plan).transform_up(|node| {
        Ok(if let Some(exchange) = node.downcast_ref::<RepartitionExec>() {
            Transformed::yes(Arc::clone(exchange.input()))
        } else if let Some(scan) = node.downcast_ref::<ScanExec>() {
            Transformed::yes(Arc::new(scan.by_bucket(shared, tasks)) as Plan)
        } else {
            Transformed::no(node)
        })
    });
    plan.data().map(Some)
}

/// The buckets below each exchange that feeds the stage, if nothing else does.
fn bucketed_inputs(plan: &Plan) -> Option<Vec<Bucketing>> {
    let (mut inputs, mut pending) = (Vec::new(), vec![(plan, false)]);
    while let Some((node, joined_or_grouped)) = pending.pop() {
        if let Some(exchange) = node.downcast_ref::<RepartitionExec>()
            && let Partitioning::Hash(keys, _) = exchange.partitioning()
        {
            if !joined_or_grouped || exchange.properties().output_ordering().is_some() {
                return None;
            }
            inputs.push(bucketing(exchange.input(), keys.iter().map(column).collect())?);
            continue;
        }
        let joins = node
            .downcast_ref::<HashJoinExec>()
            .is_some_and(|j| j.mode == PartitionMode::Partitioned);
        let gathers = node.is::<CoalescePartitionsExec>() || node.is::<SortPreservingMergeExec>();
        if gathers || (node.children().len() != 1 && !joins) {
            return None;
        }
        let by_keys = joins || node.is::<AggregateExec>();
        pending.extend(node.children().into_iter().map(|child| (child, by_keys)));
    }
    Some(inputs)
}

fn column(expr: &Arc<dyn PhysicalExpr>) -> Option<usize> {
    expr.downcast_ref::<Column>().map(Column::index)
}

/// Follows `keys`, each a column of `plan` or else `None`, down to a scan.
fn bucketing(mut plan: &Plan, mut keys: Vec<Option<usize>>) -> Option<Bucketing> {
    loop {
        if let Some(scan) = plan.downcast_ref::<ScanExec>() {
            return scan.bucketing(&keys);
        }
        let sources = sources(plan)?;
        keys.iter_mut().for_each(|key| *key = key.and_then(|index| *sources.get(index)?));
        plan = *plan.children().first()?;
    }
}

/// The input's column that each of the operator's first columns repeats, if it works on any share
/// of the rows.
fn sources(plan: &Plan) -> Option<Vec<Option<usize>>> {
    let unchanged = || (0..plan.schema().fields().len()).map(Some).collect();
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        return Some(projection.expr().iter().map(|item| column(&item.expr)).collect());
    }
    if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        let kept = filter.projection().as_ref();
        return Some(kept.map_or_else(unchanged, |kept| kept.iter().copied().map(Some).collect()));
    }
    if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        let groups = aggregate.group_expr();
        let is_plain = *aggregate.mode() == AggregateMode::Partial && groups.is_single();
        return is_plain.then(|| groups.expr().iter().map(|(key, _)| column(key)).collect());
    }
    let exchange = plan.downcast_ref::<RepartitionExec>()?;
    matches!(exchange.partitioning(), Partitioning::RoundRobinBatch(_)).then(unchanged)
}
