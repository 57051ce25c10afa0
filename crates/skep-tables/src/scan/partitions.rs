//! Finds the partitions that a scan's filters leave.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringViewArray, UInt64Array};
use datafusion::common::Result;
use datafusion::physical_expr::PhysicalExpr;
use skep_catalog::{DEFAULT_PARTITION, Partition, PartitionRange};
use skep_formats::Bounds;
use skep_types::{Column, HiveType, Zone, cast, schema};

use super::external;
use super::pruning::{Containers, Pruner};
use crate::OpenTable;

/// Partition values as a column. As in Hive, the default partition's is NULL, except that a string
/// column shows its name.
pub(super) fn typed<'a>(
    values: impl Iterator<Item = Option<&'a str>>,
    ty: &HiveType,
    zone: Zone,
) -> Result<ArrayRef> {
    let values = values.map(|value| value.filter(|v| ty.is_string() || *v != DEFAULT_PARTITION));
    let texts: ArrayRef = Arc::new(values.collect::<StringViewArray>());
    cast(&texts, &HiveType::String, ty, zone).map_err(external)
}

/// The filters of a scan that bear on its partitions.
pub(super) struct PartitionFilter {
    pub columns: Vec<Column>,
    pub zone: Zone,
    /// Over `columns` alone. Nothing else applies it, so it is evaluated for every partition kept.
    pub exact: Option<Arc<dyn PhysicalExpr>>,
    /// From all the filters, including those that also name other columns.
    pub pruner: Option<Pruner>,
}

impl PartitionFilter {
    pub async fn partitions(&self, open: &OpenTable) -> Result<Vec<Partition>> {
        if !open.table.is_partitioned() {
            return Ok(Vec::new());
        }
        let mut ranges = open.snapshot.partition_ranges(&open.table).await.map_err(external)?;
        if let Some(pruner) = &self.pruner {
            let kept = pruner.keeps(&self.range_bounds(&ranges)?);
            retain(&mut ranges, kept);
        }
        let mut partitions =
            open.snapshot.partitions_in(&open.table, &ranges).await.map_err(external)?;
        let kept = self.keeps(&partitions)?;
        retain(&mut partitions, kept);
        Ok(partitions)
    }

    fn range_bounds(&self, ranges: &[PartitionRange]) -> Result<Containers> {
        let mut containers = Containers::new(ranges.len(), None);
        for (index, Column { name, ty }) in self.columns.iter().enumerate() {
            // The default partition's name is a value of a string column that the bounds leave out.
            let bounds = || {
                let bounds = ranges.iter().map(|range| range.bounds.get(index));
                bounds.map(|bounds| bounds.filter(|b| !(b.has_null && ty.is_string())))
            };
            let min = typed(bounds().map(|b| b?.min.as_deref()), ty, self.zone)?;
            let max = typed(bounds().map(|b| b?.max.as_deref()), ty, self.zone)?;
            let null_counts = UInt64Array::new_null(ranges.len());
            containers.insert(name, Bounds { min, max, null_counts, exact: false });
        }
        Ok(containers)
    }

    fn keeps(&self, partitions: &[Partition]) -> Result<Vec<bool>> {
        let mut containers = Containers::new(partitions.len(), Some(vec![1; partitions.len()]));
        let mut columns = Vec::new();
        for (index, Column { name, ty }) in self.columns.iter().enumerate() {
            let values = partitions.iter().map(|p| p.values.get(index).map(String::as_str));
            let values = typed(values, ty, self.zone)?;
            containers.insert_constants(name, &values);
            columns.push(values);
        }
        let mut kept = match &self.pruner {
            Some(pruner) => pruner.keeps(&containers),
            None => vec![true; partitions.len()],
        };
        if let Some(filter) = self.exact.as_ref().filter(|_| !partitions.is_empty()) {
            let batch = RecordBatch::try_new(schema(&self.columns), columns)?;
            let matches = filter.evaluate(&batch)?.into_array(partitions.len())?;
            let matches = arrow::compute::cast(&matches, &arrow::datatypes::DataType::Boolean)?;
            for (kept, matches) in kept.iter_mut().zip(matches.as_boolean()) {
                *kept &= matches == Some(true);
            }
        }
        Ok(kept)
    }
}

fn retain<T>(items: &mut Vec<T>, kept: Vec<bool>) {
    let mut kept = kept.into_iter();
    items.retain(|_| kept.next().unwrap_or(true));
}
