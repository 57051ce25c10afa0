//! The map side: rows are grouped by reducer, kept in memory or on disk, and uploaded at the end.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_arrays};
use bytes::Bytes;
use datafusion::common::Result;
use datafusion::common::hash_utils::create_hashes;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::physical_plan::PhysicalExpr;
use datafusion::physical_plan::repartition::REPARTITION_RANDOM_STATE;
use object_store::{ObjectStoreExt, WriteMultipart};
use skep_catalog::{Location, Stores};

use super::{Part, Parts, frame};
use crate::error::external;

/// No more than the smallest batch that a task works on, so that a reader never cuts a frame.
const FRAME_ROWS: usize = 2048;
/// Of a value whose type has no fixed width.
const ASSUMED_WIDTH: usize = 32;
/// Objects that exceed the allowance go up in parts of this size, at least two at a time.
const UPLOAD_PART_BYTES: usize = 8 << 20;

#[derive(Clone, Default)]
struct Reducer {
    part: Part,
    /// Its earlier frames, in the spill file.
    spilled: Vec<Range<u64>>,
    frames: Vec<u8>,
}

impl Reducer {
    fn add(&mut self, rows: &RecordBatch) -> Result<()> {
        let before = self.frames.len();
        self.part.bytes += frame::encode(rows, &mut self.frames)? as u64;
        self.part.length += (self.frames.len() - before) as u64;
        self.part.rows += rows.num_rows() as u64;
        Ok(())
    }
}

/// Gathers the output of one attempt. Each reducer's rows stay in the order in which they came.
pub(crate) struct Shuffler {
    keys: Vec<Arc<dyn PhysicalExpr>>,
    reducers: Vec<Reducer>,
    /// Batches wait here until there are enough rows to give each reducer a frame worth having.
    waiting: Vec<RecordBatch>,
    waiting_rows: usize,
    waiting_bytes: usize,
    retained: RecordBatchMemoryCounter,
    /// The most bytes of waiting batches, and again of frames, to keep in memory.
    allowance: usize,
    spill: Option<File>,
    /// Each batch is a streaming job's, and names its own reducer.
    is_routed: bool,
    /// What follows the frames in the object.
    pub(crate) index: Bytes,
}

impl Shuffler {
    pub(crate) fn new(keys: Vec<Arc<dyn PhysicalExpr>>, reducers: usize, allowance: usize) -> Self {
        Self {
            keys,
            reducers: vec![Reducer::default(); reducers.max(1)],
            waiting: Vec::new(),
            waiting_rows: 0,
            waiting_bytes: 0,
            retained: RecordBatchMemoryCounter::new(),
            allowance,
            spill: None,
            is_routed: false,
            index: Bytes::new(),
        }
    }

    pub(crate) fn of_parts(parts: usize, allowance: usize) -> Self {
        Self { is_routed: true, ..Self::new(Vec::new(), parts, allowance) }
    }

