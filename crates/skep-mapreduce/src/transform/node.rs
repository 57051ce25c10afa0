//! The logical node of a `TRANSFORM`, and how it becomes an operator.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, DFSchemaRef, Result, internal_datafusion_err};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore,
};
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};

use super::{Spec, TransformExec};
use crate::Plan;

/// What turns this crate's logical node into an operator.
pub fn extension_planner() -> Arc<dyn ExtensionPlanner + Send + Sync> {
    Arc::new(TransformPlanner)
}

pub(super) fn plan(spec: Spec, input: LogicalPlan) -> Result<LogicalPlan> {
    let schema = Arc::new(DFSchema::try_from(skep_types::schema(&spec.output.columns))?);
    let node = Arc::new(TransformNode { spec: Arc::new(spec), input, schema });
    Ok(LogicalPlan::Extension(Extension { node }))
}

#[derive(Debug)]
struct TransformNode {
    spec: Arc<Spec>,
    input: LogicalPlan,
    schema: DFSchemaRef,
}

impl TransformNode {
    /// No two clauses of a statement give their columns the same names.
    fn identity(&self) -> (&[skep_types::Column], &LogicalPlan) {
        (&self.spec.output.columns, &self.input)
    }
}

impl PartialEq for TransformNode {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for TransformNode {}

impl PartialOrd for TransformNode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.identity().partial_cmp(&other.identity())
    }
}

impl Hash for TransformNode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl UserDefinedLogicalNodeCore for TransformNode {
    fn name(&self) -> &str {
        "Transform"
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
        write!(f, "Transform: {}", self.spec.program.command.join(" "))
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        let input = inputs.pop().ok_or_else(|| internal_datafusion_err!("no input"))?;
        Ok(Self { spec: Arc::clone(&self.spec), input, schema: Arc::clone(&self.schema) })
    }

    /// Without an answer, the optimiser would prune no columns anywhere below this node.
    fn necessary_children_exprs(&self, _: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![(0..self.input.schema().fields().len()).collect()])
    }
}

struct TransformPlanner;

#[async_trait]
impl ExtensionPlanner for TransformPlanner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Plan],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Plan>> {
        let (Some(TransformNode { spec, .. }), [input]) = (node.as_any().downcast_ref(), inputs)
        else {
            return Ok(None);
        };
        Ok(Some(Arc::new(TransformExec::new(Arc::clone(spec), Arc::clone(input)))))
    }
}
