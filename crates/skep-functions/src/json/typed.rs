//! `json_read`: JSON as a value of a given type.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray, StructArray};
use skep_types::{Column, HiveType, Zone};

use super::scan::{Node, members};
use crate::call::{Call, Param};
use crate::lists::{Shape, entries};
use crate::row::OrNull;
use crate::{Error, Result, Typed};

/// A value for each row; `None` is NULL.
type Nodes<'a> = Vec<Option<Node<'a>>>;

pub(super) fn json_read(call: Call) -> Result<Typed> {
    let call = call.takes(&[Param::String, Param::String])?;
    let name = call.constant_str(1).ok_or_else(|| call.wrong_type(1, "a constant string"))?;
    let ty: HiveType = name.parse().map_err(|error| call.wrong_arguments(error))?;
    let zone = call.context().zone;
    call.returns(ty.clone(), move |args| {
        let documents =
            args.each_row().map(|row| row.str(0).ok().filter(|text| !text.trim().is_empty()));
        let parse = |text| Node::first(text).ok_or_else(|| fault("a value is not valid JSON"));
        build(documents.map(|text| text.map(parse).transpose()).collect::<Result<_>>()?, &ty, zone)
    })
}

fn fault(problem: impl std::fmt::Display) -> Error {
    Error::Value(format!("json_read: {problem}"))
}

fn build(mut nodes: Nodes, ty: &HiveType, zone: Zone) -> Result<ArrayRef> {
    nodes.iter_mut().for_each(|node| *node = node.filter(|node| !node.is_null()));
    let opens = match ty {
        HiveType::Array(_) => Some('['),
        HiveType::Map(..) | HiveType::Struct(_) => Some('{'),
        HiveType::Union(_) => return Err(fault("UNIONTYPE has no form in JSON")),
        _ => None,
    };
    if nodes
        .iter()
        .flatten()
        .any(|node| node.raw().chars().next().filter(|c| "[{".contains(*c)) != opens)
    {
        return Err(fault(format!("a value does not have the shape of {ty}")));
    }
    match ty {
        HiveType::Struct(fields) => build_structs(&nodes, fields, zone),
        HiveType::Array(item) => {
            let (mut shape, mut items) = (Shape::new(nodes.len()), Vec::new());
            for node in nodes {
                shape.close(node.map(|node| node.elements(&mut items)).or_null(), items.len())?;
            }
            shape.finish(&ty.arrow(), build(items.into_iter().map(Some).collect(), item, zone)?)
        }
        HiveType::Map(key, value) => {
            let (mut shape, mut pairs) = (Shape::new(nodes.len()), Vec::new());
            for node in nodes {
                let read = node.and_then(|node| {
                    members(node.raw(), &mut |key, value| pairs.push((Some(key), Some(value))))
                });
                shape.close(read.or_null(), pairs.len())?;
            }
            let (keys, values): (Vec<_>, _) = pairs.into_iter().unzip();
            let columns =
                vec![convert(keys.into_iter().collect(), key, zone)?, build(values, value, zone)?];
            shape.finish(&ty.arrow(), entries(&ty.arrow(), columns)?)
        }
        // A number keeps the digits that it was written with.
        _ if ty.is_numeric() => convert(
            nodes.iter().map(|node| node.map(|node| node.raw().trim_matches('"'))).collect(),
            ty,
            zone,
        ),
        _ => convert(nodes.iter().map(|node| node.and_then(Node::text)).collect(), ty, zone),
    }
}

fn convert(texts: StringViewArray, ty: &HiveType, zone: Zone) -> Result<ArrayRef> {
    Ok(skep_types::cast(&(Arc::new(texts) as ArrayRef), &HiveType::String, ty, zone)?)
}

fn build_structs(nodes: &Nodes, fields: &[Column], zone: Zone) -> Result<ArrayRef> {
    let (mut columns, mut unknown) = (vec![vec![None; nodes.len()]; fields.len()], None);
    for (row, node) in nodes.iter().enumerate() {
        members(node.map_or("{}", Node::raw), &mut |key, value| match fields
            .iter()
            .position(|field| field.name.eq_ignore_ascii_case(&key))
        {
            Some(index) => columns[index][row] = Some(value),
            None => unknown = Some(key),
        });
    }
    if let Some(key) = unknown {
        return Err(fault(format!("the type has no field '{key}'")));
    }
    let columns =
        columns.into_iter().zip(fields).map(|(nodes, field)| build(nodes, &field.ty, zone));
    let present = nodes.iter().map(Option::is_some).collect();
    Ok(Arc::new(StructArray::try_new(
        skep_types::fields(fields),
        columns.collect::<Result<_>>()?,
        Some(present),
    )?))
}
