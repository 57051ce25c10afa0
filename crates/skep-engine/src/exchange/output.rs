//! What the driver knows of a finished stage: each task's object, and the size of its parts.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use datafusion::execution::SendableRecordBatchStream;
use futures::{StreamExt, stream};
use skep_catalog::Stores;

use super::ranges::{Ranges, Spans, pack};
use super::read::{self, Segment};
use super::{Piece, Sums};

/// In a batch of a statement's result.
const RESULT_ROWS: usize = 8192;

/// What the winning attempt at one task wrote.
#[derive(Clone, Debug, Default)]
pub(crate) struct TaskOutput {
    /// The location of its object.
    pub(crate) object: String,
    pub(crate) parts: Sums,
    /// A small result, which came with the report and has no object.
    pub(crate) inline: Bytes,
    pub(crate) elapsed: Duration,
    /// How many attempts were made, this one included.
    pub(crate) attempts: usize,
    pub(crate) peak_memory: u64,
}

impl TaskOutput {
    pub(crate) fn rows(&self) -> u64 {
        self.parts.total.rows
    }
}

#[derive(Debug)]
pub(crate) struct StageOutput {
    pub(crate) name: String,
    pub(crate) reducers: usize,
    pub(crate) tasks: Vec<TaskOutput>,
    /// The locations of the tasks' objects, packed.
    pub(crate) objects: Bytes,
    /// The size of each reducer's rows, uncompressed.
    by_reducer: Vec<u64>,
    rows: u64,
}

impl StageOutput {
    pub(crate) fn new(name: String, reducers: usize, tasks: Vec<TaskOutput>) -> Self {
        let mut by_reducer = vec![0_u64; reducers];
        for task in &tasks {
            let sizes = by_reducer.iter_mut().zip(task.parts.each_bytes());
            sizes.for_each(|(total, bytes)| *total += bytes);
        }
        let objects = pack(tasks.iter().map(|task| task.object.as_str()));
        let rows = tasks.iter().map(TaskOutput::rows).sum();
        Self { name, reducers, tasks, objects, by_reducer, rows }
    }

    /// The size of one reducer's rows, uncompressed.
    pub(crate) fn reducer_bytes(&self, reducer: usize) -> u64 {
        self.by_reducer.get(reducer).copied().unwrap_or_default()
    }

    /// The size of what each map wrote for these reducers, uncompressed.
    pub(crate) fn map_bytes(&self, reducers: &Range<usize>) -> Vec<u64> {
        self.tasks.iter().map(|task| task.parts.bytes(reducers)).collect()
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.by_reducer.iter().sum()
    }

    pub(crate) fn rows(&self) -> u64 {
        self.rows
    }

    /// Where these pieces are, each after the partition that reads it.
    pub(crate) fn ranges(&self, pieces: impl IntoIterator<Item = (usize, Piece)>) -> Ranges {
        let spans = pieces.into_iter().map(|(partition, Piece { maps, reducers })| {
            let tasks = self.tasks.get(maps.clone()).unwrap_or_default();
            let ranges: Vec<_> = tasks.iter().map(|task| task.parts.range(&reducers)).collect();
            Spans::new(partition, maps.start, &ranges)
        });
        Ranges::new(self.objects.clone(), spans.collect())
    }

    /// All rows, in the order of the tasks.
    pub(crate) fn read(self, stores: Arc<Stores>, schema: SchemaRef) -> SendableRecordBatchStream {
        let chunks = stream::iter(self.tasks).flat_map(move |task| {
            if task.inline.is_empty() {
                let whole = Segment { object: task.object, start: 0, end: task.parts.total.length };
                read::fetch(Arc::clone(&stores), vec![whole], 2)
            } else {
                stream::iter([Ok(task.inline)]).boxed()
            }
        });
        read::batches(chunks.boxed(), schema, RESULT_ROWS)
    }
}
