//! Variance, covariance, correlation and regression, from means and deviations that are updated
//! row by row, which stays accurate where a difference of large sums would not.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::Float64Type;
use skep_types::HiveType;

use super::bytes::Reader;
use super::fold::Fold;
use super::sum::as_double;
use crate::call::Call;
use crate::{Result, Typed, scalar};

/// The result for at least one row.
type Formula = fn(&Moments) -> Option<f64>;

/// The argument is both x and y, so its covariance is its variance.
pub(super) fn of_one(call: Call, formula: Formula) -> Result<Typed> {
    bind(call, 1, formula)
}

pub(super) fn of_pairs(call: Call, formula: Formula) -> Result<Typed> {
    bind(call, 2, formula)
}

fn bind(call: Call, arity: usize, formula: Formula) -> Result<Typed> {
    let mut call = call.plain_aggregate()?;
    call.arity(arity..=arity)?;
    (0..arity).try_for_each(|index| as_double(&mut call, index))?;
    call.fold(call.name(), HiveType::Double, Statistic(formula))
}

/// Leaves the call one of its two arguments, NULL wherever the other is.
pub(super) fn where_paired(mut call: Call, kept: usize) -> Result<Call> {
    call.arity(2..=2)?;
    let (value, other) = (call.args.remove(kept), call.args.remove(0));
    let is_paired = scalar("isnotnull", vec![other], call.context())?;
    call.args = vec![scalar("when", vec![is_paired, value], call.context())?];
    Ok(call)
}

#[derive(Clone, Default)]
pub(super) struct Moments {
    count: f64,
    mean_x: f64,
    mean_y: f64,
    /// Sums of the products of deviations from the means.
    pub xx: f64,
    pub yy: f64,
    pub xy: f64,
}

impl Moments {
    #[inline]
    fn include(&mut self, other: &Self) {
        if other.count == 0.0 {
            return;
        }
        let share = other.count / (self.count + other.count);
        let weight = self.count * share;
        let (dx, dy) = (other.mean_x - self.mean_x, other.mean_y - self.mean_y);
        self.count += other.count;
        self.mean_x += dx * share;
        self.mean_y += dy * share;
        self.xx += other.xx + dx * weight * dx;
        self.yy += other.yy + dy * weight * dy;
        self.xy += other.xy + dx * weight * dy;
    }

    pub fn covar_pop(&self) -> Option<f64> {
        Some(self.xy / self.count)
    }

    pub fn covar_samp(&self) -> Option<f64> {
        (self.count > 1.0).then(|| self.xy / (self.count - 1.0))
    }

    pub fn correlation(&self) -> Option<f64> {
        (self.xx != 0.0 && self.yy != 0.0).then(|| self.xy / self.xx.sqrt() / self.yy.sqrt())
    }

    pub fn slope(&self) -> Option<f64> {
        (self.xx != 0.0).then(|| self.xy / self.xx)
    }

    pub fn intercept(&self) -> Option<f64> {
        Some(self.mean_y - self.slope()? * self.mean_x)
    }

    pub fn r_squared(&self) -> Option<f64> {
        let slope = self.slope()?;
        Some(if self.yy == 0.0 { 1.0 } else { slope * self.xy / self.yy })
    }
}

struct Statistic(Formula);

impl Fold for Statistic {
    type State = Moments;
    type Input = [ScalarBuffer<f64>; 2];

    fn prepare(&self, args: &[ArrayRef]) -> Result<Self::Input> {
        Ok([0, args.len() - 1].map(|i| args[i].as_primitive::<Float64Type>().values().clone()))
    }

    #[inline]
    fn add(&self, moments: &mut Moments, [y, x]: &Self::Input, row: usize) {
        moments.include(&Moments {
            count: 1.0,
            mean_x: x[row],
            mean_y: y[row],
            ..Moments::default()
        });
    }

    fn save(&self, m: &Moments, out: &mut Vec<u8>) {
        out.extend(
            [m.count, m.mean_x, m.mean_y, m.xx, m.yy, m.xy].map(f64::to_le_bytes).as_flattened(),
        );
    }

    fn merge(&self, moments: &mut Moments, saved: &mut Reader) -> Result<()> {
        moments.include(&Moments {
            count: saved.double()?,
            mean_x: saved.double()?,
            mean_y: saved.double()?,
            xx: saved.double()?,
            yy: saved.double()?,
            xy: saved.double()?,
        });
        Ok(())
    }

    fn finish(&self, states: &[Moments]) -> Result<ArrayRef> {
        let results = states.iter().map(|m| Some(m).filter(|m| m.count > 0.0).and_then(self.0));
        Ok(Arc::new(results.collect::<Float64Array>()))
    }
}
