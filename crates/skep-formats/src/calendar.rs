//! The hybrid calendar of old Java: Julian until 4 October 1582, Gregorian from the next day on.
//!
//! Files written with it count days by that calendar. Converting keeps a date's year, month and
//! day, and so changes its number.

use skep_types::calendar::{civil_from_days, days_from_civil};

/// 15 October 1582, from which both calendars agree.
pub(crate) const FIRST_GREGORIAN_DAY: i32 = -141_427;
/// 1 March of the Julian year 0. Years that start in March end with their leap day.
const JULIAN_EPOCH: i64 = -719_470;
const DAYS_IN_FOUR_YEARS: i64 = 1461;

/// A 29 February that only the Julian calendar has becomes 1 March.
pub(crate) fn from_hybrid(days: i32) -> i32 {
    if days >= FIRST_GREGORIAN_DAY {
        return days;
    }
    let since_epoch = i64::from(days) - JULIAN_EPOCH;
    let year = (4 * since_epoch + 3).div_euclid(DAYS_IN_FOUR_YEARS);
    let day_of_year = since_epoch - (DAYS_IN_FOUR_YEARS * year).div_euclid(4);
    days_from_civil(year as i32, 3, 1)
        .map_or(days, |march| march.saturating_add(day_of_year as i32))
}

pub(crate) fn to_hybrid(days: i32) -> i32 {
    if days >= FIRST_GREGORIAN_DAY {
        return days;
    }
    let (year, month, _) = civil_from_days(days);
    let year = year - i32::from(month < 3);
    let Some(march) = days_from_civil(year, 3, 1) else { return days };
    let julian_march = JULIAN_EPOCH + (DAYS_IN_FOUR_YEARS * i64::from(year)).div_euclid(4);
    (julian_march + i64::from(days - march)) as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_day_before_the_reform_is_the_fourth_of_october() {
        assert_eq!(civil_from_days(from_hybrid(FIRST_GREGORIAN_DAY - 1)), (1582, 10, 4));
        assert_eq!(civil_from_days(from_hybrid(-719_164)), (1, 1, 1));
    }

    #[test]
    fn every_date_before_the_reform_survives_the_hybrid_calendar() {
        let (first, last) = (days_from_civil(0, 1, 1), days_from_civil(1582, 10, 4));
        for days in first.unwrap()..=last.unwrap() {
            assert_eq!(from_hybrid(to_hybrid(days)), days);
        }
    }
}
