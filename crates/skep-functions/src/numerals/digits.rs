//! A number as decimal digits, for rounding and printing it as Java does.

use std::cmp::Ordering;
use std::iter::repeat_n;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rounding {
    HalfUp,
    HalfEven,
    /// Towards zero.
    Down,
}

/// The number `magnitude` × 10^`exponent`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Digits {
    pub negative: bool,
    pub magnitude: u128,
    pub exponent: i32,
}

impl Digits {
    pub fn exact(unscaled: i128, scale: u8) -> Self {
        Self {
            negative: unscaled < 0,
            magnitude: unscaled.unsigned_abs(),
            exponent: -i32::from(scale),
        }
    }

    /// The fewest digits that read back as `x`; `None` unless it is finite.
    pub fn shortest(x: f64) -> Option<Self> {
        let text = format!("{:e}", x.abs());
        let (mantissa, exponent) = text.split_once('e')?;
        let digits = mantissa.bytes().filter(u8::is_ascii_digit);
        Some(Self {
            negative: x.is_sign_negative(),
            magnitude: digits.clone().fold(0, |sum, digit| sum * 10 + u128::from(digit - b'0')),
            exponent: exponent.parse::<i32>().ok()? + 1 - digits.count() as i32,
        })
    }

    /// The power of ten of the first digit.
    pub fn order(self) -> i32 {
        self.magnitude.checked_ilog10().map_or(0, |order| order as i32 + self.exponent)
    }

    /// The number times 10^`places`.
    pub fn shift(self, places: i32) -> Self {
        Self { exponent: self.exponent + places, ..self }
    }

    pub fn round(self, places: i32, rounding: Rounding) -> Self {
        let Ok(dropped @ 1..) = u32::try_from(-places - self.exponent) else { return self };
        let magnitude = 10u128.checked_pow(dropped).map_or(0, |unit| {
            let kept = self.magnitude / unit;
            let up = match ((self.magnitude % unit).cmp(&(unit / 2)), rounding) {
                (_, Rounding::Down) | (Ordering::Less, _) => false,
                (Ordering::Equal, Rounding::HalfEven) => kept % 2 == 1,
                _ => true,
            };
            kept + u128::from(up)
        });
        Self { magnitude, exponent: -places, ..self }
    }

    /// The value in units of 10^-`scale`, if it is a whole number of them and fits.
    pub fn unscaled(self, scale: u8) -> Option<i128> {
        if self.magnitude == 0 {
            return Some(0);
        }
        let unit = 10i128.checked_pow(u32::try_from(self.exponent + i32::from(scale)).ok()?)?;
        let value = i128::try_from(self.magnitude).ok()?.checked_mul(unit)?;
        Some(if self.negative { -value } else { value })
    }

    pub fn to_f64(self) -> f64 {
        let size = format!("{}e{}", self.magnitude, self.exponent).parse().unwrap_or(f64::NAN);
        if self.negative { -size } else { size }
    }

    /// The digits before the point, without leading zeros, and after it, without trailing ones.
    pub fn halves(self) -> (String, String) {
        if self.magnitude == 0 {
            return Default::default();
        }
        let places = usize::try_from(-self.exponent).unwrap_or(0);
        let mut whole = format!("{:0places$}", self.magnitude);
        let fraction = whole.split_off(whole.len() - places);
        whole.extend(repeat_n('0', usize::try_from(self.exponent).unwrap_or(0)));
        (whole, fraction.trim_end_matches('0').to_owned())
    }
}

/// Writes digits with a comma before each `size` of them from the right; 0 means no commas.
pub(crate) fn write_grouped(out: &mut String, digits: &str, size: usize) {
    for (index, digit) in digits.char_indices() {
        if index > 0 && size > 0 && (digits.len() - index).is_multiple_of(size) {
            out.push(',');
        }
        out.push(digit);
    }
}
