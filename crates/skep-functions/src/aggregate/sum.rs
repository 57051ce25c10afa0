//! SUM and AVG.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, Decimal128Array, PrimitiveArray,
};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type};
use datafusion::functions_aggregate::sum::sum_udaf;
use skep_types::decimal::{MAX_PRECISION, fits};
use skep_types::{HiveType, parse};

use super::basic::count_of_args;
use super::bytes::Reader;
use super::fold::Fold;
use crate::call::{Call, Param};
use crate::operators::convert;
use crate::row::Args;
use crate::{Result, Typed, cast, scalar};

/// The whole digits that a sum has beyond its terms'.
const SUM_DIGITS: u8 = 10;
/// The fractional digits that a mean has beyond its terms'.
const MEAN_DIGITS: u8 = 4;

pub(super) fn sum(call: Call) -> Result<Typed> {
    sum_of_arg(&mut summable(call)?)
}

pub(super) fn sum_or_zero(call: Call) -> Result<Typed> {
    let mut call = summable(call)?;
    let total = sum_of_arg(&mut call)?;
    let zero = cast(Typed::int(0), &total.ty, call.context())?;
    scalar("coalesce", vec![total, zero], call.context())
}

fn summable(call: Call) -> Result<Call> {
    let mut call = call.plain_aggregate()?;
    call.arity(1..=1)?;
    if call.ty(0).is_string() {
        // Hive's sum of nothing but malformed numbers is 0, not NULL.
        let number = |args: &Args| {
            args.primitives::<Float64Type>(&mut |row| {
                Ok(parse::double(row.bytes(0)?).unwrap_or(0.0))
            })
        };
        call.args = vec![call.kernel("summand", call.exprs(), HiveType::Double, Box::new(number))];
    }
    Ok(call)
}

/// Makes an argument a DOUBLE. A timestamp counts as its seconds.
pub(super) fn as_double(call: &mut Call, index: usize) -> Result<()> {
    match call.ty(index) {
        HiveType::Timestamp => {
            let time = call.args[index].clone();
            call.args[index] = convert(time, &HiveType::Double, call.context())?;
            Ok(())
        }
        _ => call.coerce(index, Param::Double),
    }
}

fn sum_of_arg(call: &mut Call) -> Result<Typed> {
    let distinct = call.modifiers().distinct;
    let native = |call: &Call, ty| Ok(call.native(sum_udaf(), ty));
    match *call.ty(0) {
        HiveType::Decimal { precision, scale } => {
            let ty =
                HiveType::Decimal { precision: MAX_PRECISION.min(precision + SUM_DIGITS), scale };
            // With all the extra digits, overflow would take ten billion of the largest values.
            if precision + SUM_DIGITS <= MAX_PRECISION && !distinct {
                return native(call, ty);
            }
            call.fold("total", ty.clone(), DecimalSum(ty))
        }
        ref ty if ty.is_integral() => {
            call.cast(0, &HiveType::BigInt)?;
            if !distinct {
                return native(call, HiveType::BigInt);
            }
            call.fold(
                "total",
                HiveType::BigInt,
                Sum::<Int64Type>(i64::to_le_bytes, i64::from_le_bytes),
            )
        }
        _ => {
            as_double(call, 0)?;
            // DataFusion slides a frame by subtracting, which is not exact for doubles.
            if !distinct && call.over.is_none() {
                return native(call, HiveType::Double);
            }
            call.fold(
                "total",
                HiveType::Double,
                Sum::<Float64Type>(f64::to_le_bytes, f64::from_le_bytes),
            )
        }
    }
}

