//! The leaf through which a stage reads an earlier one.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties,
    StatisticsArgs,
};
use futures::stream::BoxStream;
use parking_lot::Mutex;
use prost::Message;
use skep_catalog::Stores;

use super::read::{self, Segment};
use super::{Ranges, StageOutput};
use crate::operators::Plan;

/// How many full requests the partitions of one reader have under way, together.
const REQUESTS: usize = 6;
/// A task fetches an input of up to this size before an operator asks for it.
const EARLY_BYTES: u64 = 4 << 20;

/// How a stage's output is divided into the partitions of its reader.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// One partition for each reducer, until the sizes of all inputs of the stage are known.
    Reducers,
    /// One partition for each piece.
    Pieces(Vec<Piece>),
    /// One partition with all rows.
    Whole,
    /// One partition for each map, in the order in which that map wrote.
    Maps,
}

/// What some maps wrote for some reducers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Piece {
    pub(crate) maps: Range<usize>,
    pub(crate) reducers: Range<usize>,
}

#[derive(Debug)]
enum Source {
    /// In the driver.
    Stage(Arc<StageOutput>, Layout),
    /// In a task, which unpacks the ranges when it first needs them.
    Task(Ranges, OnceLock<HashMap<usize, Vec<Segment>>>),
}

#[derive(Debug)]
pub(crate) struct ExchangeReadExec {
    source: Source,
    early: Early,
    properties: Arc<PlanProperties>,
}

/// Requests that are under way for partitions that have not begun.
#[derive(Default)]
struct Early(Mutex<HashMap<usize, BoxStream<'static, Result<Bytes>>>>);

impl fmt::Debug for Early {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Early")
    }
}

impl ExchangeReadExec {
    /// `equivalences` is what held for the rows as they were written.
    pub(crate) fn new(
        output: Arc<StageOutput>,
        layout: Layout,
        mut equivalences: EquivalenceProperties,
    ) -> Self {
        let partitions = match &layout {
            Layout::Reducers => output.reducers,
            Layout::Pieces(pieces) => pieces.len(),
            Layout::Whole => 1,
            Layout::Maps => output.tasks.len(),
        };
        if layout != Layout::Maps {
            equivalences.clear_orderings();
        }
        // What is constant in the rows of a lone map is so in any part of them.
        if layout != Layout::Maps && output.tasks.len() > 1 {
            equivalences.clear_per_partition_constants();
        }
        Self::with_source(Source::Stage(output, layout), partitions, equivalences)
    }

    /// The name of the stage that it reads, which only the driver knows.
    pub(crate) fn stage(&self) -> Option<&str> {
        match &self.source {
            Source::Stage(output, _) => Some(&output.name),
            Source::Task(..) => None,
        }
    }

    pub(crate) fn of_ranges(
        ranges: Ranges,
        partitions: usize,
        equivalences: EquivalenceProperties,
    ) -> Self {
        Self::with_source(Source::Task(ranges, OnceLock::new()), partitions, equivalences)
    }

    fn with_source(source: Source, partitions: usize, equivalences: EquivalenceProperties) -> Self {
        let partitioning = Partitioning::UnknownPartitioning(partitions);
        let (emission, bounds) = (EmissionType::Incremental, Boundedness::Bounded);
        let properties = PlanProperties::new(equivalences, partitioning, emission, bounds);
        Self { source, early: Early::default(), properties: Arc::new(properties) }
    }

    /// The output that this reads, if its reducers may still be merged.
    pub(crate) fn unmerged(&self) -> Option<&Arc<StageOutput>> {
        match &self.source {
            Source::Stage(output, Layout::Reducers) => Some(output),
            _ => None,
        }
    }

    /// What tells these rows from any others. No two attempts write the same object.
    pub(crate) fn identity(&self) -> Vec<u8> {
        match &self.source {
            Source::Stage(output, layout) => {
                [format!("{} {layout:?}", output.reducers).as_bytes(), &output.objects].concat()
            }
            Source::Task(ranges, _) => ranges.encode_to_vec(),
        }
    }

