//! Reading a timestamp by a template.

use chrono::{NaiveDate, NaiveTime, Timelike, Weekday};
use skep_types::calendar;
use skep_types::java_time::{MONTHS, WEEKDAYS};

use super::{Field, SEPARATORS, Template, Token, take, take_while};

/// The fields that a text has given, under their plainest kind.
struct Found(Vec<(Field, u32)>);

/// The kind under which a field is kept.
fn plain(field: Field) -> Field {
    match field {
        Field::RoundedYear => Field::Year,
        Field::MonthName => Field::Month,
        Field::DayName => Field::IsoDayOfWeek,
        other => other,
    }
}

impl Template {
    /// Checks that the fields fix one moment, and fix it once.
    pub(super) fn check_readable(&self) -> Result<(), &'static str> {
        use Field::*;
        let count =
            |kinds: &[Field]| self.fields().filter(|&field| kinds.contains(&plain(field))).count();
        let has_only = |kinds: &[Field]| {
            let of_date = [Year, Month, DayOfMonth, DayOfYear, IsoYear, IsoWeek, IsoDayOfWeek];
            count(kinds) == kinds.len() && count(&of_date) == kinds.len()
        };
        let dates: [&[Field]; 3] =
            [&[Year, Month, DayOfMonth], &[Year, DayOfYear], &[IsoYear, IsoWeek, IsoDayOfWeek]];
        if count(&[Quarter, WeekOfYear, WeekOfMonth, DayOfWeek]) > 0 {
            Err("Q, WW, W and D can be written but not read")
        } else if self.fields().any(|field| count(&[plain(field)]) > 1) {
            Err("the format gives a field twice")
        } else if !dates.into_iter().any(has_only) {
            Err("the format needs a year with a month and day, with DDD, or with IW and ID")
        } else if count(&[Hour24]) > 0 && count(&[Hour12, Meridiem]) > 0
            || count(&[SecondOfDay]) > 0 && count(&[Hour24, Hour12, Meridiem, Minute, Second]) > 0
        {
            Err("the format gives the time of day in two ways")
        } else {
            Ok(())
        }
    }

    pub(super) fn read(&self, mut text: &str, this_year: i32) -> Option<i128> {
        let mut found = Found(Vec::new());
        for (index, token) in self.tokens.iter().enumerate() {
            match *token {
                Token::Separators(_) if !self.exact => {
                    let run = take_while(&mut text, usize::MAX, |c| SEPARATORS.contains(&c));
                    (!run.is_empty() || index + 1 == self.tokens.len()).then_some(())?;
                }
                Token::Separators(ref literal) | Token::Text(ref literal) => {
                    _ = take(&mut text, literal)?
                }
                Token::Field { field, width, padded, .. } => {
                    let value =
                        read_field(&mut text, field, width, self.exact && padded, this_year)?;
                    found.0.push((plain(field), value));
                }
            }
        }
        text.is_empty().then_some(calendar::from_naive(found.date()?.and_time(found.time()?)))
    }
}

fn read_field(
    text: &mut &str,
    field: Field,
    width: usize,
    full_width: bool,
    this_year: i32,
) -> Option<u32> {
    let mut name = |names: &[&str], width: usize| {
        let index =
            names.iter().position(|name| take(text, &name[..width.min(name.len())]).is_some());
        index.map(|index| index as u32)
    };
    match field {
        Field::MonthName => return name(&MONTHS, width).map(|index| index + 1),
        Field::DayName => return name(&WEEKDAYS, width).map(|index| index + 1),
        Field::Meridiem => return name(&["A.M.", "P.M.", "AM", "PM"], 4).map(|index| index % 2),
        _ => {}
    }
    let most = if width == 0 { 9 } else { width };
    let digits = take_while(text, most, |c| c.is_ascii_digit());
    let value: u32 = digits.parse().ok().filter(|_| !full_width || digits.len() >= width)?;
    let (unit, this_year) = (10u32.pow(digits.len() as u32), u32::try_from(this_year).ok()?);
    Some(match field {
        Field::Fraction => value * (1_000_000_000 / unit),
        Field::RoundedYear if unit == 100 => {
            ((this_year + 50) / 100 * 100 + value).checked_sub(if value < 50 { 0 } else { 100 })?
        }
        // The digits that a text leaves out are this year's.
        Field::Year | Field::RoundedYear | Field::IsoYear => this_year / unit * unit + value,
        _ => value,
    })
}

impl Found {
    fn get(&self, wanted: Field) -> Option<u32> {
        self.0.iter().find(|(field, _)| *field == wanted).map(|(_, value)| *value)
    }

    fn date(&self) -> Option<NaiveDate> {
        if let Some(year) = self.get(Field::IsoYear) {
            let day = Weekday::try_from(
                u8::try_from(self.get(Field::IsoDayOfWeek)?.checked_sub(1)?).ok()?,
            )
            .ok()?;
            return NaiveDate::from_isoywd_opt(year as i32, self.get(Field::IsoWeek)?, day);
        }
        let year = self.get(Field::Year)? as i32;
        match self.get(Field::DayOfYear) {
            Some(day) => NaiveDate::from_yo_opt(year, day),
            None => {
                NaiveDate::from_ymd_opt(year, self.get(Field::Month)?, self.get(Field::DayOfMonth)?)
            }
        }
    }

    fn time(&self) -> Option<NaiveTime> {
        let or_zero = |field| self.get(field).unwrap_or(0);
        let hour = match self.get(Field::Hour12) {
            Some(hour @ 1..=12) => hour % 12,
            Some(_) => return None,
            None => or_zero(Field::Hour24),
        };
        let time = match self.get(Field::SecondOfDay) {
            Some(seconds) => NaiveTime::from_num_seconds_from_midnight_opt(seconds, 0),
            None => NaiveTime::from_hms_opt(
                hour + 12 * or_zero(Field::Meridiem),
                or_zero(Field::Minute),
                or_zero(Field::Second),
            ),
        };
        time?.with_nanosecond(or_zero(Field::Fraction))
    }
}
