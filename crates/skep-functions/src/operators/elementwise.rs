//! The loop under the arithmetic kernels.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, AsArray, BooleanBufferBuilder, PrimitiveArray, new_null_array,
};
use arrow::buffer::NullBuffer;

use crate::Result;
use crate::row::Args;

/// Applies `operation` to two arguments of the layout `T`; `None` gives NULL. To keep branches out
/// of the loop it also runs on whatever lies under a NULL, so it must not panic on any input.
#[inline]
pub(super) fn pairwise<T: ArrowPrimitiveType>(
    args: &Args,
    operation: impl Fn(T::Native, T::Native) -> Option<T::Native>,
) -> Result<ArrayRef> {
    if args.iter().any(|arg| arg.is_constant() && arg.array.is_null(0)) {
        return Ok(new_null_array(args.layout(), args.rows()));
    }
    let left = args[0].array.as_primitive::<T>().values();
    let right = args[1].array.as_primitive::<T>().values();
    let mut failed = Vec::new();
    let mut apply = |row, a, b| {
        operation(a, b).unwrap_or_else(|| {
            failed.push(row);
            T::default_value()
        })
    };
    let values: Vec<_> = match (&left[..], &right[..]) {
        (left, &[b]) => left.iter().enumerate().map(|(row, a)| apply(row, *a, b)).collect(),
        (&[a], right) => right.iter().enumerate().map(|(row, b)| apply(row, a, *b)).collect(),
        _ => left.iter().zip(right).enumerate().map(|(row, (a, b))| apply(row, *a, *b)).collect(),
    };
    let result = PrimitiveArray::<T>::try_new(values.into(), nulls(args, &failed))?;
    Ok(Arc::new(result.with_data_type(args.layout().clone())))
}

fn nulls(args: &Args, failed: &[usize]) -> Option<NullBuffer> {
    let mut nulls = None;
    if !failed.is_empty() {
        let mut valid = BooleanBufferBuilder::new(args.rows());
        valid.append_n(args.rows(), true);
        failed.iter().for_each(|row| valid.set_bit(*row, false));
        nulls = Some(NullBuffer::new(valid.finish()));
    }
    let columns = args.iter().filter(|arg| !arg.is_constant());
    columns.fold(nulls, |nulls, arg| NullBuffer::union(nulls.as_ref(), arg.array.nulls()))
}
