//! `width_bucket`: exact for integers and decimals, in DOUBLE otherwise.

use arrow::datatypes::i256;
use skep_types::HiveType;

use crate::call::{Call, Param};
use crate::row::{OrNull, Row, Value, fail};
use crate::{Result, Typed};

pub(super) fn width_bucket(mut call: Call) -> Result<Typed> {
    call.arity(4..=4)?;
    call.coerce(3, Param::Int)?;
    let scales = (0..3).map(|arg| call.ty(arg).decimal_digits().map(|(_, scale)| scale));
    let Some(scale) = scales.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max())
    else {
        (0..3).try_for_each(|arg| call.coerce(arg, Param::Double))?;
        return call.int(|row| {
            let (x, from, to) = (row.double(0)?, row.double(1)?, row.double(2)?);
            bucket(row, [x, from, to], |count| {
                Some((f64::from(count) * (x - from) / (to - from)) as i32)
            })
        });
    };
    (0..3).try_for_each(|arg| call.cast(arg, &HiveType::Decimal { precision: 38, scale }))?;
    call.int(|row| {
        let [x, from, to] = [row.wide(0)?, row.wide(1)?, row.wide(2)?].map(i256::from_i128);
        bucket(row, [x, from, to], |count| {
            Some((i256::from(count) * (x - from)).checked_div(to - from)?.as_i128() as i32)
        })
    })
}

/// `steps` gives the number of whole steps before an `x` that is inside the range.
fn bucket<T: PartialOrd>(
    row: Row,
    [x, from, to]: [T; 3],
    steps: impl Fn(i32) -> Option<i32>,
) -> Value<i32> {
    let count = row.int(3)?;
    if count <= 0 || from == to {
        return fail("width_bucket: the count must be positive and the two bounds must differ");
    }
    let (before, after) = if from < to { (x < from, x >= to) } else { (x > from, x <= to) };
    match (before, after) {
        (true, _) => Some(0),
        (_, true) => count.checked_add(1),
        _ => steps(count).and_then(|steps| steps.checked_add(1)),
    }
    .or_null()
}
