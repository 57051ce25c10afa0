//! Runs one task of a scan.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, StringViewArray};
use arrow::datatypes::SchemaRef;
use async_stream::try_stream;
use datafusion::common::{Result, ScalarValue, internal_datafusion_err};
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{PhysicalExpr, conjunction_opt};
use datafusion::physical_expr_common::physical_expr::snapshot_generation;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::cooperative;
use datafusion::physical_plan::metrics::BaselineMetrics;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use skep_catalog::Stores;
use skep_formats::{Footer, RowStream, Rows, Sieve};

use super::acid::DeletesInUse;
use super::conditions::{self, KeyFilter};
use super::exec::{Origin, Scan, ScanExec};
use super::external;
use super::files::ScanFile;
use super::pruning::Pruner;
use super::split::Split;
use crate::{Counters, read_ahead};

const GROUP: &str = "input";
const MALFORMED: &str = "malformed fields";
/// Splits are opened ahead of their turn, to hide the store's latency, within these bounds.
const BYTES_OPEN: Range<u64> = 16 << 20..64 << 20;
const SPLITS_OPEN: u64 = 16;
/// More than that are open if each can have this much, since narrow ones are read in no time.
const SPLIT_BYTES: u64 = 3 << 19;
const LOCAL_SPLITS_OPEN: u64 = 2;
/// Between those bounds, they take one part in so many of a partition's memory.
const OPEN_SHARE: usize = 12;

type Batches = BoxStream<'static, Result<RecordBatch>>;

pub(super) fn read(
    exec: &ScanExec,
    splits: Vec<Split>,
    context: &TaskContext,
    metrics: BaselineMetrics,
) -> Result<SendableRecordBatchStream> {
    let config = context.session_config();
    let no_stores = || internal_datafusion_err!("the session has no stores");
    let limit = exec.scan.limit;
    let reader = Arc::new(Reader {
        scan: Arc::clone(&exec.scan),
        schema: exec.schema(),
        stores: config.get_extension().ok_or_else(no_stores)?,
        counters: Counters::of(context),
        batch_size: config.batch_size().min(limit.unwrap_or(usize::MAX)).max(1),
        filter: conjunction_opt(exec.filters.iter().cloned()),
        keys: exec.keys.clone(),
        sieve: conditions::sieve(exec)?,
        pruner: Mutex::default(),
        deletes: DeletesInUse::default(),
    });
    reader.counters.progress.add(0, splits.iter().map(|split| split.stored).sum());
    let mut batches = match limit.is_some() || splits.len() == 1 {
        true => stream::iter(splits).flat_map(move |it| Arc::clone(&reader).batches(it)).boxed(),
        false => open_ahead(reader, splits, bytes_open(context)),
    };
    let limited: Batches = Box::pin(try_stream! {
        let mut wanted = limit.unwrap_or(usize::MAX);
        while wanted > 0 {
            let Some(batch) = batches.try_next().await? else { break };
            let batch = if batch.num_rows() > wanted { batch.slice(0, wanted) } else { batch };
            wanted -= batch.num_rows();
            metrics.record_output(batch.num_rows());
            yield batch;
        }
    });
    Ok(Box::pin(cooperative(RecordBatchStreamAdapter::new(exec.schema(), limited))))
}

fn bytes_open(context: &TaskContext) -> u64 {
    let MemoryLimit::Finite(pool) = context.memory_pool().memory_limit() else {
        return BYTES_OPEN.end;
    };
    let share = pool / context.session_config().target_partitions() / OPEN_SHARE;
    (share as u64).clamp(BYTES_OPEN.start, BYTES_OPEN.end)
}

/// Nothing is opened until the first batch is wanted, since a join may yet rule splits out.
fn open_ahead(reader: Arc<Reader>, splits: Vec<Split>, bytes: u64) -> Batches {
    let opening = splits.into_iter().map(move |split| {
        let is_local = split.file.data.location.bucket().is_none();
        let most = if is_local { LOCAL_SPLITS_OPEN } else { SPLITS_OPEN.max(bytes / SPLIT_BYTES) };
        (split.fetched().max(bytes / most), start(Arc::clone(&reader).batches(split)))
    });
    stream::once(async move { read_ahead(opening, bytes) }).flatten().try_flatten().boxed()
}

/// Reads the first batch, so that the split gets on while an earlier one is read.
async fn start(batches: Batches) -> Result<Batches> {
    let (first, rest) = batches.into_future().await;
    Ok(match first {
        Some(first) => stream::iter([first]).chain(rest).boxed(),
        None => stream::empty().boxed(),
    })
}

struct Reader {
    scan: Arc<Scan>,
    schema: SchemaRef,
    stores: Arc<Stores>,
    counters: Arc<Counters>,
    batch_size: usize,
    filter: Option<Arc<dyn PhysicalExpr>>,
    keys: Vec<KeyFilter>,
    sieve: Sieve,
    deletes: DeletesInUse,
    /// Made from `filter` as it was in this generation.
    pruner: Mutex<Option<(u64, Option<Arc<Pruner>>)>>,
}

