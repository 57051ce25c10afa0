//! Comparisons, IN and BETWEEN.
//!
//! DataFusion already compares as Hive does: NaN equals itself and exceeds all else, and -0.0
//! equals 0.0. What is left to decide is the type in which the operands meet.

use std::sync::Arc;

use arrow::array::{Array, AsArray, ListArray, UInt32Array, make_comparator};
use arrow::compute::kernels::{boolean::and_kleene, cmp::lt_eq};
use arrow::compute::{SortOptions, take};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};
use indexmap::IndexMap;
use skep_types::{HiveType, comparison_type, decimal, parse};

use super::cast::convert;
use super::logic::balanced;
use crate::call::Call;
use crate::{Context, Error, Result, Typed, cast, scalar};

pub(super) fn bind(mut call: Call, operator: Operator) -> Result<Typed> {
    call.arity(2..=2)?;
    let (right, left) = (call.args.remove(1), call.args.remove(0));
    Ok(Typed::new(compare(left, operator, right, call.context())?, HiveType::Boolean))
}

pub(super) fn compare(a: Typed, operator: Operator, b: Typed, context: &Context) -> Result<Expr> {
    let b = fit_constant(b, &a, context)?;
    let a = fit_constant(a, &b, context)?;
    let ty = meeting_type(&a.ty, &b.ty)?;
    Ok(binary_expr(comparable(a, &ty, context)?, operator, comparable(b, &ty, context)?))
}

/// Primitives with no closer type in common meet as STRING if both convert to it, or as DOUBLE.
pub(super) fn meeting_type(a: &HiveType, b: &HiveType) -> Result<HiveType> {
    let both_cast_to =
        |to: HiveType| (skep_types::can_cast(a, &to) && skep_types::can_cast(b, &to)).then_some(to);
    match comparison_type(a, b) {
        Some(HiveType::Void) => Some(HiveType::Boolean),
        Some(ty) => Some(ty),
        None if [a, b].iter().all(|ty| ty.converts_to(&HiveType::String)) => Some(HiveType::String),
        None => both_cast_to(HiveType::Double).or_else(|| both_cast_to(HiveType::Binary)),
    }
    .ok_or_else(|| Error::ArgumentType {
        argument: 1,
        message: format!("{a} cannot be compared with {b}"),
    })
}

/// `value` as a `ty` that DataFusion compares as Hive would.
pub(super) fn comparable(value: Typed, ty: &HiveType, context: &Context) -> Result<Expr> {
    let value = convert(value, ty, context)?;
    match ty {
        HiveType::Map(..) => Ok(scalar("sorted_entries", vec![value], context)?.expr),
        _ => Ok(value.expr),
    }
}

/// Reads a constant in the type of what it is compared with, if that loses nothing. Hive does so
/// too, and it leaves a column bare, so that its statistics can prune.
pub(super) fn fit_constant(value: Typed, other: &Typed, context: &Context) -> Result<Typed> {
    let Some(constant) = value.constant() else { return Ok(value) };
    if let (HiveType::Char(_), HiveType::String) = (&other.ty, &value.ty)
        && let Some(Some(text)) = constant.try_as_str()
    {
        return Ok(Typed::string(text.trim_end_matches(' ')));
    }
    let is_number = value.ty.is_numeric() || value.ty.is_string();
    match other.ty {
        _ if other.constant().is_some() || value.ty == other.ty => Ok(value),
        HiveType::Float if is_number => cast(value, &other.ty, context),
        HiveType::Date if value.ty == HiveType::Timestamp => narrowed(value, &other.ty, context),
        HiveType::Decimal { .. } if is_number => match as_decimal(&value, context)? {
            Some(exact) => narrowed(exact, &other.ty, context),
            None => Ok(value),
        },
        _ if other.ty.is_integral() && is_number => {
            let exact = as_decimal(&value, context)?.map(|v| narrowed(v, &other.ty, context));
            Ok(exact.transpose()?.filter(|v| v.ty == other.ty).unwrap_or(value))
        }
        _ => Ok(value),
    }
}

/// The decimal that a constant's text spells.
fn as_decimal(constant: &Typed, context: &Context) -> Result<Option<Typed>> {
    let text = cast(constant.clone(), &HiveType::String, context)?;
    let text = text.constant().and_then(ScalarValue::try_as_str).flatten().unwrap_or_default();
    let literal = parse::decimal_literal(text.as_bytes());
    // A double can be too small for any decimal.
    let is_same = |(value, _, scale): &(i128, u8, u8)| {
        parse::double(text.as_bytes()) == Some(decimal::to_f64(*value, *scale))
    };
    Ok(literal.filter(is_same).map(|(value, precision, scale)| {
        let value = ScalarValue::Decimal128(Some(value), precision, scale as i8);
        Typed::literal(value, HiveType::Decimal { precision, scale })
    }))
}

