//! The scan operator.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion::common::config::ConfigOptions;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_expr_common::physical_expr::snapshot_generation;
use datafusion::physical_plan::execution_plan::{
    Boundedness, EmissionType, SchedulingType, apply_expression_roots,
};
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation, PushedDown,
};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs,
};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_catalog::{Buckets, FileSource, Stores};
use skep_formats::{Footer, ReadRequest};
use skep_types::{Column, Zone, schema};

use super::conditions::KeyFilter;
use super::files::ScanFile;
use super::keys::JoinKeys;
use super::pruning::{Containers, Pruner};
use super::split::{self, Split};
use super::{partitions, reader, statistics};

const EARLY_FOOTERS: usize = 4;

/// What is read from each split.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Scan {
    pub table: String,
    pub source: FileSource,
    /// The data columns, the partition columns and the virtual ones.
    pub columns: Vec<Column>,
    pub data_columns: Arc<[Column]>,
    pub partition_columns: usize,
    pub projection: Vec<usize>,
    pub zone: Zone,
    /// A scan with a limit is always one task.
    pub limit: Option<usize>,
    /// As the table declares them. Each directory tells whether it keeps to them.
    #[serde(skip)]
    pub buckets: Option<Buckets>,
}

/// Where the values of a column come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Data(usize),
    Partition(usize),
    FileName,
    Offset,
    /// One of the [`row_id_columns`](crate::row_id_columns).
    RowId(usize),
}

impl Scan {
    pub fn projected(&self) -> impl Iterator<Item = (Origin, &Column)> {
        self.projection.iter().filter_map(|&index| {
            let origin = match index.checked_sub(self.data_columns.len()) {
                None => Origin::Data(index),
                Some(index) if index < self.partition_columns => Origin::Partition(index),
                Some(index) if index == self.partition_columns => Origin::FileName,
                Some(index) if index == self.partition_columns + 1 => Origin::Offset,
                Some(index) => Origin::RowId(index - self.partition_columns - 2),
            };
            Some((origin, self.columns.get(index)?))
        })
    }

    pub fn request(&self, file: &ScanFile, batch_size: usize) -> ReadRequest {
        let data = self.projected().filter_map(|(origin, _)| match origin {
            Origin::Data(index) => Some(index),
            Origin::RowId(member) => Some(self.data_columns.len() + member),
            _ => None,
        });
        ReadRequest {
            columns: Arc::clone(&self.data_columns),
            stored_columns: Arc::clone(&file.directory.layout.columns),
            projection: data.collect(),
            offsets: self.projected().any(|(origin, _)| origin == Origin::Offset),
            batch_size,
            zone: self.zone,
        }
    }

    /// `count` copies of a file's value of a partition column.
    pub fn partition_values(
        &self,
        file: &ScanFile,
        index: usize,
        column: &Column,
        count: usize,
    ) -> Result<ArrayRef> {
        let value = file.directory.values.get(index).map(String::as_str);
        partitions::typed(std::iter::repeat_n(value, count), &column.ty, self.zone)
    }

    /// Whether each of a footer's blocks may hold rows that pass, or without one, the whole file.
    pub fn keeps(
        &self,
        pruner: &Pruner,
        file: &ScanFile,
        footer: Option<&dyn Footer>,
    ) -> Result<Vec<bool>> {
        let rows = footer.map_or(vec![1], |f| f.blocks().iter().map(|block| block.rows).collect());
        let count = rows.len();
        let mut containers = Containers::new(count, Some(rows));
        for (origin, column) in self.projected().filter(|(_, column)| pruner.uses(&column.name)) {
            match (origin, footer) {
                (Origin::Partition(index), _) => {
                    let values = self.partition_values(file, index, column, count)?;
                    containers.insert_constants(&column.name, &values);
                }
                (Origin::Data(index), Some(footer)) => {
                    if let Some(bounds) = footer.bounds(&self.request(file, 0), index) {
                        containers.insert(&column.name, bounds);
                    }
                }
                _ => {}
            }
        }
        Ok(pruner.keeps(&containers))
    }
}

