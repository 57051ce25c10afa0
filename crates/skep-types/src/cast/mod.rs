//! CAST over arrays. A value that does not convert becomes NULL; only a pair of types that Hive
//! refuses is an error.

mod number;
mod text;
mod time;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListArray, StructArray, new_null_array};

use crate::{Error, HiveType, Result, Zone, fields};

/// Whether CAST accepts this pair of types. Nested types convert member by member, in order.
pub fn can_cast(from: &HiveType, to: &HiveType) -> bool {
    use HiveType::*;
    let is_number = |ty: &HiveType| ty.is_numeric() || *ty == Boolean;
    match (from, to) {
        _ if from == to => true,
        (Void, _) => true,
        (Array(from), Array(to)) => can_cast(from, to),
        (Map(..), Map(..)) | (Struct(_), Struct(_)) | (Union(_), Union(_)) => {
            let (from, to) = (from.members(), to.members());
            from.len() == to.len() && from.iter().zip(&to).all(|(a, b)| can_cast(&a.ty, &b.ty))
        }
        _ if !from.is_primitive() || !to.is_primitive() || *to == Void => false,
        _ if from.is_string() || to.is_string() => true,
        _ if from.is_datetime() => to.is_datetime() || is_number(to),
        _ => is_number(from) && (is_number(to) || *to == Timestamp),
    }
}

/// Converts `array`, which holds values of `from`. `zone` matters only to TIMESTAMP WITH LOCAL
/// TIME ZONE.
pub fn cast(array: &ArrayRef, from: &HiveType, to: &HiveType, zone: Zone) -> Result<ArrayRef> {
    from.check_layout(array.as_ref())?;
    if !can_cast(from, to) {
        return Err(refused(from, to));
    }
    convert(array, from, to, zone)
}

fn convert(array: &ArrayRef, from: &HiveType, to: &HiveType, zone: Zone) -> Result<ArrayRef> {
    use HiveType::*;
    match (from, to) {
        _ if from == to && (from.is_primitive() || *array.data_type() == to.arrow()) => {
            Ok(Arc::clone(array))
        }
        (Void, _) => Ok(new_null_array(&to.arrow(), array.len())),
        (Array(from_item), Array(to_item)) => {
            with_items(array, to, |items| convert(items, from_item, to_item, zone))
        }
        (Map(..), _) => with_items(array, to, |entries| convert_members(entries, from, to, zone)),
        (Struct(_) | Union(_), _) => convert_members(array, from, to, zone),
        _ if to.is_string() => text::to_string(array, from, to, zone),
        _ if from.is_string() => text::from_string(array.as_string_view(), from, to, zone),
        _ if from.is_datetime() => time::from_datetime(array, from, to, zone),
        (_, Timestamp) => time::from_number(array, from),
        _ => number::convert(array, from, to),
    }
}

fn with_items(
    array: &ArrayRef,
    to: &HiveType,
    convert_items: impl FnOnce(&ArrayRef) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let (field, offsets, items, nulls) = array.as_list::<i32>().clone().into_parts();
    let field = to.item_field().unwrap_or(field);
    Ok(Arc::new(ListArray::try_new(field, offsets, convert_items(&items)?, nulls)?))
}

fn convert_members(
    array: &ArrayRef,
    from: &HiveType,
    to: &HiveType,
    zone: Zone,
) -> Result<ArrayRef> {
    let members = to.members();
    let columns = (array.as_struct().columns().iter().zip(from.members()).zip(&members))
        .map(|((column, from), to)| convert(column, &from.ty, &to.ty, zone))
        .collect::<Result<_>>()?;
    let (fields, nulls) = (fields(&members), array.nulls().cloned());
    Ok(Arc::new(StructArray::try_new_with_length(fields, columns, nulls, array.len())?))
}

fn refused(from: &HiveType, to: &HiveType) -> Error {
    Error::Cast { from: from.clone(), to: to.clone() }
}
