//! The logical node that writes its input, and how it becomes operators.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, DFSchemaRef, Result};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore,
};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::output_requirements::OutputRequirements;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};

use super::exec::{WriteExec, only};
use super::route::RouteExec;
use super::spec::{Report, Spec};

/// What turns this crate's logical nodes into operators.
pub fn extension_planners() -> Vec<Arc<dyn ExtensionPlanner + Send + Sync>> {
    vec![Arc::new(WritePlanner)]
}

#[derive(Debug)]
pub(super) struct WriteNode {
    spec: Arc<Spec>,
    input: LogicalPlan,
    schema: DFSchemaRef,
}

impl WriteNode {
    pub fn plan(spec: Spec, input: LogicalPlan) -> Result<LogicalPlan> {
        let schema = Arc::new(DFSchema::try_from(Report::schema())?);
        let node = Arc::new(Self { spec: Arc::new(spec), input, schema });
        Ok(LogicalPlan::Extension(Extension { node }))
    }

    /// A statement has one node for each target.
    fn identity(&self) -> (usize, &LogicalPlan) {
        (self.spec.target, &self.input)
    }
}

impl PartialEq for WriteNode {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for WriteNode {}

impl PartialOrd for WriteNode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.identity().partial_cmp(&other.identity())
    }
}

impl Hash for WriteNode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl UserDefinedLogicalNodeCore for WriteNode {
    fn name(&self) -> &str {
        "Write"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Write: {}", self.spec.name)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self { spec: self.spec.clone(), input: only(inputs)?, schema: self.schema.clone() })
    }

    /// Without an answer, the optimiser would prune no columns anywhere below this node.
    fn necessary_children_exprs(&self, _: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![(0..self.input.schema().fields().len()).collect()])
    }
}

struct WritePlanner;

#[async_trait]
impl ExtensionPlanner for WritePlanner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        session: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let Some(WriteNode { spec, .. }) = node.as_any().downcast_ref() else { return Ok(None) };
        // Files keep the order of the query's ORDER BY or SORT BY, as its result would.
        let keep_order = OutputRequirements::new_add_mode();
        let mut input = keep_order.optimize(only(inputs.to_vec())?, session.config_options())?;
        if spec.is_routed() {
            input = Arc::new(RouteExec::new(spec.clone(), input));
        }
        Ok(Some(Arc::new(WriteExec::new(spec.clone(), input))))
    }
}
