//! `extract_union`: a union as one of its values, or as a struct of them all.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StructArray};
use skep_types::{Column, HiveType};

use crate::call::Call;
use crate::lists::{as_list, field_of, with_items};
use crate::{Result, Typed};

pub(super) fn extract(call: Call) -> Result<Typed> {
    call.arity(1..=2)?;
    let from = call.ty(0).clone();
    if call.args.len() == 1 {
        return call.returns(as_structs(&from), move |args| convert(&args.array(0)?, &from));
    }
    let HiveType::Union(types) = from else { return Err(call.wrong_type(0, "a union")) };
    let tag = call.constant_integer(1).and_then(|tag| usize::try_from(tag).ok());
    let Some(tag) = tag.filter(|&tag| tag < types.len()) else {
        let problem = format!("the tag must be a constant below {}", types.len());
        return Err(call.wrong_arguments(problem));
    };
    call.returns(types[tag].clone(), move |args| field_of(&args.array(0)?, tag + 1))
}

/// The type with a struct in place of each union, however deep it lies.
fn as_structs(ty: &HiveType) -> HiveType {
    match ty {
        HiveType::Array(item) => HiveType::array(as_structs(item)),
        HiveType::Map(key, value) => HiveType::map(as_structs(key), as_structs(value)),
        HiveType::Struct(fields) => HiveType::Struct(
            fields.iter().map(|field| Column::new(&field.name, as_structs(&field.ty))).collect(),
        ),
        HiveType::Union(choices) => {
            let field = |(tag, ty)| Column::new(format!("tag_{tag}"), as_structs(ty));
            HiveType::Struct(choices.iter().enumerate().map(field).collect())
        }
        primitive => primitive.clone(),
    }
}

fn convert(values: &ArrayRef, from: &HiveType) -> Result<ArrayRef> {
    let to = as_structs(from);
    match from {
        _ if to == *from => Ok(Arc::clone(values)),
        HiveType::Array(item) => {
            let lists = as_list(values)?;
            with_items(lists, &to.arrow(), convert(lists.values(), item)?)
        }
        HiveType::Map(..) => {
            let (maps, entry) = (as_list(values)?, HiveType::Struct(from.members()));
            with_items(maps, &to.arrow(), convert(maps.values(), &entry)?)
        }
        _ => {
            let tags = usize::from(matches!(from, HiveType::Union(_)));
            let columns = (from.members().iter().enumerate().skip(tags))
                .map(|(index, member)| convert(&field_of(values, index)?, &member.ty))
                .collect::<Result<_>>()?;
            let fields = skep_types::fields(&to.members());
            Ok(Arc::new(StructArray::try_new(fields, columns, values.nulls().cloned())?))
        }
    }
}
