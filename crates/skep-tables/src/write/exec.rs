//! The operator that writes files and reports them.
//!
//! It has one file open at a time, however many partitions there are, because it asks for its
//! rows sorted by route. Unsorted rows would only make more files, never wrong ones.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{SortOptions, partition};
use arrow::datatypes::SchemaRef;
use datafusion::common::cast::as_binary_view_array;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{
    EquivalenceProperties, LexOrdering, OrderingRequirements, PhysicalSortExpr,
};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, Partitioning, PhysicalExpr, PlanProperties,
};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::file::Files;
use super::small_outputs::write_all;
use super::spec::{Report, Route, Spec};

pub(super) fn only<T>(mut inputs: Vec<T>) -> Result<T> {
    let input = inputs.pop().filter(|_| inputs.is_empty());
    input.ok_or_else(|| exec_datafusion_err!("a writer takes one input"))
}

/// Those of an operator that has a partition for each of its input's, and promises no order.
pub(super) fn properties(schema: SchemaRef, input: &Arc<dyn ExecutionPlan>) -> Arc<PlanProperties> {
    Arc::new(PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
        EmissionType::Incremental,
        Boundedness::Bounded,
    ))
}

#[derive(Debug)]
pub struct WriteExec {
    pub(super) spec: Arc<Spec>,
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
    /// Has one partition, which runs all of its input's.
    merges: bool,
}

impl WriteExec {
    pub(super) fn new(spec: Arc<Spec>, input: Arc<dyn ExecutionPlan>) -> Self {
        Self { spec, properties: properties(Report::schema(), &input), input, merges: false }
    }

    /// The same writer with its small outputs merged, unless each file must be sorted or routed.
    pub(super) fn merging(&self) -> Option<Self> {
        let Self { spec, input, .. } = self;
        let is_spread = input.output_partitioning().partition_count() > 1;
        let suits = spec.may_merge && !spec.is_routed() && input.output_ordering().is_none();
        let one = PlanProperties::clone(&self.properties)
            .with_partitioning(Partitioning::UnknownPartitioning(1));
        (is_spread && suits).then(|| Self {
            spec: spec.clone(),
            input: input.clone(),
            properties: Arc::new(one),
            merges: true,
        })
    }

    fn column(&self, index: usize) -> Option<Arc<dyn PhysicalExpr>> {
        let schema = self.input.schema();
        Some(Arc::new(Column::new(schema.fields().get(index)?.name(), index)))
    }

    fn label(&self) -> Option<Arc<dyn PhysicalExpr>> {
        self.column(self.spec.columns.len()).filter(|_| self.spec.is_routed())
    }

    fn ordering(&self) -> Option<LexOrdering> {
        self.label()?;
        let label = self.spec.columns.len();
        let sorted_by =
            self.spec.buckets.iter().flat_map(|buckets| buckets.sorted_by.iter().copied());
        let keys = [(label, true)].into_iter().chain(sorted_by).chain([(label + 1, true)]);
        LexOrdering::new(keys.filter_map(|(index, ascending)| {
            let options = SortOptions { descending: !ascending, nulls_first: ascending };
            Some(PhysicalSortExpr::new(self.column(index)?, options))
        }))
    }
}

pub(super) async fn write(
    spec: Arc<Spec>,
    mut input: BoxStream<'static, Result<RecordBatch>>,
    mut files: Files,
) -> Result<RecordBatch> {
    let data_columns: Vec<_> = (0..spec.columns.len()).collect();
    let mut partitions = HashSet::new();
    while let Some(batch) = input.try_next().await? {
        let data = batch.project(&data_columns)?;
        let Some(labels) = batch.columns().get(data_columns.len()) else {
            files.write(&Route::default(), &data).await?;
            continue;
        };
        for run in partition(std::slice::from_ref(labels))?.ranges() {
            let route = Route::from_label(as_binary_view_array(labels)?.value(run.start));
            partitions.insert(route.values.clone());
            if !spec.dynamic.is_empty() && partitions.len() > spec.max_partitions_per_task {
                return exec_err!(
                    "[Error 20004]: a task would write to more than {} dynamic partitions of {}; \
                     raise hive.exec.max.dynamic.partitions.pernode",
                    spec.max_partitions_per_task,
                    spec.name
                );
            }
            files.write(&route, &data.slice(run.start, run.len())).await?;
        }
    }
    Report::batch(&files.finish().await?)
}

impl DisplayAs for WriteExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "WriteExec: {} as {}", self.spec.name, self.spec.format.name())
    }
}

impl ExecutionPlan for WriteExec {
    fn name(&self) -> &str {
        "WriteExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        let by_route = self.label().map(|label| Distribution::KeyPartitioned(vec![label]));
        let otherwise = match self.spec.one_task {
            true => Distribution::SinglePartition,
            false => Distribution::UnspecifiedDistribution,
        };
        InputDistributionRequirements::new(vec![by_route.unwrap_or(otherwise)])
    }

    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        vec![self.ordering().map(Into::into)]
    }

    /// More partitions would mean smaller files.
    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(self.spec.clone(), only(children)?)))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let spec = self.spec.clone();
        let reports = if self.merges {
            write_all(spec, self.input.clone(), context).boxed()
        } else {
            let files = Files::new(spec.clone(), partition, &context)?;
            write(spec, self.input.execute(partition, context)?.boxed(), files).boxed()
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), stream::once(reports))))
    }
}
