//! Rounding. A DOUBLE is rounded as the decimal number that Java prints for it.

use skep_types::HiveType;
use skep_types::decimal::{fits, pow10};

use crate::call::Call;
use crate::call::Param::{BigInt, Double};
use crate::numerals::digits::{Digits, Rounding};
use crate::row::{OrNull, Row, Value};
use crate::{Function as F, Result, Typed};

const MAX_DIGITS: u8 = 38;

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar(
        "round",
        "round(x[, places])",
        "x rounded to decimal places, a half going away from zero.",
        |call| round(call, Rounding::HalfUp),
    ),
    F::scalar(
        "bround",
        "bround(x[, places])",
        "x rounded to decimal places, a half going to the even digit.",
        |call| round(call, Rounding::HalfEven),
    ),
    F::scalar("floor", "floor(x)", "The greatest whole number that is not above x.", |call| {
        to_whole(call, f64::floor, i128::div_euclid)
    }),
    F::scalar("ceil", "ceil(x)", "The least whole number that is not below x.", |call| {
        to_whole(call, f64::ceil, |value, unit| -(-value).div_euclid(unit))
    })
    .aliases(&["ceiling"]),
    F::scalar(
        "trunc",
        "trunc(x[, places]), trunc(date, unit)",
        "x cut to decimal places; or, as a string, the first day of the date's YEAR, QUARTER or MONTH.",
        |call| match call.ty(0).is_numeric() {
            true => round(call, Rounding::Down),
            false => crate::dates::trunc(call),
        },
    ),
];

fn places(row: Row) -> Value<i32> {
    // No double has a digit further from the point than this.
    Ok(if row.has(1) { row.bigint(1)?.clamp(-400, 400) as i32 } else { 0 })
}

fn round(mut call: Call, rounding: Rounding) -> Result<Typed> {
    call.arity(1..=2)?;
    call.coerce(1, BigInt)?;
    match call.ty(0).clone() {
        HiveType::Decimal { precision, scale } => round_decimal(call, precision, scale, rounding),
        ty if ty.is_integral() => call.integer_as(&ty, move |row| {
            let digits = Digits::exact(row.bigint(0)?.into(), 0).round(places(row)?, rounding);
            Ok(digits.unscaled(0).or_null()? as i64)
        }),
        ty => {
            call.coerce(0, Double)?;
            let ty = if ty == HiveType::Float { ty } else { HiveType::Double };
            call.double_as(&ty, move |row| Ok(round_double(row.double(0)?, places(row)?, rounding)))
        }
    }
}

fn round_decimal(call: Call, precision: u8, scale: u8, rounding: Rounding) -> Result<Typed> {
    let (whole_digits, result_scale) = match call.constant(1) {
        None if call.args.len() > 1 && rounding == Rounding::Down => (precision - scale, scale),
        None if call.args.len() > 1 => {
            return Err(call.wrong_arguments("the places to round a decimal to must be constant"));
        }
        _ => {
            let places = call.constant_integer(1).unwrap_or(0);
            let may_carry = u8::from(places < scale.into());
            (precision - scale + may_carry, places.clamp(0, MAX_DIGITS.into()) as u8)
        }
    };
    let precision = (whole_digits + result_scale).clamp(1, MAX_DIGITS);
    call.wide(HiveType::Decimal { precision, scale: result_scale }, move |row| {
        let digits = Digits::exact(row.wide(0)?, scale).round(places(row)?, rounding);
        digits.unscaled(result_scale).filter(|&value| fits(value, precision)).or_null()
    })
}

pub(crate) fn round_double(x: f64, places: i32, rounding: Rounding) -> f64 {
    // Far from a half, binary arithmetic rounds the same way, and the division is exact.
    if let (0..=15, Rounding::HalfUp | Rounding::HalfEven) = (places, rounding) {
        let unit = pow10(places as u8) as f64;
        let scaled = x * unit;
        if scaled.abs() < 1e12 && (scaled.fract().abs() - 0.5).abs() > 1e-3 {
            return scaled.round() / unit + 0.0;
        }
    }
    Digits::shortest(x).map_or(x, |digits| digits.round(places, rounding).to_f64() + 0.0)
}

fn to_whole(call: Call, double: fn(f64) -> f64, divide: fn(i128, i128) -> i128) -> Result<Typed> {
    call.arity(1..=1)?;
    match *call.ty(0) {
        HiveType::Decimal { precision, scale } => {
            let precision = (precision - scale + 1).min(MAX_DIGITS);
            let (ty, unit) = (HiveType::Decimal { precision, scale: 0 }, pow10(scale));
            call.wide(ty, move |row| Ok(divide(row.wide(0)?, unit)))
        }
        ref ty if ty.is_integral() => Ok(call.takes(&[BigInt])?.args.remove(0)),
        _ => call.takes(&[Double])?.bigint(move |row| Ok(double(row.double(0)?) as i64)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_double_rounds_as_it_is_printed() {
        assert_eq!(round_double(1.005, 2, Rounding::HalfUp), 1.01);
        assert_eq!(round_double(2.675, 2, Rounding::HalfEven), 2.68);
        assert_eq!(round_double(-0.4, 0, Rounding::HalfUp).to_bits(), 0);
        assert_eq!(round_double(1e300, -299, Rounding::HalfUp), 1e300);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn the_quick_way_agrees_with_the_exact_one(n in any::<i32>(), point in 0..9, places in 0..8) {
            let x = f64::from(n) / 10f64.powi(point);
            let exact = Digits::shortest(x).unwrap().round(places, Rounding::HalfUp).to_f64();
            prop_assert_eq!(round_double(x, places, Rounding::HalfUp), exact);
        }
    }
}
