//! What a scan gains from buckets: fewer files to read, and tasks that hold all rows of their keys.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use datafusion::common::ScalarValue;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::{Guarantee, LiteralGuarantee};
use itertools::Itertools;
use skep_catalog::{Bucketed, Table};
use skep_types::hash::{self, Version};
use skep_types::{HiveType, Zone};

use super::exec::ScanExec;
use super::files::ScanFile;

/// Filters that allow more combinations of values than this prune no bucket.
const MOST_KEYS: usize = 10_000;

/// The buckets that can hold rows that pass `filter`, if it narrows them down.
pub(super) fn wanted(table: &Table, filter: &Arc<dyn PhysicalExpr>) -> Option<HashSet<u32>> {
    let buckets = table.storage.buckets.as_ref()?;
    let guarantees = LiteralGuarantee::analyze(filter);
    let (mut types, mut choices) = (Vec::new(), Vec::new());
    for name in &buckets.columns {
        let field = table.storage.columns.iter().find(|f| f.name.eq_ignore_ascii_case(name))?;
        let fixed = guarantees
            .iter()
            .find(|fixed| fixed.guarantee == Guarantee::In && fixed.column.name == field.name)?;
        let fits = |value: &ScalarValue| value.data_type() == field.ty.arrow();
        if !equal_values_hash_alike(&field.ty) || !fixed.literals.iter().all(fits) {
            return None;
        }
        types.push(&field.ty);
        choices.push(fixed.literals.iter().collect_vec());
    }
    let keys = choices.into_iter().multi_cartesian_product().take(MOST_KEYS + 1).collect_vec();
    if keys.len() > MOST_KEYS {
        return None;
    }
    let column =
        |index| ScalarValue::iter_to_array(keys.iter().map(|key| ScalarValue::clone(key[index])));
    let arrays: Vec<ArrayRef> = (0..types.len()).map(column).try_collect().ok()?;
    let columns = arrays.iter().map(|array| array.as_ref() as &dyn Array).zip(types).collect_vec();
    let version = if buckets.version == 1 { Version::V1 } else { Version::V2 };
    let hashes = hash::rows(&columns, keys.len(), version, Zone::UTC).ok()?;
    Some(hashes.into_iter().map(|hash| hash::bucket(hash, buckets.count)).collect())
}

/// Floating-point zeros have two hashes, and a timestamp's depends on the writer's zone.
fn equal_values_hash_alike(ty: &HiveType) -> bool {
    ty.is_integral()
        || ty.is_string()
        || matches!(ty, HiveType::Boolean | HiveType::Date | HiveType::Decimal { .. })
}

/// The bucket that a file is known to hold.
pub(super) fn of_file(file: &ScanFile) -> Option<u32> {
    Bucketed::number(file.directory.bucketed.then(|| file.data.location.name())?)
}

/// Whether a file may hold rows whose hash, modulo `of`, is `index`.
pub(super) fn may_hold_sample(table: &Table, file: &ScanFile, index: u32, of: u32) -> bool {
    let Some(buckets) = &table.storage.buckets else { return true };
    let is_stable = |name: &String| {
        let mut fields = table.storage.columns.iter();
        fields.any(|field| field.name == *name && equal_values_hash_alike(&field.ty))
    };
    let shared = common_divisor(buckets.count, of).max(1);
    !buckets.columns.iter().all(is_stable)
        || of_file(file).is_none_or(|bucket| bucket % shared == index % shared)
}

fn common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

/// How the files of a scan are divided by some keys.
#[derive(Debug)]
pub struct Bucketing {
    /// Each bucket column's place among the keys, and its type.
    columns: Vec<(usize, HiveType)>,
    version: u8,
    count: u32,
}

impl Bucketing {
    /// The most parts into which the buckets of all fall so that equal keys are in the same part.
    pub fn shared(all: &[Self]) -> Option<u32> {
        let alike = all.iter().map(|one| (&one.columns, one.version)).all_equal();
        all.iter().map(|one| one.count).reduce(common_divisor).filter(|_| alike)
    }
}

impl ScanExec {
    /// `None` unless every file is known to keep to buckets whose columns are among `keys`, which
    /// are positions in the scan's output.
    pub fn bucketing(&self, keys: &[Option<usize>]) -> Option<Bucketing> {
        let buckets = self.scan.buckets.as_ref().filter(|_| self.scan.limit.is_none())?;
        let projected = self.scan.projected().map(|(_, column)| column).collect_vec();
        let place = |name: &String| {
            let (index, column) = projected.iter().find_position(|column| column.name == *name)?;
            let place = keys.iter().position(|key| *key == Some(index))?;
            equal_values_hash_alike(&column.ty).then(|| (place, column.ty.clone()))
        };
        let columns = buckets.columns.iter().map(place).collect::<Option<_>>()?;
        let known = self.splits.iter().all(|split| of_file(&split.file).is_some());
        known.then_some(Bucketing { columns, version: buckets.version, count: buckets.count })
    }

    /// The same scan with its buckets in [`shared`](Bucketing::shared) parts, dealt out to tasks.
    pub fn by_bucket(&self, shared: u32, tasks: usize) -> Self {
        let mut dealt = vec![Vec::new(); tasks];
        for split in self.splits.iter() {
            let part = of_file(&split.file).unwrap_or(0) % shared;
            dealt[part as usize % tasks].push(split.clone());
        }
        self.with_splits(dealt)
    }
}
