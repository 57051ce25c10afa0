//! Reading and building the Arrow lists that hold arrays and maps, and their structs.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, NullBufferBuilder, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{is_null, nullif};
use arrow::datatypes::{DataType, FieldRef};
use skep_types::HiveType;

use crate::row::{Arg, Args, Row, Value, settle};
use crate::views::Slices;
use crate::{Error, Result};

fn wrong_layout(wanted: &str) -> Error {
    Error::Value(format!("a function's value does not have the layout of {wanted}"))
}

pub(crate) fn as_list(array: &ArrayRef) -> Result<&ListArray> {
    array.as_list_opt().ok_or_else(|| wrong_layout("a list"))
}

/// One field of each struct, which is NULL where the struct is.
pub(crate) fn field_of(structs: &ArrayRef, index: usize) -> Result<ArrayRef> {
    let field = structs.as_struct_opt().ok_or_else(|| wrong_layout("a struct"))?.column(index);
    match structs.null_count() {
        0 => Ok(Arc::clone(field)),
        _ => Ok(nullif(field, &is_null(structs)?)?),
    }
}

/// The field of the items of the list type `layout`.
pub(crate) fn item_field(layout: &DataType) -> Result<&FieldRef> {
    match layout {
        DataType::List(item) => Ok(item),
        _ => Err(wrong_layout("a list")),
    }
}

/// Structs of the type `layout`, none of them NULL.
pub(crate) fn structs(layout: &DataType, columns: Vec<ArrayRef>) -> Result<ArrayRef> {
    let DataType::Struct(fields) = layout else { return Err(wrong_layout("a struct")) };
    Ok(Arc::new(StructArray::try_new(fields.clone(), columns, None)?))
}

/// The items for a list of structs of the type `layout`.
pub(crate) fn entries(layout: &DataType, columns: Vec<ArrayRef>) -> Result<ArrayRef> {
    structs(item_field(layout)?.data_type(), columns)
}

/// Lists with the shape of `shape` and other items.
pub(crate) fn with_items(
    shape: &ListArray,
    layout: &DataType,
    items: ArrayRef,
) -> Result<ArrayRef> {
    let (field, offsets) = (Arc::clone(item_field(layout)?), shape.offsets().clone());
    Ok(Arc::new(ListArray::try_new(field, offsets, items, shape.nulls().cloned())?))
}

/// An argument that is an array or a map.
#[derive(Clone, Copy)]
pub(crate) struct ListArg<'a> {
    arg: &'a Arg,
    list: &'a ListArray,
}

impl<'a> ListArg<'a> {
    pub fn new(arg: &'a Arg) -> Result<Self> {
        Ok(Self { arg, list: as_list(&arg.array)? })
    }

    /// The items of all rows.
    pub fn items(self) -> &'a ArrayRef {
        self.list.values()
    }

    /// Where a row's items lie in [`ListArg::items`].
    #[inline]
    pub fn range(self, row: Row) -> Value<Range<usize>> {
        let (place, offsets) = (self.arg.place(row.index)?, self.list.value_offsets());
        Ok(offsets[place] as usize..offsets[place + 1] as usize)
    }
}

/// The lengths of lists, gathered a row at a time while the caller gathers their items.
pub(crate) struct Shape {
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl Shape {
    pub fn new(rows: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self { offsets, nulls: NullBufferBuilder::new(rows) }
    }

    /// `rows` lists of `length` items each.
    pub fn regular(rows: usize, length: usize) -> Result<Self> {
        let mut shape = Self::new(rows);
        (1..=rows).try_for_each(|row| shape.close(Ok(()), row * length))?;
        Ok(shape)
    }

    /// Ends a row's list, or its NULL, given how many items there are in all so far.
    pub fn close(&mut self, outcome: Value<()>, items: usize) -> Result<()> {
        self.nulls.append(settle(outcome)?.is_some());
        let too_many = |_| Error::Value("one batch of rows has over 2^31 array elements".into());
        self.offsets.push(i32::try_from(items).map_err(too_many)?);
        Ok(())
    }

    pub fn finish(mut self, layout: &DataType, items: ArrayRef) -> Result<ArrayRef> {
        let (field, offsets) = (Arc::clone(item_field(layout)?), self.offsets.into());
        Ok(Arc::new(ListArray::try_new(
            field,
            OffsetBuffer::new(offsets),
            items,
            self.nulls.finish(),
        )?))
    }
}

/// The type ARRAY<STRING>.
pub(crate) fn string_array() -> HiveType {
    HiveType::array(HiveType::String)
}

/// Builds an ARRAY<STRING> from the parts of the first argument that `body` adds to an empty list.
pub(crate) fn string_lists<'a>(
    args: &'a Args,
    body: &mut dyn FnMut(Row<'a>, &mut Vec<&'a str>) -> Value<()>,
) -> Result<ArrayRef> {
    let mut shape = Shape::new(args.rows());
    let mut items = Slices::of(args.first(), args.rows());
    let mut parts = Vec::new();
    for row in args.each_row() {
        let outcome = body(row, &mut parts);
        parts.drain(..).try_for_each(|part| items.push(row.index, Some(part)))?;
        shape.close(outcome, items.len())?;
    }
    shape.finish(args.layout(), items.finish())
}
