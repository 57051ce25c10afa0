//! One field of a date, a timestamp or an interval. EXTRACT calls these.

use skep_types::calendar::{
    NANOS_PER_DAY, NANOS_PER_SECOND, civil_from_days, days_from_civil, split_seconds,
};
use skep_types::java_time::weekday;
use skep_types::{HiveType, parse};

use crate::call::{Call, Param};
use crate::row::OrNull;
use crate::{Function as F, Result, Typed};

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar("year", "year(date | interval)", "The year.", |call| match call.ty(0) {
        HiveType::IntervalYearMonth => of_months(call, |months| months / 12),
        _ => of_date(call, |days| civil_from_days(days).0),
    }),
    F::scalar("quarter", "quarter(date)", "The quarter, from 1 to 4.", |call| {
        of_date(call, |days| civil_from_days(days).1.div_ceil(3) as i32)
    }),
    F::scalar("month", "month(date | interval)", "The month, from 1 to 12.", |call| {
        match call.ty(0) {
            HiveType::IntervalYearMonth => of_months(call, |months| months % 12),
            _ => of_date(call, |days| civil_from_days(days).1 as i32),
        }
    }),
    F::scalar("weekofyear", "weekofyear(date)", "The week of ISO 8601, from 1 to 53.", |call| {
        of_date(call, week_of_year)
    }),
    F::scalar("day", "day(date | interval)", "The day of the month.", |call| match call.ty(0) {
        HiveType::IntervalDayTime => {
            call.takes(&[Param::Any])?.int(|row| Ok((row.wide(0)? / NANOS_PER_DAY) as i32))
        }
        _ => of_date(call, |days| civil_from_days(days).2 as i32),
    })
    .aliases(&["dayofmonth"]),
    F::scalar("dayofweek", "dayofweek(date)", "The day of the week, from 1 for Sunday.", |call| {
        of_date(call, |days| (weekday(days) as i32 + 1) % 7 + 1)
    }),
    F::scalar("hour", "hour(time | interval)", "The hour, from 0 to 23.", |call| {
        of_time(call, 3600, 24)
    }),
    F::scalar("minute", "minute(time | interval)", "The minute.", |call| of_time(call, 60, 60)),
    F::scalar("second", "second(time | interval)", "The whole second.", |call| {
        of_time(call, 1, 60)
    }),
];

fn of_date(call: Call, field: fn(i32) -> i32) -> Result<Typed> {
    call.takes(&[Param::Date])?.int(move |row| Ok(field(row.int(0)?)))
}

fn of_months(call: Call, field: fn(i32) -> i32) -> Result<Typed> {
    call.takes(&[Param::Any])?.int(move |row| Ok(field(row.int(0)?)))
}

/// A week belongs to the year of its Thursday.
fn week_of_year(days: i32) -> i32 {
    let thursday = days.saturating_add(3 - weekday(days) as i32);
    let new_year = days_from_civil(civil_from_days(thursday).0, 1, 1).unwrap_or(thursday);
    (thursday - new_year) / 7 + 1
}

/// The field that is `unit` seconds long and of which the next larger holds `count`.
fn of_time(call: Call, unit: i64, count: i64) -> Result<Typed> {
    let field = move |time| split_seconds(time).0.div_euclid(unit).rem_euclid(count) as i32;
    match call.ty(0) {
        HiveType::IntervalDayTime => call
            .takes(&[Param::Any])?
            .int(move |row| Ok(((row.wide(0)? / NANOS_PER_SECOND) as i64 / unit % count) as i32)),
        ty if ty.is_string() => call.takes(&[Param::String])?.int(move |row| {
            let time_alone = |text| parse::timestamp(&[&b"1970-01-01 "[..], text].concat());
            let text = row.bytes(0)?;
            let has_time_alone = || text.get(1..3).is_some_and(|start| start.contains(&b':'));
            if has_time_alone() { time_alone(text) } else { parse::timestamp(text) }
                .map(field)
                .or_null()
        }),
        _ => call.takes(&[Param::Timestamp])?.int(move |row| Ok(field(row.wide(0)?))),
    }
}
