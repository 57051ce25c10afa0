//! The number of different values in bounded memory, for ANALYZE: the more values there are, the
//! closer together their smallest hashes lie.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::row::{RowConverter, Rows};
use skep_types::HiveType;

use super::bytes::Reader;
use super::distinct::row_converter;
use super::fold::Fold;
use crate::call::Call;
use crate::{Result, Typed};

/// Fewer values are counted exactly. For more, the standard error is about 2%.
const KEPT: usize = 2048;

pub(super) fn bind(call: Call) -> Result<Typed> {
    let call = call.plain_aggregate()?;
    call.arity(1..=1)?;
    call.fold("estimate", HiveType::BigInt, Estimate(row_converter(&call.args)?))
}

struct Estimate(RowConverter);

fn keep(smallest: &mut BTreeSet<u64>, hash: u64) {
    if smallest.len() < KEPT {
        smallest.insert(hash);
    } else if smallest.last() > Some(&hash) && smallest.insert(hash) {
        smallest.pop_last();
    }
}

impl Fold for Estimate {
    type State = BTreeSet<u64>;
    type Input = Rows;
    const GROWS: bool = true;

    fn prepare(&self, args: &[ArrayRef]) -> Result<Rows> {
        Ok(self.0.convert_columns(args)?)
    }

    fn add(&self, smallest: &mut Self::State, rows: &Rows, row: usize) {
        let mut hasher = DefaultHasher::new();
        hasher.write(rows.row(row).data());
        keep(smallest, hasher.finish());
    }

    fn save(&self, smallest: &Self::State, out: &mut Vec<u8>) {
        out.extend(smallest.iter().flat_map(|hash| hash.to_le_bytes()));
    }

    fn merge(&self, smallest: &mut Self::State, saved: &mut Reader) -> Result<()> {
        while saved.has_more() {
            keep(smallest, u64::from_le_bytes(saved.array()?));
        }
        Ok(())
    }

    fn finish(&self, states: &[Self::State]) -> Result<ArrayRef> {
        let estimate = |smallest: &Self::State| match smallest.last() {
            Some(last) if smallest.len() == KEPT => {
                ((KEPT - 1) as f64 * u64::MAX as f64 / *last as f64) as i64
            }
            _ => smallest.len() as i64,
        };
        Ok(Arc::new(Int64Array::from_iter_values(states.iter().map(estimate))))
    }

    fn heap_bytes(smallest: &Self::State) -> usize {
        smallest.len() * 2 * size_of::<u64>()
    }
}
