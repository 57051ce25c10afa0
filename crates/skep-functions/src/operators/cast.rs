use datafusion::logical_expr::cast;
use skep_types::{HiveType, Zone, can_cast};

use crate::call::Call;
use crate::{Context, Result, Typed};

/// A conversion function such as `int(x)`.
pub(super) fn to(mut call: Call, ty: HiveType) -> Result<Typed> {
    call.arity(1..=1)?;
    call.cast(0, &ty)?;
    Ok(call.args.remove(0))
}

/// Converts a value where no CAST was written. A timestamp is then a time in UTC.
pub(crate) fn convert(value: Typed, to: &HiveType, context: &Context) -> Result<Typed> {
    match value.ty == HiveType::Timestamp && to.is_numeric() {
        true => crate::cast(value, to, &Context { zone: Zone::UTC, ..context.clone() }),
        false => crate::cast(value, to, context),
    }
}

pub(super) fn to_target(mut call: Call) -> Result<Typed> {
    call.arity(1..=1)?;
    let from = call.ty(0).clone();
    let to = call.target().ok_or_else(|| call.wrong_arguments("the type is missing"))?.clone();
    if !can_cast(&from, &to) {
        return Err(call.wrong_arguments(format!("{from} cannot be converted to {to}")));
    }
    if keeps_values(&from, &to) {
        return Ok(Typed::new(call.args.remove(0).expr, to));
    }
    if is_widening(&from, &to) {
        return Ok(Typed::new(cast(call.args.remove(0).expr, to.arrow()), to));
    }
    let context = call.context().clone();
    if context.is_set_to("hive.strict.timestamp.conversion", "true")
        && ((from.is_numeric() && to.is_datetime()) || (from.is_datetime() && to.is_numeric()))
    {
        let problem = format!("hive.strict.timestamp.conversion forbids {from} to {to}");
        return Err(call.wrong_arguments(problem));
    }
    if to == HiveType::Timestamp
        && (from.is_integral() || from == HiveType::Boolean)
        && context.is_set_to("hive.int.timestamp.conversion.in.seconds", "true")
    {
        call.cast(0, &HiveType::Decimal { precision: 19, scale: 0 })?;
        return self::to(call, to);
    }
    if from == HiveType::Timestamp
        && (to.is_integral() || to.is_floating() || to == HiveType::Boolean)
        && context.zone != Zone::UTC
    {
        call.cast(0, &HiveType::TimestampLocalTz)?;
        return self::to(call, to);
    }
    call.returns(to.clone(), move |args| {
        Ok(skep_types::cast(&args.array(0)?, &from, &to, context.zone)?)
    })
}

/// Whether only the name of the type changes.
fn keeps_values(from: &HiveType, to: &HiveType) -> bool {
    match (from, to) {
        (_, HiveType::String) => from.is_string(),
        (HiveType::Varchar(from), HiveType::Varchar(to)) => from <= to,
        (HiveType::Char(from), HiveType::Varchar(to)) => u16::from(*from) <= *to,
        (HiveType::Char(from), HiveType::Char(to)) => from <= to,
        _ => from == to,
    }
}

/// Whether DataFusion's own cast means the same, and cannot fail.
fn is_widening(from: &HiveType, to: &HiveType) -> bool {
    from.is_integral() && (to.is_integral() || to.is_floating()) && from.converts_to(to)
}
