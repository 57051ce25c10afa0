//! Builds a column of any type from the bytes of its values, one level of nesting at a time.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int8Array, ListArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::filter;
use arrow::datatypes::Field;
use arrow::row::{RowConverter, SortField};
use skep_types::{Column, HiveType, fields};

use crate::{Error, Result};

/// The encoded values of one column. `None` is NULL.
pub(super) type Cells<'a> = Vec<Option<&'a [u8]>>;

/// Values that could not be read.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Faults {
    pub count: u64,
    pub first: Option<usize>,
}

impl Faults {
    pub fn add(&mut self, row: usize) {
        self.merge(Self { count: 1, first: Some(row) });
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.first = self.first.into_iter().chain(other.first).min();
    }

    /// The same faults, placed by the rows of the list whose items they are.
    fn of_lists(self, offsets: &[usize]) -> Self {
        let row = |item| offsets.partition_point(|&start| start <= item).saturating_sub(1);
        Self { count: self.count, first: self.first.map(row) }
    }
}

pub(super) struct Decoded {
    pub array: ArrayRef,
    pub faults: Faults,
}

/// How a format takes one value apart. `level` counts the nesting above it, with a map as two.
/// A method gives `None` for a malformed value, and what it has appended is then dropped.
pub(super) trait Nesting {
    fn primitives(&self, cells: &Cells, ty: &HiveType) -> Result<Decoded>;

    fn items<'a>(
        &self,
        value: &'a [u8],
        item: &HiveType,
        level: usize,
        items: &mut Cells<'a>,
    ) -> Option<()>;

    /// Appends a key and then its value for each entry.
    fn entries<'a>(
        &self,
        value: &'a [u8],
        types: [&HiveType; 2],
        level: usize,
        entries: &mut Cells<'a>,
    ) -> Option<()>;

    /// Fills in `cells`, which holds a NULL for each member.
    fn members<'a>(
        &self,
        value: &'a [u8],
        members: &[Column],
        level: usize,
        cells: &mut [Option<&'a [u8]>],
    ) -> Option<()>;

    fn variant<'a>(
        &self,
        value: &'a [u8],
        variants: &[HiveType],
        level: usize,
    ) -> Option<(usize, Option<&'a [u8]>)>;
}

pub(super) fn decode(
    format: &impl Nesting,
    cells: &Cells,
    ty: &HiveType,
    level: usize,
) -> Result<Decoded> {
    match ty {
        HiveType::Array(item) => decode_arrays(format, cells, item, level),
        HiveType::Map(key, value) => decode_maps(format, cells, ty, [key, value], level),
        HiveType::Struct(members) => decode_structs(format, cells, members, level),
        HiveType::Union(variants) => decode_unions(format, cells, ty, variants, level),
        _ => format.primitives(cells, ty),
    }
}

/// The parts of all the values of a column, end to end.
struct Parts<'a> {
    cells: Cells<'a>,
    /// Where each value's parts start, and where the last's end.
    offsets: Vec<usize>,
    valid: Vec<bool>,
    faults: Faults,
}

impl<'a> Parts<'a> {
    fn new(values: &Cells<'a>, split: impl Fn(&'a [u8], &mut Cells<'a>) -> Option<()>) -> Self {
        let (mut cells, mut offsets, mut valid) = (Vec::new(), vec![0], Vec::new());
        let mut faults = Faults::default();
        for (row, value) in values.iter().enumerate() {
            let start = cells.len();
            let outcome = value.map(|value| split(value, &mut cells));
            if outcome == Some(None) {
                cells.truncate(start);
                faults.add(row);
            }
            valid.push(outcome == Some(Some(())));
            offsets.push(cells.len());
        }
        Self { cells, offsets, valid, faults }
    }

    /// The `index`th part of each value.
    fn column(&self, index: usize) -> Cells<'a> {
        let part = |ends: &[usize]| self.cells[ends[0]..ends[1]].get(index).copied().flatten();
        self.offsets.windows(2).map(part).collect()
    }

    fn into_lists(mut self, items: Decoded) -> Result<Decoded> {
        self.faults.merge(items.faults.of_lists(&self.offsets));
        let offsets = self.offsets.iter().map(|&offset| i32::try_from(offset).map_err(Error::data));
        let offsets = OffsetBuffer::new(offsets.collect::<Result<Vec<_>>>()?.into());
        let field = Arc::new(Field::new_list_field(items.array.data_type().clone(), true));
        let lists = ListArray::try_new(field, offsets, items.array, Some(self.valid.into()))?;
        Ok(Decoded { array: Arc::new(lists), faults: self.faults })
    }
}

