//! Functions that speak of the session or the call rather than of the data.

use std::fmt::Write;

use arrow::array::new_null_array;
use datafusion::common::ScalarValue;
use skep_types::{HiveType, calendar};

use crate::call::{Call, Param};
use crate::{Context, Error, Function as F, Result, Typed};

/// The release of Hive whose behaviour skep follows.
const HIVE_VERSION: &str = "4.0.1";

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar(
        "current_timestamp",
        "current_timestamp()",
        "When the statement began, to the millisecond.",
        |call| {
            call.arity(0..=0)?;
            let now = wall_clock(call.context());
            call.wide(HiveType::Timestamp, move |_| Ok(now))
        },
    ),
    F::scalar("current_date", "current_date()", "The day on which the statement began.", |call| {
        call.arity(0..=0)?;
        let today = calendar::day_of(wall_clock(call.context()));
        Ok(Typed::literal(ScalarValue::Date32(Some(today)), HiveType::Date))
    }),
    F::scalar("current_database", "current_database()", "The database in use.", |call| {
        text(&call, &call.context().database)
    })
    .aliases(&["current_schema"]),
    F::scalar("current_catalog", "current_catalog()", "The one catalog, hive.", |call| {
        text(&call, "hive")
    }),
    F::scalar("current_user", "current_user()", "The session's user.", |call| {
        text(&call, &call.context().user)
    })
    .aliases(&["logged_in_user"]),
    F::scalar(
        "version",
        "version()",
        "The version of Hive that skep follows, then skep's own.",
        |call| text(&call, &format!("{HIVE_VERSION} skep-{}", env!("CARGO_PKG_VERSION"))),
    ),
    F::scalar("typeof", "typeof(value)", "The name of the value's type.", |call| {
        Ok(Typed::string(call.takes(&[Param::Any])?.ty(0).to_string()))
    }),
    F::scalar("uuid", "uuid()", "A new random UUID for each row.", |call| {
        call.takes(&[])?.volatile().string(|_, out| Ok(write!(out, "{}", uuid::Uuid::new_v4())?))
    }),
    F::scalar(
        "assert_true",
        "assert_true(condition)",
        "NULL if the condition holds; otherwise the statement fails.",
        assert_true,
    ),
];

fn text(call: &Call, value: &str) -> Result<Typed> {
    call.arity(0..=0).map(|()| Typed::string(value))
}

fn wall_clock(context: &Context) -> i128 {
    context.zone.to_wall(i128::from(context.now.timestamp_millis()) * 1_000_000)
}

fn assert_true(call: Call) -> Result<Typed> {
    call.takes(&[Param::Boolean])?.volatile().returns(HiveType::Void, |args| {
        match args.each_row().all(|row| row.boolean(0).unwrap_or(false)) {
            true => Ok(new_null_array(args.layout(), args.rows())),
            false => Err(Error::Value("ASSERT_TRUE(): assertion failed.".into())),
        }
    })
}
