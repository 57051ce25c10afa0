//! The files of transactional tables, in which each row is wrapped in an event.

use std::fmt::Write;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Int32Type, Int64Type};
use skep_types::{Column, HiveType};

use super::proto::UserMetadata;

/// How many fields come before an event's `row`.
pub const EVENT_FIELDS: usize = 5;

const FIELDS: [(&str, HiveType); EVENT_FIELDS] = [
    ("operation", HiveType::Int),
    ("originalTransaction", HiveType::BigInt),
    ("bucket", HiveType::Int),
    ("rowId", HiveType::BigInt),
    ("currentTransaction", HiveType::BigInt),
];

/// The columns to write for a table with these data columns.
pub fn event_columns(data: &[Column]) -> Vec<Column> {
    flat_columns(&[Column::new("row", HiveType::Struct(data.to_vec()))])
}

/// The columns of a [`Format::event_footer`](crate::Format::event_footer).
pub fn flat_columns(data: &[Column]) -> Vec<Column> {
    let fields = FIELDS.into_iter().map(|(name, ty)| Column::new(name, ty));
    fields.chain(data.iter().cloned()).collect()
}

pub(super) fn are_events(columns: &[Column]) -> bool {
    let Some((row, fields)) = columns.split_last() else { return false };
    let is_field = |(column, (name, ty)): (&Column, &(&str, HiveType))| {
        column.name.eq_ignore_ascii_case(name) && column.ty == *ty
    };
    fields.len() == EVENT_FIELDS
        && fields.iter().zip(&FIELDS).all(is_field)
        && row.name.eq_ignore_ascii_case("row")
        && matches!(row.ty, HiveType::Struct(_))
}

/// What Hive expects in the footer of such a file: each stripe's last key, and counts of events.
#[derive(Default)]
pub(super) struct EventIndex {
    keys: String,
    last: (i64, i32, i64),
    /// Of inserts, updates and deletes.
    counts: [u64; 3],
}

impl EventIndex {
    pub fn add(&mut self, events: &RecordBatch) {
        let int = |column| events.column(column).as_primitive::<Int32Type>();
        let long = |column| events.column(column).as_primitive::<Int64Type>();
        for &operation in int(0).values() {
            if let Some(count) = self.counts.get_mut(operation as usize) {
                *count += 1;
            }
        }
        if let Some(row) = events.num_rows().checked_sub(1) {
            self.last = (long(1).value(row), int(2).value(row), long(3).value(row));
        }
    }

    pub fn end_stripe(&mut self) {
        let (write, bucket, row) = self.last;
        let _ = write!(self.keys, "{write},{bucket},{row};");
    }

    pub fn metadata(self) -> Vec<UserMetadata> {
        let [inserts, updates, deletes] = self.counts;
        let item = |name: &str, value: String| UserMetadata {
            name: Some(name.into()),
            value: Some(value.into_bytes()),
        };
        vec![
            item("hive.acid.key.index", self.keys),
            item("hive.acid.stats", format!("{inserts},{updates},{deletes}")),
            item("hive.acid.version", "2".into()),
        ]
    }
}
