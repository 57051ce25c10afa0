//! The entry points: a name and typed arguments in, a typed expression out.

use skep_types::HiveType;

use crate::call::{Call, Modifiers, Over};
use crate::{Context, Error, Function, Kind, Result, Typed, find};

/// Binds a scalar function or an operator. A call on literals becomes a literal.
pub fn scalar(name: &str, args: Vec<Typed>, context: &Context) -> Result<Typed> {
    bind_and_fold(Call::new(lookup(name, &[Kind::Scalar])?, args, context))
}

/// Converts a value as `CAST` does.
pub fn cast(value: Typed, to: &HiveType, context: &Context) -> Result<Typed> {
    if value.ty == *to {
        return Ok(value);
    }
    let call = Call::new(lookup("cast", &[Kind::Scalar])?, vec![value], context);
    bind_and_fold(call.with_target(Some(to.clone())))
}

/// Binds an aggregate. The result holds one or more `Expr::AggregateFunction`, which may sit inside
/// scalar expressions.
pub fn aggregate(
    name: &str,
    args: Vec<Typed>,
    modifiers: Modifiers,
    context: &Context,
) -> Result<Typed> {
    Call::new(lookup(name, &[Kind::Aggregate])?, args, context).with_clauses(modifiers, None).bind()
}

/// Binds a window function or an aggregate with OVER. The result holds one or more
/// `Expr::WindowFunction`, which may sit inside scalar expressions.
pub fn window(
    name: &str,
    args: Vec<Typed>,
    modifiers: Modifiers,
    over: Over,
    context: &Context,
) -> Result<Typed> {
    let function = lookup(name, &[Kind::Window, Kind::Aggregate])?;
    Call::new(function, args, context).with_clauses(modifiers, Some(over)).bind()
}

/// Binds a table function to one `ARRAY<STRUCT<...>>`: an element for each row produced and a field,
/// with Hive's default name, for each column. NULL and the empty array both mean no rows.
pub fn table(name: &str, args: Vec<Typed>, context: &Context) -> Result<Typed> {
    Call::new(lookup(name, &[Kind::Table])?, args, context).bind()
}

/// The function of the first of `kinds` that has this name.
pub(crate) fn lookup(name: &str, kinds: &[Kind]) -> Result<&'static Function> {
    let found = find(name);
    if let Some(function) = kinds.iter().find_map(|&kind| found.iter().find(|f| f.kind == kind)) {
        return Ok(function);
    }
    let (code, place) = match found.last().map(|function| function.kind) {
        None => return Err(Error::UnknownFunction(name.to_owned())),
        Some(Kind::Scalar) => (10011, "a scalar function, which cannot be used here"),
        Some(Kind::Aggregate) => (10128, "an aggregate, which cannot be used here"),
        Some(Kind::Window) => (10247, "a window function, which needs an OVER clause"),
        Some(Kind::Table) => (10081, "a table function: select it alone, or use LATERAL VIEW"),
    };
    Err(Error::Coded { code, message: format!("{name} is {place}") })
}

fn bind_and_fold(call: Call) -> Result<Typed> {
    let on_literals = call.args.iter().all(|arg| arg.constant().is_some());
    let bound = call.bind()?;
    if !on_literals || bound.constant().is_some() || bound.expr.is_volatile() {
        return Ok(bound);
    }
    // A call that fails is left to fail when a row reaches it, which may be never.
    Ok(match bound.evaluate() {
        Ok(value) => Typed::literal(value, bound.ty),
        Err(_) => bound,
    })
}
