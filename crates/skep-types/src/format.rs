//! Single values as Hive prints them, appended to a `String` or a `Vec<u8>`.

use crate::Zone;
use crate::calendar::{self, SECONDS_PER_DAY};
use crate::float::Digits;

/// Where text is appended.
pub trait Sink {
    fn put(&mut self, text: &str);
}

impl Sink for String {
    #[inline]
    fn put(&mut self, text: &str) {
        self.push_str(text);
    }
}

impl Sink for Vec<u8> {
    #[inline]
    fn put(&mut self, text: &str) {
        self.extend_from_slice(text.as_bytes());
    }
}

#[inline]
pub fn integer(out: &mut impl Sink, value: i64) {
    out.put(itoa::Buffer::new().format(value));
}

/// As Java's `Double.toString`: `0.001`, `1.0E7`, `NaN`, `-Infinity`.
pub fn double(out: &mut impl Sink, value: f64) {
    if is_plain(value) {
        out.put(ryu::Buffer::new().format_finite(value));
    } else {
        scientific(out, value, Digits::of_double(value));
    }
}

/// As Java's `Float.toString`.
pub fn float(out: &mut impl Sink, value: f32) {
    if is_plain(value.into()) {
        out.put(ryu::Buffer::new().format_finite(value));
    } else {
        scientific(out, value.into(), Digits::of_float(value));
    }
}

fn is_plain(value: f64) -> bool {
    value == 0.0 || (1e-3..1e7).contains(&value.abs())
}

fn scientific(out: &mut impl Sink, value: f64, digits: Option<Digits>) {
    sign(out, value < 0.0);
    let Some(digits) = digits else {
        return out.put(if value.is_nan() { "NaN" } else { "Infinity" });
    };
    let mut buffer = itoa::Buffer::new();
    let (first, rest) = buffer.format(digits.mantissa).split_at(1);
    out.put(first);
    out.put(".");
    out.put(if rest.is_empty() { "0" } else { rest });
    out.put("E");
    integer(out, i64::from(digits.exponent) + rest.len() as i64);
}

/// With exactly `scale` digits after the point.
pub fn decimal(out: &mut impl Sink, value: i128, scale: u8) {
    sign(out, value < 0);
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(value.unsigned_abs()) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(value.unsigned_abs()),
    };
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale.into()));
    out.put(if whole.is_empty() { "0" } else { whole });
    if scale > 0 {
        out.put(".");
        zero_padded(out, fraction, scale.into());
    }
}

/// Without zeros at the end of the fraction, as inside a nested value.
pub fn decimal_trimmed(out: &mut impl Sink, value: i128, scale: u8) {
    let (value, scale) = crate::decimal::trim(value, scale);
    decimal(out, value, scale);
}

/// `2024-02-29`.
pub fn date(out: &mut impl Sink, days: i32) {
    let (year, month, day) = calendar::civil_from_days(days);
    sign(out, year < 0);
    if year > 9999 {
        out.put("+");
    }
    padded(out, year.unsigned_abs(), 4);
    out.put("-");
    padded(out, month, 2);
    out.put("-");
    padded(out, day, 2);
}

/// `2024-02-29 12:34:56.5`, with a fraction only if it is not zero.
pub fn timestamp(out: &mut impl Sink, nanos: i128) {
    let (seconds, fraction) = calendar::split_seconds(nanos);
    date(out, calendar::day_of(nanos));
    time_of_day(out, seconds);
    if fraction > 0 {
        let (digits, width) = crate::decimal::trim(fraction.into(), 9);
        out.put(".");
        padded(out, digits as u32, width.into());
    }
}

/// `2024-02-29 12:34:56.0 Asia/Shanghai`.
pub fn timestamp_local_tz(out: &mut impl Sink, instant: i128, zone: Zone) {
    timestamp(out, zone.to_wall(instant));
    out.put(if calendar::split_seconds(instant).1 == 0 { ".0 " } else { " " });
    out.put(&zone.to_string());
}

/// `-1-6`.
pub fn interval_year_month(out: &mut impl Sink, months: i32) {
    sign(out, months < 0);
    padded(out, months.unsigned_abs() / 12, 1);
    out.put("-");
    padded(out, months.unsigned_abs() % 12, 1);
}

/// `-1 02:03:04.000000000`.
pub fn interval_day_time(out: &mut impl Sink, nanos: i128) {
    sign(out, nanos < 0);
    let (seconds, fraction) = calendar::split_seconds(nanos.saturating_abs());
    integer(out, seconds / SECONDS_PER_DAY);
    time_of_day(out, seconds);
    out.put(".");
    padded(out, fraction, 9);
}

fn time_of_day(out: &mut impl Sink, seconds: i64) {
    let seconds = seconds.rem_euclid(SECONDS_PER_DAY) as u32;
    for (separator, part) in [(" ", seconds / 3600), (":", seconds / 60 % 60), (":", seconds % 60)]
    {
        out.put(separator);
        padded(out, part, 2);
    }
}

fn sign(out: &mut impl Sink, negative: bool) {
    if negative {
        out.put("-");
    }
}

#[inline]
fn padded(out: &mut impl Sink, value: u32, width: usize) {
    zero_padded(out, itoa::Buffer::new().format(value), width);
}

#[inline]
fn zero_padded(out: &mut impl Sink, digits: &str, width: usize) {
    for _ in digits.len()..width {
        out.put("0");
    }
    out.put(digits);
}
