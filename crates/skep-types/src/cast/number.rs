//! Casts among BOOLEAN and the numeric types, with Java's narrowing.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, Decimal128Array, Float64Array, Int64Array,
    PrimitiveArray,
};
use arrow::compute::cast as widen;
use arrow::datatypes::{
    DataType, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};

use super::refused;
use crate::{HiveType, Result, decimal};

pub(super) fn convert(array: &ArrayRef, from: &HiveType, to: &HiveType) -> Result<ArrayRef> {
    match (from, to) {
        (HiveType::Decimal { precision, scale }, _) => {
            from_decimal(array.as_primitive(), *precision, *scale, to)
        }
        (HiveType::Float, &HiveType::Decimal { precision, scale }) => {
            let floats = array.as_primitive::<Float32Type>();
            Ok(typed(floats.unary_opt(|v| decimal::from_f32(v, precision, scale)), to))
        }
        (HiveType::Float | HiveType::Double, _) => {
            from_double(widen(array, &DataType::Float64)?.as_primitive(), to)
        }
        _ => from_long(widen(array, &DataType::Int64)?.as_primitive(), from, to),
    }
}

/// Gives unscaled values the precision and scale of `ty`.
pub(super) fn typed(values: Decimal128Array, ty: &HiveType) -> ArrayRef {
    Arc::new(values.with_data_type(ty.arrow()))
}

/// Integers wrap around when they narrow.
pub(super) fn from_long(values: &Int64Array, from: &HiveType, to: &HiveType) -> Result<ArrayRef> {
    Ok(match to {
        HiveType::Boolean => Arc::new(BooleanArray::from_unary(values, |v| v != 0)),
        HiveType::TinyInt => Arc::new(values.unary::<_, Int8Type>(|v| v as i8)),
        HiveType::SmallInt => Arc::new(values.unary::<_, Int16Type>(|v| v as i16)),
        HiveType::Int => Arc::new(values.unary::<_, Int32Type>(|v| v as i32)),
        HiveType::BigInt => Arc::new(values.clone()),
        HiveType::Float => Arc::new(values.unary::<_, Float32Type>(|v| v as f32)),
        HiveType::Double => Arc::new(values.unary::<_, Float64Type>(|v| v as f64)),
        HiveType::Decimal { .. } => {
            let precision = from.decimal_digits().map_or(1, |(precision, _)| precision);
            from_decimal(&values.unary(i128::from), precision, 0, to)?
        }
        _ => return Err(refused(from, to)),
    })
}

/// A double stops at the limits of INT or BIGINT; smaller integers then wrap from INT.
pub(super) fn from_double(values: &Float64Array, to: &HiveType) -> Result<ArrayRef> {
    Ok(match *to {
        HiveType::Boolean => Arc::new(BooleanArray::from_unary(values, |v| v != 0.0)),
        HiveType::TinyInt => Arc::new(values.unary::<_, Int8Type>(|v| v as i32 as i8)),
        HiveType::SmallInt => Arc::new(values.unary::<_, Int16Type>(|v| v as i32 as i16)),
        HiveType::Int => Arc::new(values.unary::<_, Int32Type>(|v| v as i32)),
        HiveType::BigInt => Arc::new(values.unary::<_, Int64Type>(|v| v as i64)),
        HiveType::Float => Arc::new(values.unary::<_, Float32Type>(|v| v as f32)),
        HiveType::Double => Arc::new(values.clone()),
        HiveType::Decimal { precision, scale } => {
            typed(values.unary_opt(|v| decimal::from_f64(v, precision, scale)), to)
        }
        _ => return Err(refused(&HiveType::Double, to)),
    })
}

/// A decimal that does not fit is NULL.
fn from_decimal(
    values: &Decimal128Array,
    precision: u8,
    scale: u8,
    to: &HiveType,
) -> Result<ArrayRef> {
    match *to {
        HiveType::Boolean => Ok(Arc::new(BooleanArray::from_unary(values, |v| v != 0))),
        HiveType::Float | HiveType::Double => {
            from_double(&values.unary(|v| decimal::to_f64(v, scale)), to)
        }
        HiveType::Decimal { precision: to_precision, scale: to_scale } => {
            Ok(typed(rescaled(values, (precision, scale), (to_precision, to_scale)), to))
        }
        _ => {
            let unit = decimal::pow10(scale);
            checked_integers(values, to, |v| i64::try_from(v / unit).ok())
        }
    }
}

fn rescaled(
    values: &Decimal128Array,
    (precision, scale): (u8, u8),
    (to_precision, to_scale): (u8, u8),
) -> Decimal128Array {
    let always_fits = to_scale >= scale && to_precision - to_scale >= precision - scale;
    if !always_fits {
        let fits = |v: &i128| decimal::fits(*v, to_precision);
        values.unary_opt(|v| decimal::rescale(v, scale, to_scale).filter(fits))
    } else if to_scale == scale {
        values.clone()
    } else {
        let factor = decimal::pow10(to_scale - scale);
        values.unary::<_, Decimal128Type>(|v| v.wrapping_mul(factor))
    }
}

/// Integers of type `to`, NULL where `whole` gives one outside its range.
pub(super) fn checked_integers<T: ArrowPrimitiveType>(
    values: &PrimitiveArray<T>,
    to: &HiveType,
    whole: impl Fn(T::Native) -> Option<i64>,
) -> Result<ArrayRef> {
    let range = to.integer_range().ok_or_else(|| refused(&HiveType::BigInt, to))?;
    let longs = values.unary_opt(|v| whole(v).filter(|whole| range.contains(whole)));
    from_long(&longs, &HiveType::BigInt, to)
}