impl Reader {
    fn batches(self: Arc<Self>, split: Split) -> Batches {
        Box::pin(try_stream! {
            let file = &split.file;
            if self.keeps(file, None)?.is_some_and(|kept| kept == [false])
                || !self.scan.partition_may_match(&self.keys, file)?
            {
                self.counters.progress.add(split.stored, 0);
                return;
            }
            let constants = self.constants(file)?;
            for part in self.parts(&split).await? {
                for await rows in part {
                    let rows = rows.map_err(external)?;
                    self.count(file, &rows);
                    if rows.count > 0 {
                        yield self.batch(rows, &constants)?;
                    }
                }
            }
            self.counters.progress.add(split.stored, 0);
        })
    }

    /// The rows of each block that is worth reading, or of the whole split.
    async fn parts(&self, split: &Split) -> Result<Vec<RowStream>> {
        let file = &split.file;
        let opened = file.open(&self.scan.source, &self.stores)?;
        let request = Arc::new(self.scan.request(file, self.batch_size));
        let Some(footer) = file.footer(&opened, split.rows.is_some()).await? else {
            return Ok(vec![self.sieve.after(file.format().read(
                opened,
                split.range.clone(),
                request,
            ))]);
        };
        let kept = self.keeps(file, Some(&*footer))?;
        let may_match = self.scan.blocks_may_match(&self.keys, file, &*footer);
        let blocks = footer.blocks().iter().enumerate().filter(|(index, block)| {
            split.range.contains(&block.offset)
                && may_match(*index)
                && kept.as_ref().is_none_or(|kept| kept[*index])
        });
        let read = |(index, _): (usize, _)| {
            let (footer, request) = (Arc::clone(&footer), Arc::clone(&request));
            match file.deletes().cloned() {
                Some(deletes) => self.sieve.after(deletes.read(
                    (footer, index),
                    request,
                    Arc::clone(&self.stores),
                    self.deletes.clone(),
                )),
                None => footer.sift(index, request, &self.sieve),
            }
        };
        Ok(blocks.map(read).collect())
    }

    /// See [`Scan::keeps`]. `None` keeps everything.
    fn keeps(&self, file: &ScanFile, footer: Option<&dyn Footer>) -> Result<Option<Vec<bool>>> {
        let Some(filter) = &self.filter else { return Ok(None) };
        let generation = snapshot_generation(filter);
        let pruner = {
            let mut known = self.pruner.lock();
            known.take_if(|(made, _)| *made != generation);
            let make = || (generation, Pruner::new(Arc::clone(filter), &self.schema).map(Arc::new));
            known.get_or_insert_with(make).1.clone()
        };
        pruner.map(|pruner| self.scan.keeps(&pruner, file, footer)).transpose()
    }

    /// The value of each projected column that has only one in a file.
    fn constants(&self, file: &ScanFile) -> Result<Vec<ScalarValue>> {
        let constants = self.scan.projected().filter_map(|(origin, column)| match origin {
            Origin::Partition(index) => Some(self.scan.partition_values(file, index, column, 1)),
            Origin::FileName => {
                let name = StringViewArray::from_iter_values([file.data.location.to_string()]);
                Some(Ok(Arc::new(name) as ArrayRef))
            }
            Origin::Data(_) | Origin::RowId(_) | Origin::Offset => None,
        });
        constants.map(|array| ScalarValue::try_from_array(&array?, 0)).collect()
    }

    fn count(&self, file: &ScanFile, rows: &Rows) {
        self.counters.add(GROUP, "rows", (rows.count + rows.dropped) as i64);
        let Some(malformed) = &rows.malformed else { return };
        self.counters.add(GROUP, MALFORMED, malformed.count as i64);
        self.counters.warn(&format!("{MALFORMED} in {}", self.scan.table), || {
            format!(
                "{} has malformed fields, which are read as NULL; the first is {} of {}",
                self.scan.table, malformed.first, file.data.location
            )
        });
    }

    fn batch(&self, rows: Rows, constants: &[ScalarValue]) -> Result<RecordBatch> {
        let (mut data, mut constants) = (rows.columns.into_iter(), constants.iter());
        let columns = self.scan.projected().filter_map(|(origin, _)| match origin {
            Origin::Data(_) | Origin::RowId(_) => data.next().map(Ok),
            Origin::Offset => {
                rows.offsets.clone().map(|offsets| Ok(Arc::new(offsets) as Arc<dyn Array>))
            }
            Origin::Partition(_) | Origin::FileName => {
                constants.next().map(|value| value.to_array_of_size(rows.count))
            }
        });
        let options = RecordBatchOptions::new().with_row_count(Some(rows.count));
        let (schema, columns) = (Arc::clone(&self.schema), columns.collect::<Result<_>>()?);
        Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
    }
}
