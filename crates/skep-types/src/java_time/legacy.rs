//! Where `java.util.Calendar` differs from `java.time`: it is Julian before 15 October 1582, and
//! gives a zone today's standard offset before 1900.

use crate::Zone;
use crate::calendar::{NANOS_PER_DAY, NANOS_PER_SECOND, civil_from_days, days_from_civil};

/// 15 October 1582, from which both calendars agree.
pub const FIRST_GREGORIAN_DAY: i32 = -141_427;
const START_OF_1900: i128 = -25_567 * NANOS_PER_DAY;
/// From 1 March of the Julian year 0 to 1970.
const JULIAN_EPOCH_DAY: i64 = 719_470;

/// The year, month and day by which the old calendar knows a day.
pub(super) fn hybrid_date(days: i32) -> (i32, u32, u32) {
    if days >= FIRST_GREGORIAN_DAY {
        return civil_from_days(days);
    }
    let quarter_days = 4 * (i64::from(days) + JULIAN_EPOCH_DAY) + 3;
    let (year, day) =
        (quarter_days.div_euclid(1461) as i32, quarter_days.rem_euclid(1461) as u32 / 4);
    let from_march = (5 * day + 2) / 153;
    let month = (from_march + 2) % 12 + 1;
    (year + i32::from(month <= 2), month, day - (153 * from_march + 2) / 5 + 1)
}

/// The inverse of [`hybrid_date`].
pub(super) fn hybrid_days(year: i32, month: u32, day: u32) -> Option<i32> {
    if year > 1582 || year == 1582 && (month, day) >= (10, 15) {
        return days_from_civil(year, month, day);
    }
    let from_march = i64::from(year) - i64::from(month <= 2);
    let in_year = (153 * ((i64::from(month) + 9) % 12) + 2) / 5 + i64::from(day) - 1;
    let days =
        i32::try_from((from_march * 1461).div_euclid(4) + in_year - JULIAN_EPOCH_DAY).ok()?;
    (hybrid_date(days) == (year, month, day)).then_some(days)
}

/// The day that has the date which the old calendar gives to `days`. A 29 February that only the
/// Julian calendar has becomes 1 March.
pub fn from_hybrid(days: i32) -> i32 {
    if days >= FIRST_GREGORIAN_DAY {
        return days;
    }
    let (year, month, day) = hybrid_date(days);
    days_from_civil(year, month, 1).map_or(days, |first| first.saturating_add_unsigned(day - 1))
}

/// The inverse of [`from_hybrid`]. The ten dates that the reform skipped are read as Julian ones.
pub fn to_hybrid(days: i32) -> i32 {
    if days >= FIRST_GREGORIAN_DAY {
        return days;
    }
    let (year, month, day) = civil_from_days(days);
    hybrid_days(year, month, 1).map_or(days, |first| first.saturating_add_unsigned(day - 1))
}

/// Instants of a recent January and July: that of standard time, then that of summer time.
pub(super) fn seasons(zone: Zone) -> [i128; 2] {
    let mut seasons = [20_103 * NANOS_PER_DAY, 20_284 * NANOS_PER_DAY];
    seasons.sort_by_key(|&instant| zone.offset_seconds(instant));
    seasons
}

pub(super) fn offset_seconds(zone: Zone, instant: i128) -> i32 {
    zone.offset_seconds(if instant < START_OF_1900 { seasons(zone)[0] } else { instant })
}

pub(super) fn to_instant(zone: Zone, wall: i128) -> i128 {
    match wall < START_OF_1900 {
        true => wall - i128::from(offset_seconds(zone, wall)) * NANOS_PER_SECOND,
        false => zone.to_instant(wall),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_before_the_reform_survive_the_old_calendar() {
        assert_eq!(hybrid_date(FIRST_GREGORIAN_DAY - 1), (1582, 10, 4));
        for days in (-719_528..FIRST_GREGORIAN_DAY - 10).step_by(11) {
            assert_eq!(from_hybrid(to_hybrid(days)), days);
        }
    }
}
