//! The functions that need a window. Aggregates over a frame are in [`crate::aggregate`].

mod evaluators;
mod function;

use std::sync::Arc;

use datafusion::functions_window::cume_dist::cume_dist_udwf;
use datafusion::functions_window::rank::{dense_rank_udwf, percent_rank_udwf, rank_udwf};
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::{WindowUDF, cast};
use skep_types::HiveType;

use self::evaluators::{FrameEnd, Neighbour, Tiles};
pub(crate) use self::function::description;
use crate::call::Call;
use crate::{Function as F, Result, Typed};

#[rustfmt::skip]
pub(crate) const FUNCTIONS: &[F] = &[
    F::window("row_number", "row_number()", "The row's position in its partition, from 1.", |call| ranking(call, row_number_udwf(), HiveType::Int)),
    F::window("rank", "rank()", "One more than the number of rows that sort before this one.", |call| ranking(call, rank_udwf(), HiveType::Int)),
    F::window("dense_rank", "dense_rank()", "The rank without gaps after ties.", |call| ranking(call, dense_rank_udwf(), HiveType::Int)),
    F::window("percent_rank", "percent_rank()", "(rank - 1) / (rows - 1), or 0 for a lone row.", |call| ranking(call, percent_rank_udwf(), HiveType::Double)),
    F::window("cume_dist", "cume_dist()", "The share of the rows that sort before or with this one.", |call| ranking(call, cume_dist_udwf(), HiveType::Double)),
    F::window("ntile", "ntile(n)", "Which of n nearly equal parts the row is in, from 1.", ntile),
    F::window("lead", "lead(x[, offset[, default]])", "x of a later row, by default the next.", |call| neighbour(call, true)),
    F::window("lag", "lag(x[, offset[, default]])", "x of an earlier row, by default the previous.", |call| neighbour(call, false)),
    F::window("first_value", "first_value(x[, ignore_nulls])", "x of the frame's first row.", |call| frame_end(call, false)),
    F::window("last_value", "last_value(x[, ignore_nulls])", "x of the frame's last row.", |call| frame_end(call, true)),
];

fn check_clauses(call: &Call, may_ignore_nulls: bool) -> Result<()> {
    let modifiers = call.modifiers();
    let refused = [
        (modifiers.distinct, "DISTINCT"),
        (!modifiers.within_group.is_empty(), "WITHIN GROUP"),
        (modifiers.ignore_nulls && !may_ignore_nulls, "IGNORE NULLS"),
    ];
    match refused.iter().find(|(is_present, _)| *is_present) {
        Some((_, clause)) => Err(call.wrong_arguments(format!("{clause} is not allowed"))),
        None => Ok(()),
    }
}

fn ranking(call: Call, function: Arc<WindowUDF>, ty: HiveType) -> Result<Typed> {
    check_clauses(&call, false)?;
    call.arity(0..=0)?;
    Ok(Typed::new(cast(call.window(function, vec![])?, ty.arrow()), ty))
}

fn ntile(mut call: Call) -> Result<Typed> {
    check_clauses(&call, false)?;
    call.arity(1..=1)?;
    let count = call.constant_integer(0).and_then(|count| usize::try_from(count).ok());
    let Some(count @ 1..) = count else {
        return Err(call.wrong_arguments("the number of parts must be a positive constant"));
    };
    call.args.clear();
    call.evaluated_by(HiveType::Int, Tiles { count })
}

fn neighbour(mut call: Call, ahead: bool) -> Result<Typed> {
    check_clauses(&call, false)?;
    call.arity(1..=3)?;
    let offset = if call.args.len() > 1 { call.constant_integer(1) } else { Some(1) };
    let Some(offset) = offset.and_then(|offset| usize::try_from(offset).ok()) else {
        return Err(call.wrong_arguments("the offset must be a constant integer, 0 or more"));
    };
    let ty = call.ty(0).clone();
    call.cast(2, &ty)?;
    let default = if call.args.len() == 3 { call.args.remove(2) } else { Typed::null(ty.clone())? };
    call.args.truncate(1);
    call.args.push(default);
    call.evaluated_by(ty, Neighbour { ahead, offset })
}

fn frame_end(mut call: Call, last: bool) -> Result<Typed> {
    check_clauses(&call, true)?;
    call.arity(1..=2)?;
    let ignore_nulls = match call.args.split_off(1).as_slice() {
        [] => call.modifiers().ignore_nulls,
        [flag] if *flag == Typed::boolean(true) => true,
        [flag] if *flag == Typed::boolean(false) => call.modifiers().ignore_nulls,
        _ => return Err(call.wrong_arguments("the second argument must be TRUE or FALSE")),
    };
    call.evaluated_by(call.ty(0).clone(), FrameEnd::new(last, ignore_nulls))
}
