//! The source of a multi-insert, which is computed once for all its branches.
//!
//! The rows and columns that some branch wants go to files in the staging folder, and the branches
//! read those. So every branch sees the same rows, even where they are random.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result as PlanResult, ScalarValue};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::{conjunction, disjunction};
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableSource, ident, lit,
};
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{Optimizer, OptimizerContext};
use itertools::Itertools;
use skep_catalog::{DataFile, Field, Storage, Table, TableKind, TableName};
use skep_formats::Classes;
use skep_types::{Column, HiveType};

use super::node::WriteNode;
use super::spec::{Report, Spec};
use super::{Result, Write};

const NAME: &str = "shared";

/// Stands for `rows` in the plans of several targets of one [`Write`].
pub fn shared(rows: LogicalPlan, types: Vec<HiveType>) -> PlanResult<LogicalPlan> {
    let column = |(index, ty)| Column::new(format!("_col{index}"), ty);
    let columns: Vec<_> = types.into_iter().enumerate().map(column).collect();
    let named = rows.schema().columns().into_iter().zip(&columns);
    let named = named.map(|(value, column)| Expr::Column(value).alias(&column.name)).collect_vec();
    let rows = LogicalPlanBuilder::from(rows).project(named)?.build()?;
    LogicalPlanBuilder::scan(NAME, Arc::new(Shared { rows, columns }), None)?.build()
}

#[derive(Clone)]
struct Shared {
    rows: LogicalPlan,
    columns: Vec<Column>,
}

impl TableSource for Shared {
    fn schema(&self) -> SchemaRef {
        skep_types::schema(&self.columns)
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> PlanResult<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }
}

/// What one scan of the shared rows wants of them.
struct Reader {
    shared: Shared,
    columns: Vec<usize>,
    conditions: Vec<Expr>,
}

fn readers(plan: &LogicalPlan) -> PlanResult<Vec<Reader>> {
    let mut readers = Vec::new();
    plan.apply(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && let Some(shared) = scan.source.downcast_ref::<Shared>()
        {
            let all = || (0..shared.columns.len()).collect();
            readers.push(Reader {
                shared: shared.clone(),
                columns: scan.projection.clone().unwrap_or_else(all),
                conditions: scan.filters.iter().cloned().map(unnormalize_col).collect(),
            });
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(readers)
}

/// Conditions that hold for every row that some reader wants. What all readers ask, and what they
/// ask of a single column, is stated apart, since only that joins tables and prunes partitions.
fn wanted_rows(readers: &[Reader]) -> Vec<Expr> {
    let conditions = || readers.iter().flat_map(|reader| &reader.conditions);
    let is_common = |it: &Expr| readers.iter().all(|reader| reader.conditions.contains(it));
    let of_any = |counts: &dyn Fn(&Expr) -> bool| {
        let of_one = |reader: &Reader| {
            conjunction(reader.conditions.iter().filter(|it| !is_common(it) && counts(it)).cloned())
        };
        disjunction(readers.iter().map(of_one).collect::<Option<Vec<_>>>()?)
    };
    let mut wanted = conditions().filter(|it| is_common(it)).cloned().collect_vec();
    for column in conditions().flat_map(Expr::column_refs).unique() {
        wanted.extend(of_any(&|it| it.column_refs() == HashSet::from([column])));
    }
    wanted.extend(of_any(&|_| true));
    wanted.into_iter().unique().collect()
}

/// The files that hold the shared rows.
pub struct Spool {
    table: Arc<Table>,
    plan: LogicalPlan,
}

impl Spool {
    /// The plan whose rows [`Write::read_spool`] takes.
    pub fn plan(&self) -> LogicalPlan {
        self.plan.clone()
    }
}

impl Write {
    /// What must be written before [`Write::plan`], if the targets share their source.
    pub fn spool(&self) -> Result<Option<Spool>> {
        let optimizer = Optimizer::with_rules(vec![
            Arc::new(PushDownFilter::new()),
            Arc::new(OptimizeProjections::new()),
        ]);
        let mut all = Vec::new();
        for rows in self.targets.iter().map(|target| &target.rows) {
            if !readers(rows)?.is_empty() {
                let pushed =
                    optimizer.optimize(rows.clone(), &OptimizerContext::new(), |_, _| {})?;
                all.extend(readers(&pushed)?);
            }
        }
        let Some(Shared { rows, columns }) = all.first().map(|reader| &reader.shared) else {
            return Ok(None);
        };
        let used: BTreeSet<_> = all.iter().flat_map(|reader| &reader.columns).collect();
        let mut kept = used.into_iter().filter_map(|index| columns.get(*index)).collect_vec();
        // Rows are counted by their columns, so one must stay.
        kept.extend(columns.first().filter(|_| kept.is_empty()));
        let mut rows = LogicalPlanBuilder::from(rows.clone());
        if let Some(condition) = conjunction(wanted_rows(&all)) {
            rows = rows.filter(condition)?;
        }
        let rows = rows.project(kept.iter().map(|column| ident(&column.name)))?.build()?;

        let storage = Storage {
            columns: kept.into_iter().cloned().map(Field::from).collect(),
            serde: Classes::SPOOL.serde.into(),
            input_format: Classes::SPOOL.input_format.into(),
            ..Storage::default()
        };
        let mut table =
            Table::new(TableName::new("multi-insert", NAME), TableKind::Managed, storage);
        let spec = self.spec(&table, 0)?;
        let staging = table.location.insert(spec.staging.child(NAME)).clone();
        // A file is not cut, so that rows which DISTRIBUTE BY brought together stay together.
        let spec = Spec { staging, target_file_bytes: u64::MAX, ..spec };
        Ok(Some(Spool { table: Arc::new(table), plan: WriteNode::plan(spec, rows)? }))
    }

    /// Makes the targets read the files that the spool's plan reported.
    pub async fn read_spool(&mut self, spool: Spool, output: &[RecordBatch]) -> Result<()> {
        let folder = spool.table.directory()?;
        let stores = self.snapshot.catalog().stores();
        let reports = Report::from_batches(output)?;
        let mut files: Vec<DataFile> = Vec::new();
        if !reports.is_empty() {
            files = stores.list(folder).await?;
        }
        files.retain(|file| reports.iter().any(|report| report.name == file.location.name()));
        if files.len() < reports.len() {
            return Err(skep_catalog::Error::Lost(folder.clone()).into());
        }
        let stored = self.scan(spool.table.clone(), &files)?;
        for target in &mut self.targets {
            target.rows = target.rows.clone().transform_up(|node| replace(node, &stored)).data()?;
        }
        Ok(())
    }
}

/// Puts the stored rows in the place of the shared ones. A column that nothing reads is NULL.
fn replace(node: LogicalPlan, stored: &LogicalPlan) -> PlanResult<Transformed<LogicalPlan>> {
    if !matches!(&node, LogicalPlan::TableScan(scan) if scan.source.is::<Shared>()) {
        return Ok(Transformed::no(node));
    }
    let mut values = Vec::new();
    for field in node.schema().fields() {
        let value = match stored.schema().has_column_with_unqualified_name(field.name()) {
            true => ident(field.name()),
            false => lit(ScalarValue::try_from(field.data_type())?),
        };
        values.push(value.alias_qualified(Some(NAME), field.name()));
    }
    LogicalPlanBuilder::from(stored.clone()).project(values)?.build().map(Transformed::yes)
}
