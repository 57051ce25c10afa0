//! The decimal digits that Java 8 prints for a float or a double.

/// The number `mantissa * 10^exponent`, with no zeros at the end of the mantissa.
#[derive(Clone, Copy)]
pub(crate) struct Digits {
    pub negative: bool,
    pub mantissa: u64,
    pub exponent: i32,
}

impl Digits {
    /// `None` for NaN and the infinities.
    pub fn of_double(value: f64) -> Option<Self> {
        // For the least positive values, Java's two digits are not the shortest one and a zero.
        if value.abs().to_bits() == 1 {
            return Some(Self::new(value < 0.0, 49, -325));
        }
        value.is_finite().then(|| {
            Self::of_large_integer(value, f64::MANTISSA_DIGITS)
                .unwrap_or_else(|| Self::of_text(ryu::Buffer::new().format_finite(value)))
        })
    }

    pub fn of_float(value: f32) -> Option<Self> {
        if value.abs().to_bits() == 1 {
            return Some(Self::new(value < 0.0, 14, -46));
        }
        value.is_finite().then(|| {
            Self::of_large_integer(value.into(), f32::MANTISSA_DIGITS)
                .unwrap_or_else(|| Self::of_text(ryu::Buffer::new().format_finite(value)))
        })
    }

    pub fn signed(self) -> i128 {
        if self.negative { -i128::from(self.mantissa) } else { self.mantissa.into() }
    }

    /// For a whole number that fits a long, Java does not look for the shortest digits. It rounds
    /// off those below the type's precision, so the float 2^31 prints as 2.14748365E9.
    fn of_large_integer(value: f64, significant_bits: u32) -> Option<Self> {
        let range = (1u64 << significant_bits) as f64..(1u64 << 63) as f64;
        if !range.contains(&value.abs()) {
            return None;
        }
        let whole = value.abs() as u64;
        let noise_bits = whole.ilog2().saturating_sub(significant_bits + 1);
        let dropped = (1u64 << noise_bits).ilog10();
        let unit = 10u64.pow(dropped);
        Some(Self::new(value < 0.0, (whole + unit / 2) / unit, dropped as i32))
    }

    fn of_text(text: &str) -> Self {
        let (number, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let fraction_length = number.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let digits = number.bytes().filter(u8::is_ascii_digit);
        let mantissa = digits.fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
        let exponent = exponent.parse().unwrap_or(0) - fraction_length as i32;
        Self::new(text.starts_with('-'), mantissa, exponent)
    }

    fn new(negative: bool, mut mantissa: u64, mut exponent: i32) -> Self {
        while mantissa != 0 && mantissa.is_multiple_of(10) {
            mantissa /= 10;
            exponent += 1;
        }
        Self { negative, mantissa, exponent }
    }
}
