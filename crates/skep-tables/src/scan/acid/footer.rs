//! A file of a transactional table, seen as the table's columns and the rows' ids.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, Int32Array, Int64Array, UInt64Array};
use arrow::datatypes::{ArrowPrimitiveType, Int32Type, Int64Type};
use futures::{StreamExt, TryStreamExt};
use skep_formats::acid::{EVENT_FIELDS, flat_columns};
use skep_formats::{Block, Bounds, Error, Footer, ReadRequest, Result, RowStream};
use skep_types::Zone;

use super::RowId;

/// Of an event's fields, the one that is a row id's first member.
pub(super) const FIRST_ID_FIELD: usize = 1;
/// Of the [`row_id_columns`](super::row_id_columns), the one that no file holds.
const PARTITION: usize = 3;
const BATCH_SIZE: usize = 8192;

/// A request may name the [`row_id_columns`](super::row_id_columns) as if they followed its own.
#[derive(Debug)]
pub(super) struct IdentifiedFooter {
    pub inner: Arc<dyn Footer>,
    /// Set if the file holds bare rows, and not events.
    pub first_row: Option<RowId>,
    pub partition: Vec<u8>,
    pub name: Arc<str>,
}

/// A request for the three members of the id, where they are the columns from `first` on.
pub(super) fn id_request(columns: Vec<skep_types::Column>, first: usize) -> ReadRequest {
    let columns: Arc<[_]> = columns.into();
    ReadRequest {
        stored_columns: Arc::clone(&columns),
        columns,
        projection: (first..first + 3).collect(),
        offsets: false,
        batch_size: BATCH_SIZE,
        zone: Zone::UTC,
    }
}

/// Ids that none in each block is below and above, if the footer says.
pub(super) fn id_bounds(footer: &dyn Footer, request: &ReadRequest) -> Vec<Option<[RowId; 2]>> {
    let bounds = request.projection.iter().map(|column| footer.bounds(request, *column));
    let bounds: Vec<_> = bounds.map_while(|bounds| bounds).collect();
    let id = |block, end: fn(&Bounds) -> &ArrayRef| {
        let [write, bucket, row] = bounds.as_slice() else { return None };
        let (write, row) = (at::<Int64Type>(end(write), block)?, at::<Int64Type>(end(row), block)?);
        Some((write, at::<Int32Type>(end(bucket), block)?, row))
    };
    let range = |block| Some([id(block, |it| &it.min)?, id(block, |it| &it.max)?]);
    (0..footer.blocks().len()).map(range).collect()
}

fn at<T: ArrowPrimitiveType>(array: &ArrayRef, index: usize) -> Option<T::Native> {
    let array = array.as_primitive_opt::<T>()?;
    (index < array.len() && array.is_valid(index)).then(|| array.value(index))
}

pub(super) fn in_file(name: &str, fault: &str) -> Error {
    Error::InFile { file: name.into(), source: Box::new(Error::Data(fault.into())) }
}

impl IdentifiedFooter {
    /// Before Hive 3 a delta held updates and deletes as well, which have to be merged row by row.
    pub fn check_inserts_only(&self) -> Result<()> {
        if self.first_row.is_some() {
            return Ok(());
        }
        let operations = self.inner.bounds(&id_request(flat_columns(&[]), FIRST_ID_FIELD), 0);
        let mut highest = operations.iter().flat_map(|it| it.max.as_primitive_opt::<Int32Type>());
        if highest.any(|highest| highest.iter().flatten().any(|operation| operation != 0)) {
            let fault = "this delta of Hive 1 or 2 holds updates or deletes. Run a major \
                         compaction in Hive, and adopt the table afterwards";
            return Err(in_file(&self.name, fault));
        }
        Ok(())
    }

    /// The file's own number for a column, of a request that has `width` columns of the table's.
    fn stored(&self, column: usize, width: usize) -> Option<usize> {
        match (column.checked_sub(width), self.first_row) {
            (None, Some(_)) => Some(column),
            (None, None) => Some(EVENT_FIELDS + column),
            (Some(member), None) if member < PARTITION => Some(FIRST_ID_FIELD + member),
            (Some(_), _) => None,
        }
    }

    fn inner_request(&self, request: &ReadRequest) -> ReadRequest {
        let stored = |column: &usize| self.stored(*column, request.columns.len());
        let projection = request.projection.iter().filter_map(stored).collect();
        let mut inner = ReadRequest { projection, ..request.clone() };
        if self.first_row.is_none() {
            inner.columns = flat_columns(&request.columns).into();
            inner.stored_columns = flat_columns(&request.stored_columns).into();
        }
        inner
    }

    /// A member of the ids of the rows that have these numbers in the file.
    fn made_up(&self, member: usize, rows: impl ExactSizeIterator<Item = i64>) -> ArrayRef {
        let (write, bucket, first) = self.first_row.unwrap_or_default();
        match member {
            0 => Arc::new(Int64Array::from_value(write, rows.len())),
            1 => Arc::new(Int32Array::from_value(bucket, rows.len())),
            2 => Arc::new(Int64Array::from_iter_values(rows.map(|row| first + row))),
            _ => Arc::new(BinaryArray::from_iter_values(rows.map(|_| self.partition.as_slice()))),
        }
    }

    fn rows_before(&self, block: usize) -> i64 {
        self.blocks().iter().take(block).map(|block| block.rows.cast_signed()).sum()
    }
}

impl Footer for IdentifiedFooter {
    fn blocks(&self) -> &[Block] {
        self.inner.blocks()
    }

    fn bounds(&self, request: &ReadRequest, column: usize) -> Option<Bounds> {
        if let Some(stored) = self.stored(column, request.columns.len()) {
            return self.inner.bounds(&self.inner_request(request), stored);
        }
        let (member, count) = (column - request.columns.len(), self.blocks().len());
        Some(Bounds {
            min: self.made_up(member, (0..count).map(|block| self.rows_before(block))),
            max: self.made_up(member, (0..count).map(|block| self.rows_before(block + 1) - 1)),
            null_counts: UInt64Array::from_value(0, count),
            exact: true,
        })
    }

    fn read(self: Arc<Self>, block: usize, request: Arc<ReadRequest>) -> RowStream {
        let rows = Arc::clone(&self.inner).read(block, Arc::new(self.inner_request(&request)));
        let (mut next, width) = (self.rows_before(block), request.columns.len());
        let complete = move |mut rows: skep_formats::Rows| {
            for (position, &column) in request.projection.iter().enumerate() {
                if self.stored(column, width).is_none() {
                    let numbers = (0..rows.count).map(|row| next + row as i64);
                    rows.columns.insert(position, self.made_up(column - width, numbers));
                }
            }
            next += rows.count as i64;
            rows
        };
        rows.map_ok(complete).boxed()
    }
}
