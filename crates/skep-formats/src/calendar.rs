//! Dates and times in files that old Java wrote.

use skep_types::Zone;
use skep_types::calendar::{NANOS_PER_SECOND, day_of, midnight};
pub(crate) use skep_types::java_time::{FIRST_GREGORIAN_DAY, from_hybrid, to_hybrid};

/// Old Java knows no zone's history before 1900, and takes its standard offset of today for then.
pub(crate) fn legacy_wall(zone: Zone, instant: i128) -> i128 {
    let (year_1900, january_2020, july_2020) =
        (midnight(-25_567), midnight(18_262), midnight(18_444));
    if instant >= year_1900 {
        return zone.to_wall(instant);
    }
    let standard = zone.offset_seconds(january_2020).min(zone.offset_seconds(july_2020));
    instant + i128::from(standard) * NANOS_PER_SECOND
}

/// The same time of day, with its day converted between the calendars.
pub(crate) fn with_day(time: i128, convert: fn(i32) -> i32) -> i128 {
    if time >= midnight(FIRST_GREGORIAN_DAY) {
        return time;
    }
    let day = day_of(time);
    time - midnight(day) + midnight(convert(day))
}