/// Reads splits of a table's files. Each output partition reads its own, in order.
#[derive(Clone, Debug)]
pub struct ScanExec {
    pub(super) scan: Arc<Scan>,
    pub(super) splits: Arc<[Split]>,
    /// Of consecutive partitions. Any others have nothing to read.
    pub(super) tasks: Arc<[Vec<Split>]>,
    pub(super) first_task: usize,
    /// Only for skipping what cannot pass. The rows returned are not filtered.
    pub(super) filters: Vec<Arc<dyn PhysicalExpr>>,
    /// What a filter above asks of each row. A reader may drop some that fail.
    pub(super) conditions: Vec<Arc<dyn PhysicalExpr>>,
    pub(super) keys: Vec<KeyFilter>,
    statistics: Arc<Statistics>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl ScanExec {
    pub(super) fn new(
        scan: Scan,
        splits: Vec<Split>,
        filter: Option<Arc<dyn PhysicalExpr>>,
        tasks: usize,
    ) -> Self {
        let columns = scan.projected().map(|(_, column)| column.clone()).collect_vec();
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema(&columns)),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let whole = Self {
            statistics: Arc::new(statistics::all(&scan, &splits)),
            scan: Arc::new(scan),
            splits: splits.into(),
            tasks: Arc::new([]),
            first_task: 0,
            filters: filter.into_iter().collect(),
            conditions: Vec::new(),
            keys: Vec::new(),
            properties: Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative)),
            metrics: ExecutionPlanMetricsSet::new(),
        };
        whole.with_tasks(tasks)
    }

    /// As `database.table`.
    pub fn table(&self) -> &str {
        &self.scan.table
    }

    pub fn is_partitioned(&self) -> bool {
        self.scan.partition_columns > 0
    }

    /// An estimate of the bytes that it goes through, as if they were not compressed.
    pub fn bytes(&self) -> u64 {
        let bytes = self.tasks.iter().flatten().map(Split::bytes).sum::<u64>();
        let rows = statistics::rows(&Scan { limit: None, ..Scan::clone(&self.scan) }, &self.splits);
        let needed = |limit: usize| (limit as u64).saturating_mul(bytes.div_ceil(rows.max(1)));
        self.scan.limit.map_or(bytes, |limit| needed(limit).min(bytes))
    }

    /// As [`Self::bytes`], without the columns that it skips.
    pub fn work(&self) -> u64 {
        self.tasks.iter().flatten().map(Split::work).sum::<u64>().min(self.bytes())
    }

    /// The same scan with this many partitions, or fewer if its files cannot be cut so finely.
    pub fn with_tasks(&self, count: usize) -> Self {
        let count = if self.scan.limit.is_some() { 1 } else { count };
        self.with_splits(split::deal(&self.splits, count))
    }

    /// The same scan, free to drop the rows whose value in `column` is not among `keys`. `None` if
    /// it is to stop after some rows, which would then be others.
    pub fn with_keys(&self, column: usize, keys: &Arc<JoinKeys>) -> Option<Self> {
        let mut scan = self.scan.limit.is_none().then(|| self.clone())?;
        scan.keys.push((column, Arc::clone(keys)));
        Some(scan)
    }

    /// The same partitions, of which only these have anything to read.
    pub fn only(&self, partitions: &[usize]) -> Self {
        let task = |index| self.task(index).ok().filter(|_| partitions.contains(&index));
        let span = partitions.iter().minmax().into_option().map_or(0..0, |(a, b)| *a..b + 1);
        let tasks = span.clone().map(|index| task(index).unwrap_or_default().to_vec());
        self.with_some((span.start, self.partitions()), tasks.collect())
    }

    pub(super) fn with_splits(&self, tasks: Vec<Vec<Split>>) -> Self {
        self.with_some((0, tasks.len()), tasks)
    }

    pub fn partitions(&self) -> usize {
        self.properties.partitioning.partition_count()
    }

    /// With `all` partitions, of which those from `first` on read `tasks`.
    pub(super) fn with_some(&self, (first, all): (usize, usize), tasks: Vec<Vec<Split>>) -> Self {
        let partitioning = Partitioning::UnknownPartitioning(all);
        let properties = PlanProperties::clone(&self.properties).with_partitioning(partitioning);
        Self {
            tasks: tasks.into(),
            first_task: first,
            properties: Arc::new(properties),
            metrics: ExecutionPlanMetricsSet::new(),
            ..self.clone()
        }
    }

    fn task(&self, partition: usize) -> Result<&[Split]> {
        if partition >= self.partitions() {
            return Err(internal_datafusion_err!("a scan has no partition {partition}"));
        }
        let task = partition.checked_sub(self.first_task).and_then(|task| self.tasks.get(task));
        Ok(task.map(Vec::as_slice).unwrap_or_default())
    }

    /// Starts to read the footers of its first files. If one fails, the scan reads it again.
    pub fn prefetch_footers(&self, stores: &Arc<Stores>) -> Vec<SpawnedTask<()>> {
        let blocks = self.tasks.iter().flatten().filter(|split| split.rows.is_some());
        let files = blocks.map(|split| &split.file).dedup_by(|a, b| Arc::ptr_eq(a, b));
        let read = |file: &Arc<ScanFile>| {
            let (opened, file) = (file.open(&self.scan.source, stores).ok()?, Arc::clone(file));
            Some(SpawnedTask::spawn(async move { drop(file.footer(&opened, true).await) }))
        };
        files.take(EARLY_FOOTERS).filter_map(read).collect()
    }

    /// Whether it has any bounds to compare a filter with.
    fn can_skip(&self) -> bool {
        let partitioned = self.scan.projected().any(|(o, _)| matches!(o, Origin::Partition(_)));
        let has_footer = |split: &Split| split.file.format().has_footer();
        self.scan.limit.is_none() && (partitioned || self.splits.iter().any(has_footer))
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let files =
            || self.splits.iter().map(|split| &split.file).dedup_by(|a, b| Arc::ptr_eq(a, b));
        let columns = self.scan.projected().map(|(_, column)| &column.name).join(", ");
        write!(f, "Scan: table={}, columns=[{columns}]", self.scan.table)?;
        if self.scan.partition_columns > 0 {
            let partitions = files().map(|file| &file.directory.values).dedup().count();
            write!(f, ", partitions={partitions}")?;
        }
        write!(f, ", files={}", files().count())?;
        if self.splits.iter().any(|split| split.rows.is_some()) {
            write!(f, ", row_groups={}", self.splits.len())?;
        }
        if let Some(limit) = self.scan.limit {
            write!(f, ", limit={limit}")?;
        }
        if !self.keys.is_empty() {
            let name = |(column, _): &KeyFilter| Some(&self.scan.projected().nth(*column)?.1.name);
            write!(f, ", join_keys=[{}]", self.keys.iter().filter_map(name).join(", "))?;
        }
        write!(f, ", tasks={}", self.partitions())
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(&self.filters, f)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        reader::read(self, self.task(partition)?.to_vec(), &context, metrics)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let statistics = match args.partition().filter(|_| self.partitions() > 1) {
            Some(partition) => Arc::new(statistics::sizes(&self.scan, self.task(partition)?)),
            None => Arc::clone(&self.statistics),
        };
        if self.filters.is_empty() {
            return Ok(statistics);
        }
        Ok(Arc::new(Arc::unwrap_or_clone(statistics).to_inexact()))
    }

    /// Takes the filters that top-k sorts tighten while they run. The others have
    /// already served, when the scan was planned.
    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        result: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let unapplied = vec![PushedDown::No; result.parent_filters.len()];
        let propagation = FilterPushdownPropagation::with_parent_pushdown_result(unapplied);
        let filters = result.parent_filters.into_iter().map(|parent| parent.filter);
        let dynamic = filters.filter(|filter| snapshot_generation(filter) != 0).collect_vec();
        if dynamic.is_empty() || !self.can_skip() {
            return Ok(propagation);
        }
        let filters = self.filters.iter().cloned().chain(dynamic).collect();
        Ok(propagation.with_updated_node(Arc::new(Self { filters, ..self.clone() })))
    }
}
