//! Expressions that grow much larger than their text.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Expr;
use skep_functions::Typed;
use skep_hiveql::Span;

use crate::algebra::Slot;
use crate::error::{Error, Result};

/// How many more operators than its text suggests an expression may have.
const MAX_GROWTH: usize = 20_000;

/// The nodes of an expression's tree, with each column counted as `weight` says.
pub(crate) fn size(expr: &Expr, weight: impl Fn(&Slot) -> usize) -> usize {
    let mut nodes = 0_usize;
    let counted = expr.apply(|expr| {
        nodes = nodes.saturating_add(expr.try_as_col().map_or(1, &weight));
        Ok(TreeNodeRecursion::Continue)
    });
    counted.map_or(0, |_| nodes)
}

/// For what holds its operand more than once, and so doubles with each nesting.
pub(crate) fn within_size(value: Typed, written: Span) -> Result<Typed> {
    if size(&value.expr, |_| 1) > MAX_GROWTH + 4 * written.end.saturating_sub(written.start) {
        let nested = "BETWEEN, IN, CASE, NULLIF or macros are nested";
        return Err(Error::new(format!(
            "{nested} so that more than {MAX_GROWTH} operators repeat"
        )));
    }
    Ok(value)
}
