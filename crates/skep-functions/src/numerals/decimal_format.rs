//! `format_number`, and the patterns of Java's `DecimalFormat`.

use skep_types::HiveType;

use super::digits::{Digits, Rounding, write_grouped};
use crate::call::{Call, Param};
use crate::compiled::Compiled;
use crate::row::{OrNull, Row, Value};
use crate::{Error, Result, Typed};

/// Java prints no more decimal places than this for a double.
const MAX_PLACES: usize = 340;

/// The text before and after the digits.
#[derive(Clone, Default, PartialEq)]
struct Affixes(String, String);

#[derive(Clone, Default)]
struct Pattern {
    positive: Affixes,
    /// Absent means a minus sign before the positive form.
    negative: Option<Affixes>,
    least_whole: usize,
    least_places: usize,
    most_places: usize,
    group_size: usize,
    /// Powers of ten that `%` or `‰` multiplies by.
    shift: i32,
    always_point: bool,
}

pub(super) fn format_number(mut call: Call) -> Result<Typed> {
    call.arity(2..=2)?;
    if call.ty(0).decimal_digits().is_none() {
        call.coerce(0, Param::Double)?;
    }
    let ty = call.ty(0).clone();
    if !call.ty(1).is_string() {
        call.coerce(1, Param::Int)?;
        return call.string(move |row, out| {
            let places = usize::try_from(row.int(1)?).ok().or_null()?;
            Pattern::with_places(places.min(MAX_PLACES)).write(row, &ty, out)
        });
    }
    let pattern = Compiled::new(&call, 1, Pattern::parse)?;
    call.returns(HiveType::String, move |args| {
        let mut pattern = pattern.for_batch();
        args.strings(&mut |row, out| pattern.get(row)?.write(row, &ty, out))
    })
}

impl Pattern {
    fn with_places(places: usize) -> Self {
        Self {
            least_whole: 1,
            least_places: places,
            most_places: places,
            group_size: 3,
            ..Self::default()
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let bad = |why| Error::Value(format!("the number pattern '{text}' {why}"));
        let (positive, digits, rest) = split_pattern(text);
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        if fraction.contains(['.', ',']) || fraction.contains("#0") || whole.contains("0#") {
            return Err(bad("is malformed"));
        }
        if positive.1.starts_with("E0") {
            return Err(bad("has an exponent, which is not supported"));
        }
        let has = |sign| positive.0.contains(sign) || positive.1.contains(sign);
        let mut pattern = Self {
            negative: rest.map(|rest| split_pattern(rest).0).filter(|it| *it != positive),
            least_whole: whole.matches('0').count(),
            least_places: fraction.matches('0').count().min(MAX_PLACES),
            most_places: fraction.len().min(MAX_PLACES),
            group_size: whole.rsplit_once(',').map_or(0, |(_, group)| group.len()),
            shift: if has('%') { 2 } else { 3 * i32::from(has('‰')) },
            always_point: digits.ends_with('.'),
            positive,
        };
        // Java reads "#.##" as "0.##", and ".##" as ".0#".
        if digits.contains('.') && !digits.contains('0') {
            match whole.is_empty() {
                true => pattern.least_places = pattern.most_places.min(1),
                false => pattern.least_whole = 1,
            }
        }
        Ok(pattern)
    }

    fn write(&self, row: Row, ty: &HiveType, out: &mut String) -> Value<()> {
        let (negative, digits) = match *ty {
            HiveType::Double => match row.double(0)? * 10f64.powi(self.shift) {
                x if x.is_nan() => {
                    out.push('\u{FFFD}');
                    return Ok(());
                }
                x => (x.is_sign_negative(), self.round_double(x)),
            },
            HiveType::Decimal { scale, .. } => self.round_exact(row.wide(0)?, scale),
            _ => self.round_exact(row.bigint(0)?.into(), 0),
        };
        let affixes = self.negative.as_ref().filter(|_| negative).unwrap_or(&self.positive);
        out.extend((negative && self.negative.is_none()).then_some('-'));
        out.push_str(&affixes.0);
        match digits {
            Some(digits) => self.write_digits(digits, out),
            None => out.push('∞'),
        }
        out.push_str(&affixes.1);
        Ok(())
    }

    fn round_exact(&self, unscaled: i128, scale: u8) -> (bool, Option<Digits>) {
        let digits = Digits::exact(unscaled, scale).shift(self.shift);
        (digits.negative, Some(digits.round(self.most_places as i32, Rounding::HalfEven)))
    }

    /// Java rounds the exact binary value, as Rust's formatting does, but never prints more digits
    /// than identify the double.
    fn round_double(&self, x: f64) -> Option<Digits> {
        let (digits, places) = (Digits::shortest(x)?, self.most_places);
        if -digits.exponent <= places as i32 {
            return Some(digits);
        }
        let magnitude = format!("{:.places$}", x.abs()).replace('.', "").parse().ok()?;
        Some(Digits { magnitude, exponent: -(places as i32), ..digits })
    }

    fn write_digits(&self, digits: Digits, out: &mut String) {
        let (whole, mut fraction) = digits.halves();
        fraction += &"0".repeat(self.least_places.saturating_sub(fraction.len()));
        let least_whole = self.least_whole.max(fraction.is_empty().into());
        let zeros = "0".repeat(least_whole.saturating_sub(whole.len()));
        write_grouped(out, &(zeros + &whole), self.group_size);
        if self.always_point || !fraction.is_empty() {
            out.extend([".", &fraction]);
        }
    }
}

/// The affixes and the digits of the first form in a pattern, and what follows its `;`.
fn split_pattern(text: &str) -> (Affixes, String, Option<&str>) {
    let (mut affixes, mut digits, mut quoted) = (Affixes::default(), String::new(), false);
    let mut characters = text.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        match character {
            '\'' if characters.next_if(|(_, next)| *next == '\'').is_none() => quoted = !quoted,
            ';' if !quoted => return (affixes, digits, Some(&text[at + 1..])),
            '#' | '0' | ',' | '.' if !quoted && affixes.1.is_empty() => digits.push(character),
            _ if digits.is_empty() => affixes.0.push(character),
            _ => affixes.1.push(character),
        }
    }
    (affixes, digits, None)
}
