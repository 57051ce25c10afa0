//! The proleptic Gregorian calendar, over days and nanoseconds since 1970.

use chrono::{DateTime, NaiveDateTime};

pub const NANOS_PER_SECOND: i128 = 1_000_000_000;
pub const SECONDS_PER_DAY: i64 = 86_400;
pub const NANOS_PER_DAY: i128 = NANOS_PER_SECOND * SECONDS_PER_DAY as i128;

const DAYS_PER_ERA: i64 = 146_097;
/// From 0000-03-01 to 1970-01-01. Years that start in March have their leap day last.
const EPOCH_DAY: i64 = 719_468;

pub fn days_in_month(year: i32, month: u32) -> u32 {
    match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// `None` when there is no such day.
#[inline]
pub fn days_from_civil(year: i32, month: u32, day: u32) -> Option<i32> {
    if !(1..=12).contains(&month) || day == 0 || (day > 28 && day > days_in_month(year, month)) {
        return None;
    }
    let year = i64::from(year) - i64::from(month <= 2);
    let (era, year) = (year.div_euclid(400), year.rem_euclid(400));
    let day_of_year = i64::from((153 * ((month + 9) % 12) + 2) / 5 + day - 1);
    let day_of_era = year * 365 + year / 4 - year / 100 + day_of_year;
    i32::try_from(era * DAYS_PER_ERA + day_of_era - EPOCH_DAY).ok()
}

/// Year, month and day.
#[inline]
pub fn civil_from_days(days: i32) -> (i32, u32, u32) {
    let days = i64::from(days) + EPOCH_DAY;
    let (era, day) = (days.div_euclid(DAYS_PER_ERA), days.rem_euclid(DAYS_PER_ERA) as u32);
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day_of_year = day - (365 * year + year / 4 - year / 100);
    let from_march = (5 * day_of_year + 2) / 153;
    let month = (from_march + 2) % 12 + 1;
    let year = era as i32 * 400 + year as i32 + i32::from(month <= 2);
    (year, month, day_of_year - (153 * from_march + 2) / 5 + 1)
}

/// The same day of another month, or that month's last if it is shorter.
pub fn add_months(days: i32, months: i32) -> Option<i32> {
    let (year, month, day) = civil_from_days(days);
    let total = i64::from(year) * 12 + i64::from(month - 1) + i64::from(months);
    let (year, month) = (total.div_euclid(12) as i32, total.rem_euclid(12) as u32 + 1);
    days_from_civil(year, month, day.min(days_in_month(year, month)))
}

/// Whole seconds, rounded down, and the nanoseconds after them.
#[inline]
pub fn split_seconds(nanos: i128) -> (i64, u32) {
    // Dividing 128 bits is slow, and 64 reach from 1677 to 2262.
    match i64::try_from(nanos) {
        Ok(nanos) => (nanos.div_euclid(1_000_000_000), nanos.rem_euclid(1_000_000_000) as u32),
        Err(_) => {
            (nanos.div_euclid(NANOS_PER_SECOND) as i64, nanos.rem_euclid(NANOS_PER_SECOND) as u32)
        }
    }
}

#[inline]
pub fn day_of(nanos: i128) -> i32 {
    split_seconds(nanos).0.div_euclid(SECONDS_PER_DAY) as i32
}

#[inline]
pub fn midnight(days: i32) -> i128 {
    i128::from(days) * NANOS_PER_DAY
}

/// `nanos` if it is a timestamp, which is any moment of a day that a DATE can name.
#[inline]
pub fn checked_timestamp(nanos: i128) -> Option<i128> {
    (midnight(i32::MIN)..midnight(i32::MAX)).contains(&nanos).then_some(nanos)
}

pub fn to_naive(nanos: i128) -> Option<NaiveDateTime> {
    let (seconds, nanos) = split_seconds(nanos);
    Some(DateTime::from_timestamp(seconds, nanos)?.naive_utc())
}

pub fn from_naive(time: NaiveDateTime) -> i128 {
    let time = time.and_utc();
    i128::from(time.timestamp()) * NANOS_PER_SECOND + i128::from(time.timestamp_subsec_nanos())
}
