//! Values out of JSON text.

mod path;
mod scan;
mod typed;

use std::sync::Arc;

use skep_types::HiveType;

use crate::call::{Call, Param};
use crate::compiled::Compiled;
use crate::generators::{one_row_each, tuple_type};
use crate::row::settle;
use crate::views::Slices;
use crate::{Function as F, Result, Typed};

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar(
        "get_json_object",
        "get_json_object(json, path)",
        "The value at a path such as '$.cart[0].sku' or '$.cart[*].sku', as a string.",
        get_json_object,
    ),
    F::scalar(
        "json_read",
        "json_read(json, type)",
        "The document as a value of a type such as 'array<struct<a:int>>'; an error if it does not fit.",
        typed::json_read,
    ),
    F::table(
        "json_tuple",
        "json_tuple(json, key, ...)",
        "One row of the values of an object's keys, as strings.",
        json_tuple,
    ),
];

fn get_json_object(call: Call) -> Result<Typed> {
    let call = call.takes(&[Param::Text, Param::Text])?;
    let path = Compiled::new(&call, 1, |text| Ok(path::Path::parse(text).map(Arc::new)))?;
    call.returns(HiveType::String, move |args| {
        let (mut path, mut values) = (path.for_batch(), Slices::of(args.first(), args.rows()));
        for row in args.each_row() {
            let path = settle(path.get(row))?.and_then(|path| path.as_ref());
            let value =
                path.zip(settle(row.str(0))?).and_then(|(path, document)| path.extract(document));
            values.push(row.index, value.as_deref())?;
        }
        Ok(values.finish())
    })
}

fn json_tuple(call: Call) -> Result<Typed> {
    let call = call.takes_many(&[Param::String], Param::String)?;
    let width = call.args.len() - 1;
    call.returns(tuple_type(width), move |args| {
        let mut columns: Vec<_> =
            (0..width).map(|_| Slices::of(args.first(), args.rows())).collect();
        let (mut keys, mut values) = (Vec::new(), vec![None; width]);
        for row in args.each_row() {
            keys.clear();
            keys.extend((1..=width).map(|arg| row.str(arg).ok()));
            let well_formed = scan::members(row.str(0).unwrap_or_default(), &mut |key, value| {
                let wanting =
                    keys.iter().zip(&mut values).filter(|(wanted, _)| **wanted == Some(&*key));
                wanting.for_each(|(_, slot)| *slot = Some(value));
            });
            for (column, value) in columns.iter_mut().zip(&mut values) {
                column.push(
                    row.index,
                    well_formed.and(value.take()).and_then(scan::Node::text).as_deref(),
                )?;
            }
        }
        one_row_each(args, columns.into_iter().map(Slices::finish).collect())
    })
}
