//! From a logical plan to operators.
//!
//! The first physical plan lists the files, so only then is the size of the input known. The
//! size decides how far the work is spread, and the plan is optimised for that.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_optimizer::join_selection::JoinSelection;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_optimizer::sanity_checker::SanityCheckPlan;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionConfig;
use skep_catalog::Stores;
use skep_tables::{Counters, ScanExec};

use crate::joins::{correct_build_sides, has_ambiguous_filter, share_tables};
use crate::operators::{
    ConcatExec, Plan, fence_joins, partitions, remove_fences, unshare, with_children,
};
use crate::stages::Sizing;
use crate::subplans;
use crate::top_rows::drop_outranked;

/// The configuration in which operators find the stores and the counters.
pub(crate) fn config(stores: &Arc<Stores>, counters: &Arc<Counters>) -> SessionConfig {
    SessionConfig::new()
        .with_create_default_catalog_and_schema(false)
        .with_extension(Arc::clone(stores))
        .with_extension(Arc::clone(counters))
}

/// The operators of `plan`, before any choice of partitions, exchanges and sorts.
pub(crate) async fn draft(plan: LogicalPlan, config: SessionConfig) -> Result<Plan> {
    // With a single partition DataFusion would draft operators that cannot be spread later.
    let partitions = config.target_partitions().max(2);
    let mut config = config.with_target_partitions(partitions);
    // Hive's columns are all nullable, and DataFusion's two planners disagree on which are not.
    config.options_mut().execution.skip_physical_aggregate_schema_check = true;
    let state = SessionStateBuilder::new()
        .with_config(config)
        .with_analyzer_rules(skep_planner::analyzer_rules())
        .with_optimizer_rules(skep_planner::optimizer_rules())
        .with_physical_optimizer_rules(Vec::new())
        .build();
    let plan = subplans::mark_repeated(state.optimize(&plan)?)?;
    let mut planners = skep_tables::extension_planners();
    planners.push(skep_mapreduce::extension_planner());
    planners.push(subplans::extension_planner());
    DefaultPhysicalPlanner::with_extension_planners(planners)
        .create_physical_plan(&plan, &state)
        .await
}

/// A plan with one partition throughout, whose rows always come in the same order.
pub(crate) fn for_one_thread(draft: Plan) -> Result<Plan> {
    let mut options = ConfigOptions::new();
    options.execution.target_partitions = 1;
    disable_dynamic_filters(&mut options);
    let plan = cut_scans(draft, |_| 1)?.transform_up(|node| {
        let is_source = node.children().is_empty() || node.is::<UnionExec>();
        if is_source && partitions(&node) > 1 {
            return Ok(Transformed::yes(Arc::new(ConcatExec::new(node)) as Plan));
        }
        Ok(Transformed::no(node))
    });
    drop_outranked(optimize(choose_build_sides(plan.data()?)?, options)?, false)
}

/// A plan for the threads of one process, whose shared hash tables take at most `for_tables` bytes.
pub(crate) fn for_threads(draft: Plan, options: &ConfigOptions, for_tables: u64) -> Result<Plan> {
    let mut options = options.clone();
    let threads = options.execution.target_partitions;
    let plan = share_tables(correct_build_sides(draft)?, threads, for_tables)?;
    if has_ambiguous_filter(&plan) {
        disable_dynamic_filters(&mut options);
    }
    // The bounds of MIN and MAX follow names too, and seldom skip a block.
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    // Joins have key filters, which test rows faster and follow columns by their places.
    options.optimizer.enable_join_dynamic_filter_pushdown = false;
    drop_outranked(optimize(plan, options)?, false)
}

/// A plan in which rows cross partitions only at exchanges, where the driver can cut it.
pub(crate) fn for_stages(draft: Plan, sizing: &Sizing, input_bytes: u64) -> Result<Plan> {
    let mut options = ConfigOptions::new();
    options.execution.target_partitions = sizing.reducers(input_bytes);
    // A dynamic filter is shared memory between operators, which tasks do not have.
    disable_dynamic_filters(&mut options);
    options.optimizer.repartition_file_scans = false;
    options.optimizer.prefer_existing_union = true;
    // DataFusion plans no exchange over one partition unless the input has more than a batch.
    options.set("datafusion.execution.batch_size", "1")?;
    let plan = correct_build_sides(cut_scans(unshare(draft)?, |scan| sizing.maps(scan.work()))?)?;
    drop_outranked(remove_fences(optimize(fence_joins(plan)?, options)?)?, true)
}

/// Puts the side of each join that looks smaller on the left. Estimates are too poor to go further
/// on, so every hash join is left partitioned, which is the form that can spill.
fn choose_build_sides(plan: Plan) -> Result<Plan> {
    let mut options = ConfigOptions::new();
    options.optimizer.hash_join_single_partition_threshold = 0;
    options.optimizer.hash_join_single_partition_threshold_rows = 0;
    JoinSelection::new().optimize(plan, &options)
}

fn disable_dynamic_filters(options: &mut ConfigOptions) {
    options.optimizer.enable_dynamic_filter_pushdown = false;
    options.optimizer.enable_join_dynamic_filter_pushdown = false;
    options.optimizer.enable_topk_dynamic_filter_pushdown = false;
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
}

fn cut_scans(plan: Plan, tasks: impl Fn(&ScanExec) -> usize) -> Result<Plan> {
    plan.transform_up(|node| match node.downcast_ref::<ScanExec>() {
        Some(scan) => Ok(Transformed::yes(Arc::new(scan.with_tasks(tasks(scan))) as Plan)),
        None => Ok(Transformed::no(node)),
    })
    .data()
}

/// Applies DataFusion's own physical rules, but for those whose work is done.
fn optimize(plan: Plan, options: ConfigOptions) -> Result<Plan> {
    let (joins, filters) = (JoinSelection::new(), FilterPushdown::new());
    let mut rules = PhysicalOptimizer::new().rules;
    let check = SanityCheckPlan::new();
    rules.retain(|rule| ![joins.name(), filters.name(), check.name()].contains(&rule.name()));
    let plan = rules.iter().try_fold(plan, |plan, rule| {
        skep_functions::allowance::check_time()?;
        rule.optimize(plan, &options)
    })?;
    check
        .optimize(Arc::clone(&plan), &options)
        .or_else(|_| check.optimize(restore_sorts(plan)?, &options))
}

/// DataFusion moves a sort below a join, drops the keys that are constant there, and then misses
/// them above the join, where it no longer knows that they are.
fn restore_sorts(plan: Plan) -> Result<Plan> {
    plan.transform_up(|node| {
        let mut children = Vec::new();
        for (child, required) in node.children().into_iter().zip(node.required_input_ordering()) {
            let known = child.properties().equivalence_properties();
            children.push(match required.map(|required| required.into_single()) {
                Some(order) if !known.ordering_satisfy_requirement(order.clone())? => {
                    let sort = SortExec::new(order.into(), Arc::clone(child));
                    Arc::new(sort.with_preserve_partitioning(true)) as Plan
                }
                _ => Arc::clone(child),
            });
        }
        with_children(&node, children).map(Transformed::yes)
    })
    .data()
}