fn structs(members: &[Column], parts: Vec<Decoded>, valid: Vec<bool>) -> Result<Decoded> {
    let mut faults = Faults::default();
    parts.iter().for_each(|part| faults.merge(part.faults));
    let arrays = parts.into_iter().map(|part| part.array).collect();
    let (length, nulls) = (valid.len(), Some(NullBuffer::from(valid)));
    let array = StructArray::try_new_with_length(fields(members), arrays, nulls, length)?;
    Ok(Decoded { array: Arc::new(array), faults })
}

fn decode_arrays(
    format: &impl Nesting,
    cells: &Cells,
    item: &HiveType,
    level: usize,
) -> Result<Decoded> {
    let parts = Parts::new(cells, |value, items| format.items(value, item, level, items));
    let items = decode(format, &parts.cells, item, level + 1)?;
    parts.into_lists(items)
}

/// A NULL key, and any repetition of a key, is dropped with its value.
fn decode_maps(
    format: &impl Nesting,
    cells: &Cells,
    ty: &HiveType,
    types: [&HiveType; 2],
    level: usize,
) -> Result<Decoded> {
    let mut parts = Parts::new(cells, |value, out| format.entries(value, types, level, out));
    parts.offsets.iter_mut().for_each(|offset| *offset /= 2);
    let keys = parts.cells.iter().copied().step_by(2).collect();
    let keys = decode(format, &keys, types[0], level + 2)?;
    parts.faults.merge(keys.faults.of_lists(&parts.offsets));

    let kept = keep_first_keys(&keys.array, &mut parts.offsets)?;
    let values = parts.cells.chunks_exact(2).zip(&kept).filter(|(_, kept)| **kept);
    let values: Cells = values.map(|(entry, _)| entry[1]).collect();
    let keys = filter(&keys.array, &BooleanArray::from(kept))?;
    let keys = Decoded { array: keys, faults: Faults::default() };
    let columns = vec![keys, decode(format, &values, types[1], level + 2)?];
    parts.into_lists(structs(&ty.members(), columns, vec![true; values.len()])?)
}

/// Which keys to keep. `offsets` is changed to count only those.
fn keep_first_keys(keys: &ArrayRef, offsets: &mut [usize]) -> Result<Vec<bool>> {
    let converter = RowConverter::new(vec![SortField::new(keys.data_type().clone())])?;
    let rows = converter.convert_columns(std::slice::from_ref(keys))?;
    let nulls = keys.logical_nulls();
    let mut kept = Vec::with_capacity(keys.len());
    let mut count = 0;
    for end in offsets {
        let mut seen = HashSet::with_capacity(*end - kept.len());
        for key in kept.len()..*end {
            let keep = nulls.as_ref().is_none_or(|n| n.is_valid(key)) && seen.insert(rows.row(key));
            kept.push(keep);
            count += usize::from(keep);
        }
        *end = count;
    }
    Ok(kept)
}

fn decode_structs(
    format: &impl Nesting,
    cells: &Cells,
    members: &[Column],
    level: usize,
) -> Result<Decoded> {
    let parts = Parts::new(cells, |value, out| {
        let start = out.len();
        out.resize(start + members.len(), None);
        format.members(value, members, level, &mut out[start..])
    });
    let columns = members.iter().enumerate();
    let columns = columns.map(|(index, m)| decode(format, &parts.column(index), &m.ty, level + 1));
    let mut decoded = structs(members, columns.collect::<Result<_>>()?, parts.valid)?;
    decoded.faults.merge(parts.faults);
    Ok(decoded)
}

/// A union's parts are a NULL for each earlier variant and then its value, so they count its tag.
fn decode_unions(
    format: &impl Nesting,
    cells: &Cells,
    ty: &HiveType,
    variants: &[HiveType],
    level: usize,
) -> Result<Decoded> {
    let parts = Parts::new(cells, |value, out| {
        let (tag, value) = format.variant(value, variants, level)?;
        variants.get(tag)?;
        out.extend(std::iter::repeat_n(None, tag).chain([value]));
        Some(())
    });
    let tag = |ends: &[usize]| i8::try_from((ends[1] - ends[0]).checked_sub(1)?).ok();
    let tags: Int8Array = parts.offsets.windows(2).map(tag).collect();
    let mut columns = vec![Decoded { array: Arc::new(tags), faults: parts.faults }];
    for (index, variant) in variants.iter().enumerate() {
        columns.push(decode(format, &parts.column(index), variant, level + 1)?);
    }
    structs(&ty.members(), columns, parts.valid)
}