    pub(crate) fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if self.is_routed {
            let part = skep_mapreduce::part_of(&batch).min(self.reducers.len() - 1);
            self.reducers[part].add(&batch)?;
            return self.spill_if_full();
        }
        self.waiting_rows += batch.num_rows();
        self.waiting_bytes += self.cost_of_waiting(&batch);
        self.waiting.push(batch);
        let enough_rows = self.waiting_rows >= self.reducers.len() * FRAME_ROWS / 4 * 3;
        if enough_rows || self.waiting_bytes >= self.allowance {
            self.encode_waiting()?;
        }
        Ok(())
    }

    /// An aggregation or a sort gives slices of one large batch. Were each to count as the whole,
    /// every reducer would get a frame of a few rows from each.
    fn cost_of_waiting(&mut self, batch: &RecordBatch) -> usize {
        let retained = self.retained.count_batch(batch);
        // The first batch is in memory whether it waits or not.
        let retained = if self.waiting.is_empty() { 0 } else { retained };
        let widths = batch.columns().iter().map(|column| column.data_type().primitive_width());
        let row: usize = widths.map(|width| width.unwrap_or(ASSUMED_WIDTH)).sum();
        retained.max(row * batch.num_rows())
    }

    /// Ends the input and tells what the object will hold.
    pub(crate) fn finish(&mut self) -> Result<Parts> {
        self.encode_waiting()?;
        Ok(self.reducers.iter().map(|reducer| reducer.part).collect())
    }

    fn encode_waiting(&mut self) -> Result<()> {
        (self.waiting_rows, self.waiting_bytes) = (0, 0);
        self.retained = RecordBatchMemoryCounter::new();
        let waiting = take(&mut self.waiting);
        let Some(first) = waiting.first() else { return Ok(()) };
        let batch = concat_batches(first.schema_ref(), &waiting)?;
        drop(waiting);
        let rows_by_reducer = self.route(&batch)?;
        for (reducer, rows) in self.reducers.iter_mut().zip(rows_by_reducer) {
            for rows in rows.chunks(FRAME_ROWS) {
                let indices = UInt32Array::from(rows.to_vec());
                let columns = take_arrays(batch.columns(), &indices, None)?;
                reducer.add(&frame::with_columns(batch.schema(), columns, rows.len())?)?;
            }
        }
        self.spill_if_full()
    }

    fn spill_if_full(&mut self) -> Result<()> {
        let held: usize = self.reducers.iter().map(|reducer| reducer.frames.capacity()).sum();
        if held > self.allowance { self.spill_frames() } else { Ok(()) }
    }

    /// The rows of `batch` that each reducer gets.
    fn route(&self, batch: &RecordBatch) -> Result<Vec<Vec<u32>>> {
        let mut hashes = vec![0; batch.num_rows()];
        if self.reducers.len() > 1 {
            let key = |key: &Arc<dyn PhysicalExpr>| key.evaluate(batch)?.into_array(hashes.len());
            let keys = self.keys.iter().map(key).collect::<Result<Vec<_>>>()?;
            create_hashes(&keys, REPARTITION_RANDOM_STATE.random_state(), &mut hashes)?;
        }
        let mut rows = vec![Vec::new(); self.reducers.len()];
        for (row, hash) in (0..).zip(hashes) {
            rows[(hash % self.reducers.len() as u64) as usize].push(row);
        }
        Ok(rows)
    }

    fn spill_frames(&mut self) -> Result<()> {
        let file = match &mut self.spill {
            Some(file) => file,
            None => self.spill.insert(tempfile::tempfile()?),
        };
        for reducer in self.reducers.iter_mut().filter(|reducer| !reducer.frames.is_empty()) {
            let start = file.stream_position()?;
            file.write_all(&take(&mut reducer.frames))?;
            reducer.spilled.push(start..file.stream_position()?);
        }
        Ok(())
    }

    /// The object's bytes, a piece at a time.
    fn into_pieces(self) -> impl Iterator<Item = Result<Bytes>> {
        let spill = self.spill.map(Arc::new);
        let frames = self.reducers.into_iter().flat_map(move |reducer| {
            let spill = spill.clone();
            let spilled = reducer.spilled.into_iter().map(move |range| -> Result<Bytes> {
                let mut piece = vec![0; (range.end - range.start) as usize];
                if let Some(mut file) = spill.as_deref() {
                    file.seek(SeekFrom::Start(range.start))?;
                    file.read_exact(&mut piece)?;
                }
                Ok(piece.into())
            });
            spilled.chain([Ok(reducer.frames.into())])
        });
        frames.chain([Ok(self.index)])
    }

    pub(crate) fn into_bytes(self) -> Result<Bytes> {
        Ok(self.into_pieces().collect::<Result<Vec<_>>>()?.concat().into())
    }

    pub(crate) async fn upload(self, stores: &Stores, object: &Location) -> Result<()> {
        let (store, path) = stores.resolve(object).map_err(external)?;
        let failed = |error| external(skep_catalog::Error::store(object, error));
        let length: u64 = self.reducers.iter().map(|reducer| reducer.part.length).sum();
        let parts = self.allowance / UPLOAD_PART_BYTES;
        if length <= (parts.max(1) * UPLOAD_PART_BYTES) as u64 {
            let pieces =
                self.into_pieces().filter(|piece| !piece.as_ref().is_ok_and(Bytes::is_empty));
            store.put(&path, pieces.collect::<Result<_>>()?).await.map_err(failed)?;
            return Ok(());
        }
        let upload = store.put_multipart(&path).await.map_err(failed)?;
        let mut upload = WriteMultipart::new_with_chunk_size(upload, UPLOAD_PART_BYTES);
        let sent: Result<()> = async {
            for piece in self.into_pieces() {
                upload.wait_for_capacity(parts.max(2)).await.map_err(failed)?;
                upload.put(piece?);
            }
            upload.wait_for_capacity(0).await.map_err(failed)
        }
        .await;
        if sent.is_err() {
            // The first error is the one to tell, whether or not the parts could be removed.
            upload.abort().await.ok();
            return sent;
        }
        upload.finish().await.map(drop).map_err(failed)
    }
}
