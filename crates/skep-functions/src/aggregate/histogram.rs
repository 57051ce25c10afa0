//! The fold of values into bins, and `histogram_numeric`.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, StructArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::Float64Type;
use skep_types::{Column, HiveType};

use super::bins::{Bin, Bins};
use super::bytes::Reader;
use super::collect::{length_if_any, lists};
use super::fold::Fold;
use super::sum::as_double;
use crate::call::Call;
use crate::kernel::Shared;
use crate::{Result, Typed};

/// Counts one DOUBLE argument, and gives `report` the sorted bins of each group.
pub(super) struct Histogram<R> {
    pub limit: usize,
    pub report: R,
}

impl<R: Fn(Vec<Vec<Bin>>) -> Result<ArrayRef> + Shared> Fold for Histogram<R> {
    type State = Bins;
    type Input = ScalarBuffer<f64>;
    const GROWS: bool = true;

    fn prepare(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        Ok(args[0].as_primitive::<Float64Type>().values().clone())
    }

    fn add(&self, bins: &mut Bins, values: &Self::Input, row: usize) {
        bins.add(values[row], self.limit);
    }

    fn save(&self, bins: &Bins, out: &mut Vec<u8>) {
        out.extend(
            bins.bins.iter().flat_map(|bin| [bin.centre, bin.count]).flat_map(f64::to_le_bytes),
        );
    }

    fn merge(&self, bins: &mut Bins, saved: &mut Reader) -> Result<()> {
        let mut others = Vec::new();
        while saved.has_more() {
            others.push(Bin { centre: saved.double()?, count: saved.double()? });
        }
        bins.extend(others, self.limit);
        Ok(())
    }

    fn finish(&self, groups: &[Bins]) -> Result<ArrayRef> {
        let settled = |mut bins: Bins| {
            bins.settle(self.limit);
            bins.bins
        };
        (self.report)(groups.iter().cloned().map(settled).collect())
    }

    fn heap_bytes(bins: &Bins) -> usize {
        bins.bins.capacity() * size_of::<Bin>()
    }
}

/// An argument that must be a constant integer of at least `least`.
pub(super) fn constant_count(call: &Call, index: usize, least: usize) -> Result<usize> {
    let count = call.constant_integer(index).and_then(|count| usize::try_from(count).ok());
    count.filter(|count| *count >= least).ok_or_else(|| {
        let position = index + 1;
        call.wrong_arguments(format!(
            "argument {position} must be a constant integer, {least} or more"
        ))
    })
}

pub(super) fn numeric(call: Call) -> Result<Typed> {
    let mut call = call.plain_aggregate()?;
    call.arity(2..=2)?;
    let limit = constant_count(&call, 1, 2)?;
    call.args.truncate(1);
    as_double(&mut call, 0)?;
    let point = vec![Column::new("x", HiveType::Double), Column::new("y", HiveType::Double)];
    let fields = skep_types::fields(&point);
    let report = move |groups: Vec<Vec<Bin>>| {
        let column = |part: fn(&Bin) -> f64| -> ArrayRef {
            Arc::new(Float64Array::from_iter_values(groups.iter().flatten().map(part)))
        };
        let columns = vec![column(|bin| bin.centre), column(|bin| bin.count)];
        let points = Arc::new(StructArray::try_new(fields.clone(), columns, None)?);
        lists(points, groups.iter().map(|group| length_if_any(group)))
    };
    call.fold(call.name(), HiveType::array(HiveType::Struct(point)), Histogram { limit, report })
}
