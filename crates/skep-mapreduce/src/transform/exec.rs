//! The operator that runs a program for each partition of its input.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::SortOptions;
use async_stream::try_stream;
use datafusion::common::Result;
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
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
use futures::{StreamExt, TryStreamExt, future, stream};
use skep_tables::Counters;

use super::Spec;
use crate::program::Caller;
use crate::{Plan, stores_of};

#[derive(Debug)]
pub struct TransformExec {
    pub(crate) spec: Arc<Spec>,
    input: Plan,
    properties: Arc<PlanProperties>,
}

impl TransformExec {
    pub(crate) fn new(spec: Arc<Spec>, input: Plan) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(skep_types::schema(&spec.output.columns)),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self { spec, input, properties: Arc::new(properties) }
    }

    fn column(&self, index: usize) -> Option<Arc<dyn PhysicalExpr>> {
        let schema = self.input.schema();
        Some(Arc::new(Column::new(schema.fields().get(index)?.name(), index)))
    }
}

impl DisplayAs for TransformExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "TransformExec: {}", self.spec.program.command.join(" "))
    }
}

impl ExecutionPlan for TransformExec {
    fn name(&self) -> &str {
        "TransformExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![match self.spec.distribution.as_deref() {
            None => Distribution::UnspecifiedDistribution,
            Some([]) => Distribution::SinglePartition,
            Some(keys) => Distribution::KeyPartitioned(
                keys.iter().filter_map(|key| self.column(*key)).collect(),
            ),
        }])
    }

    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        let keys = self.spec.order.iter().filter_map(|&(index, descending, nulls_first)| {
            Some(PhysicalSortExpr::new(
                self.column(index)?,
                SortOptions { descending, nulls_first },
            ))
        });
        vec![LexOrdering::new(keys).map(Into::into)]
    }

    /// A script may rely on getting the lines of a split together and in order.
    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Plan>) -> Result<Plan> {
        let input = inputs.pop().ok_or_else(|| internal_datafusion_err!("no input"))?;
        Ok(Arc::new(Self::new(Arc::clone(&self.spec), input)))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (spec, schema) = (Arc::clone(&self.spec), self.schema());
        let caller = Caller {
            surroundings: Arc::clone(&spec.surroundings),
            stores: stores_of(&context)?,
            counters: Counters::of(&context),
            variables: vec![("mapreduce_task_partition".to_owned(), partition.to_string())],
            place: format!("task {partition} of TRANSFORM"),
        };
        let input = Arc::clone(&spec.input).lines(self.input.execute(partition, context)?);
        let mut input = input.try_filter(|chunk| future::ready(!chunk.is_empty())).boxed();
        let batches = try_stream! {
            // As in Hive, no rows start no program.
            let Some(first) = input.try_next().await? else { return };
            let mut output = spec.program.run(&caller, stream::iter([Ok(first)]).chain(input).boxed());
            while let Some(chunk) = output.try_next().await? {
                yield RecordBatch::try_new(Arc::clone(&schema), spec.output.decode(&chunk)?.columns)?;
            }
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
