//! Table functions. Each makes an array of structs, whose elements the planner turns into rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, UInt32Array};
use arrow::compute::take;
use skep_types::{Column, HiveType};

use crate::call::{Call, Param};
use crate::collections::{row_major, unify};
use crate::lists::{Shape, as_list, entries, field_of, with_items};
use crate::row::{Args, settle};
use crate::{Error, Function as F, Result, Typed};

/// The most rows that `replicate_rows` makes of one batch.
const REPLICA_LIMIT: usize = 50_000_000;

pub(crate) const FUNCTIONS: &[F] = &[
    F::table(
        "explode",
        "explode(array | map)",
        "A row for each element, or for each key and its value.",
        |call| explode(call, false),
    ),
    F::table(
        "posexplode",
        "posexplode(array | map)",
        "As explode, after a column of positions from 0.",
        |call| explode(call, true),
    ),
    F::table(
        "inline",
        "inline(array)",
        "A row for each struct, with a column for each field.",
        |mut call| {
            call.arity(1..=1)?;
            match call.ty(0) {
                HiveType::Array(item) if matches!(**item, HiveType::Struct(_)) => {
                    Ok(call.args.remove(0))
                }
                _ => Err(call.wrong_type(0, "an array of structs")),
            }
        },
    ),
    F::table(
        "stack",
        "stack(n, a, b, ...)",
        "The values dealt into n rows, the last filled with NULLs.",
        stack,
    ),
    F::table(
        "replicate_rows",
        "replicate_rows(n, a, ...)",
        "The arguments as a row, n times over.",
        replicate_rows,
    ),
];

fn rows_of(columns: impl IntoIterator<Item = Column>) -> HiveType {
    HiveType::array(HiveType::Struct(columns.into_iter().collect()))
}

fn numbered(prefix: &str, types: impl IntoIterator<Item = HiveType>) -> HiveType {
    rows_of(
        types
            .into_iter()
            .enumerate()
            .map(|(index, ty)| Column::new(format!("{prefix}{index}"), ty)),
    )
}

/// The type of a function that makes one row of `width` strings.
pub(crate) fn tuple_type(width: usize) -> HiveType {
    numbered("c", vec![HiveType::String; width])
}

pub(crate) fn one_row_each(args: &Args, columns: Vec<ArrayRef>) -> Result<ArrayRef> {
    Shape::regular(args.rows(), 1)?.finish(args.layout(), entries(args.layout(), columns)?)
}

fn explode(call: Call, with_position: bool) -> Result<Typed> {
    call.arity(1..=1)?;
    let mut columns = match (call.ty(0).clone(), with_position) {
        (HiveType::Array(item), false) => vec![Column::new("col", *item)],
        (HiveType::Array(item), true) => vec![Column::new("val", *item)],
        (HiveType::Map(key, value), false) => {
            vec![Column::new("key", *key), Column::new("value", *value)]
        }
        (HiveType::Map(key, value), true) => {
            vec![Column::new("key", *key), Column::new("val", *value)]
        }
        _ => return Err(call.wrong_type(0, "an array or a map")),
    };
    let is_map = columns.len() == 2;
    columns.splice(..0, with_position.then(|| Column::new("pos", HiveType::Int)));
    call.returns(rows_of(columns), move |args| {
        let lists = args.array(0)?;
        let lists = as_list(&lists)?;
        let items = lists.values();
        let mut columns = match is_map {
            true => vec![field_of(items, 0)?, field_of(items, 1)?],
            false => vec![Arc::clone(items)],
        };
        if with_position {
            let mut positions = vec![0; items.len()];
            for bounds in lists.value_offsets().windows(2) {
                (bounds[0]..bounds[1]).for_each(|item| positions[item as usize] = item - bounds[0]);
            }
            columns.insert(0, Arc::new(Int32Array::from(positions)));
        }
        with_items(lists, args.layout(), entries(args.layout(), columns)?)
    })
}

fn stack(mut call: Call) -> Result<Typed> {
    const MAX_ROWS: i64 = 100_000;
    call.arity(2..=usize::MAX)?;
    let Some(height @ 1..=MAX_ROWS) = call.constant_integer(0) else {
        return Err(call.wrong_arguments(format!(
            "the number of rows must be a constant from 1 to {MAX_ROWS}"
        )));
    };
    let height = height as usize;
    let width = (call.args.len() - 1).div_ceil(height);
    call.args.resize(1 + width * height, Typed::null(HiveType::Void)?);
    let cells = move |column| (0..height).map(move |row| 1 + row * width + column);
    let types =
        (0..width).map(|column| unify(&mut call, cells(column))).collect::<Result<Vec<_>>>()?;
    call.returns(numbered("col", types.clone()), move |args| {
        let column =
            |index| row_major(args, &cells(index).collect::<Vec<_>>(), &types[index].arrow());
        let items = entries(args.layout(), (0..width).map(column).collect::<Result<_>>()?)?;
        Shape::regular(args.rows(), height)?.finish(args.layout(), items)
    })
}

fn replicate_rows(call: Call) -> Result<Typed> {
    let call = call.takes_many(&[Param::BigInt], Param::Any)?;
    let ty = numbered("col", call.args.iter().map(|arg| arg.ty.clone()));
    call.returns(ty, |args| {
        let (mut shape, mut sources) = (Shape::new(args.rows()), Vec::new());
        for row in args.each_row() {
            let count = usize::try_from(settle(row.bigint(0))?.unwrap_or(0)).unwrap_or(0);
            if count > REPLICA_LIMIT - sources.len() {
                return Err(Error::Value(format!(
                    "replicate_rows: one batch would become over {REPLICA_LIMIT} rows"
                )));
            }
            sources.extend(std::iter::repeat_n(row.index as u32, count));
            shape.close(Ok(()), sources.len())?;
        }
        let sources = UInt32Array::from(sources);
        let columns = args
            .arrays()?
            .iter()
            .map(|column| take(column, &sources, None))
            .collect::<Result<_, _>>()?;
        shape.finish(args.layout(), entries(args.layout(), columns)?)
    })
}
