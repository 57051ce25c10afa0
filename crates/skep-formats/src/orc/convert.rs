//! Where ORC's reader converts a column of a changed type otherwise than a cast would.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array, Int64Array, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use skep_types::HiveType;
use skep_types::calendar::{NANOS_PER_SECOND, checked_timestamp};

use crate::Result;

/// The first step from `from` to `to`, if it is not a cast: the values, and their new type.
pub(crate) fn first_step(
    array: &ArrayRef,
    from: &HiveType,
    to: &HiveType,
) -> Result<Option<(ArrayRef, HiveType)>> {
    let is_whole = |ty: &HiveType| ty.is_integral() || *ty == HiveType::Boolean;
    let longs = |values: Int64Array| (Arc::new(values) as ArrayRef, HiveType::BigInt);
    let times = |nanos: Decimal128Array| {
        (Arc::new(nanos.with_data_type(to.arrow())) as ArrayRef, HiveType::Timestamp)
    };
    Ok(Some(match (from, to) {
        // Arrow's cast gives NULL for what does not fit.
        _ if from.is_floating() && is_whole(to) => {
            (cast(array, &DataType::Int64)?, HiveType::BigInt)
        }
        _ if from.is_string() && is_whole(to) => {
            longs(array.as_string_view().iter().map(|text| text?.parse::<i64>().ok()).collect())
        }
        (HiveType::Float, _) => (cast(array, &DataType::Float64)?, HiveType::Double),
        (HiveType::Double, HiveType::Timestamp) => {
            times(array.as_primitive::<Float64Type>().unary_opt(|seconds| {
                let millis = Some((seconds * 1e3).round()).filter(|millis| millis.is_finite())?;
                checked_timestamp((millis as i128).checked_mul(1_000_000)?)
            }))
        }
        (_, HiveType::Timestamp) if is_whole(from) => {
            let seconds = cast(array, &DataType::Int64)?;
            let nanos = |seconds| checked_timestamp(i128::from(seconds) * NANOS_PER_SECOND);
            times(seconds.as_primitive::<Int64Type>().unary_opt::<_, Decimal128Type>(nanos))
        }
        (HiveType::Timestamp, HiveType::Decimal { .. }) => {
            (Arc::clone(array), HiveType::Decimal { precision: 28, scale: 9 })
        }
        (HiveType::Binary, _) if to.is_string() => {
            let texts = array.as_binary::<i32>().iter().map(|bytes| bytes.map(hexadecimal));
            (Arc::new(texts.collect::<StringViewArray>()) as ArrayRef, HiveType::String)
        }
        _ => return Ok(None),
    }))
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}