/// The sum divided by the count, which is also how Hive's optimizer computes it.
pub(super) fn avg(call: Call) -> Result<Typed> {
    let mut call = call.plain_aggregate()?;
    call.arity(1..=1)?;
    let ty = match *call.ty(0) {
        HiveType::Decimal { precision, scale } => {
            let extra = MEAN_DIGITS.min(MAX_PRECISION - precision);
            HiveType::Decimal { precision: precision + extra, scale: scale + extra }
        }
        HiveType::TinyInt | HiveType::SmallInt | HiveType::Int => HiveType::Double,
        _ => as_double(&mut call, 0).map(|()| HiveType::Double)?,
    };
    let count = count_of_args(&call)?;
    let mut total = sum_of_arg(&mut call)?;
    let context = call.context();
    if ty == HiveType::Double {
        total = cast(total, &ty, context)?;
    }
    cast(scalar("/", vec![total, count], context)?, &ty, context)
}

/// The sum of BIGINT or DOUBLE, given the ways to its bytes and back.
struct Sum<T: ArrowPrimitiveType>(fn(T::Native) -> [u8; 8], fn([u8; 8]) -> T::Native);

impl<T: ArrowPrimitiveType> Sum<T> {
    fn include(total: &mut Option<T::Native>, term: T::Native) {
        *total = Some(total.unwrap_or_default().add_wrapping(term));
    }
}

impl<T: ArrowPrimitiveType> Fold for Sum<T> {
    type State = Option<T::Native>;
    type Input = ScalarBuffer<T::Native>;

    fn prepare(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        Ok(args[0].as_primitive::<T>().values().clone())
    }

    fn add(&self, total: &mut Self::State, terms: &Self::Input, row: usize) {
        Self::include(total, terms[row]);
    }

    fn save(&self, total: &Self::State, out: &mut Vec<u8>) {
        out.extend(total.map(self.0).into_iter().flatten());
    }

    fn merge(&self, total: &mut Self::State, saved: &mut Reader) -> Result<()> {
        if saved.has_more() {
            Self::include(total, self.1(saved.array()?));
        }
        Ok(())
    }

    fn finish(&self, totals: &[Self::State]) -> Result<ArrayRef> {
        Ok(Arc::new(totals.iter().copied().collect::<PrimitiveArray<T>>()))
    }
}

/// A sum that is NULL if it does not fit its type. Only the final total is judged, so the order
/// of the rows does not matter.
struct DecimalSum(HiveType);

#[derive(Clone, Default)]
struct WideTotal {
    wrapped: i128,
    /// How often it wrapped upwards, less downwards.
    wraps: i64,
    has_terms: bool,
}

impl WideTotal {
    #[inline]
    fn include(&mut self, term: i128) {
        let (wrapped, wraps) = self.wrapped.overflowing_add(term);
        if wraps {
            self.wraps += term.signum() as i64;
        }
        self.wrapped = wrapped;
        self.has_terms = true;
    }
}

impl Fold for DecimalSum {
    type State = WideTotal;
    type Input = ScalarBuffer<i128>;

    fn prepare(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        Ok(args[0].as_primitive::<Decimal128Type>().values().clone())
    }

    #[inline]
    fn add(&self, total: &mut WideTotal, terms: &Self::Input, row: usize) {
        total.include(terms[row]);
    }

    fn save(&self, total: &WideTotal, out: &mut Vec<u8>) {
        if total.has_terms {
            out.extend(total.wrapped.to_le_bytes());
            out.extend(total.wraps.to_le_bytes());
        }
    }

    fn merge(&self, total: &mut WideTotal, saved: &mut Reader) -> Result<()> {
        if saved.has_more() {
            total.include(i128::from_le_bytes(saved.array()?));
            total.wraps += saved.long()?;
        }
        Ok(())
    }

    fn finish(&self, totals: &[WideTotal]) -> Result<ArrayRef> {
        let precision = self.0.decimal_digits().map_or(MAX_PRECISION, |(precision, _)| precision);
        let value = |total: &WideTotal| {
            let is_known = total.has_terms && total.wraps == 0 && fits(total.wrapped, precision);
            is_known.then_some(total.wrapped)
        };
        let values: Decimal128Array = totals.iter().map(value).collect();
        Ok(Arc::new(values.with_data_type(self.0.arrow())))
    }
}
