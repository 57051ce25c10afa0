//! A partition's age, read from its values.

use chrono::{DateTime, Months, NaiveDate, TimeDelta, Utc};
use skep_api::{Retention, TableColumn};

use crate::{Error, Result};

/// From the coarsest to the finest.
const UNITS: [&str; 4] = ["yyyy", "MM", "dd", "HH"];

enum Part {
    /// An index into [`UNITS`].
    Unit(usize),
    Literal(char),
}

pub struct Expiry {
    /// Indexes of the partition columns that hold the date.
    columns: Vec<usize>,
    pub format: String,
    parts: Vec<Part>,
    cutoff: DateTime<Utc>,
}

impl Expiry {
    pub fn new(rule: &Retention, partitioned_by: &[TableColumn]) -> Result<Self> {
        if partitioned_by.is_empty() {
            return Err(Error::Invalid("spec.retention needs spec.partitionedBy".into()));
        }
        let position = |name: &String| {
            let found = partitioned_by.iter().position(|it| it.name.eq_ignore_ascii_case(name));
            found.ok_or_else(|| {
                Error::Invalid(format!("spec.retention.columns: {name} is not a partition column"))
            })
        };
        let mut columns = rule.columns.iter().map(position).collect::<Result<Vec<_>>>()?;
        columns.extend(columns.is_empty().then_some(0));
        let format = rule.format.clone().unwrap_or("yyyy-MM-dd".into());
        let parts = parts(&format).ok_or_else(|| {
            Error::Invalid(format!(
                "spec.retention.format: {format} must hold yyyy, may go on to MM, dd and HH, and \
                 can have no other letter than T"
            ))
        })?;
        Ok(Self { columns, format, parts, cutoff: Utc::now() - TimeDelta::days(rule.days.into()) })
    }

    /// Whether the partition is too old to keep, or `None` if its values name no time.
    pub fn has_passed(&self, values: &[String]) -> Option<bool> {
        let dated = self.columns.iter().map(|index| values.get(*index).map(String::as_str));
        Some(end(&self.parts, &dated.collect::<Option<Vec<_>>>()?.join("/"))? <= self.cutoff)
    }
}

fn parts(format: &str) -> Option<Vec<Part>> {
    let (mut parts, mut units, mut rest) = (Vec::new(), Vec::new(), format);
    while let Some(first) = rest.chars().next() {
        if let Some(unit) = UNITS.iter().position(|unit| rest.starts_with(unit)) {
            parts.push(Part::Unit(unit));
            units.push(unit);
            rest = &rest[UNITS[unit].len()..];
        } else if first.is_alphabetic() && first != 'T' {
            return None;
        } else {
            parts.push(Part::Literal(first));
            rest = &rest[first.len_utf8()..];
        }
    }
    units.sort_unstable();
    (!units.is_empty() && units.iter().copied().eq(0..units.len())).then_some(parts)
}

/// When the year, month, day or hour that `text` names is over.
fn end(parts: &[Part], mut text: &str) -> Option<DateTime<Utc>> {
    let (mut numbers, mut finest) = ([0, 1, 1, 0], 0);
    let is_unit = |index: usize| matches!(parts.get(index), Some(Part::Unit(_)));
    for (index, part) in parts.iter().enumerate() {
        text = match *part {
            Part::Literal(literal) => text.strip_prefix(literal)?,
            Part::Unit(unit) => {
                let width = UNITS[unit].len();
                let digits = text.bytes().take(width).take_while(u8::is_ascii_digit).count();
                // An integer column has no leading zero, which is clear only between separators.
                let alone = !is_unit(index + 1) && !is_unit(index.wrapping_sub(1));
                if digits < width && (unit == 0 || !alone) {
                    return None;
                }
                numbers[unit] = text[..digits].parse::<u32>().ok()?;
                finest = finest.max(unit);
                &text[digits..]
            }
        };
    }
    let [year, month, day, hour] = numbers;
    let date = NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| text.is_empty())?;
    let start = date.and_hms_opt(hour, 0, 0)?.and_utc();
    match finest {
        0 => start.checked_add_months(Months::new(12)),
        1 => start.checked_add_months(Months::new(1)),
        2 => start.checked_add_signed(TimeDelta::days(1)),
        _ => start.checked_add_signed(TimeDelta::hours(1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_ages_from_the_end_of_the_time_that_it_names() {
        for (format, text, expected) in [
            ("yyyy-MM-dd", "2024-02-29", Some("2024-03-01 00")),
            ("yyyyMMddHH", "2024123123", Some("2025-01-01 00")),
            ("yyyy/MM", "2024/2", Some("2024-03-01 00")),
            ("dd.MM.yyyy", "1.12.2024", Some("2024-12-02 00")),
            ("yyyy", "2024", Some("2025-01-01 00")),
            ("yyyy-MM-dd", "2023-02-29", None),
            ("yyyy-MM-dd", "2024-01-01-backup", None),
            ("yyyy-MM-dd", "24-01-01", None),
            ("yyyyMMdd", "2024011", None),
            ("yyyy-MM-dd", "__HIVE_DEFAULT_PARTITION__", None),
        ] {
            let end = end(&parts(format).unwrap(), text);
            assert_eq!(
                end.map(|end| end.format("%F %H").to_string()).as_deref(),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn a_format_that_names_no_time_is_refused() {
        for format in ["", "MM-dd", "yyyy-dd", "yyyy-mm-dd", "YYYY", "yyyy-yyyy", "%Y"] {
            assert!(parts(format).is_none(), "{format}");
        }
    }
}
