//! Functions of numbers. Most work on DOUBLE and give NULL outside their domain.

mod buckets;
pub(crate) mod random;
pub(crate) mod rounding;

use std::f64::consts::{E, LN_2, PI};

use skep_types::HiveType;

use crate::call::Call;
use crate::call::Param::{BigInt, Double, Int};
use crate::row::OrNull;
use crate::{Function as F, Result, Typed};

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar("abs", "abs(x)", "The number without its sign.", abs),
    F::scalar("sign", "sign(x)", "-1, 0 or 1.", sign),
    F::scalar("pmod", "pmod(a, b)", "The remainder of a divided by b, with the sign of b.", pmod),
    F::scalar("e", "e()", "The base of natural logarithms.", |call| constant(call, E)),
    F::scalar("pi", "pi()", "The number π.", |call| constant(call, PI)),
    F::scalar("exp", "exp(x)", "e to the power x.", |call| total(call, f64::exp)),
    F::scalar("power", "power(x, p)", "x to the power p.", power).aliases(&["pow"]),
    F::scalar("sqrt", "sqrt(x)", "The square root; NULL below 0.", |call| {
        partial(call, |x| x < 0.0, f64::sqrt)
    }),
    F::scalar("cbrt", "cbrt(x)", "The cube root.", |call| total(call, f64::cbrt)),
    F::scalar("ln", "ln(x)", "The natural logarithm; NULL unless x is positive.", |call| {
        logarithm(call, f64::ln)
    }),
    F::scalar("log", "log([base, ]x)", "The logarithm to a base above 1, by default e.", log),
    F::scalar("log2", "log2(x)", "The logarithm to base 2.", |call| {
        logarithm(call, |x| x.ln() / LN_2)
    }),
    F::scalar("log10", "log10(x)", "The logarithm to base 10.", |call| logarithm(call, f64::log10)),
    F::scalar("sin", "sin(x)", "The sine of x radians.", |call| total(call, f64::sin)),
    F::scalar("cos", "cos(x)", "The cosine of x radians.", |call| total(call, f64::cos)),
    F::scalar("tan", "tan(x)", "The tangent of x radians.", |call| total(call, f64::tan)),
    F::scalar("asin", "asin(x)", "The arc sine, in radians; NULL outside -1 to 1.", |call| {
        partial(call, |x| x.abs() > 1.0, f64::asin)
    }),
    F::scalar("acos", "acos(x)", "The arc cosine, in radians; NULL outside -1 to 1.", |call| {
        partial(call, |x| x.abs() > 1.0, f64::acos)
    }),
    F::scalar("atan", "atan(x)", "The arc tangent, in radians.", |call| total(call, f64::atan)),
    F::scalar("sinh", "sinh(x)", "The hyperbolic sine.", |call| total(call, f64::sinh)),
    F::scalar("cosh", "cosh(x)", "The hyperbolic cosine.", |call| total(call, f64::cosh)),
    F::scalar("tanh", "tanh(x)", "The hyperbolic tangent.", |call| total(call, f64::tanh)),
    // The order of the operations is Java 8's, and decides the last digit.
    F::scalar("degrees", "degrees(x)", "x radians in degrees.", |call| {
        total(call, |x| x * 180.0 / PI)
    }),
    F::scalar("radians", "radians(x)", "x degrees in radians.", |call| {
        total(call, |x| x / 180.0 * PI)
    }),
    F::scalar(
        "factorial",
        "factorial(n)",
        "The factorial of n from 0 to 20, otherwise NULL.",
        |call| {
            call.takes(&[Int])?.bigint(|row| {
                let n = row.bigint(0)?;
                (0..=20).contains(&n).then(|| (1..=n).product()).or_null()
            })
        },
    ),
    F::scalar("shiftleft", "shiftleft(a, n)", "The bits of a moved n places left.", |call| {
        shift(call, i32::wrapping_shl, i64::wrapping_shl)
    }),
    F::scalar(
        "shiftright",
        "shiftright(a, n)",
        "The bits of a moved n places right, keeping the sign.",
        |call| shift(call, i32::wrapping_shr, i64::wrapping_shr),
    ),
    F::scalar(
        "shiftrightunsigned",
        "shiftrightunsigned(a, n)",
        "The bits of a moved n places right, filling with 0.",
        |call| {
            shift(
                call,
                |a, n| (a as u32).wrapping_shr(n) as i32,
                |a, n| (a as u64).wrapping_shr(n) as i64,
            )
        },
    ),
    F::scalar(
        "rand",
        "rand([seed])",
        "A random number from 0 up to 1; a seed gives Java's sequence for it.",
        random::rand,
    ),
    F::scalar(
        "width_bucket",
        "width_bucket(x, from, to, count)",
        "Which of count equal steps holds x, counting from 1; 0 or count + 1 outside them.",
        buckets::width_bucket,
    ),
];

