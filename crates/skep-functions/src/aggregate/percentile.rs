//! Exact and approximate percentiles, read from the counts of the values.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::datatypes::Float64Type;
use datafusion::common::ScalarValue;
use skep_types::HiveType;

use super::bins::Bin;
use super::collect::{length_if_any, lists};
use super::histogram::{Histogram, constant_count};
use super::sum::as_double;
use crate::call::{Call, Param};
use crate::{Result, Typed};

const DEFAULT_BINS: usize = 10_000;

/// Reads a percentile from bins in order, whose counts include those of all earlier bins.
type Reading = fn(bins: &[Bin], total: f64, fraction: f64) -> f64;

pub(super) fn of_integers(call: Call) -> Result<Typed> {
    let call = call.plain_aggregate()?.takes(&[Param::BigInt, Param::Any])?;
    bind(call, usize::MAX, interpolated)
}

pub(super) fn continuous(call: Call) -> Result<Typed> {
    bind(value_first(call)?, usize::MAX, interpolated)
}

pub(super) fn discrete(call: Call) -> Result<Typed> {
    bind(value_first(call)?, usize::MAX, |bins, total, fraction| {
        value_at(bins, (total - 1.0) * fraction)
    })
}

pub(super) fn approximate(call: Call) -> Result<Typed> {
    let call = call.plain_aggregate()?;
    call.arity(2..=3)?;
    let limit = if call.args.len() == 3 { constant_count(&call, 2, 1)? } else { DEFAULT_BINS };
    bind(call, limit, |bins, total, fraction| {
        let at = bins.partition_point(|bin| bin.count / total < fraction).min(bins.len() - 1);
        let Some(previous) = at.checked_sub(1).map(|i| bins[i]) else { return bins[0].centre };
        let (width, height) = (bins[at].centre - previous.centre, bins[at].count - previous.count);
        previous.centre + (fraction * total - previous.count) * width / height
    })
}

/// Both `f(x, p)` and `f(p) WITHIN GROUP (ORDER BY x)` are allowed.
fn value_first(mut call: Call) -> Result<Call> {
    call.arity(2..=2)?;
    match call.modifiers().within_group.len() {
        0 => {}
        1 => call.args.swap(0, 1),
        _ => return Err(call.wrong_arguments("WITHIN GROUP takes one key")),
    }
    Ok(call)
}

fn interpolated(bins: &[Bin], total: f64, fraction: f64) -> f64 {
    let position = (total - 1.0) * fraction;
    let (below, above) = (position.floor(), position.ceil());
    let (low, high) = (value_at(bins, below), value_at(bins, above));
    if low == high { low } else { (above - position) * low + (position - below) * high }
}

/// The first value whose position, counted from 0, is at least `position`.
fn value_at(bins: &[Bin], position: f64) -> f64 {
    bins[bins.partition_point(|bin| bin.count < position + 1.0).min(bins.len() - 1)].centre
}

fn bind(mut call: Call, limit: usize, read: Reading) -> Result<Typed> {
    let is_array = matches!(call.ty(1), HiveType::Array(_));
    let ty = if is_array { HiveType::array(HiveType::Double) } else { HiveType::Double };
    call.cast(1, &ty)?;
    let fractions = fractions(&call)?;
    let descending = call.modifiers().within_group.iter().any(|order| order.descending);
    call.args.truncate(1);
    as_double(&mut call, 0)?;
    let report = move |mut groups: Vec<Vec<Bin>>| -> Result<ArrayRef> {
        let mut values = Vec::with_capacity(groups.len() * fractions.len());
        for bins in &mut groups {
            let total = accumulate(bins, descending);
            if is_array && bins.is_empty() {
                continue;
            }
            values.extend(fractions.iter().map(|p| (total > 0.0).then(|| read(bins, total, *p))));
        }
        let values = Arc::new(Float64Array::from(values));
        if !is_array {
            return Ok(values);
        }
        lists(values, groups.iter().map(|bins| length_if_any(bins).and(Some(fractions.len()))))
    };
    call.fold(call.name(), ty, Histogram { limit, report })
}

/// Puts the bins in order with running counts, and returns the total.
fn accumulate(bins: &mut [Bin], descending: bool) -> f64 {
    if descending {
        bins.reverse();
    }
    bins.iter_mut().fold(0.0, |before, bin| {
        bin.count += before;
        bin.count
    })
}

fn fractions(call: &Call) -> Result<Vec<f64>> {
    let fractions: Option<Vec<f64>> = match call.constant(1) {
        Some(ScalarValue::Float64(Some(fraction))) => Some(vec![*fraction]),
        Some(ScalarValue::List(list)) if list.is_valid(0) => {
            list.value(0).as_primitive::<Float64Type>().iter().collect()
        }
        _ => None,
    };
    fractions
        .filter(|fractions| fractions.iter().all(|p| (0.0..=1.0).contains(p)))
        .ok_or_else(|| call.wrong_arguments("a percentile must be a constant from 0 to 1"))
}
