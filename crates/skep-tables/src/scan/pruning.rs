//! Rules out partitions and row groups by the bounds of their columns.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, UInt64Array};
use arrow::datatypes::SchemaRef;
use datafusion::common::{Column, ScalarValue};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_optimizer::pruning::{
    PruningPredicate, PruningPredicateBuilder, PruningStatistics,
};
use skep_formats::Bounds;

/// A longer IN list prunes nothing.
const LONGEST_IN_LIST: usize = 100;

/// A filter, recast as a question about bounds.
pub(super) struct Pruner {
    predicate: Arc<PruningPredicate>,
    columns: HashSet<String>,
}

impl Pruner {
    /// `None` if no bounds could rule anything out. A dynamic filter is taken as it stands now.
    pub fn new(filter: Arc<dyn PhysicalExpr>, schema: &SchemaRef) -> Option<Self> {
        let predicate = PruningPredicateBuilder::new()
            .with_file_schema(Arc::clone(schema))
            .with_max_in_list_size(LONGEST_IN_LIST)
            .build(filter)?;
        let columns = collect_columns(predicate.orig_expr());
        Some(Self { columns: columns.iter().map(|c| c.name().to_owned()).collect(), predicate })
    }

    pub fn uses(&self, column: &str) -> bool {
        self.columns.contains(column)
    }

    /// For each container, whether a row of it might pass. When in doubt, it might.
    pub fn keeps(&self, containers: &Containers) -> Vec<bool> {
        self.predicate.prune(containers).unwrap_or_else(|_| vec![true; containers.count])
    }
}

/// What is known of the columns in each of some partitions or row groups.
pub(super) struct Containers {
    count: usize,
    rows: Option<UInt64Array>,
    columns: HashMap<String, Bounds>,
}

impl Containers {
    pub fn new(count: usize, rows: Option<Vec<u64>>) -> Self {
        Self { count, rows: rows.map(UInt64Array::from), columns: HashMap::new() }
    }

    pub fn insert(&mut self, column: &str, bounds: Bounds) {
        self.columns.insert(column.to_owned(), bounds);
    }

    /// A column that has one value throughout each container.
    pub fn insert_constants(&mut self, column: &str, values: &ArrayRef) {
        let rows = |index| self.rows.as_ref().map(|rows| rows.value(index));
        let nulls = |index| if values.is_null(index) { rows(index) } else { Some(0) };
        let null_counts = (0..self.count).map(nulls).collect();
        let (min, max) = (Arc::clone(values), Arc::clone(values));
        self.insert(column, Bounds { min, max, null_counts, exact: true });
    }
}

impl PruningStatistics for Containers {
    fn num_containers(&self) -> usize {
        self.count
    }

    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::clone(&self.columns.get(&column.name)?.min))
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::clone(&self.columns.get(&column.name)?.max))
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.columns.get(&column.name)?.null_counts.clone()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(self.rows.clone()?))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
