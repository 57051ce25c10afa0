//! Bucket pruning: filters that fix every bucket column name the only buckets worth reading.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use datafusion::common::ScalarValue;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::{Guarantee, LiteralGuarantee};
use itertools::Itertools;
use skep_catalog::Table;
use skep_types::hash::{self, Version};
use skep_types::{HiveType, Zone};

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
    let name = file.directory.bucketed.then(|| file.data.location.name())?;
    name.split('_').next()?.parse().ok()
}
