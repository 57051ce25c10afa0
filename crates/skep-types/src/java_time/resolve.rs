//! Making one time of the fields that a text gave.

use std::ops::RangeInclusive;

use super::{Dialect, Parsed, legacy, weekday};
use crate::Zone;
use crate::calendar::{self, NANOS_PER_DAY, NANOS_PER_SECOND};

/// The fields that count, by their letters. `E` is 1 for Monday; `n` holds any fraction.
const LETTERS: &[u8; 17] = b"yuGMdDEaHkKhmsnAN";

#[derive(Clone, Default)]
pub(super) struct Fields {
    values: [Option<i64>; LETTERS.len()],
    pub zone: Option<Zone>,
}

impl Fields {
    /// `None` if the field already has another value.
    pub fn set(&mut self, letter: u8, value: i64) -> Option<()> {
        match LETTERS.iter().position(|&it| it == letter) {
            Some(index) => (*self.values[index].get_or_insert(value) == value).then_some(()),
            None => Some(()),
        }
    }

    fn get(&self, letter: u8) -> Option<i64> {
        self.values[LETTERS.iter().position(|&it| it == letter)?]
    }

    pub fn resolve(&self, dialect: Dialect) -> Option<Parsed> {
        let days = self.date(dialect)?;
        if self.get(b'E').is_some_and(|day| day != i64::from(weekday(days)) + 1) {
            return None;
        }
        let midnight = calendar::midnight(days);
        Some(match self.time(dialect)? {
            Some(time) => {
                Parsed { wall: calendar::checked_timestamp(midnight + time)?, zone: self.zone }
            }
            // Hive falls back on reading a bare date, which has no zone.
            None => Parsed { wall: midnight, zone: None },
        })
    }

    fn year(&self, dialect: Dialect) -> Option<i32> {
        let year = match (self.get(b'u'), self.get(b'y'), self.get(b'G')) {
            (Some(year), ..) => year,
            (_, Some(0), _) if dialect != Dialect::Lenient => return None,
            (_, Some(_), None) if dialect == Dialect::Strict => return None,
            (_, Some(year), Some(0)) => 1 - year,
            (_, year, _) => year.or((dialect == Dialect::Simple).then_some(1970))?,
        };
        year.try_into().ok()
    }

    fn date(&self, dialect: Dialect) -> Option<i32> {
        let year = self.year(dialect)?;
        let small = |letter| {
            u16::try_from(self.get(letter).or((dialect == Dialect::Simple).then_some(1))?).ok()
        };
        let new_year = calendar::days_from_civil(year, 1, 1)?;
        if self.get(b'D').is_some() && self.get(b'd').is_none() {
            let days = new_year.checked_add(i32::from(small(b'D')?) - 1)?;
            return (dialect == Dialect::Lenient || calendar::civil_from_days(days).0 == year)
                .then_some(days);
        }
        let (month, day) = (u32::from(small(b'M')?), u32::from(small(b'd')?));
        match dialect {
            Dialect::Smart if day <= 31 => calendar::days_from_civil(
                year,
                month,
                day.min(calendar::days_in_month(year, month)),
            ),
            Dialect::Smart | Dialect::Strict => calendar::days_from_civil(year, month, day),
            Dialect::Lenient => {
                calendar::add_months(new_year, month as i32 - 1)?.checked_add(day as i32 - 1)
            }
            Dialect::Simple => legacy::hybrid_days(year, month, day),
        }
    }

    /// Nanoseconds after midnight; `Some(None)` if the fields fix no time, `None` if one is wrong.
    fn time(&self, dialect: Dialect) -> Option<Option<i128>> {
        let checked = |letter, range: RangeInclusive<i64>| match self.get(letter) {
            Some(value) if dialect != Dialect::Lenient && !range.contains(&value) => None,
            value => Some(value.map(i128::from)),
        };
        let (simple, smart) = (dialect == Dialect::Simple, i64::from(dialect == Dialect::Smart));
        let in_half =
            checked(b'h', 1 - smart..=12)?.map(|hour| hour % 12).or(checked(b'K', 0..=11)?);
        let half = checked(b'a', 0..=1)?.or(simple.then_some(0));
        let hour = checked(b'H', 0..=23 + smart)?
            .or(checked(b'k', 1 - smart..=24)?.map(|hour| hour % 24))
            .or(in_half.zip(half).map(|(hour, half)| half * 12 + hour));
        let (minute, second) = (checked(b'm', 0..=59)?, checked(b's', 0..=59)?);
        let nanos = checked(b'n', 0..=999_999_999)?;
        let gap = minute.is_none() && second.is_some() || second.is_none() && nanos.is_some();
        if !simple && (hour.is_none() || gap) {
            let millis = checked(b'A', 0..=86_399_999)?.map(|millis| millis * 1_000_000);
            return Some(millis.or(checked(b'N', 0..=NANOS_PER_DAY as i64 - 1)?));
        }
        let [hour, minute, second, nanos] =
            [hour, minute, second, nanos].map(Option::unwrap_or_default);
        let time = ((hour * 60 + minute) * 60 + second) * NANOS_PER_SECOND + nanos;
        (dialect == Dialect::Lenient || time <= NANOS_PER_DAY).then_some(Some(time))
    }
}
