//! Single values from text, by Hive's rules. `None` means malformed, which Hive reads as NULL.

mod number;
mod time;

pub use number::{decimal, decimal_literal, double, float, integer};
pub use time::{date, interval_day_time, interval_year_month, timestamp, timestamp_local_tz};

use crate::HiveType;

/// `true` or `false` in any case, as in a text file. CAST is more lenient.
pub fn boolean(text: &[u8]) -> Option<bool> {
    let value = text.eq_ignore_ascii_case(b"true");
    (value || text.eq_ignore_ascii_case(b"false")).then_some(value)
}

/// What a column of `ty` keeps of `text`: VARCHAR and CHAR cut it, and CHAR drops its padding.
#[inline]
pub fn string<'a>(text: &'a str, ty: &HiveType) -> &'a str {
    let cut = |length: usize| {
        let end = if text.len() > length { text.char_indices().nth(length) } else { None };
        end.map_or(text, |(end, _)| &text[..end])
    };
    match ty {
        HiveType::Varchar(length) => cut(usize::from(*length)),
        HiveType::Char(length) => cut(usize::from(*length)).trim_end_matches(' '),
        _ => text,
    }
}

/// As Java's `String.trim`, which also drops control characters.
#[inline]
pub(crate) fn trim(mut text: &[u8]) -> &[u8] {
    while let [..=b' ', rest @ ..] = text {
        text = rest;
    }
    while let [rest @ .., ..=b' '] = text {
        text = rest;
    }
    text
}

/// Whether `text` starts with a minus, and what follows its sign.
#[inline]
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

#[inline]
fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|b| !b.is_ascii_digit()).unwrap_or(text.len()))
}
