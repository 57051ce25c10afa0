//! CASE and the functions that choose among their arguments.

use arrow::array::{Array, ArrayRef};
use arrow::compute::kernels::{cmp, zip::zip};
use arrow::compute::{is_not_null, is_null, nullif as mask};
use datafusion::logical_expr::{Case, Expr, Operator};
use itertools::Itertools;
use skep_types::{HiveType, common_type};

use super::comparison::{comparable, compare, fit_constant, meeting_type};
use super::condition;
use crate::call::Call;
use crate::{Error, Result, Typed, cast};

/// The arguments are a test and a result for each WHEN, then the result of ELSE if there is one.
pub(super) fn when(mut call: Call) -> Result<Typed> {
    call.arity(2..=usize::MAX)?;
    let (tests, results) = branches(&mut call);
    let tests = tests.into_iter().map(|test| Ok(condition(test, call.context())?.expr));
    choose(&call, None, tests.collect::<Result<_>>()?, results)
}

pub(super) fn if_else(call: Call) -> Result<Typed> {
    call.arity(3..=3)?;
    when(call)
}

/// As [`when`], after the operand.
pub(super) fn case(mut call: Call) -> Result<Typed> {
    call.arity(3..=usize::MAX)?;
    let operand = call.args.remove(0);
    let (values, results) = branches(&mut call);
    let context = call.context();
    let values: Vec<_> =
        values.into_iter().map(|value| fit_constant(value, &operand, context)).try_collect()?;
    let types: Vec<_> = values.iter().map(|v| meeting_type(&operand.ty, &v.ty)).try_collect()?;
    if !types.iter().all_equal() && !operand.expr.is_volatile() {
        let equals = |value| compare(operand.clone(), Operator::Eq, value, context);
        return choose(&call, None, values.into_iter().map(equals).try_collect()?, results);
    }
    let ty = types.iter().try_fold(operand.ty.clone(), |a, b| meeting_type(&a, b))?;
    let values = values.into_iter().map(|value| comparable(value, &ty, context)).try_collect()?;
    choose(&call, Some(comparable(operand, &ty, context)?), values, results)
}

/// Splits the arguments into what follows each WHEN, and the results.
fn branches(call: &mut Call) -> (Vec<Typed>, Vec<Typed>) {
    let mut pairs = std::mem::take(&mut call.args).into_iter().tuples();
    let (tests, mut results): (Vec<_>, Vec<_>) = pairs.by_ref().unzip();
    results.extend(pairs.into_buffer());
    (tests, results)
}

fn choose(
    call: &Call,
    operand: Option<Expr>,
    tests: Vec<Expr>,
    results: Vec<Typed>,
) -> Result<Typed> {
    let ty = result_type(call, &results)?;
    let convert = |result| Ok::<_, Error>(Box::new(cast(result, &ty, call.context())?.expr));
    let mut results: Vec<_> = results.into_iter().map(convert).try_collect()?;
    let otherwise = if results.len() > tests.len() { results.pop() } else { None };
    let branches = tests.into_iter().map(Box::new).zip(results).collect();
    Ok(Typed::new(Expr::Case(Case::new(operand.map(Box::new), branches, otherwise)), ty))
}

fn result_type(call: &Call, results: &[Typed]) -> Result<HiveType> {
    results.iter().try_fold(HiveType::Void, |ty, result| {
        common_type(&ty, &result.ty).ok_or_else(|| Error::ArgumentType {
            argument: 0,
            message: format!(
                "the results of {} have no common type: {ty} and {}",
                call.name(),
                result.ty
            ),
        })
    })
}

pub(super) fn nullif(mut call: Call) -> Result<Typed> {
    call.arity(2..=2)?;
    let (other, value) = (call.args.remove(1), call.args.remove(0));
    let equal = compare(value.clone(), Operator::Eq, other, call.context())?;
    choose(&call, None, vec![equal], vec![Typed::null(value.ty.clone())?, value])
}

/// A kernel, because the equivalent CASE holds each argument twice and so doubles with each nesting.
pub(super) fn coalesce(mut call: Call) -> Result<Typed> {
    call.arity(1..=usize::MAX)?;
    let ty = result_type(&call, &call.args)?;
    (0..call.args.len()).try_for_each(|index| call.cast(index, &ty))?;
    call.returns(ty, |args| {
        args[1..].iter().try_fold(args.array(0)?, |found, next| {
            Ok(match found.null_count() {
                0 => found,
                _ => zip(&is_not_null(&found)?, &found, next)?,
            })
        })
    })
}

/// GREATEST or LEAST.
pub(super) fn extreme(mut call: Call, greatest: bool) -> Result<Typed> {
    call.arity(2..=usize::MAX)?;
    if let Some(nested) = call.args.iter().position(|arg| !arg.ty.is_primitive()) {
        return Err(call.wrong_type(nested, "of a primitive type"));
    }
    let ty = call.args.iter().try_fold(call.ty(0).clone(), |ty, arg| meeting_type(&ty, &arg.ty))?;
    (0..call.args.len()).try_for_each(|index| call.cast(index, &ty))?;
    let beats = if greatest { cmp::gt } else { cmp::lt };
    call.returns(ty, move |args| {
        args[1..].iter().try_fold(args.array(0)?, |best: ArrayRef, next| {
            let wins = beats(next, &best)?;
            Ok(mask(&zip(&wins, next, &best)?, &is_null(&wins)?)?)
        })
    })
}
