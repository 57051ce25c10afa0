//! Drops, as they leave a scan, the rows that joins further up are sure to drop.
//!
//! A scan uses a join's keys only to skip blocks. Testing each row pays when other work lies
//! between, and only if many rows fail; so each filter rests for a while once most rows pass it.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::filter_record_batch;
use datafusion::common::cast::as_boolean_array;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execution_plan::apply_expression_roots;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties,
    StatisticsArgs,
};
use futures::future::ready;
use futures::{StreamExt, TryStreamExt};

use super::Plan;

/// For how many batches a filter rests.
const REST: usize = 32;

#[derive(Clone, Debug)]
pub(crate) struct SieveExec {
    input: Plan,
    filters: Vec<Arc<dyn PhysicalExpr>>,
    metrics: ExecutionPlanMetricsSet,
}

impl SieveExec {
    pub(crate) fn new(input: Plan, filters: Vec<Arc<dyn PhysicalExpr>>) -> Self {
        Self { input, filters, metrics: ExecutionPlanMetricsSet::new() }
    }
}

struct Mesh {
    filter: Arc<dyn PhysicalExpr>,
    /// The share of the last batch that passed.
    passed: f64,
    resting: usize,
}

fn sift(meshes: &mut [Mesh], mut batch: RecordBatch) -> Result<RecordBatch> {
    meshes.sort_by(|a, b| a.passed.total_cmp(&b.passed));
    for mesh in meshes {
        let rows = batch.num_rows();
        if mesh.resting > 0 || rows == 0 {
            mesh.resting = mesh.resting.saturating_sub(1);
            continue;
        }
        let passing = mesh.filter.evaluate(&batch)?.into_array(rows)?;
        let passing = as_boolean_array(&passing)?;
        mesh.passed = passing.true_count() as f64 / rows as f64;
        if mesh.passed > 0.5 {
            mesh.resting = REST;
        } else {
            batch = filter_record_batch(&batch, passing)?;
        }
    }
    Ok(batch)
}

impl DisplayAs for SieveExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: joins={}", self.name(), self.filters.len())
    }
}

impl ExecutionPlan for SieveExec {
    fn name(&self) -> &str {
        "SieveExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(&self.filters, visit)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.pop().ok_or_else(|| internal_datafusion_err!("no input"))?;
        Ok(Arc::new(Self::new(input, self.filters.clone())))
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        inputs.first().cloned().ok_or_else(|| internal_datafusion_err!("no input"))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let mesh = |filter| Mesh { filter, passed: 0.0, resting: 0 };
        let mut meshes: Vec<_> = self.filters.iter().cloned().map(mesh).collect();
        let batches = self.input.execute(partition, context)?.map(move |batch| -> Result<_> {
            let _timer = metrics.elapsed_compute().timer();
            let batch = sift(&mut meshes, batch?)?;
            metrics.record_output(batch.num_rows());
            Ok(batch)
        });
        let batches = batches.try_filter(|batch| ready(batch.num_rows() > 0));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
