//! Casts among dates and timestamps, and between timestamps and numbers.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Decimal128Array, new_null_array};
use arrow::compute::cast as widen;
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Float64Type, Int64Type};

use super::number::{checked_integers, from_double, typed};
use crate::calendar::{self, checked_timestamp};
use crate::float::Digits;
use crate::{HiveType, Result, Zone, decimal};

pub(super) fn from_datetime(
    array: &ArrayRef,
    from: &HiveType,
    to: &HiveType,
    zone: Zone,
) -> Result<ArrayRef> {
    let nanos = || array.as_primitive::<Decimal128Type>();
    if !to.is_datetime() {
        return match from {
            HiveType::Date => Ok(new_null_array(&to.arrow(), array.len())),
            _ => to_number(nanos(), to),
        };
    }
    let wall: Decimal128Array = match from {
        HiveType::Date => array.as_primitive::<Date32Type>().unary(calendar::midnight),
        HiveType::TimestampLocalTz => nanos().unary_opt(|instant| Some(zone.to_wall(instant))),
        _ => nanos().clone(),
    };
    Ok(match to {
        HiveType::Date => Arc::new(wall.unary::<_, Date32Type>(calendar::day_of)),
        HiveType::TimestampLocalTz => typed(wall.unary_opt(|wall| Some(zone.to_instant(wall))), to),
        _ => typed(wall, to),
    })
}

/// Seconds since 1970, the timestamp being read as UTC.
fn to_number(nanos: &Decimal128Array, to: &HiveType) -> Result<ArrayRef> {
    let fractional = |nanos| {
        let (seconds, fraction) = calendar::split_seconds(nanos);
        seconds as f64 + f64::from(fraction) / 1e9
    };
    match to {
        HiveType::Boolean => Ok(Arc::new(BooleanArray::from_unary(nanos, |v| v != 0))),
        _ if to.is_integral() => {
            checked_integers(nanos, to, |v| Some(calendar::split_seconds(v).0))
        }
        _ => from_double(&nanos.unary(fractional), to),
    }
}

/// Integers count milliseconds, but numbers with a fraction count seconds.
pub(super) fn from_number(array: &ArrayRef, from: &HiveType) -> Result<ArrayRef> {
    let nanos = match *from {
        HiveType::Decimal { scale, .. } => array
            .as_primitive::<Decimal128Type>()
            .unary_opt(|seconds| truncated_nanos(seconds, -i32::from(scale))),
        HiveType::Float | HiveType::Double => {
            widen(array, &DataType::Float64)?.as_primitive::<Float64Type>().unary_opt(|seconds| {
                let digits = Digits::of_double(seconds)?;
                truncated_nanos(digits.signed(), digits.exponent)
            })
        }
        _ => widen(array, &DataType::Int64)?
            .as_primitive::<Int64Type>()
            .unary_opt(|millis| truncated_nanos(millis.into(), -3)),
    };
    Ok(typed(nanos, &HiveType::Timestamp))
}

/// The timestamp at `digits * 10^exponent` seconds.
fn truncated_nanos(digits: i128, exponent: i32) -> Option<i128> {
    let places = exponent + 9;
    checked_timestamp(match places {
        0.. => decimal::shift(digits, places)?,
        _ => digits / decimal::pow10(u8::try_from(-places).unwrap_or(u8::MAX)),
    })
}
