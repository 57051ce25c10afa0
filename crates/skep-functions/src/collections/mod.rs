//! Making arrays, maps, structs and unions, and reading their parts.

mod access;
pub(crate) mod arrays;
mod unions;

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int8Array, UInt32Array, make_comparator,
    new_empty_array,
};
use arrow::compute::{SortOptions, interleave, nullif, take};
use arrow::datatypes::{DataType, Int32Type};
use skep_types::{Column, HiveType, common_type};

use crate::call::{Call, Param};
use crate::lists::{Shape, entries, item_field, structs};
use crate::row::Args;
use crate::{Error, Function as F, Result, Typed};

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar("array", "array(a, b, ...)", "An array of the values, in their common type.", array),
    F::scalar(
        "map",
        "map(key, value, ...)",
        "A map of the pairs; a key given twice keeps its last value.",
        map,
    ),
    F::scalar(
        "struct",
        "struct(a, b, ...)",
        "A struct whose fields are named col1, col2 and so on.",
        |call| {
            let names = (1..=call.args.len()).map(|position| format!("col{position}")).collect();
            make_struct(call, names)
        },
    ),
    F::scalar(
        "named_struct",
        "named_struct(name, value, ...)",
        "A struct with these fields.",
        named_struct,
    ),
    F::scalar(
        "create_union",
        "create_union(tag, a, b, ...)",
        "A union holding the value that the tag picks, from 0.",
        create_union,
    ),
    F::scalar(
        "extract_union",
        "extract_union(union[, tag])",
        "The union's value if it has that tag; without one, each union in a value as a struct of tag_0, tag_1 and so on.",
        unions::extract,
    ),
    F::scalar(
        "index",
        "array[n], map[key]",
        "An element, counting from 0, or a key's value; NULL if there is none.",
        access::index,
    )
    .aliases(&["[]"]),
    F::scalar(
        ".",
        "struct.field",
        "A field of a struct, or of each struct in an array.",
        access::field,
    )
    .unlisted(),
    F::scalar("size", "size(array | map)", "The number of elements, or -1 for NULL.", access::size),
    F::scalar("map_keys", "map_keys(map)", "The keys, as an array; empty for NULL.", |call| {
        access::map_side(call, 0)
    }),
    F::scalar(
        "map_values",
        "map_values(map)",
        "The values, as an array; empty for NULL.",
        |call| access::map_side(call, 1),
    ),
];

/// Converts some of the arguments to their common type, which is VOID if all are NULL.
pub(crate) fn unify(
    call: &mut Call,
    indices: impl Iterator<Item = usize> + Clone,
) -> Result<HiveType> {
    let ty = indices.clone().try_fold(HiveType::Void, |so_far, index| {
        common_type(&so_far, call.ty(index))
            .ok_or_else(|| call.wrong_type(index, format!("compatible with {so_far}")))
    })?;
    indices.into_iter().try_for_each(|index| call.cast(index, &ty))?;
    Ok(ty)
}

/// As [`unify`], but Hive makes the elements STRING when nothing says otherwise.
fn element_type(call: &mut Call, indices: impl Iterator<Item = usize> + Clone) -> Result<HiveType> {
    match unify(call, indices.clone())? {
        HiveType::Void => {
            indices.into_iter().try_for_each(|index| call.cast(index, &HiveType::String))?;
            Ok(HiveType::String)
        }
        ty => Ok(ty),
    }
}

/// The values of the arguments at `indices`, row by row.
pub(crate) fn row_major(args: &Args, indices: &[usize], layout: &DataType) -> Result<ArrayRef> {
    if indices.is_empty() {
        return Ok(new_empty_array(layout));
    }
    let arrays: Vec<&dyn Array> = indices.iter().map(|&index| args[index].array.as_ref()).collect();
    let places = (0..args.rows()).flat_map(|row| {
        let arrays = indices.iter().enumerate();
        arrays.map(move |(array, &index)| (array, if args[index].is_constant() { 0 } else { row }))
    });
    Ok(interleave(&arrays, &places.collect::<Vec<_>>())?)
}

