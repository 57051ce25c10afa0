//! Arithmetic on numbers. Integers wrap around, and dividing by zero gives NULL.

use arrow::array::{ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType};
use arrow::compute::kernels::numeric::neg_wrapping;
use arrow::datatypes::{Float32Type, Float64Type, Int64Type};
use datafusion::logical_expr::{Operator, binary_expr};
use skep_types::{HiveType, common_type};

use super::elementwise::pairwise;
use super::{datetime, decimal};
use crate::call::{Call, Param};
use crate::kernel::Shared;
use crate::row::Args;
use crate::{Result, Typed};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

pub(super) fn plus(call: Call) -> Result<Typed> {
    match call.args.len() {
        1 => positive(call),
        _ if datetime::is_involved(&call) => datetime::add(call),
        _ => numeric(call, Operation::Add),
    }
}

pub(super) fn minus(call: Call) -> Result<Typed> {
    match call.args.len() {
        1 => negative(call),
        _ if datetime::is_involved(&call) => datetime::subtract(call),
        _ => numeric(call, Operation::Subtract),
    }
}

pub(super) fn numeric(mut call: Call, operation: Operation) -> Result<Typed> {
    call.arity(2..=2)?;
    as_number(&mut call, 0)?;
    as_number(&mut call, 1)?;
    let ty = match common_type(call.ty(0), call.ty(1)).unwrap_or(HiveType::Double) {
        HiveType::Decimal { .. } => return decimal::bind(call, operation),
        ty if operation != Operation::Divide => ty,
        ty if ty.is_integral() && divides_exactly(&call) => return decimal::bind(call, operation),
        _ => HiveType::Double,
    };
    if ty.is_integral() && operation == Operation::Remainder {
        return on_longs(call, ty, |a, b| (b != 0).then(|| a.wrapping_rem(b)));
    }
    call.cast(0, &ty)?;
    call.cast(1, &ty)?;
    let operator = match (&ty, operation) {
        (HiveType::Float, _) => {
            return call
                .returns(ty, move |args| floating::<Float32Type>(args, operation, f32::NAN));
        }
        (HiveType::Double, _) => {
            return call
                .returns(ty, move |args| floating::<Float64Type>(args, operation, f64::NAN));
        }
        (_, Operation::Add) => Operator::Plus,
        (_, Operation::Subtract) => Operator::Minus,
        _ => Operator::Multiply,
    };
    let (right, left) = (call.args.remove(1), call.args.remove(0));
    Ok(Typed::new(binary_expr(left.expr, operator, right.expr), ty))
}

/// Strings and NULL count as DOUBLE.
fn as_number(call: &mut Call, index: usize) -> Result<()> {
    if call.ty(index).is_numeric() { Ok(()) } else { call.coerce(index, Param::Double) }
}

/// Whether the session asks for a DECIMAL when integers are divided.
fn divides_exactly(call: &Call) -> bool {
    ["0.13", "latest"].iter().any(|level| call.context().is_set_to("hive.compat", level))
}

fn floating<T: ArrowPrimitiveType>(
    args: &Args,
    operation: Operation,
    nan: T::Native,
) -> Result<ArrayRef> {
    // The processor's own NaN has its sign set, which would sort it first instead of last.
    let settle = |value: T::Native| if value.partial_cmp(&value).is_some() { value } else { nan };
    match operation {
        Operation::Add => pairwise::<T>(args, |a, b| Some(settle(a.add_wrapping(b)))),
        Operation::Subtract => pairwise::<T>(args, |a, b| Some(settle(a.sub_wrapping(b)))),
        Operation::Multiply => pairwise::<T>(args, |a, b| Some(settle(a.mul_wrapping(b)))),
        Operation::Divide => pairwise::<T>(args, |a, b| a.div_checked(b).ok().map(settle)),
        Operation::Remainder => pairwise::<T>(args, |a, b| a.mod_checked(b).ok().map(settle)),
    }
}

pub(super) fn whole_quotient(call: Call) -> Result<Typed> {
    let call = call.takes(&[Param::BigInt, Param::BigInt])?;
    on_longs(call, HiveType::BigInt, |a, b| (b != 0).then(|| a.wrapping_div(b)))
}

pub(super) fn bitwise(call: Call, operation: impl Fn(i64, i64) -> i64 + Shared) -> Result<Typed> {
    let ty = common_type(call.ty(0), call.ty(1)).filter(HiveType::is_integral);
    let call = call.takes(&[Param::BigInt, Param::BigInt])?;
    on_longs(call, ty.unwrap_or(HiveType::Int), move |a, b| Some(operation(a, b)))
}

pub(super) fn invert(mut call: Call) -> Result<Typed> {
    call.arity(1..=1)?;
    call.args.push(Typed::literal((-1i8).into(), HiveType::TinyInt));
    bitwise(call, |a, b| a ^ b)
}

/// Computes in 64 bits, and narrows the result to the integer type `ty`.
fn on_longs(
    mut call: Call,
    ty: HiveType,
    operation: impl Fn(i64, i64) -> Option<i64> + Shared,
) -> Result<Typed> {
    call.cast(0, &HiveType::BigInt)?;
    call.cast(1, &HiveType::BigInt)?;
    let context = call.context().clone();
    let long =
        call.returns(HiveType::BigInt, move |args| pairwise::<Int64Type>(args, &operation))?;
    crate::cast(long, &ty, &context)
}

pub(super) fn positive(mut call: Call) -> Result<Typed> {
    as_signed(&mut call)?;
    Ok(call.args.remove(0))
}

pub(super) fn negative(mut call: Call) -> Result<Typed> {
    as_signed(&mut call)?;
    let ty = call.ty(0).clone();
    if ty.is_floating() {
        // Multiplying keeps the sign of NaN as it is.
        call.args.push(Typed::int(-1));
        return numeric(call, Operation::Multiply);
    }
    call.returns(ty, |args| Ok(neg_wrapping(&args.array(0)?)?))
}

fn as_signed(call: &mut Call) -> Result<()> {
    call.arity(1..=1)?;
    if call.ty(0).is_interval() { Ok(()) } else { as_number(call, 0) }
}
