//! Writing a timestamp by a template.

use std::fmt::Write;

use chrono::{Datelike, NaiveDateTime, Timelike};
use skep_types::calendar;
use skep_types::java_time::{MONTHS, WEEKDAYS};

use super::{Field, Template, Token};

impl Template {
    pub(super) fn write(&self, time: i128, out: &mut String) -> Option<()> {
        let time = calendar::to_naive(time)?;
        for token in &self.tokens {
            match *token {
                Token::Separators(ref text) | Token::Text(ref text) => out.push_str(text),
                Token::Field { field, width, ref spelling, padded } => {
                    let least = if padded { width } else { 0 };
                    match (name(field, width, time), field) {
                        (Some(name), _) => write!(out, "{:least$}", in_case_of(spelling, name)),
                        (_, Field::Fraction) => write!(out, "{}", fraction(time, width)),
                        _ => {
                            write!(out, "{:0least$}", number(field, time) % 10u32.pow(width as u32))
                        }
                    }
                    .ok()?;
                }
            }
        }
        Some(())
    }
}

fn name(field: Field, width: usize, time: NaiveDateTime) -> Option<&'static str> {
    let full = match field {
        Field::MonthName => MONTHS[time.month0() as usize],
        Field::DayName => WEEKDAYS[time.weekday().num_days_from_monday() as usize],
        Field::Meridiem => {
            [["AM", "PM"], ["A.M.", "P.M."]][width / 4][usize::from(time.hour12().0)]
        }
        _ => return None,
    };
    Some(&full[..width.min(full.len())])
}

/// `MON` gives `JUL`, `Mon` gives `Jul` and `mon` gives `jul`.
fn in_case_of(spelling: &str, name: &str) -> String {
    match spelling.as_bytes() {
        [first, ..] if first.is_ascii_lowercase() => name.to_lowercase(),
        [_, second, ..] if second.is_ascii_lowercase() => name.to_owned(),
        _ => name.to_uppercase(),
    }
}

fn fraction(time: NaiveDateTime, width: usize) -> String {
    let mut digits = format!("{:09}", time.nanosecond());
    digits.truncate(if width > 0 { width } else { digits.trim_end_matches('0').len().max(1) });
    digits
}

fn number(field: Field, time: NaiveDateTime) -> u32 {
    match field {
        Field::Year | Field::RoundedYear => time.year().unsigned_abs(),
        Field::IsoYear => time.iso_week().year().unsigned_abs(),
        Field::Quarter => time.month().div_ceil(3),
        Field::Month | Field::MonthName => time.month(),
        Field::WeekOfYear => time.ordinal().div_ceil(7),
        Field::WeekOfMonth => time.day().div_ceil(7),
        Field::IsoWeek => time.iso_week().week(),
        Field::DayOfYear => time.ordinal(),
        Field::DayOfMonth => time.day(),
        Field::DayOfWeek => time.weekday().number_from_sunday(),
        Field::IsoDayOfWeek | Field::DayName => time.weekday().number_from_monday(),
        Field::Meridiem => time.hour() / 12,
        Field::Hour12 => time.hour12().1,
        Field::Hour24 => time.hour(),
        Field::Minute => time.minute(),
        Field::Second => time.second(),
        Field::SecondOfDay => time.num_seconds_from_midnight(),
        Field::Fraction => time.nanosecond(),
    }
}
