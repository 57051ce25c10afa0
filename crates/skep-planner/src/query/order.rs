//! ORDER BY, SORT BY, DISTRIBUTE BY and LIMIT.
//!
//! SORT BY promises an order within each reducer, and Hive prints the reducers one after another.
//! So it is an order by reducer, then by the keys. With one reducer it is ORDER BY.

use datafusion::logical_expr::{Expr, SortExpr, WindowFrameUnits, WindowFunctionDefinition};
use itertools::Itertools;
use skep_functions::Typed;
use skep_hiveql::ast::{self, ExprKind, Literal};

use super::{Arrangement, Columns};
use crate::algebra::{Node, column};
use crate::bind::Binder;
use crate::error::{Error, Result, code};
use crate::scope::{Env, Field, Relation};

/// The order that the query asks for, if it asks for any. `written` has the expression of each of
/// the `outputs` for which a key may repeat that expression.
pub(super) fn bind(
    binder: &mut Binder,
    query: &ast::Query,
    outputs: &[Field],
    written: &[Option<&ast::Expr>],
) -> Result<Option<Vec<SortExpr>>> {
    if query.order_by.is_empty() && query.sort_by.is_empty() && query.distribute_by.is_empty() {
        return Ok(None);
    }
    let env = binder.env;
    let key = |binder: &mut Binder, expr: &ast::Expr| -> Result<Typed> {
        if let Some(position) = position(env, expr, "hive.orderby.position.alias") {
            let message = format!(
                "ORDER BY position {position} is not among the {} selected columns",
                outputs.len()
            );
            let output = position.checked_sub(1).and_then(|index| outputs.get(index));
            return output
                .map(Field::value)
                .ok_or_else(|| Error::coded(code::ORDER_BY_POSITION, message).at(expr.span));
        }
        match written.iter().zip(outputs).find(|(item, _)| **item == Some(expr)) {
            Some((_, output)) if !matches!(expr.kind, ExprKind::Name(_)) => Ok(output.value()),
            _ => binder.bind(expr),
        }
    };
    let mut order = Vec::new();
    let distribution: Vec<_> =
        query.distribute_by.iter().map(|expr| key(binder, expr)).try_collect()?;
    env.statement.arrangements.borrow_mut().push(Arrangement {
        columns: outputs.iter().map(|output| output.slot.clone()).collect(),
        keys: distribution.iter().map(|key| key.expr.clone()).collect(),
    });
    if let Some(reducers @ 2..) = env.settings().reducers().filter(|_| !distribution.is_empty()) {
        order.push(SortExpr::new(
            bucket(env, "hash", distribution, reducers as u32)?.expr,
            true,
            true,
        ));
    }
    for written in query.order_by.iter().chain(&query.sort_by) {
        let value = key(binder, &written.expr)?;
        if value.constant().is_none() {
            order.push(binder.sort_key(value.expr, written));
        }
    }
    Ok(Some(order))
}

/// Gives a window that has no ORDER BY the order of its subquery, where that decides the value.
/// Scripts number rows so, with `DISTRIBUTE BY key SORT BY key, time`.
pub(super) fn inherit(mut call: Expr, row_order: &[SortExpr]) -> Expr {
    let Expr::WindowFunction(window) = &mut call else { return call };
    let frame = &window.params.window_frame;
    let follows_order = match &window.fun {
        // For these, rows with no ORDER BY all tie.
        WindowFunctionDefinition::WindowUDF(it) => {
            !matches!(it.name(), "rank" | "dense_rank" | "percent_rank" | "cume_dist")
        }
        WindowFunctionDefinition::AggregateUDF(it) => {
            matches!(it.name().split('#').next(), Some("collect_list" | "collect_set"))
                || !(frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded())
        }
    };
    if follows_order && frame.units == WindowFrameUnits::Rows && window.params.order_by.is_empty() {
        window.params.order_by = row_order.to_vec();
    }
    call
}

/// The number, if `expr` is one and `setting` makes it a position in the select list.
pub(super) fn position(env: Env, expr: &ast::Expr, setting: &str) -> Option<usize> {
    let enabled =
        env.settings().flag(setting) || env.settings().flag("hive.groupby.orderby.position.alias");
    match expr.kind {
        ExprKind::Literal(Literal::Int(position)) if enabled => usize::try_from(position).ok(),
        _ => None,
    }
}

/// Hive's bucket, from 0, for these values under the function `hash`.
pub(super) fn bucket(env: Env, hash: &str, values: Vec<Typed>, buckets: u32) -> Result<Typed> {
    let positive = env.call("&", vec![env.call(hash, values)?, Typed::int(i32::MAX)])?;
    env.call("%", vec![positive, Typed::int(i32::try_from(buckets).unwrap_or(i32::MAX))])
}

pub(super) fn limit(
    env: Env,
    Relation { node, fields, order }: Relation,
    limit: Option<ast::Limit>,
) -> Relation {
    // A key such as rand() must keep its value wherever the order is used.
    let mut columns = Columns::new(env);
    let keys = order
        .into_iter()
        .map(|key| key.with_expr(column(&columns.slot("order", key.expr.clone()))));
    let order: Vec<_> = keys.unique_by(|key| key.expr.clone()).collect();
    let mut node = columns.add_to(node);
    if let Some(ast::Limit { count, offset }) = limit {
        // DataFusion adds the two.
        let rows = |count: u64| count.min(i64::MAX as u64 / 2) as usize;
        node = Node::Limit {
            input: Box::new(node),
            order: order.clone(),
            skip: rows(offset),
            fetch: rows(count),
        };
    }
    Relation { node, fields, order }
}
