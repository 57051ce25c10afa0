//! Arithmetic on decimals: Hive's result types, exact results rounded half up, NULL on overflow.
//!
//! When the operands' precisions prove that the result fits, the loop has no checks. Otherwise
//! small values take a short path and the rest go through 256 bits.

use arrow::array::ArrayRef;
use arrow::datatypes::{Decimal128Type, i256};
use skep_types::HiveType;
use skep_types::decimal::{MAX_PRECISION, digit_count, divide_half_up, fits, pow10};

use super::arithmetic::Operation;
use super::elementwise::pairwise;
use crate::call::Call;
use crate::row::Args;
use crate::{Result, Typed};

/// How much of the fraction a result keeps even if whole digits are lost for it.
const LEAST_SCALE: u8 = 6;

pub(super) fn bind(mut call: Call, operation: Operation) -> Result<Typed> {
    let (left, right) = (operand(&mut call, 0)?, operand(&mut call, 1)?);
    let shape = Shape::new(operation, left, right);
    let ty = HiveType::Decimal { precision: shape.precision, scale: shape.scale };
    call.returns(ty, move |args| match operation {
        Operation::Add => shape.add::<false>(args),
        Operation::Subtract => shape.add::<true>(args),
        Operation::Multiply => shape.multiply(args),
        Operation::Divide => shape.divide(args),
        Operation::Remainder => shape.remainder(args),
    })
}

/// Makes an operand a decimal, and returns its precision and scale. An integer literal has only
/// the digits written.
fn operand(call: &mut Call, index: usize) -> Result<(u8, u8)> {
    let written = call.constant_integer(index).map(|value| (digit_count(value.into()), 0));
    let digits = written.or(call.ty(index).decimal_digits());
    let (precision, scale) = digits.ok_or_else(|| call.wrong_type(index, "an exact number"))?;
    call.cast(index, &HiveType::Decimal { precision, scale })?;
    Ok((precision, scale))
}

#[derive(Clone, Copy)]
struct Shape {
    left_scale: u8,
    right_scale: u8,
    precision: u8,
    scale: u8,
    /// The result's type did not have to be cut to 38 digits.
    always_fits: bool,
}

impl Shape {
    fn new(operation: Operation, (p1, s1): (u8, u8), (p2, s2): (u8, u8)) -> Self {
        let (whole, scale) = match operation {
            Operation::Add | Operation::Subtract => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
            Operation::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
            Operation::Divide => (p1 - s1 + s2, LEAST_SCALE.max(s1 + p2 + 1)),
            Operation::Remainder => ((p1 - s1).min(p2 - s2), s1.max(s2)),
        };
        Self {
            left_scale: s1,
            right_scale: s2,
            precision: (whole + scale).min(MAX_PRECISION),
            scale: scale.min(MAX_PRECISION.saturating_sub(whole).max(LEAST_SCALE)),
            always_fits: whole + scale <= MAX_PRECISION,
        }
    }

    /// The finer of the operands' scales, and the factors that bring each to it.
    fn aligned(self) -> (u8, i128, i128) {
        let scale = self.left_scale.max(self.right_scale);
        (scale, pow10(scale - self.left_scale), pow10(scale - self.right_scale))
    }

    fn add<const SUBTRACT: bool>(self, args: &Args) -> Result<ArrayRef> {
        let (scale, left_unit, right_unit) = self.aligned();
        let signed = |b: i128| if SUBTRACT { b.wrapping_neg() } else { b };
        if self.always_fits {
            return each(args, |a, b| {
                Some(a.wrapping_mul(left_unit).wrapping_add(signed(b).wrapping_mul(right_unit)))
            });
        }
        each(args, |a, b| {
            let short =
                || short_product(a, left_unit)?.checked_add(short_product(signed(b), right_unit)?);
            match short() {
                Some(sum) if scale == self.scale => self.checked(sum),
                _ => self.round(
                    product(a, left_unit).checked_add(product(signed(b), right_unit))?,
                    scale,
                ),
            }
        })
    }

    fn multiply(self, args: &Args) -> Result<ArrayRef> {
        if self.always_fits {
            return each(args, |a, b| Some(a.wrapping_mul(b)));
        }
        let scale = self.left_scale + self.right_scale;
        each(args, |a, b| match short_product(a, b) {
            Some(product) if scale == self.scale => Some(product),
            _ => self.round(product(a, b), scale),
        })
    }

