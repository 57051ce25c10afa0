//! Hides from DataFusion's rules how a join's rows are partitioned and sorted.
//!
//! Each side then gets an exchange of its own, and no operator above counts on where the join
//! leaves its rows. So the driver is free to swap, broadcast or split any join.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, Statistics, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::{ProjectionExec, try_embed_projection};
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr,
    PlanProperties, StatisticsArgs,
};

use super::{Plan, partitions, with_children};

pub(crate) fn fence_joins(plan: Plan) -> Result<Plan> {
    plan.transform_up(|node| {
        if !node.is::<HashJoinExec>() {
            return Ok(Transformed::no(node));
        }
        let sides = node.children().into_iter().cloned().map(FenceExec::around).collect();
        Ok(Transformed::yes(FenceExec::around(with_children(&node, sides)?)))
    })
    .data()
}

/// Also gives each join the projection that its fence kept from it.
pub(crate) fn remove_fences(plan: Plan) -> Result<Plan> {
    plan.transform_up(|node| {
        if let Some(fence) = node.downcast_ref::<FenceExec>() {
            return Ok(Transformed::yes(Arc::clone(&fence.input)));
        }
        if let Some(projection) = node.downcast_ref::<ProjectionExec>()
            && let Some(join) = projection.input().downcast_ref::<HashJoinExec>()
            && let Some(narrowed) = try_embed_projection(projection, join)?
        {
            return Ok(Transformed::yes(narrowed));
        }
        Ok(Transformed::no(node))
    })
    .data()
}

#[derive(Debug)]
struct FenceExec {
    input: Plan,
    properties: Arc<PlanProperties>,
}

impl FenceExec {
    fn around(input: Plan) -> Plan {
        let mut equivalences = input.properties().equivalence_properties().clone();
        equivalences.clear_orderings();
        equivalences.clear_per_partition_constants();
        let properties = PlanProperties::clone(input.properties())
            .with_eq_properties(equivalences)
            .with_partitioning(Partitioning::UnknownPartitioning(partitions(&input)));
        Arc::new(Self { input, properties: Arc::new(properties) })
    }
}

impl DisplayAs for FenceExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for FenceExec {
    fn name(&self) -> &str {
        "FenceExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        children.pop().map(Self::around).ok_or_else(|| internal_datafusion_err!("no input"))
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

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, context)
    }
}
