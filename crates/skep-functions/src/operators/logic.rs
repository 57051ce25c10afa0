//! AND, OR, NOT and the IS tests.

use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};
use itertools::Itertools;
use skep_types::HiveType;

use crate::call::Call;
use crate::{Context, Result, Typed, cast};

/// A value where a truth is needed: a primitive is cast, and a nested value is true unless NULL.
pub fn condition(value: Typed, context: &Context) -> Result<Typed> {
    if value.ty.is_primitive() {
        cast(value, &HiveType::Boolean, context)
    } else {
        Ok(Typed::new(value.expr.is_not_null(), HiveType::Boolean))
    }
}

pub(super) fn chain(mut call: Call, operator: Operator) -> Result<Typed> {
    call.arity(1..=usize::MAX)?;
    let terms = std::mem::take(&mut call.args).into_iter();
    let terms = terms.map(|term| Ok(condition(term, call.context())?.expr));
    Ok(Typed::new(balanced(terms.collect::<Result<_>>()?, operator), HiveType::Boolean))
}

/// Joins `terms` with AND or OR in a tree of logarithmic depth, so a long chain needs little stack.
pub(super) fn balanced(terms: Vec<Expr>, operator: Operator) -> Expr {
    let joined = terms.into_iter().tree_reduce(|a, b| binary_expr(a, operator, b));
    joined.unwrap_or_else(|| lit(operator == Operator::And))
}

pub(super) fn test(mut call: Call, apply: fn(Expr) -> Expr) -> Result<Typed> {
    call.arity(1..=1)?;
    let value = condition(call.args.remove(0), call.context())?;
    Ok(Typed::new(apply(value.expr), HiveType::Boolean))
}

pub(super) fn null_test(mut call: Call, apply: fn(Expr) -> Expr) -> Result<Typed> {
    call.arity(1..=1)?;
    Ok(Typed::new(apply(call.args.remove(0).expr), HiveType::Boolean))
}
