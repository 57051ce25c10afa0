//! Decimals as unscaled 128-bit integers. Rounding is always half away from zero.

use crate::float::Digits;

pub const MAX_PRECISION: u8 = 38;

const POWERS: [i128; MAX_PRECISION as usize + 1] = {
    let mut powers = [1; MAX_PRECISION as usize + 1];
    let mut i = 1;
    while i < powers.len() {
        powers[i] = powers[i - 1] * 10;
        i += 1;
    }
    powers
};

/// Ten to the power of `exponent`, which stops at 38.
#[inline]
pub fn pow10(exponent: u8) -> i128 {
    POWERS[usize::from(exponent.min(MAX_PRECISION))]
}

/// Whether `value` has at most `precision` digits.
#[inline]
pub fn fits(value: i128, precision: u8) -> bool {
    value.unsigned_abs() < pow10(precision).unsigned_abs()
}

/// How many digits `value` has; zero has one.
pub fn digit_count(value: i128) -> u8 {
    value.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1
}

/// `value / divisor`, rounded. The divisor must not be zero.
#[inline]
pub fn divide_half_up(value: i128, divisor: i128) -> i128 {
    let (a, b) = (value.unsigned_abs(), divisor.unsigned_abs());
    let (quotient, remainder) = match (u64::try_from(a), u64::try_from(b)) {
        (Ok(a), Ok(b)) => (u128::from(a / b), u128::from(a % b)),
        _ => (a / b, a % b),
    };
    let rounded = (quotient + u128::from(remainder >= b - remainder)) as i128;
    if (value < 0) == (divisor < 0) { rounded } else { rounded.wrapping_neg() }
}

/// Moves `value` from one scale to another; `None` if that overflows 128 bits.
#[inline]
pub fn rescale(value: i128, from: u8, to: u8) -> Option<i128> {
    shift(value, i32::from(to) - i32::from(from))
}

/// `value` times ten to the power of `places`, rounded.
#[inline]
pub(crate) fn shift(value: i128, places: i32) -> Option<i128> {
    match (places, POWERS.get(places.unsigned_abs() as usize)) {
        (0, _) => Some(value),
        (1.., Some(factor)) => value.checked_mul(*factor),
        (1.., None) => (value == 0).then_some(0),
        (_, Some(divisor)) => Some(divide_half_up(value, *divisor)),
        (_, None) => Some(0),
    }
}

/// The same number without zeros at the end of its fraction, and its new scale.
pub fn trim(mut value: i128, mut scale: u8) -> (i128, u8) {
    while scale > 0 && value % 10 == 0 {
        value /= 10;
        scale -= 1;
    }
    (value, scale)
}

/// The nearest double.
#[inline]
pub fn to_f64(value: i128, scale: u8) -> f64 {
    const EXACT_POWERS: [f64; 23] = {
        let mut powers = [1.0; 23];
        let mut i = 1;
        while i < powers.len() {
            powers[i] = powers[i - 1] * 10.0;
            i += 1;
        }
        powers
    };
    match EXACT_POWERS.get(usize::from(scale)) {
        // Both operands are exact, so the division rounds only once.
        Some(power) if value.unsigned_abs() < 1 << 53 => value as i64 as f64 / power,
        _ => format!("{value}e-{scale}").parse().unwrap_or(f64::NAN),
    }
}

/// The decimal that the double's text spells, so 0.1 gives exactly 0.1; `None` if it does not fit.
pub fn from_f64(value: f64, precision: u8, scale: u8) -> Option<i128> {
    from_digits(Digits::of_double(value)?, precision, scale)
}

/// As [`from_f64`], from the shorter text of a float.
pub fn from_f32(value: f32, precision: u8, scale: u8) -> Option<i128> {
    from_digits(Digits::of_float(value)?, precision, scale)
}

fn from_digits(digits: Digits, precision: u8, scale: u8) -> Option<i128> {
    shift(digits.signed(), digits.exponent + i32::from(scale)).filter(|v| fits(*v, precision))
}
