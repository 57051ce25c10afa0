//! Reading the parts of complex values.

use arrow::array::{ArrayRef, UInt32Array, make_comparator};
use arrow::compute::{SortOptions, take};
use arrow::datatypes::Int32Type;
use itertools::Itertools;
use skep_types::HiveType;

use crate::call::{Call, Param};
use crate::lists::{ListArg, Shape, as_list, field_of, with_items};
use crate::row::{Args, OrNull, Row, Value, settle};
use crate::{Error, Result, Typed};

/// For each row, the one of `items` that `choose` points to.
pub(super) fn pick(
    args: &Args,
    items: &ArrayRef,
    choose: &mut dyn FnMut(Row) -> Value<usize>,
) -> Result<ArrayRef> {
    let places = args.each_row().map(|row| Ok(settle(choose(row))?.map(|place| place as u32)));
    Ok(take(items, &places.collect::<Result<UInt32Array>>()?, None)?)
}

pub(super) fn index(mut call: Call) -> Result<Typed> {
    call.arity(2..=2)?;
    match call.ty(0).clone() {
        HiveType::Array(item) => call.takes(&[Param::Any, Param::BigInt])?.returns(*item, |args| {
            let list = ListArg::new(&args[0])?;
            pick(args, list.items(), &mut |row| {
                list.range(row)?.nth(usize::try_from(row.bigint(1)?).ok().or_null()?).or_null()
            })
        }),
        HiveType::Map(key, value) => {
            if !call.ty(1).converts_to(&key) {
                return Err(call.wrong_type(1, format!("a key of type {key}")));
            }
            call.cast(1, &key)?;
            call.returns(*value, look_up)
        }
        other => Err(Error::Coded {
            code: 10033,
            message: format!("[] needs an array or a map, not {other}"),
        }),
    }
}

fn look_up(args: &Args) -> Result<ArrayRef> {
    let map = ListArg::new(&args[0])?;
    let compare =
        make_comparator(&field_of(map.items(), 0)?, &args[1].array, SortOptions::default())?;
    pick(args, &field_of(map.items(), 1)?, &mut |row| {
        let wanted = row.place(1)?;
        map.range(row)?.find(|&entry| compare(entry, wanted).is_eq()).or_null()
    })
}

pub(super) fn field(mut call: Call) -> Result<Typed> {
    call.arity(2..=2)?;
    let name = call.constant_str(1).ok_or_else(|| call.wrong_type(1, "a constant string"))?;
    let (holder, in_array) = match call.ty(0) {
        HiveType::Array(item) => (item.as_ref(), true),
        other => (other, false),
    };
    let HiveType::Struct(fields) = holder else {
        let message = format!(".{name} needs a struct or an array of structs, not {}", call.ty(0));
        return Err(Error::Coded { code: 10042, message });
    };
    let Some((index, field)) = fields.iter().find_position(|it| it.name.eq_ignore_ascii_case(name))
    else {
        let names = fields.iter().map(|it| &it.name).format(", ");
        let message = format!("No field {name} in the struct; its fields are {names}");
        return Err(Error::Coded { code: 10002, message });
    };
    let ty = field.ty.clone();
    call.args.truncate(1);
    match in_array {
        true => each_field(call, index, ty),
        false => call.returns(ty, move |args| field_of(&args.array(0)?, index)),
    }
}

/// An array of one field of each struct in a list.
fn each_field(call: Call, index: usize, ty: HiveType) -> Result<Typed> {
    call.returns(HiveType::array(ty), move |args| {
        let lists = args.array(0)?;
        let lists = as_list(&lists)?;
        with_items(lists, args.layout(), field_of(lists.values(), index)?)
    })
}

pub(super) fn map_side(call: Call, side: usize) -> Result<Typed> {
    call.arity(1..=1)?;
    let HiveType::Map(key, value) = call.ty(0).clone() else {
        return Err(call.wrong_type(0, "a map"));
    };
    call.returns(HiveType::array(if side == 0 { *key } else { *value }), move |args| {
        let maps = args.array(0)?;
        let (_, offsets, entries, nulls) = as_list(&maps)?.clone().into_parts();
        // Hive gives an empty array for NULL, under which Arrow may keep entries.
        let mut shape = Shape::new(args.rows());
        let mut places = Vec::new();
        for (row, bounds) in offsets.windows(2).enumerate() {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                places.extend(bounds[0] as u32..bounds[1] as u32);
            }
            shape.close(Ok(()), places.len())?;
        }
        let items = take(&field_of(&entries, side)?, &UInt32Array::from(places), None)?;
        shape.finish(args.layout(), items)
    })
}

pub(super) fn size(call: Call) -> Result<Typed> {
    call.arity(1..=1)?;
    match call.ty(0) {
        HiveType::Void => Ok(Typed::int(-1)),
        HiveType::Array(_) | HiveType::Map(..) => call.returns(HiveType::Int, |args| {
            let list = ListArg::new(&args[0])?;
            args.primitives::<Int32Type>(&mut |row| {
                Ok(list.range(row).map_or(-1, |it| it.len() as i32))
            })
        }),
        _ => Err(call.wrong_type(0, "an array or a map")),
    }
}
