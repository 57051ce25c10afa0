//! Stripes' statistics, as values of the table's types.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Int64Array, StringViewArray,
};
use skep_types::calendar::{NANOS_PER_SECOND, midnight};
use skep_types::{HiveType, parse};

use super::footer::OrcFooter;
use super::proto::Statistics;
use crate::adapt::keeps_order;
use crate::calendar::FIRST_GREGORIAN_DAY;
use crate::{Bounds, ReadRequest};

/// The writer that had the bounds of decimals of up to 18 digits wrong.
const BAD_DECIMALS: u32 = 6;
/// The first writer whose bounds of timestamps do not depend on its zone.
const WALL_CLOCK_BOUNDS: u32 = 6;

impl OrcFooter {
    pub(super) fn column_bounds(&self, request: &ReadRequest, index: usize) -> Option<Bounds> {
        let column = request.columns.get(index)?;
        let Some(node) = self.locate(request, index) else {
            return Some(Bounds::absent(&column.ty, &self.blocks));
        };
        // The first writers merged the bounds of strings, dates and decimals wrongly.
        if !keeps_order(&node.ty, &column.ty)
            || (self.writer_version == 0 && !node.ty.is_integral())
        {
            return None;
        }
        let stripes = self.stripes.iter().map(|(_, nodes)| nodes.get(node.id));
        let bound = |upper| {
            let filled = stripes.clone().map(|stripe| stripe.filter(|s| s.values() > 0));
            let (stored, ty) = self.bound(filled, &node.ty, upper)?;
            self.adapter(request).column(&stored, &ty, column).ok()
        };
        let nulls = stripes.clone().zip(&self.blocks);
        let nulls = nulls.map(|(stripe, block)| block.rows.checked_sub(stripe?.values?));
        Some(Bounds {
            min: bound(false)?,
            max: bound(true)?,
            null_counts: nulls.collect(),
            exact: node.ty.is_integral() || node.ty == HiveType::Date,
        })
    }

    fn bound<'a>(
        &self,
        stripes: impl Iterator<Item = Option<&'a Statistics>>,
        ty: &HiveType,
        upper: bool,
    ) -> Option<(ArrayRef, HiveType)> {
        fn pick<T>(upper: bool, min: T, max: T) -> T {
            if upper { max } else { min }
        }
        let array: ArrayRef = match *ty {
            HiveType::Boolean => Arc::new(BooleanArray::from_iter(stripes.map(|stripe| {
                let trues = *stripe?.booleans.as_ref()?.trues.first()?;
                Some(pick(upper, trues == stripe?.values(), trues > 0))
            }))),
            HiveType::String => Arc::new(StringViewArray::from_iter(stripes.map(|stripe| {
                let strings = stripe?.strings.as_ref()?;
                let text = str::from_utf8(pick(upper, &strings.min, &strings.max).as_ref()?).ok();
                text.filter(|text| !text.contains(char::REPLACEMENT_CHARACTER))
            }))),
            HiveType::Date => Arc::new(Date32Array::from_iter(stripes.map(|stripe| {
                let dates = stripe?.dates.as_ref()?;
                pick(upper, dates.min, dates.max).filter(|_| dates.min() >= FIRST_GREGORIAN_DAY)
            }))),
            HiveType::Decimal { precision, scale }
                if precision > 18 || self.writer_version != BAD_DECIMALS =>
            {
                let values = Decimal128Array::from_iter(stripes.map(|stripe| {
                    let decimals = stripe?.decimals.as_ref()?;
                    let text = pick(upper, &decimals.min, &decimals.max).as_ref()?;
                    parse::decimal(text.as_bytes(), precision, scale)
                }));
                Arc::new(values.with_data_type(ty.arrow()))
            }
            // Writers differ in how they round, and in what they make of times before 1970.
            HiveType::Timestamp if self.writer_version >= WALL_CLOCK_BOUNDS => {
                let values = Decimal128Array::from_iter(stripes.map(|stripe| {
                    let times = stripe?.timestamps.as_ref()?;
                    let nanos = |millis: Option<i64>| Some(i128::from(millis?) * 1_000_000);
                    let (min, max) = (nanos(times.min)?, nanos(times.max)?);
                    let widened = pick(upper, min - NANOS_PER_SECOND, max + NANOS_PER_SECOND);
                    (min >= midnight(1)).then_some(widened)
                }));
                Arc::new(values.with_data_type(ty.arrow()))
            }
            _ if ty.is_integral() => {
                let values = Int64Array::from_iter(stripes.map(|stripe| {
                    let integers = stripe?.integers.as_ref()?;
                    pick(upper, integers.min, integers.max)
                }));
                return Some((Arc::new(values), HiveType::BigInt));
            }
            _ => return None,
        };
        Some((array, ty.clone()))
    }
}