fn array(mut call: Call) -> Result<Typed> {
    let all: Vec<_> = (0..call.args.len()).collect();
    let item = element_type(&mut call, all.iter().copied())?;
    call.returns(HiveType::array(item), move |args| {
        let items = row_major(args, &all, item_field(args.layout())?.data_type())?;
        Shape::regular(args.rows(), all.len())?.finish(args.layout(), items)
    })
}

fn map(mut call: Call) -> Result<Typed> {
    if call.args.len() % 2 == 1 {
        return Err(Error::ArgumentCount("map takes keys and values in pairs".into()));
    }
    let (keys, values): (Vec<_>, Vec<_>) = (0..call.args.len()).partition(|index| index % 2 == 0);
    keys.iter().try_for_each(|&index| call.coerce(index, Param::Primitive))?;
    let key = element_type(&mut call, keys.iter().copied())?;
    let value = element_type(&mut call, values.iter().copied())?;
    call.returns(HiveType::map(key.clone(), value.clone()), move |args| {
        let all_keys = row_major(args, &keys, &key.arrow())?;
        let compare = make_comparator(&all_keys, &all_keys, SortOptions::default())?;
        let (mut shape, mut kept) = (Shape::new(args.rows()), Vec::<u32>::new());
        for row in 0..args.rows() {
            let first = kept.len();
            for pair in row * keys.len()..(row + 1) * keys.len() {
                match kept[first..]
                    .iter_mut()
                    .find(|earlier| compare(**earlier as usize, pair).is_eq())
                {
                    Some(earlier) => *earlier = pair as u32,
                    None => kept.push(pair as u32),
                }
            }
            shape.close(Ok(()), kept.len())?;
        }
        let (kept, all_values) =
            (UInt32Array::from(kept), row_major(args, &values, &value.arrow())?);
        let columns = vec![take(&all_keys, &kept, None)?, take(&all_values, &kept, None)?];
        shape.finish(args.layout(), entries(args.layout(), columns)?)
    })
}

fn named_struct(mut call: Call) -> Result<Typed> {
    if call.args.len() % 2 == 1 {
        return Err(Error::ArgumentCount("named_struct takes names and values in pairs".into()));
    }
    let name = |index| {
        call.constant_str(index)
            .map(str::to_lowercase)
            .ok_or_else(|| call.wrong_type(index, "a constant string"))
    };
    let names = (0..call.args.len()).step_by(2).map(name).collect::<Result<_>>()?;
    call.args = call.args.drain(..).skip(1).step_by(2).collect();
    make_struct(call, names)
}

fn make_struct(call: Call, names: Vec<String>) -> Result<Typed> {
    call.arity(1..=usize::MAX)?;
    let fields =
        names.into_iter().zip(&call.args).map(|(name, arg)| Column::new(name, arg.ty.clone()));
    let ty = HiveType::Struct(fields.collect());
    call.returns(ty, |args| structs(args.layout(), args.arrays()?))
}

fn create_union(call: Call) -> Result<Typed> {
    let call = call.takes_many(&[Param::Int], Param::Any)?;
    let ty = HiveType::Union(call.args[1..].iter().map(|arg| arg.ty.clone()).collect());
    call.returns(ty, |args| {
        let picks_one = |tag: &i8| (0..args.len() as i32 - 1).contains(&i32::from(*tag));
        let tag = |tag: Option<i32>| i8::try_from(tag?).ok().filter(picks_one);
        let tags: Option<Vec<i8>> =
            args.array(0)?.as_primitive::<Int32Type>().iter().map(tag).collect();
        let tags = Int8Array::from(
            tags.ok_or_else(|| Error::Value("create_union: the tag picks no value".into()))?,
        );
        let mut columns: Vec<ArrayRef> = vec![Arc::new(tags.clone())];
        for index in 1..args.len() {
            let others = BooleanArray::from_unary(&tags, |tag| tag as usize != index - 1);
            columns.push(nullif(&args.array(index)?, &others)?);
        }
        structs(args.layout(), columns)
    })
}