fn constant(call: Call, value: f64) -> Result<Typed> {
    call.takes(&[]).map(|_| Typed::literal(value.into(), HiveType::Double))
}

fn total(call: Call, function: fn(f64) -> f64) -> Result<Typed> {
    partial(call, |_| false, function)
}

fn partial(call: Call, outside: fn(f64) -> bool, function: fn(f64) -> f64) -> Result<Typed> {
    call.takes(&[Double])?.double(move |row| {
        let x = row.double(0)?;
        (!outside(x)).then(|| function(x)).or_null()
    })
}

fn logarithm(call: Call, function: fn(f64) -> f64) -> Result<Typed> {
    partial(call, |x| x <= 0.0, function)
}

fn log(call: Call) -> Result<Typed> {
    if call.args.len() == 1 {
        return logarithm(call, f64::ln);
    }
    call.takes(&[Double, Double])?.double(|row| {
        let (base, x) = (row.double(0)?, row.double(1)?);
        let outside = base <= 1.0 || x <= 0.0;
        (!outside).then(|| x.ln() / base.ln()).or_null()
    })
}

fn power(call: Call) -> Result<Typed> {
    call.takes(&[Double, Double])?.double(|row| {
        let (x, p) = (row.double(0)?, row.double(1)?);
        // C gives 1 here and Java does not.
        Ok(if x.abs() == 1.0 && !p.is_finite() { f64::NAN } else { x.powf(p) })
    })
}

fn abs(call: Call) -> Result<Typed> {
    call.arity(1..=1)?;
    match call.ty(0).clone() {
        ty @ HiveType::Decimal { .. } => call.wide(ty, |row| Ok(row.wide(0)?.abs())),
        HiveType::BigInt => call.bigint(|row| Ok(row.bigint(0)?.wrapping_abs())),
        ty if ty.is_integral() => call.int(|row| Ok((row.bigint(0)? as i32).wrapping_abs())),
        _ => total(call, f64::abs),
    }
}

fn sign(call: Call) -> Result<Typed> {
    call.arity(1..=1)?;
    match call.ty(0) {
        HiveType::Decimal { .. } => call.int(|row| Ok(row.wide(0)?.signum() as i32)),
        _ => total(call, |x| f64::from(i8::from(x > 0.0) - i8::from(x < 0.0))),
    }
}

/// `(a % b + b) % b` in Java's arithmetic for the operands' type.
fn pmod(mut call: Call) -> Result<Typed> {
    call.arity(2..=2)?;
    let mut ty = crate::scalar("%", call.args.clone(), call.context())?.ty;
    if let HiveType::Decimal { .. } = ty {
        ty = skep_types::common_type(call.ty(0), call.ty(1)).unwrap_or(ty);
    }
    call.cast(0, &ty)?;
    call.cast(1, &ty)?;
    match ty {
        HiveType::Void => Typed::null(ty),
        HiveType::Decimal { .. } => call.wide(ty, |row| {
            let (a, b) = (row.wide(0)?, row.wide(1)?);
            let rest = a.checked_rem(b).or_null()?;
            Ok(if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest })
        }),
        HiveType::Float => call.double_as(&ty, |row| {
            let (a, b) = (row.double(0)? as f32, row.double(1)? as f32);
            (b != 0.0).then(|| ((a % b + b) % b).into()).or_null()
        }),
        HiveType::Double => call.double(|row| {
            let (a, b) = (row.double(0)?, row.double(1)?);
            (b != 0.0).then(|| (a % b + b) % b).or_null()
        }),
        _ => {
            let wide = ty == HiveType::BigInt;
            call.integer_as(&ty, move |row| {
                let (a, b) = (row.bigint(0)?, Some(row.bigint(1)?).filter(|&b| b != 0).or_null()?);
                let sum = a.wrapping_rem(b).wrapping_add(b);
                Ok(if wide { sum } else { (sum as i32).into() }.wrapping_rem(b))
            })
        }
    }
}

fn shift(call: Call, narrow: fn(i32, u32) -> i32, wide: fn(i64, u32) -> i64) -> Result<Typed> {
    match call.ty(0) {
        HiveType::BigInt => call
            .takes(&[BigInt, Int])?
            .bigint(move |row| Ok(wide(row.bigint(0)?, row.int(1)? as u32))),
        _ => call.takes(&[Int, Int])?.int(move |row| Ok(narrow(row.int(0)?, row.int(1)? as u32))),
    }
}
