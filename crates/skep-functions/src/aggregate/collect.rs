//! `collect_list` and `collect_set`.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, Rows};
use skep_types::HiveType;

use super::bytes::{Reader, put_piece};
use super::distinct::{Distinct, decode_rows, row_converter};
use super::fold::Fold;
use crate::call::Call;
use crate::lists::Shape;
use crate::row::OrNull;
use crate::{Result, Typed};

pub(super) fn bind(call: Call, as_set: bool) -> Result<Typed> {
    let call = call.plain_aggregate()?;
    call.arity(1..=1)?;
    let ty = HiveType::array(call.ty(0).clone());
    let list = Collect(row_converter(&call.args)?);
    if as_set {
        call.fold(call.name(), ty, Distinct::new(Arc::new(list), &call.args)?)
    } else {
        call.fold(call.name(), ty, list)
    }
}

/// Cuts `items` into lists of these lengths; `None` is a NULL.
pub(super) fn lists(
    items: ArrayRef,
    lengths: impl IntoIterator<Item = Option<usize>>,
) -> Result<ArrayRef> {
    let (mut shape, mut end) = (Shape::new(0), 0);
    for length in lengths {
        end += length.unwrap_or(0);
        shape.close(length.map(drop).or_null(), end)?;
    }
    shape.finish(&DataType::new_list(items.data_type().clone(), true), items)
}

/// The length of a list that is NULL instead of empty.
pub(super) fn length_if_any<T>(items: &[T]) -> Option<usize> {
    Some(items.len()).filter(|length| *length > 0)
}

struct Collect(RowConverter);

impl Fold for Collect {
    /// Each value as a piece.
    type State = Vec<u8>;
    type Input = Rows;
    const GROWS: bool = true;

    fn prepare(&self, args: &[ArrayRef]) -> Result<Rows> {
        Ok(self.0.convert_columns(args)?)
    }

    fn add(&self, values: &mut Vec<u8>, rows: &Rows, row: usize) {
        put_piece(values, rows.row(row).data());
    }

    fn save(&self, values: &Vec<u8>, out: &mut Vec<u8>) {
        out.extend_from_slice(values);
    }

    fn merge(&self, values: &mut Vec<u8>, saved: &mut Reader) -> Result<()> {
        values.extend_from_slice(saved.0);
        Ok(())
    }

    fn finish(&self, groups: &[Vec<u8>]) -> Result<ArrayRef> {
        let (mut rows, mut lengths) = (Vec::new(), Vec::with_capacity(groups.len()));
        for values in groups {
            let (mut values, before) = (Reader(values), rows.len());
            while values.has_more() {
                rows.push(values.piece()?);
            }
            lengths.push(Some(rows.len() - before));
        }
        lists(decode_rows(&self.0, rows)?.remove(0), lengths)
    }

    fn heap_bytes(values: &Vec<u8>) -> usize {
        values.capacity()
    }
}
