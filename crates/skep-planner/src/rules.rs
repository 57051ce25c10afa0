//! What the engine installs to optimize and run the planner's plans.

use std::sync::Arc;

use datafusion::logical_expr::ScalarUDF;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::optimizer::common_subexpr_eliminate::CommonSubexprEliminate;
use datafusion::optimizer::eliminate_filter::EliminateFilter;
use datafusion::optimizer::eliminate_limit::EliminateLimit;
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::propagate_empty_relation::PropagateEmptyRelation;
use datafusion::optimizer::push_down_limit::PushDownLimit;
use datafusion::optimizer::{AnalyzerRule, OptimizerRule};

use crate::corrections;

/// The analyzer rules, in place of DataFusion's. Every cast that has a meaning is already explicit.
pub fn analyzer_rules() -> Vec<Arc<dyn AnalyzerRule + Send + Sync>> {
    vec![Arc::new(TypeCoercion::new())]
}

/// The optimizer rules, in place of DataFusion's. The planner has already removed subqueries and
/// DISTINCT, and ordered the joins.
pub fn optimizer_rules() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    vec![
        Arc::new(corrections::simplify_expressions()),
        Arc::new(corrections::extract_join_keys()),
        Arc::new(EliminateFilter::new()),
        Arc::new(EliminateLimit::new()),
        Arc::new(PropagateEmptyRelation::new()),
        Arc::new(corrections::eliminate_outer_joins()),
        Arc::new(PushDownLimit::new()),
        Arc::new(corrections::push_down_filters()),
        Arc::new(CommonSubexprEliminate::new()),
        Arc::new(OptimizeProjections::new()),
    ]
}

/// The planner's own functions, which an executor finds by name.
pub fn functions() -> Vec<Arc<ScalarUDF>> {
    vec![crate::algebra::require_function()]
}
