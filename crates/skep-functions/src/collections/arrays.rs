//! Searching, sorting and combining arrays.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, DynComparator, UInt32Array, make_comparator};
use arrow::compute::{SortOptions, interleave, take};
use arrow::row::{RowConverter, SortField};
use skep_types::{HiveType, Printer, Zone, common_type, comparison_type};

use super::access::pick;
use crate::call::{Call, Param};
use crate::lists::{ListArg, Shape, as_list, field_of, with_items};
use crate::row::{Args, OrNull, Row, Value, check_size};
use crate::{Function as F, Result, Typed};

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar(
        "array_contains",
        "array_contains(array, value)",
        "Whether the value is an element; false for NULL.",
        array_contains,
    ),
    F::scalar("array_max", "array_max(array)", "The greatest element that is not NULL.", |call| {
        extreme(call, Ordering::Greater)
    }),
    F::scalar("array_min", "array_min(array)", "The least element that is not NULL.", |call| {
        extreme(call, Ordering::Less)
    }),
    F::scalar(
        "array_distinct",
        "array_distinct(array)",
        "The first of each different element.",
        |call| {
            call.arity(1..=1)?;
            combine(call, SetOperation::Union)
        },
    ),
    F::scalar("array_union", "array_union(a, b)", "The different elements of both.", |call| {
        call.arity(2..=2)?;
        combine(call, SetOperation::Union)
    }),
    F::scalar(
        "array_intersect",
        "array_intersect(a, b)",
        "The different elements of a that are in b.",
        |call| {
            call.arity(2..=2)?;
            combine(call, SetOperation::Intersect)
        },
    ),
    F::scalar(
        "array_except",
        "array_except(a, b)",
        "The different elements of a that are not in b.",
        |call| {
            call.arity(2..=2)?;
            combine(call, SetOperation::Except)
        },
    ),
    F::scalar(
        "array_remove",
        "array_remove(array, value)",
        "The elements other than the value.",
        array_remove,
    ),
    F::scalar(
        "array_slice",
        "array_slice(array, start, length)",
        "So many elements from start, which counts from 0.",
        array_slice,
    ),
    F::scalar(
        "array_join",
        "array_join(array, separator[, for_null])",
        "The elements as one string, leaving out NULLs unless a text is given for them.",
        array_join,
    ),
    F::scalar(
        "sort_array",
        "sort_array(array)",
        "The elements in ascending order, NULLs first.",
        sort_array,
    ),
    F::scalar(
        "sort_array_by",
        "sort_array_by(array, field, ...[, 'ASC' | 'DESC'])",
        "The structs in the order of those fields.",
        sort_array_by,
    ),
];

fn item_type(call: &Call, index: usize) -> Result<HiveType> {
    match call.ty(index) {
        HiveType::Array(item) => Ok(*item.clone()),
        _ => Err(call.wrong_type(index, "an array")),
    }
}

fn comparator(left: &ArrayRef, right: &ArrayRef) -> Result<DynComparator> {
    Ok(make_comparator(left, right, SortOptions::default())?)
}

/// Arrays of those of the first argument's items whose places `choose` adds to an empty list.
fn rearrange(
    args: &Args,
    choose: &mut dyn FnMut(Row, &mut Vec<usize>) -> Value<()>,
) -> Result<ArrayRef> {
    let (mut shape, mut places, mut chosen) = (Shape::new(args.rows()), Vec::new(), Vec::new());
    for row in args.each_row() {
        let outcome = choose(row, &mut chosen);
        places.extend(chosen.drain(..).map(|place| place as u32));
        shape.close(outcome, places.len())?;
    }
    let items = take(ListArg::new(&args[0])?.items(), &UInt32Array::from(places), None)?;
    shape.finish(args.layout(), items)
}

fn array_contains(mut call: Call) -> Result<Typed> {
    call.arity(2..=2)?;
    let item = item_type(&call, 0)?;
    let ty = comparison_type(&item, call.ty(1)).ok_or_else(|| call.wrong_type(1, &item))?;
    call.cast(0, &HiveType::array(ty.clone()))?;
    call.cast(1, &ty)?;
    call.returns(HiveType::Boolean, |args| {
        let list = ListArg::new(&args[0])?;
        let compare = comparator(list.items(), &args[1].array)?;
        args.booleans(&mut |row| match (list.range(row), row.place(1)) {
            (Ok(mut items), Ok(wanted)) => Ok(items.any(|item| compare(item, wanted).is_eq())),
            _ => Ok(false),
        })
    })
}

