//! Rows as the events that Hive's transactional ORC files hold.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewBuilder, Int32Array, Int64Array, RecordBatch, StructArray,
    UInt32Array, new_null_array,
};
use arrow::compute::take;
use arrow::datatypes::{Int8Type, Int32Type};
use bytes::Bytes;
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use serde::{Deserialize, Serialize};
use skep_formats::FileWriter;
use skep_formats::acid::event_columns;
use skep_types::{Column, HiveType};

use super::error::external;
use super::spec::{Route, Spec};
use crate::row_id_columns;
use crate::scan::acid::{BUCKETS, SEPARATOR, pack_bucket, unpack_bucket};

const INSERT: i32 = 0;
const DELETE: i32 = 2;

/// What is to happen to a row. It is given as a TINYINT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowAction {
    Insert,
    Update,
    Delete,
    /// Copies a row with its id.
    Keep,
}

/// The columns that follow the table's data columns in rows that say what is to happen to them.
pub(super) fn action_columns() -> Vec<Column> {
    row_id_columns().into_iter().chain([Column::new("row__action", HiveType::TinyInt)]).collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Events {
    pub write: u64,
    pub statement: u32,
    /// Whether the spec's columns end with the [`action_columns`]. Otherwise every row is new.
    pub has_actions: bool,
}

/// The bucket of a file of events, and whether they delete. Without buckets, each task has its own.
pub(super) fn destination(route: &Route, task: usize) -> (u32, bool) {
    route.bucket.map_or((task as u32, false), |bucket| (bucket % BUCKETS, bucket >= BUCKETS))
}

/// Turns each action into its events: an update is a delete and an insert. Takes and gives the
/// spec's columns and the rows' labels.
pub(super) fn split_actions(
    spec: &Spec,
    columns: &[ArrayRef],
    labels: &ArrayRef,
) -> Result<(Vec<ArrayRef>, ArrayRef)> {
    let malformed = || exec_datafusion_err!("a row to change has no action");
    let [data @ .., _, buckets, _, partitions, actions] = columns else { return Err(malformed()) };
    let buckets = buckets.as_primitive_opt::<Int32Type>().ok_or_else(malformed)?;
    let partitions = partitions.as_binary_opt::<i32>().ok_or_else(malformed)?;
    let actions = actions.as_primitive_opt::<Int8Type>().ok_or_else(malformed)?;
    let labels = labels.as_binary_view_opt().ok_or_else(malformed)?;
    let is_bucketed = spec.buckets.as_ref().is_some_and(|buckets| !buckets.columns.is_empty());

    let (mut values, mut ids, mut routes) = (Vec::new(), Vec::new(), BinaryViewBuilder::new());
    let mut label = Vec::new();
    for (row, action) in actions.iter().enumerate() {
        let is = |wanted: RowAction| action == Some(wanted as i8);
        let computed = labels.value(row);
        if is(RowAction::Insert) {
            values.push(Some(row as u32));
            ids.push(None);
            routes.append_value(computed);
            continue;
        }
        let own_bucket = unpack_bucket(buckets.value(row));
        let mut route = |bucket: &[u8]| {
            label.clear();
            label.extend_from_slice(partitions.value(row));
            label.extend_from_slice(bucket);
            routes.append_value(&label);
        };
        let number = |bucket: u32| bucket.to_string().into_bytes();
        route(&number(own_bucket + if is(RowAction::Keep) { 0 } else { BUCKETS }));
        values.push(is(RowAction::Keep).then_some(row as u32));
        ids.push(Some(row as u32));
        if is(RowAction::Update) {
            match computed.rsplit(|byte| *byte == SEPARATOR).next().filter(|_| is_bucketed) {
                Some(hashed) => route(hashed),
                None => route(&number(own_bucket)),
            }
            values.push(Some(row as u32));
            ids.push(None);
        }
    }
    let (values, ids) = (UInt32Array::from(values), UInt32Array::from(ids));
    let pick = |(index, column): (usize, &ArrayRef)| {
        take(column, if index < data.len() { &values } else { &ids }, None)
    };
    let columns = columns.iter().enumerate().map(pick).collect::<Result<_, _>>()?;
    Ok((columns, Arc::new(routes.finish())))
}

/// Encodes the events of one bucket: those that delete, or those that insert.
pub(super) struct EventWriter {
    file: Box<dyn FileWriter>,
    row: Vec<Column>,
    deletes: bool,
    write: i64,
    bucket: i32,
    next_row: i64,
}

impl EventWriter {
    pub fn new(spec: &Spec, events: Events, route: &Route, task: usize) -> Result<Self> {
        let (bucket, deletes) = destination(route, task);
        if bucket >= BUCKETS || events.statement >= BUCKETS {
            return exec_err!("at most {BUCKETS} tasks or branches can write to {}", spec.name);
        }
        let mut row = spec.columns.clone();
        row.truncate(row.len() - if events.has_actions { action_columns().len() } else { 0 });
        Ok(Self {
            file: spec.format.writer(&event_columns(&row), &spec.options).map_err(external)?,
            row,
            deletes,
            write: events.write.cast_signed(),
            bucket: pack_bucket(bucket, events.statement),
            next_row: 0,
        })
    }
}

impl FileWriter for EventWriter {
    fn write(&mut self, batch: &RecordBatch) -> skep_formats::Result<()> {
        let count = batch.num_rows();
        let given = batch.columns().get(self.row.len()..self.row.len() + 3);
        let id: Vec<ArrayRef> = match given.filter(|id| id.iter().all(|it| it.null_count() == 0)) {
            Some(id) => id.to_vec(),
            None => vec![
                Arc::new(Int64Array::from_value(self.write, count)),
                Arc::new(Int32Array::from_value(self.bucket, count)),
                Arc::new(Int64Array::from_iter_values(self.next_row..self.next_row + count as i64)),
            ],
        };
        self.next_row += count as i64;
        let (operation, current, row): (_, ArrayRef, ArrayRef) = if self.deletes {
            let row = new_null_array(&HiveType::Struct(self.row.clone()).arrow(), count);
            (DELETE, Arc::new(Int64Array::from_value(self.write, count)), row)
        } else {
            let data = batch.project(&(0..self.row.len()).collect::<Vec<_>>())?;
            let fields = data.schema_ref().fields().iter();
            let fields = fields.map(|field| field.as_ref().clone().with_nullable(true));
            let row = StructArray::try_new(fields.collect(), data.columns().to_vec(), None)?;
            (INSERT, Arc::clone(&id[0]), Arc::new(row))
        };
        let operation: ArrayRef = Arc::new(Int32Array::from_value(operation, count));
        let columns = [operation].into_iter().chain(id).chain([current, row]);
        let names = event_columns(&[]).into_iter().map(|column| column.name);
        self.file.write(&RecordBatch::try_from_iter(names.zip(columns))?)
    }

    fn take(&mut self) -> Bytes {
        self.file.take()
    }

    fn memory(&self) -> usize {
        self.file.memory()
    }

    fn flush(&mut self) -> skep_formats::Result<()> {
        self.file.flush()
    }

    fn finish(self: Box<Self>) -> skep_formats::Result<Bytes> {
        self.file.finish()
    }
}
