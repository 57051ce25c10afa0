//! Arithmetic on days and months. A string is read as CAST reads it, so a bad one gives NULL.

pub(crate) mod fields;
pub(crate) mod instants;
mod sql_format;

use std::sync::Arc;

use skep_types::calendar::{self, NANOS_PER_DAY, NANOS_PER_SECOND, civil_from_days, days_in_month};
use skep_types::java_time::{Dialect, Pattern, WEEKDAYS, from_hybrid, weekday};
use skep_types::{HiveType, Zone, format, parse};

use crate::call::Call;
use crate::call::Param::{self, Date, Int, Timestamp};
use crate::compiled::Compiled;
use crate::math::rounding::round_double;
use crate::numerals::digits::Rounding;
use crate::row::{OrNull, Row, Value};
use crate::{Function as F, Result, Typed};

const NANOS_PER_MINUTE: i128 = 60 * NANOS_PER_SECOND;
const NANOS_PER_HOUR: i128 = 60 * NANOS_PER_MINUTE;

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar("to_date", "to_date(time)", "The DATE of a timestamp or string.", |call| {
        Ok(call.takes(&[Date])?.args.remove(0))
    }),
    F::scalar("date_add", "date_add(date, days)", "The DATE so many days later.", |call| {
        add_days(call, i32::checked_add)
    }),
    F::scalar("date_sub", "date_sub(date, days)", "The DATE so many days earlier.", |call| {
        add_days(call, i32::checked_sub)
    }),
    F::scalar(
        "datediff",
        "datediff(end, start)",
        "The number of days from start to end.",
        |call| call.takes(&[Date, Date])?.int(|row| row.int(0)?.checked_sub(row.int(1)?).or_null()),
    ),
    F::scalar(
        "add_months",
        "add_months(date, months[, pattern])",
        "The date so many months later, as a string; a month's last day stays the last.",
        add_months,
    ),
    F::scalar(
        "months_between",
        "months_between(end, start[, round])",
        "The months from start to end, counting a part of one in 31sts, to 8 places unless round is false.",
        |call| {
            call.takes_optional(&[Timestamp, Timestamp], &[Param::Boolean])?.double(months_between)
        },
    ),
    F::scalar("last_day", "last_day(date)", "The last day of the month, as a string.", |call| {
        date_text(call.takes(&[Date])?, |row| end_of_month(row.int(0)?).or_null())
    }),
    F::scalar(
        "next_day",
        "next_day(date, weekday)",
        "The first later date on a weekday such as 'MO', 'MON' or 'Monday', as a string.",
        |call| date_text(call.takes(&[Date, Param::String])?, next_day),
    ),
    F::scalar(
        "floor_year",
        "floor_year(time)",
        "The TIMESTAMP at which the year begins.",
        |call| floor_to_day(call, |days| start_of_period(days, 12)),
    ),
    F::scalar(
        "floor_quarter",
        "floor_quarter(time)",
        "The TIMESTAMP at which the quarter begins.",
        |call| floor_to_day(call, |days| start_of_period(days, 3)),
    ),
    F::scalar(
        "floor_month",
        "floor_month(time)",
        "The TIMESTAMP at which the month begins.",
        |call| floor_to_day(call, |days| start_of_period(days, 1)),
    ),
    F::scalar(
        "floor_week",
        "floor_week(time)",
        "The TIMESTAMP at which the week's Monday begins.",
        |call| floor_to_day(call, |days| days.checked_sub_unsigned(weekday(days))),
    ),
    F::scalar("floor_day", "floor_day(time)", "The TIMESTAMP at which the day begins.", |call| {
        floor_to_unit(call, NANOS_PER_DAY)
    }),
    F::scalar(
        "floor_hour",
        "floor_hour(time)",
        "The TIMESTAMP at which the hour begins.",
        |call| floor_to_unit(call, NANOS_PER_HOUR),
    ),
    F::scalar(
        "floor_minute",
        "floor_minute(time)",
        "The TIMESTAMP at which the minute begins.",
        |call| floor_to_unit(call, NANOS_PER_MINUTE),
    ),
    F::scalar(
        "floor_second",
        "floor_second(time)",
        "The TIMESTAMP without its fraction of a second.",
        |call| floor_to_unit(call, NANOS_PER_SECOND),
    ),
    F::scalar(
        "tumbling_window",
        "tumbling_window(time, interval[, origin])",
        "The start of the period that holds the time, for periods counted from the origin or 1970.",
        tumbling_window,
    ),
    F::scalar(
        "datetime_legacy_hybrid_calendar",
        "datetime_legacy_hybrid_calendar(date | timestamp)",
        "The value as the calendar that is Julian before 1582 writes it.",
        hybrid_calendar,
    ),
    F::scalar(
        "cast_format",
        "CAST(value AS type FORMAT pattern)",
        "A string as a date or timestamp, or the reverse, by a pattern of SQL:2016.",
        sql_format::cast_format,
    ),
    F::scalar("interval", "INTERVAL (n) unit", "An interval of a computed length.", interval)
        .unlisted(),
];

