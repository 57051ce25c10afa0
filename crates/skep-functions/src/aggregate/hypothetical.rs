//! The rank that a given row would have among a group's rows. Each is a count of the rows that
//! sort before it.

use datafusion::functions_aggregate::count::count_udaf;
use datafusion::logical_expr::{Expr, lit, when};
use skep_types::HiveType;

use crate::call::{Call, Order};
use crate::{Result, Typed, scalar};

pub(super) fn rank(call: Call) -> Result<Typed> {
    Ok(plus_one(count_where(&call, precedes(&call, false)?, lit(true), false)?))
}

pub(super) fn dense_rank(call: Call) -> Result<Typed> {
    let before = precedes(&call, false)?;
    let keys = scalar("struct", call.args[call.args.len() / 2..].to_vec(), call.context())?;
    Ok(plus_one(count_where(&call, before, keys.expr, true)?))
}

pub(super) fn percent_rank(call: Call) -> Result<Typed> {
    let before = count_where(&call, precedes(&call, false)?, lit(true), false)?;
    share(&call, before, row_count(&call))
}

pub(super) fn cume_dist(call: Call) -> Result<Typed> {
    let not_after = count_where(&call, precedes(&call, true)?, lit(true), false)?;
    share(&call, plus_one(not_after), plus_one(row_count(&call)))
}

fn count_where(call: &Call, test: Expr, value: Expr, distinct: bool) -> Result<Typed> {
    let counted = when(test, value).end()?;
    Ok(Typed::new(call.aggregate(count_udaf(), vec![counted], distinct), HiveType::BigInt))
}

fn row_count(call: &Call) -> Typed {
    Typed::new(call.aggregate(count_udaf(), vec![lit(1i64)], false), HiveType::BigInt)
}

fn plus_one(count: Typed) -> Typed {
    Typed::new(count.expr + lit(1i64), count.ty)
}

fn share(call: &Call, part: Typed, whole: Typed) -> Result<Typed> {
    let part = crate::cast(part, &HiveType::Double, call.context())?;
    let share = scalar("/", vec![part, whole], call.context())?;
    scalar("coalesce", vec![share, Typed::int(0)], call.context())
}

/// Whether a row sorts before the given one; `on_tie` if they are equal in every key.
fn precedes(call: &Call, on_tie: bool) -> Result<Expr> {
    let orders = &call.modifiers().within_group;
    if orders.is_empty() || call.args.len() != orders.len() * 2 {
        let problem = "needs OVER, or WITHIN GROUP with one key for each argument";
        return Err(call.wrong_arguments(problem));
    }
    if call.modifiers().distinct {
        return Err(call.wrong_arguments("DISTINCT is not allowed"));
    }
    let (given, keys) = call.args.split_at(orders.len());
    keys.iter().zip(given).zip(orders).try_rfold(
        lit(on_tie),
        |later_keys, ((key, given), order)| {
            let test =
                |operator| scalar(operator, vec![key.clone(), given.clone()], call.context());
            let Order { descending, nulls_first } = *order;
            // Hive reverses the whole comparison here, the place of NULL included.
            let nulls_first = nulls_first != descending;
            Ok(when(test("<=>")?.expr, later_keys)
                .when(key.expr.clone().is_null(), lit(nulls_first))
                .when(given.expr.clone().is_null(), lit(!nulls_first))
                .otherwise(test(if descending { ">" } else { "<" })?.expr)?)
        },
    )
}
