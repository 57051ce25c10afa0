//! Between wall clocks, instants and text. The session's zone is used unless another is named.

use std::sync::Arc;

use arrow::datatypes::{Decimal128Type, Int64Type};
use skep_types::calendar::{NANOS_PER_SECOND, checked_timestamp, split_seconds};
use skep_types::java_time::{Dialect, Pattern, legacy_zone};
use skep_types::{HiveType, Zone, parse};

use crate::call::Call;
use crate::call::Param::{self, BigInt, Text, Timestamp};
use crate::compiled::Compiled;
use crate::row::OrNull;
use crate::{Context, Function as F, Result, Typed};

const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar("date_format", "date_format(time, pattern)", "The time written by one of Java's date patterns.", date_format),
    F::scalar(
        "from_unixtime",
        "from_unixtime(seconds[, pattern])",
        "Seconds since 1970 as a string, by default as yyyy-MM-dd HH:mm:ss.",
        from_unixtime,
    ),
    F::scalar(
        "unix_timestamp",
        "unix_timestamp([time[, pattern]])",
        "The seconds since 1970 of a time, by default the statement's; NULL if a string does not fit.",
        unix_timestamp,
    )
    .aliases(&["to_unix_timestamp"]),
    F::scalar("from_utc_timestamp", "from_utc_timestamp(time, zone)", "A time in UTC as the zone's clocks show it.", |call| {
        change_zone(call, Zone::to_wall)
    }),
    F::scalar("to_utc_timestamp", "to_utc_timestamp(time, zone)", "A time on the zone's clocks, in UTC.", |call| {
        change_zone(call, Zone::to_instant)
    }),
    F::scalar("to_epoch_milli", "to_epoch_milli(time)", "The milliseconds since 1970, taking a TIMESTAMP to be in UTC.", |call| {
        let zoned = *call.ty(0) == HiveType::TimestampLocalTz;
        call.takes(&[if zoned { Param::Any } else { Timestamp }])?
            .bigint(|row| Ok(row.wide(0)?.div_euclid(1_000_000) as i64))
    }),
];

fn dialect(context: &Context) -> Dialect {
    let resolver = |style| context.is_set_to("hive.datetime.formatter.resolver.style", style);
    match () {
        () if context.is_set_to("hive.datetime.formatter", "simple") => Dialect::Simple,
        () if resolver("strict") => Dialect::Strict,
        () if resolver("lenient") => Dialect::Lenient,
        () => Dialect::Smart,
    }
}

/// The second argument as a pattern. Hive gives NULL for a bad one.
fn pattern_or_null(call: &Call) -> Result<Compiled<Option<Arc<Pattern>>>> {
    let dialect = dialect(call.context());
    Compiled::new(call, 1, move |text| Ok(Pattern::new(text, dialect).ok().map(Arc::new)))
}

fn date_format(mut call: Call) -> Result<Typed> {
    call = call.takes(&[Timestamp, Param::String])?;
    call.cast(0, &HiveType::TimestampLocalTz)?;
    let (pattern, zone) = (pattern_or_null(&call)?, call.context().zone);
    call.returns(HiveType::String, move |args| {
        let mut pattern = pattern.for_batch();
        args.strings(&mut |row, out| {
            pattern.get(row)?.as_ref().or_null()?.format(out, row.wide(0)?, zone);
            Ok(())
        })
    })
}

fn from_unixtime(call: Call) -> Result<Typed> {
    let mut call = call.takes_optional(&[BigInt], &[Param::String])?;
    if call.args.len() == 1 {
        call.args.push(Typed::string(DEFAULT_PATTERN));
    }
    let (dialect, zone) = (dialect(call.context()), call.context().zone);
    let pattern = Compiled::new(&call, 1, move |text| Ok(Arc::new(Pattern::new(text, dialect)?)))?;
    call.returns(HiveType::String, move |args| {
        let mut pattern = pattern.for_batch();
        args.strings(&mut |row, out| {
            let instant =
                checked_timestamp(i128::from(row.bigint(0)?) * NANOS_PER_SECOND).or_null()?;
            pattern.get(row)?.format(out, instant, zone);
            Ok(())
        })
    })
}

fn unix_timestamp(mut call: Call) -> Result<Typed> {
    call.arity(0..=2)?;
    let zone = call.context().zone;
    if call.args.is_empty() {
        return Ok(Typed::literal(call.context().now.timestamp().into(), HiveType::BigInt));
    }
    if !call.ty(0).is_string() {
        call.args.truncate(1);
        if *call.ty(0) != HiveType::TimestampLocalTz {
            call.coerce(0, Timestamp)?;
            call.cast(0, &HiveType::TimestampLocalTz)?;
        }
        return call.bigint(|row| Ok(split_seconds(row.wide(0)?).0));
    }
    if call.args.len() == 1 {
        if dialect(call.context()) != Dialect::Simple {
            return call.bigint(move |row| {
                Ok(split_seconds(zone.to_instant(parse::timestamp(row.bytes(0)?).or_null()?)).0)
            });
        }
        call.args.push(Typed::string(DEFAULT_PATTERN));
    }
    call.coerce(1, Param::String)?;
    let pattern = pattern_or_null(&call)?;
    call.returns(HiveType::BigInt, move |args| {
        let mut pattern = pattern.for_batch();
        args.primitives::<Int64Type>(&mut |row| {
            let instant = pattern.get(row)?.as_ref().or_null()?.parse_instant(row.str(0)?, zone);
            Ok(split_seconds(instant.or_null()?).0)
        })
    })
}

fn change_zone(mut call: Call, change: fn(Zone, i128) -> i128) -> Result<Typed> {
    call.arity(2..=2)?;
    if call.ty(0).is_numeric() {
        // These functions take numbers even where CAST to TIMESTAMP is told to refuse them.
        let from = call.ty(0).clone();
        let convert = move |args: &crate::row::Args| {
            Ok(skep_types::cast(&args.array(0)?, &from, &HiveType::Timestamp, Zone::UTC)?)
        };
        let number = vec![call.args[0].expr.clone()];
        call.args[0] = call.kernel("timestamp", number, HiveType::Timestamp, Box::new(convert));
    }
    let call = call.takes(&[Timestamp, Text])?;
    let zone = Compiled::new(&call, 1, |name| Ok(legacy_zone(name)))?;
    call.returns(HiveType::Timestamp, move |args| {
        let mut zone = zone.for_batch();
        args.primitives::<Decimal128Type>(&mut |row| Ok(change(*zone.get(row)?, row.wide(0)?)))
    })
}