fn add_days(call: Call, add: fn(i32, i32) -> Option<i32>) -> Result<Typed> {
    call.takes(&[Date, Int])?
        .int_as(HiveType::Date, move |row| add(row.int(0)?, row.int(1)?).or_null())
}

fn date_text(call: Call, date: fn(Row) -> Value<i32>) -> Result<Typed> {
    call.string(move |row, out| date(row).map(|days| format::date(out, days)))
}

fn end_of_month(days: i32) -> Option<i32> {
    let (year, month, day) = civil_from_days(days);
    days.checked_add_unsigned(days_in_month(year, month) - day)
}

/// The first day of the month, quarter or year, as `months` is 1, 3 or 12.
fn start_of_period(days: i32, months: u32) -> Option<i32> {
    let (year, month, _) = civil_from_days(days);
    calendar::days_from_civil(year, month - (month - 1) % months, 1)
}

fn months_later(days: i32, months: i32) -> Option<i32> {
    let later = calendar::add_months(days, months)?;
    if end_of_month(days)? == days { end_of_month(later) } else { Some(later) }
}

fn add_months(call: Call) -> Result<Typed> {
    if call.args.len() == 2 {
        return date_text(call.takes(&[Date, Int])?, |row| {
            months_later(row.int(0)?, row.int(1)?).or_null()
        });
    }
    let call = call.takes_optional(&[Timestamp, Int], &[Param::String])?;
    let pattern =
        Compiled::new(&call, 2, |text| Ok(Arc::new(Pattern::new(text, Dialect::Simple)?)))?;
    call.returns(HiveType::String, move |args| {
        let mut pattern = pattern.for_batch();
        args.strings(&mut |row, out| {
            let months = row.int(1)?;
            let time = with_day(row.wide(0)?, |days| months_later(days, months))?;
            pattern.get(row)?.format(out, time, Zone::UTC);
            Ok(())
        })
    })
}

/// The same time of day on another day.
fn with_day(time: i128, change: impl Fn(i32) -> Option<i32>) -> Value<i128> {
    Ok(calendar::midnight(change(calendar::day_of(time)).or_null()?)
        + time.rem_euclid(NANOS_PER_DAY))
}

fn months_between(row: Row) -> Value<f64> {
    let split = |time: i128| {
        let (year, month, day) = civil_from_days(calendar::day_of(time));
        let seconds = i64::from(day) * 86_400 + calendar::split_seconds(time).0.rem_euclid(86_400);
        (i64::from(year) * 12 + i64::from(month), day, day == days_in_month(year, month), seconds)
    };
    let (end_month, end_day, ends_last, end_seconds) = split(row.wide(0)?);
    let (start_month, start_day, starts_last, start_seconds) = split(row.wide(1)?);
    let whole = (end_month - start_month) as f64;
    if end_day == start_day || ends_last && starts_last {
        return Ok(whole);
    }
    let months = whole + (end_seconds - start_seconds) as f64 / (31.0 * 86_400.0);
    Ok(if row.boolean(2).unwrap_or(true) {
        round_double(months, 8, Rounding::HalfUp)
    } else {
        months
    })
}

