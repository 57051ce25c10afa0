use super::{split_digits, split_sign, trim};
use crate::Zone;
use crate::calendar::{self, NANOS_PER_DAY, NANOS_PER_SECOND};

/// `yyyy-M-d`. Whatever follows, such as a time, is ignored.
#[inline]
pub fn date(text: &[u8]) -> Option<i32> {
    Cursor(trim(text)).date()
}

/// A date, then a time after a space or a `T`. A zone after the time is ignored. As in Hive, a
/// date followed by anything else is that date's midnight.
#[inline]
pub fn timestamp(text: &[u8]) -> Option<i128> {
    let mut cursor = Cursor(trim(text));
    let midnight = calendar::midnight(cursor.date()?);
    let time = cursor.time_after_date().filter(|_| cursor.0.is_empty() || cursor.zone().is_some());
    Some(midnight + time.unwrap_or(0))
}

/// The instant of a date with an optional time, read in the zone that follows or else in `zone`.
pub fn timestamp_local_tz(text: &[u8], zone: Zone) -> Option<i128> {
    let mut cursor = Cursor(trim(text));
    let mut wall = calendar::midnight(cursor.date()?);
    if let [b' ', b'0'..=b'9', ..] = cursor.0 {
        wall += cursor.time_after_date()?;
    }
    let zone = if cursor.0.is_empty() { zone } else { cursor.zone()? };
    Some(zone.to_instant(wall))
}

/// `[-]years-months`, as months.
pub fn interval_year_month(text: &[u8]) -> Option<i32> {
    let (negative, rest) = split_sign(trim(text));
    let mut cursor = Cursor(rest);
    let years = cursor.number(9)?;
    let months = cursor.after(b'-')?.number(9).filter(|months| *months < 12)?;
    let total = i32::try_from(years.checked_mul(12)?.checked_add(months)?).ok()?;
    cursor.0.is_empty().then_some(if negative { -total } else { total })
}

/// `[-]days h:m:s[.fraction]`, as nanoseconds.
pub fn interval_day_time(text: &[u8]) -> Option<i128> {
    let (negative, rest) = split_sign(trim(text));
    let mut cursor = Cursor(rest);
    let total = i128::from(cursor.number(9)?) * NANOS_PER_DAY + cursor.after(b' ')?.time(true)?;
    cursor.0.is_empty().then_some(if negative { -total } else { total })
}

/// The text not yet read.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    #[inline]
    fn date(&mut self) -> Option<i32> {
        let sign = if self.after(b'-').is_some() { -1 } else { 1 };
        let year = self.number(4)?;
        let month = self.after(b'-')?.number(2)?;
        let day = self.after(b'-')?.number(2)?;
        calendar::days_from_civil(sign * year as i32, month, day)
    }

    #[inline]
    fn time_after_date(&mut self) -> Option<i128> {
        if self.after(b' ').is_some() { self.time(true) } else { self.after(b'T')?.time(false) }
    }

    #[inline]
    fn time(&mut self, needs_seconds: bool) -> Option<i128> {
        let hours = self.number(2).filter(|hours| *hours < 24)?;
        let minutes = self.after(b':')?.number(2).filter(|minutes| *minutes < 60)?;
        let seconds = match self.after(b':') {
            Some(cursor) => cursor.number(2).filter(|seconds| *seconds < 60)?,
            None if needs_seconds => return None,
            None => 0,
        };
        let nanos = self.after(b'.').map_or(0, Self::nanos);
        Some(
            i128::from(hours * 3600 + minutes * 60 + seconds) * NANOS_PER_SECOND
                + i128::from(nanos),
        )
    }

    /// Digits past the ninth are dropped.
    fn nanos(&mut self) -> u32 {
        let (digits, rest) = split_digits(self.0);
        self.0 = rest;
        (0..9).fold(0, |sum, i| sum * 10 + digits.get(i).map_or(0, |digit| u32::from(digit - b'0')))
    }

    fn zone(&self) -> Option<Zone> {
        std::str::from_utf8(trim(self.0)).ok()?.parse().ok()
    }

    #[inline]
    fn number(&mut self, most_digits: usize) -> Option<u32> {
        let (mut value, mut length) = (0, 0);
        while let [digit @ b'0'..=b'9', rest @ ..] = self.0 {
            if length == most_digits {
                return None;
            }
            value = value * 10 + u32::from(digit - b'0');
            length += 1;
            self.0 = rest;
        }
        (length > 0).then_some(value)
    }

    #[inline]
    fn after(&mut self, separator: u8) -> Option<&mut Self> {
        self.0 = self.0.strip_prefix(&[separator])?;
        Some(self)
    }
}
