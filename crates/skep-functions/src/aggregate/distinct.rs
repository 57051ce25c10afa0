//! DISTINCT for any fold: remember the different rows, and fold them at the end.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::hash_utils::RandomState;
use indexmap::IndexSet;

use super::bytes::{Reader, put_piece};
use super::fold::Fold;
use crate::{Result, Typed};

/// What the set spends on a row besides its bytes.
const ENTRY_BYTES: usize = 48;

/// Turns rows of `args` into bytes that are equal when the rows are.
pub(super) fn row_converter(args: &[Typed]) -> Result<RowConverter> {
    Ok(RowConverter::new(args.iter().map(|arg| SortField::new(arg.ty.arrow())).collect())?)
}

pub(super) fn decode_rows<'a>(
    converter: &RowConverter,
    rows: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Vec<ArrayRef>> {
    let parser = converter.parser();
    Ok(converter.convert_rows(rows.into_iter().map(|bytes| parser.parse(bytes)))?)
}

pub(super) struct Distinct<F> {
    inner: Arc<F>,
    converter: RowConverter,
}

/// Rows in the order of their first appearance.
#[derive(Clone, Default)]
pub(super) struct Seen {
    rows: IndexSet<Box<[u8]>, RandomState>,
    bytes: usize,
}

impl Seen {
    fn insert(&mut self, row: &[u8]) {
        if !self.rows.contains(row) {
            self.rows.insert(row.into());
            self.bytes += row.len() + ENTRY_BYTES;
        }
    }
}

impl<F> Distinct<F> {
    pub fn new(inner: Arc<F>, args: &[Typed]) -> Result<Self> {
        Ok(Self { inner, converter: row_converter(args)? })
    }
}

impl<F: Fold> Fold for Distinct<F> {
    type State = Seen;
    type Input = Rows;
    const GROWS: bool = true;

    fn prepare(&self, args: &[ArrayRef]) -> Result<Rows> {
        Ok(self.converter.convert_columns(args)?)
    }

    fn add(&self, seen: &mut Seen, rows: &Rows, row: usize) {
        seen.insert(rows.row(row).data());
    }

    fn save(&self, seen: &Seen, out: &mut Vec<u8>) {
        seen.rows.iter().for_each(|row| put_piece(out, row));
    }

    fn merge(&self, seen: &mut Seen, saved: &mut Reader) -> Result<()> {
        while saved.has_more() {
            seen.insert(saved.piece()?);
        }
        Ok(())
    }

    fn finish(&self, groups: &[Seen]) -> Result<ArrayRef> {
        let rows = groups.iter().flat_map(|seen| &seen.rows).map(AsRef::as_ref);
        let input = self.inner.prepare(&decode_rows(&self.converter, rows)?)?;
        let mut rows = 0..;
        let fold_group = |seen: &Seen| {
            let mut state = F::State::default();
            for row in rows.by_ref().take(seen.rows.len()) {
                self.inner.add(&mut state, &input, row);
            }
            state
        };
        self.inner.finish(&groups.iter().map(fold_group).collect::<Vec<_>>())
    }

    fn heap_bytes(seen: &Seen) -> usize {
        seen.bytes
    }
}