fn next_day(row: Row) -> Value<i32> {
    let (days, name) = (row.int(0)?, row.str(1)?);
    let named =
        |full: &&str| [&full[..2], &full[..3], full].iter().any(|it| it.eq_ignore_ascii_case(name));
    let wanted = WEEKDAYS.iter().position(named).or_null()? as u32;
    days.checked_add_unsigned((wanted + 6 - weekday(days)) % 7 + 1).or_null()
}

/// `trunc` of a date.
pub(crate) fn trunc(call: Call) -> Result<Typed> {
    date_text(call.takes(&[Date, Param::String])?, |row| {
        let months = match row.str(1)? {
            "MONTH" | "MON" | "MM" => 1,
            "QUARTER" | "Q" => 3,
            "YEAR" | "YYYY" | "YY" => 12,
            _ => return None.or_null(),
        };
        start_of_period(row.int(0)?, months).or_null()
    })
}

fn floor_to_day(call: Call, first_day: fn(i32) -> Option<i32>) -> Result<Typed> {
    floor(call, move |time| first_day(calendar::day_of(time)).map(calendar::midnight))
}

fn floor_to_unit(call: Call, unit: i128) -> Result<Typed> {
    floor(call, move |time| Some(time - time.rem_euclid(unit)))
}

fn floor(
    call: Call,
    start: impl Fn(i128) -> Option<i128> + crate::kernel::Shared,
) -> Result<Typed> {
    let (zoned, context) = (*call.ty(0) == HiveType::TimestampLocalTz, call.context().clone());
    let wall = call
        .takes(&[Timestamp])?
        .wide(HiveType::Timestamp, move |row| start(row.wide(0)?).or_null())?;
    if zoned { crate::cast(wall, &HiveType::TimestampLocalTz, &context) } else { Ok(wall) }
}

fn tumbling_window(call: Call) -> Result<Typed> {
    let call = call.takes_optional(&[Timestamp, Param::Any], &[Timestamp])?;
    if *call.ty(1) != HiveType::IntervalDayTime {
        return Err(call.wrong_type(1, "an interval of days and time"));
    }
    call.wide(HiveType::Timestamp, |row| {
        let (time, origin) = (row.wide(0)?, if row.has(2) { row.wide(2)? } else { 0 });
        let elapsed = (time - origin).checked_rem_euclid(row.wide(1)?).or_null()?;
        calendar::checked_timestamp(time - elapsed).or_null()
    })
}

fn hybrid_calendar(call: Call) -> Result<Typed> {
    match call.ty(0) {
        HiveType::Date => {
            call.takes(&[Date])?.int_as(HiveType::Date, move |row| Ok(from_hybrid(row.int(0)?)))
        }
        _ => call.takes(&[Timestamp])?.wide(HiveType::Timestamp, move |row| {
            with_day(row.wide(0)?, |days| Some(from_hybrid(days)))
        }),
    }
}

fn interval(call: Call) -> Result<Typed> {
    let call = call.takes(&[Param::Text, Param::String])?;
    let whole = |row: Row| row.str(0)?.trim().parse::<i32>().ok().or_null();
    let months = |call: Call, each: i32| {
        call.int_as(HiveType::IntervalYearMonth, move |row| whole(row)?.checked_mul(each).or_null())
    };
    let nanos = |call: Call, each: i128| {
        call.wide(HiveType::IntervalDayTime, move |row| Ok(i128::from(whole(row)?) * each))
    };
    match call.constant_str(1).unwrap_or_default() {
        "year" => months(call, 12),
        "month" => months(call, 1),
        "day" => nanos(call, NANOS_PER_DAY),
        "hour" => nanos(call, NANOS_PER_HOUR),
        "minute" => nanos(call, NANOS_PER_MINUTE),
        "second" => call
            .wide(HiveType::IntervalDayTime, |row| parse::decimal(row.bytes(0)?, 19, 9).or_null()),
        "year to month" => call.int_as(HiveType::IntervalYearMonth, |row| {
            parse::interval_year_month(row.bytes(0)?).or_null()
        }),
        "day to second" => call.wide(HiveType::IntervalDayTime, |row| {
            parse::interval_day_time(row.bytes(0)?).or_null()
        }),
        unit => Err(call.wrong_arguments(format!("'{unit}' is no unit of an interval"))),
    }
}
