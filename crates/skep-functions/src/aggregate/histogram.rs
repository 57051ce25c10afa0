//! Counts of values, exact or merged into a limited number of bins, and `histogram_numeric`.
//!
//! Past the limit, the closest bins are merged, as in Hive. Hive does so after every row; doing it
//! in rounds is far faster, and gives the same bins as long as the values fit the limit.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, StructArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::Float64Type;
use itertools::Itertools;
use skep_types::{Column, HiveType};

use super::bytes::Reader;
use super::collect::{length_if_any, lists};
use super::fold::Fold;
use super::sum::as_double;
use crate::call::Call;
use crate::kernel::Shared;
use crate::{Result, Typed};

/// The fewest bins that are worth sorting while rows still arrive.
const LEAST_ROUND: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Bin {
    pub centre: f64,
    pub count: f64,
}

#[derive(Clone, Default)]
pub(super) struct Bins {
    bins: Vec<Bin>,
    /// How many there were after the last round.
    settled: usize,
}

impl Bins {
    fn push(&mut self, bin: Bin, limit: usize) {
        self.bins.push(bin);
        if self.bins.len() >= LEAST_ROUND.max(self.settled * 2) {
            self.settle(limit);
        }
    }

    /// Sorts the bins and leaves at most `limit`.
    fn settle(&mut self, limit: usize) {
        self.bins.sort_by(|a, b| a.centre.total_cmp(&b.centre));
        self.bins.dedup_by(|next, bin| {
            let is_same = next.centre.total_cmp(&bin.centre).is_eq();
            bin.count += if is_same { next.count } else { 0.0 };
            is_same
        });
        while self.bins.len() > limit {
            self.merge_closest((self.bins.len() - limit).div_ceil(2));
        }
        self.settled = self.bins.len();
    }

    /// Closes the `count` narrowest gaps.
    fn merge_closest(&mut self, count: usize) {
        let gap = |i: usize| self.bins[i].centre - self.bins[i - 1].centre;
        // Among equal gaps, reversing the bits of the position spreads the choice evenly.
        let narrower = |a: &usize, b: &usize| {
            gap(*a).total_cmp(&gap(*b)).then(a.reverse_bits().cmp(&b.reverse_bits()))
        };
        let mut positions = (1..self.bins.len()).collect_vec();
        positions.select_nth_unstable_by(count - 1, narrower);
        let mut joins_previous = vec![false; self.bins.len()];
        positions[..count].iter().for_each(|i| joins_previous[*i] = true);
        let mut merged: Vec<Bin> = Vec::with_capacity(self.bins.len());
        for (bin, joins) in self.bins.iter().zip(joins_previous) {
            match merged.last_mut() {
                Some(last) if joins => {
                    let count = last.count + bin.count;
                    let centre =
                        last.centre * (last.count / count) + bin.centre / count * bin.count;
                    *last = Bin { centre, count };
                }
                _ => merged.push(*bin),
            }
        }
        self.bins = merged;
    }
}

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
        bins.push(Bin { centre: values[row], count: 1.0 }, self.limit);
    }

    fn save(&self, bins: &Bins, out: &mut Vec<u8>) {
        out.extend(
            bins.bins.iter().flat_map(|bin| [bin.centre, bin.count]).flat_map(f64::to_le_bytes),
        );
    }

    fn merge(&self, bins: &mut Bins, saved: &mut Reader) -> Result<()> {
        while saved.has_more() {
            bins.push(Bin { centre: saved.double()?, count: saved.double()? }, self.limit);
        }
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