fn extreme(call: Call, wanted: Ordering) -> Result<Typed> {
    call.arity(1..=1)?;
    let item = item_type(&call, 0)?;
    call.returns(item, move |args| {
        let list = ListArg::new(&args[0])?;
        let compare = comparator(list.items(), list.items())?;
        pick(args, list.items(), &mut |row| {
            let present = list.range(row)?.filter(|&item| list.items().is_valid(item));
            present
                .reduce(|best, item| if compare(item, best) == wanted { item } else { best })
                .or_null()
        })
    })
}

#[derive(Clone, Copy, PartialEq)]
enum SetOperation {
    Union,
    Intersect,
    Except,
}

fn combine(mut call: Call, operation: SetOperation) -> Result<Typed> {
    let (first, last) = (item_type(&call, 0)?, item_type(&call, call.args.len() - 1)?);
    let item = common_type(&first, &last).ok_or_else(|| call.wrong_type(1, call.ty(0)))?;
    let (layout, ty) = (item.arrow(), HiveType::array(item));
    (0..call.args.len()).try_for_each(|index| call.cast(index, &ty))?;
    call.returns(ty, move |args| {
        let lists = args.iter().map(ListArg::new).collect::<Result<Vec<_>>>()?;
        let converter = RowConverter::new(vec![SortField::new(layout.clone())])?;
        let keys = lists.iter().map(|list| converter.convert_columns(&[Arc::clone(list.items())]));
        let keys = keys.collect::<Result<Vec<_>, _>>()?;
        let (mut shape, mut places) = (Shape::new(args.rows()), Vec::new());
        for row in args.each_row() {
            let ranges = lists.iter().map(|list| list.range(row)).collect::<Value<Vec<_>>>();
            let outcome = ranges.map(|ranges| {
                let of = |list: usize| ranges[list].clone().map(move |item| (list, item));
                let key = |&(list, item): &(usize, usize)| keys[list].row(item);
                let (candidates, others) = match operation {
                    SetOperation::Union => (0..lists.len(), HashSet::new()),
                    _ => (0..1, of(1).map(|place| key(&place)).collect()),
                };
                let wanted = |place: &_| {
                    others.contains(&key(place)) == (operation == SetOperation::Intersect)
                };
                let mut seen = HashSet::new();
                places.extend(
                    candidates.flat_map(of).filter(wanted).filter(|place| seen.insert(key(place))),
                );
            });
            shape.close(outcome, places.len())?;
        }
        let items: Vec<&dyn Array> = lists.iter().map(|list| list.items().as_ref()).collect();
        shape.finish(args.layout(), interleave(&items, &places)?)
    })
}

fn array_remove(mut call: Call) -> Result<Typed> {
    call.arity(2..=2)?;
    let item = item_type(&call, 0)?;
    if !call.ty(1).converts_to(&item) {
        return Err(call.wrong_type(1, &item));
    }
    call.cast(1, &item)?;
    call.returns(HiveType::array(item), |args| {
        let list = ListArg::new(&args[0])?;
        let compare = comparator(list.items(), &args[1].array)?;
        rearrange(args, &mut |row, chosen| {
            let unwanted = row.place(1)?;
            chosen.extend(list.range(row)?.filter(|&item| compare(item, unwanted).is_ne()));
            Ok(())
        })
    })
}

fn array_slice(call: Call) -> Result<Typed> {
    let call = call.takes(&[Param::Any, Param::Int, Param::Int])?;
    let ty = HiveType::array(item_type(&call, 0)?);
    call.returns(ty, |args| {
        let list = ListArg::new(&args[0])?;
        rearrange(args, &mut |row, chosen| {
            let count = |arg| usize::try_from(row.int(arg)?).ok().or_null();
            let (items, start, length) = (list.range(row)?, count(1)?, count(2)?);
            // Hive gives no elements unless all those asked for exist.
            if start + length <= items.len() {
                chosen.extend(items.skip(start).take(length));
            }
            Ok(())
        })
    })
}