/// The constant as a `ty` if it survives the way there and back, otherwise unchanged.
fn narrowed(constant: Typed, ty: &HiveType, context: &Context) -> Result<Typed> {
    let narrow = cast(constant.clone(), ty, context)?;
    Ok(if cast(narrow.clone(), &constant.ty, context)? == constant { narrow } else { constant })
}

/// Each item meets the value in its own type, as with `=`, so there is one list for each type.
pub(super) fn in_list(mut call: Call) -> Result<Typed> {
    call.arity(2..=usize::MAX)?;
    let items = call.args.split_off(1);
    let (value, context) = (&call.args[0], call.context());
    let mut lists = IndexMap::<HiveType, Vec<Expr>>::new();
    for item in items {
        let item = fit_constant(item, value, context)?;
        let ty = meeting_type(&value.ty, &item.ty)?;
        let ty = if ty.is_string() { HiveType::String } else { ty };
        let item = comparable(item, &ty, context)?;
        lists.entry(ty).or_default().extend(other_zero(&item).into_iter().chain([item]));
    }
    let tests = lists
        .into_iter()
        .map(|(ty, list)| Ok(comparable(value.clone(), &ty, context)?.in_list(list, false)));
    Ok(Typed::new(balanced(tests.collect::<Result<_>>()?, Operator::Or), HiveType::Boolean))
}

/// Unlike `=`, DataFusion's IN tells 0.0 from -0.0.
fn other_zero(item: &Expr) -> Option<Expr> {
    match item.as_literal()? {
        ScalarValue::Float32(Some(zero)) if *zero == 0.0 => Some(lit(-zero)),
        ScalarValue::Float64(Some(zero)) if *zero == 0.0 => Some(lit(-zero)),
        _ => None,
    }
}

pub(super) fn between(mut call: Call) -> Result<Typed> {
    call.arity(3..=3)?;
    let (high, low, value) = (call.args.remove(2), call.args.remove(1), call.args.remove(0));
    let context = call.context();
    if value.expr.is_volatile() {
        return scalar("between_once", vec![value, low, high], context);
    }
    let above = compare(value.clone(), Operator::GtEq, low, context)?;
    let below = compare(value, Operator::LtEq, high, context)?;
    Ok(Typed::new(above.and(below), HiveType::Boolean))
}

pub(super) fn between_once(mut call: Call) -> Result<Typed> {
    call.arity(3..=3)?;
    let ty = meeting_type(&meeting_type(call.ty(0), call.ty(1))?, call.ty(2))?;
    (0..3).try_for_each(|index| call.cast(index, &ty))?;
    call.returns(HiveType::Boolean, |args| {
        let value = args.array(0)?;
        Ok(Arc::new(and_kleene(&lt_eq(&args[1], &value)?, &lt_eq(&value, &args[2])?)?))
    })
}

/// Two maps are equal whatever the order of their entries.
pub(super) fn sorted_entries(call: Call) -> Result<Typed> {
    call.arity(1..=1)?;
    let ty @ HiveType::Map(..) = call.ty(0).clone() else {
        return Err(call.wrong_type(0, "a map"));
    };
    call.returns(ty, |args| {
        let (field, offsets, entries, nulls) = args.array(0)?.as_list::<i32>().clone().into_parts();
        let keys = entries.as_struct().column(0);
        let compare = make_comparator(keys, keys, SortOptions::default())?;
        let mut order: Vec<u32> = (0..entries.len() as u32).collect();
        for map in offsets.windows(2) {
            order[map[0] as usize..map[1] as usize]
                .sort_by(|a, b| compare(*a as usize, *b as usize));
        }
        let entries = take(&entries, &UInt32Array::from(order), None)?;
        Ok(Arc::new(ListArray::try_new(field, offsets, entries, nulls)?))
    })
}

#[cfg(test)]
mod tests {
    use datafusion::logical_expr::col;

    use super::*;

    #[test]
    fn a_column_compared_with_a_constant_that_fits_it_stays_bare_for_pruning() {
        for (ty, constant, expected) in [
            ("date", Typed::string("1970-01-03"), ScalarValue::Date32(Some(2))),
            ("tinyint", Typed::int(5), 5i8.into()),
            ("bigint", Typed::string("5"), 5i64.into()),
            ("decimal(4,2)", Typed::int(24), ScalarValue::Decimal128(Some(2400), 4, 2)),
            ("char(3)", Typed::string("a "), ScalarValue::Utf8View(Some("a".into()))),
        ] {
            let column = Typed::new(col("c"), ty.parse().unwrap());
            let bound = scalar("<", vec![column, constant], &Context::default()).unwrap();
            assert_eq!(bound.expr, col("c").lt(lit(expected)), "{ty}");
        }
    }
}