    fn divide(self, args: &Args) -> Result<ArrayRef> {
        let unit = wide_pow10(self.scale + self.right_scale - self.left_scale);
        each(args, |a, b| self.quotient(i256::from_i128(a).checked_mul(unit)?, i256::from_i128(b)))
    }

    fn remainder(self, args: &Args) -> Result<ArrayRef> {
        let (_, left_unit, right_unit) = self.aligned();
        each(args, |a, b| match (short_product(a, left_unit), short_product(b, right_unit)) {
            (Some(a), Some(b)) => a.checked_rem(b),
            _ => product(a, left_unit).checked_rem(product(b, right_unit))?.to_i128(),
        })
    }

    /// The result for an exact value of the given scale.
    #[inline(never)]
    fn round(self, value: i256, scale: u8) -> Option<i128> {
        self.quotient(value, wide_pow10(scale - self.scale))
    }

    fn quotient(self, dividend: i256, divisor: i256) -> Option<i128> {
        if let (Some(a), Some(b)) = (dividend.to_i128(), divisor.to_i128()) {
            return if b == 0 { None } else { self.checked(divide_half_up(a, b)) };
        }
        let (a, b) = (dividend.checked_abs()?, divisor.checked_abs()?);
        let magnitude = a.checked_add(b >> 1)?.checked_div(b)?.to_i128()?;
        let is_negative = dividend.is_negative() != divisor.is_negative();
        self.checked(if is_negative { -magnitude } else { magnitude })
    }

    #[inline]
    fn checked(self, value: i128) -> Option<i128> {
        fits(value, self.precision).then_some(value)
    }
}

#[inline]
fn each(args: &Args, operation: impl Fn(i128, i128) -> Option<i128>) -> Result<ArrayRef> {
    pairwise::<Decimal128Type>(args, operation)
}

/// The product of two values of 64 bits, which never has more than 38 digits.
#[inline]
fn short_product(a: i128, b: i128) -> Option<i128> {
    Some(i128::from(i64::try_from(a).ok()?) * i128::from(i64::try_from(b).ok()?))
}

fn product(a: i128, b: i128) -> i256 {
    i256::from_i128(a).wrapping_mul(i256::from_i128(b))
}

fn wide_pow10(exponent: u8) -> i256 {
    product(pow10(exponent), pow10(exponent.saturating_sub(MAX_PRECISION)))
}

#[cfg(test)]
mod tests {
    use datafusion::common::ScalarValue;
    use num_bigint::BigInt;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::{Context, scalar};

    /// A value of any length in a type of any shape.
    fn decimals() -> impl Strategy<Value = (i128, u8, u8)> {
        (any::<i128>(), 0..=38u8, 1..=38u8, 0..=38u8).prop_map(
            |(value, digits, precision, scale)| {
                (value % pow10(digits.min(precision)), precision, scale % (precision + 1))
            },
        )
    }

    fn literal((value, precision, scale): (i128, u8, u8)) -> Typed {
        let value = ScalarValue::Decimal128(Some(value), precision, scale as i8);
        Typed::literal(value, HiveType::Decimal { precision, scale })
    }

    /// Works on whole numbers of 10^-38, with no limit on their size.
    fn expected(operator: &str, a: BigInt, b: BigInt, precision: u8, scale: u8) -> Option<i128> {
        let one = BigInt::from(pow10(38));
        let (above, below) = match operator {
            "+" => (a + b, one),
            "-" => (a - b, one),
            "*" => (a * b, &one * &one),
            _ if b == BigInt::ZERO => return None,
            "/" => (a, b),
            _ => (a % b, one),
        };
        let doubled: BigInt = above * pow10(scale) * 2 / below;
        let rounded: BigInt = &doubled / 2 + &doubled % 2;
        i128::try_from(rounded).ok().filter(|value| fits(*value, precision))
    }

    proptest! {
        #![proptest_config(Config {
            cases: 1000,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn every_path_gives_the_exact_result_rounded_once(a in decimals(), b in decimals()) {
            let exact = |(value, _, scale): (i128, u8, u8)| BigInt::from(value) * pow10(38 - scale);
            for operator in ["+", "-", "*", "/", "%"] {
                let result = scalar(operator, vec![literal(a), literal(b)], &Context::default()).unwrap();
                let (precision, scale) = result.ty.decimal_digits().unwrap();
                let value = expected(operator, exact(a), exact(b), precision, scale);
                let expected = ScalarValue::Decimal128(value, precision, scale as i8);
                prop_assert_eq!(result.constant(), Some(&expected), "{}", operator);
            }
        }
    }
}
