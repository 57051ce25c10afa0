//! Adding and subtracting dates, timestamps and intervals.

use skep_types::HiveType::{
    self, Date, IntervalDayTime, IntervalYearMonth, Timestamp, TimestampLocalTz, Void,
};
use skep_types::Zone;
use skep_types::calendar::{add_months, checked_timestamp, day_of, midnight};

use crate::call::Call;
use crate::row::OrNull;
use crate::{Result, Typed};

pub(super) fn is_involved(call: &Call) -> bool {
    call.args.len() == 2 && call.args.iter().any(|arg| arg.ty.is_datetime() || arg.ty.is_interval())
}

pub(super) fn add(mut call: Call) -> Result<Typed> {
    if call.ty(1).is_datetime() {
        call.args.swap(0, 1);
    }
    shift(call, 1)
}

pub(super) fn subtract(mut call: Call) -> Result<Typed> {
    let both_times = call.args.iter().all(|arg| arg.ty.is_datetime());
    if !both_times {
        return shift(call, -1);
    }
    let is_zoned = call.args.iter().any(|arg| arg.ty == TimestampLocalTz);
    for index in 0..2 {
        call.cast(index, if is_zoned { &TimestampLocalTz } else { &Timestamp })?;
    }
    call.wide(IntervalDayTime, |row| Ok(row.wide(0)? - row.wide(1)?))
}

/// Moves the first argument by the second, forwards if `sign` is 1 and backwards if it is -1.
fn shift(mut call: Call, sign: i32) -> Result<Typed> {
    let (ty, step) = (call.ty(0).clone(), call.ty(1).clone());
    match (&ty, &step) {
        (Void, _) => Typed::null(step),
        (_, Void) => Typed::null(ty),
        (IntervalYearMonth, IntervalYearMonth)
        | (Date, HiveType::TinyInt | HiveType::SmallInt | HiveType::Int) => call
            .int_as(ty, move |row| {
                Ok(row.int(0)?.wrapping_add((row.bigint(1)? as i32).wrapping_mul(sign)))
            }),
        (Date, IntervalYearMonth) => call.int_as(ty, move |row| {
            add_months(row.int(0)?, row.int(1)?.wrapping_mul(sign)).or_null()
        }),
        (Timestamp | TimestampLocalTz, IntervalYearMonth) => {
            let zone = if ty == Timestamp { Zone::UTC } else { call.context().zone };
            call.wide(ty, move |row| {
                let wall = zone.to_wall(row.wide(0)?);
                let day = add_months(day_of(wall), row.int(1)?.wrapping_mul(sign)).or_null()?;
                Ok(zone.to_instant(wall - midnight(day_of(wall)) + midnight(day)))
            })
        }
        (Date | Timestamp | TimestampLocalTz | IntervalDayTime, IntervalDayTime) => {
            let ty = if ty == Date { Timestamp } else { ty };
            call.cast(0, &ty)?;
            call.wide(ty, move |row| {
                checked_timestamp(row.wide(0)? + row.wide(1)? * i128::from(sign)).or_null()
            })
        }
        _ => Err(call.wrong_arguments(format!("not defined for {ty} and {step}"))),
    }
}
