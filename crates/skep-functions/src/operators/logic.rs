//! AND, OR, NOT and the IS tests.

use std::collections::HashSet;

use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};
use itertools::Itertools;
use skep_types::HiveType;

use crate::call::{Call, Param};
use crate::{Context, Result, Typed, cast, scalar};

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
    let (mut terms, mut listed) = (Vec::new(), HashSet::new());
    for term in std::mem::take(&mut call.args) {
        let mut term = condition(term, call.context())?;
        if listed_value(&term.expr, operator).is_some_and(|value| !listed.insert(value.clone())) {
            term = scalar("as_written", vec![term], call.context())?;
        }
        terms.push(term.expr);
    }
    Ok(Typed::new(balanced(terms, operator), HiveType::Boolean))
}

/// The value in an IN that DataFusion would intersect with another list for the same value. When
/// nothing is left of the two, it forgets that the value may be NULL.
fn listed_value(term: &Expr, operator: Operator) -> Option<&Expr> {
    match (term, operator) {
        (Expr::InList(list), Operator::And) => Some(&list.expr),
        (Expr::Not(inner), _) => listed_value(inner, Operator::And),
        _ => None,
    }
}

pub(super) fn as_written(call: Call) -> Result<Typed> {
    call.takes(&[Param::Boolean])?.returns(HiveType::Boolean, |args| args.array(0))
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