fn array_join(call: Call) -> Result<Typed> {
    let call = call.takes_optional(&[Param::Any, Param::Text], &[Param::Text])?;
    let (item, zone): (_, Zone) = (item_type(&call, 0)?, call.context().zone);
    call.returns(HiveType::String, move |args| {
        let list = ListArg::new(&args[0])?;
        let (printer, mut bytes) = (Printer::new(list.items(), &item, zone)?, Vec::new());
        args.strings(&mut |row, out| {
            let (separator, for_null) = (row.bytes(1)?, row.bytes(2).ok());
            bytes.clear();
            let shown =
                list.range(row)?.filter(|&item| for_null.is_some() || !printer.is_null(item));
            for (position, item) in shown.enumerate() {
                bytes.extend(if position > 0 { separator } else { b"" });
                match for_null.filter(|_| printer.is_null(item)) {
                    Some(text) => bytes.extend(text),
                    None => printer.write(item, &mut bytes),
                }
                check_size("array_join", bytes.len())?;
            }
            out.push_str(&String::from_utf8_lossy(&bytes));
            Ok(())
        })
    })
}

fn sorted(args: &Args, compare: &dyn Fn(usize, usize) -> Ordering) -> Result<ArrayRef> {
    let list = ListArg::new(&args[0])?;
    rearrange(args, &mut |row, chosen| {
        chosen.extend(list.range(row)?);
        chosen.sort_by(|&a, &b| compare(a, b));
        Ok(())
    })
}

fn sort_array(call: Call) -> Result<Typed> {
    call.arity(1..=1)?;
    let item = item_type(&call, 0)?;
    let of_maps = matches!(item, HiveType::Map(..));
    call.returns(HiveType::array(item), move |args| {
        let items = ListArg::new(&args[0])?.items();
        let keys = if of_maps { in_key_order(items)? } else { Arc::clone(items) };
        sorted(args, &comparator(&keys, &keys)?)
    })
}

/// The maps with their entries sorted, which is how Hive compares them.
fn in_key_order(maps: &ArrayRef) -> Result<ArrayRef> {
    let list = as_list(maps)?;
    let compare = comparator(list.values(), list.values())?;
    let mut places: Vec<u32> = (0..list.values().len() as u32).collect();
    for bounds in list.value_offsets().windows(2) {
        places[bounds[0] as usize..bounds[1] as usize]
            .sort_by(|&a, &b| compare(a as usize, b as usize));
    }
    with_items(list, maps.data_type(), take(list.values(), &UInt32Array::from(places), None)?)
}

fn sort_array_by(call: Call) -> Result<Typed> {
    let mut call = call.takes_many(&[Param::Any], Param::String)?;
    let HiveType::Struct(fields) = item_type(&call, 0)? else {
        return Err(call.wrong_type(0, "an array of structs"));
    };
    let word = |index| {
        call.constant_str(index)
            .map(str::to_lowercase)
            .ok_or_else(|| call.wrong_type(index, "a constant string"))
    };
    let mut names = (1..call.args.len()).map(word).collect::<Result<Vec<_>>>()?;
    let may_have_order = names.len() > 1;
    let order = names.pop_if(|last| may_have_order && matches!(last.as_str(), "asc" | "desc"));
    let descending = order.is_some_and(|order| order == "desc");
    let position = |name: &String| {
        let found = fields.iter().position(|field| field.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| call.wrong_arguments(format!("the structs have no field {name}")))
    };
    let keys = names.iter().map(position).collect::<Result<Vec<_>>>()?;
    call.args.truncate(1);
    call.returns(HiveType::array(HiveType::Struct(fields)), move |args| {
        let items = ListArg::new(&args[0])?.items();
        let by_field =
            |&index: &usize| field_of(items, index).and_then(|key| comparator(&key, &key));
        let comparators = keys.iter().map(by_field).collect::<Result<Vec<_>>>()?;
        sorted(args, &|a, b| {
            let order = comparators
                .iter()
                .fold(Ordering::Equal, |so_far, by| so_far.then_with(|| by(a, b)));
            if descending { order.reverse() } else { order }
        })
    })
}