    /// Where the rows of these partitions are. A task's reader knows only of its own.
    pub(crate) fn ranges(&self, partitions: impl Iterator<Item = usize>) -> Ranges {
        let (output, layout) = match &self.source {
            Source::Stage(output, layout) => (output, layout),
            Source::Task(ranges, _) => return ranges.clone(),
        };
        let (maps, reducers) = (0..output.tasks.len(), 0..output.reducers);
        let piece = |partition: usize| match layout {
            Layout::Reducers => Piece { maps: maps.clone(), reducers: partition..partition + 1 },
            Layout::Pieces(pieces) => pieces.get(partition).cloned().unwrap_or_default(),
            Layout::Whole => Piece { maps: maps.clone(), reducers: reducers.clone() },
            Layout::Maps => Piece { maps: partition..partition + 1, reducers: reducers.clone() },
        };
        output.ranges(partitions.map(|partition| (partition, piece(partition))))
    }

    /// The reader for a task that executes only the `wanted` partitions.
    pub(crate) fn only(&self, wanted: &[usize]) -> Self {
        let source = Source::Task(self.ranges(wanted.iter().copied()), OnceLock::new());
        Self { source, early: Early::default(), properties: Arc::clone(&self.properties) }
    }

    /// The segments of each partition that has any. `None` in the driver.
    fn unpacked(&self) -> Result<Option<&HashMap<usize, Vec<Segment>>>> {
        let Source::Task(ranges, unpacked) = &self.source else { return Ok(None) };
        if unpacked.get().is_none() {
            unpacked.set(ranges.unpack()?.into_iter().collect()).ok();
        }
        Ok(unpacked.get())
    }

    /// The bytes of a partition, whose requests start at once.
    fn fetch(
        &self,
        partition: usize,
        stores: Arc<Stores>,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        let Some(all) = self.unpacked()? else {
            return self.only(&[partition]).fetch(partition, stores);
        };
        let segments = all.get(&partition).cloned().unwrap_or_default();
        Ok(read::fetch(stores, segments, REQUESTS.div_ceil(all.len().max(1))))
    }

    /// Starts to fetch a task's input, if it is small.
    pub(crate) fn prefetch(&self, stores: &Arc<Stores>) -> Result<()> {
        let Some(all) = self.unpacked()? else { return Ok(()) };
        let bytes: u64 = all.values().flatten().map(|it| it.end - it.start).sum();
        if bytes <= EARLY_BYTES && all.len() <= REQUESTS {
            for &partition in all.keys() {
                let chunks = self.fetch(partition, Arc::clone(stores))?;
                self.early.0.lock().insert(partition, chunks);
            }
        }
        Ok(())
    }
}

impl DisplayAs for ExchangeReadExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())?;
        match &self.source {
            Source::Stage(output, _) => write!(f, ": {}", output.name),
            Source::Task(..) => Ok(()),
        }
    }
}

impl ExecutionPlan for ExchangeReadExec {
    fn name(&self) -> &str {
        "ExchangeReadExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.schema());
        if let (Source::Stage(output, _), None) = (&self.source, args.partition()) {
            statistics.num_rows = Precision::Inexact(output.rows() as usize);
            statistics.total_byte_size = Precision::Inexact(output.bytes() as usize);
        }
        Ok(Arc::new(statistics))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let stores = context.session_config().get_extension::<Stores>();
        let stores = stores.ok_or_else(|| internal_datafusion_err!("the task has no stores"))?;
        let early = self.early.0.lock().remove(&partition);
        let chunks = early.map_or_else(|| self.fetch(partition, stores), Ok)?;
        Ok(make_cooperative(read::batches(
            chunks,
            self.schema(),
            context.session_config().batch_size(),
        )))
    }
}
