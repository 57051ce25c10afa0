//! Finds windows of which only each group's first rows are wanted, as in `row_number() ... <= 3`,
//! and keeps most other rows from their sort.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, Column, Literal};
use datafusion::physical_expr::{PhysicalExpr, split_conjunction};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::windows::BoundedWindowAggExec;
use recursive::recursive;

use crate::operators::{ContendersExec, Plan, Ranking, Top, with_children};

/// With more places, keeping track of them costs as much as the sort.
const MOST_PLACES: usize = 1000;

/// With `shuffles`, an exchange is dear, and rows are dropped before it too.
pub(crate) fn drop_outranked(plan: Plan, shuffles: bool) -> Result<Plan> {
    plan.transform_up(|node| {
        let Some(filter) = node.downcast_ref::<FilterExec>() else {
            return Ok(Transformed::no(node));
        };
        for (column, places) in split_conjunction(filter.predicate()).into_iter().filter_map(bound)
        {
            if let Some(input) = limit_ranks(filter.input(), column, places, shuffles)? {
                return with_children(&node, vec![input]).map(Transformed::yes);
            }
        }
        Ok(Transformed::no(node))
    })
    .data()
}

/// The column that the condition keeps at or below a small number, and that number.
fn bound(condition: &Arc<dyn PhysicalExpr>) -> Option<(usize, usize)> {
    let comparison = condition.downcast_ref::<BinaryExpr>()?;
    let (value, operator, limit) = match comparison.left().downcast_ref::<Literal>() {
        Some(limit) => (comparison.right(), comparison.op().swap()?, limit),
        None => (comparison.left(), *comparison.op(), comparison.right().downcast_ref()?),
    };
    let limit = Some(limit.value()).filter(|it| it.data_type().is_integer())?;
    let limit = limit.cast_to(&arrow::datatypes::DataType::UInt16).ok()?;
    let places = match (operator, limit) {
        (Operator::Eq | Operator::LtEq, ScalarValue::UInt16(limit)) => limit?,
        (Operator::Lt, ScalarValue::UInt16(limit)) => limit?.checked_sub(1)?,
        _ => return None,
    };
    Some((integer_column(value)?, places.into())).filter(|(_, it)| (1..=MOST_PLACES).contains(it))
}

fn integer_column(value: &Arc<dyn PhysicalExpr>) -> Option<usize> {
    match value.downcast_ref::<CastExpr>() {
        Some(cast) => integer_column(cast.expr()).filter(|_| cast.cast_type().is_integer()),
        None => value.downcast_ref::<Column>().map(Column::index),
    }
}

/// `plan` without most rows whose `column` exceeds `places`, if that column is a ranking.
#[recursive]
fn limit_ranks(plan: &Plan, column: usize, places: usize, shuffles: bool) -> Result<Option<Plan>> {
    let [input] = plan.children()[..] else { return Ok(None) };
    let limited = if let Some(window) = plan.downcast_ref::<BoundedWindowAggExec>() {
        top_of(window, column, places).map(|top| before_sort(input, &top, shuffles))
    } else {
        origin(plan, column).map(|column| limit_ranks(input, column, places, shuffles))
    };
    limited.transpose()?.flatten().map(|input| with_children(plan, vec![input])).transpose()
}

/// The column of its input that the operator repeats, if it takes each row by itself.
fn origin(plan: &Plan, column: usize) -> Option<usize> {
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        integer_column(&projection.expr().get(column)?.expr)
    } else {
        is_exchange(plan).then_some(column)
    }
}

fn is_exchange(plan: &Plan) -> bool {
    plan.fetch().is_none() && (plan.is::<RepartitionExec>() || plan.is::<CoalescePartitionsExec>())
}

fn top_of(window: &BoundedWindowAggExec, column: usize, places: usize) -> Option<Top> {
    let schema = window.input().schema();
    let index = column.checked_sub(schema.fields().len())?;
    // Any other function of the window might read the rows that are dropped.
    let (ranking, function) = (*Ranking::all_of(window)?.get(index)?, &window.window_expr()[index]);
    let (groups, order) = (function.partition_by().to_vec(), function.order_by().to_vec());
    Some(Top { groups, order, ranking, places }).filter(|top| top.is_comparable(&schema))
}

/// `None` if the rows were in order anyway.
fn before_sort(plan: &Plan, top: &Top, shuffles: bool) -> Result<Option<Plan>> {
    let contenders = |input| Arc::new(ContendersExec::new(input, top.clone())) as Plan;
    let input = match plan.children()[..] {
        [_] if plan.fetch().is_some() => None,
        [input] if plan.is::<SortPreservingMergeExec>() => before_sort(input, top, shuffles)?,
        [input] if plan.is::<SortExec>() => Some(contenders(match input.children()[..] {
            [maps] if shuffles && is_exchange(input) => {
                with_children(input, vec![contenders(Arc::clone(maps))])?
            }
            _ => Arc::clone(input),
        })),
        _ => None,
    };
    input.map(|input| with_children(plan, vec![input])).transpose()
}

#[cfg(test)]
mod tests;
