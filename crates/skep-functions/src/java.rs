//! `reflect`: the static methods of Java that scripts commonly call, each done without Java.

use skep_types::HiveType;

use crate::call::{Call, Param};
use crate::encoding::form;
use crate::{Error, Function as F, Result, Typed, cast, scalar};

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar(
        "reflect",
        "reflect(class, method, ...)",
        "As a string, the result of URLDecoder.decode, URLEncoder.encode, UUID.randomUUID, \
         String.valueOf, a function of Math, or md5Hex or a sha…Hex of DigestUtils.",
        reflect,
    )
    .aliases(&["java_method"]),
    F::scalar("reflect2", "reflect2(value, method, ...)", "Refused: there is no Java.", |_| {
        Err(Error::Unsupported("reflect2 calls a Java method, and skep runs no Java".into()))
    })
    .unlisted(),
    F::scalar("java_text", "java_text(value)", "The value as Java writes it.", to_string)
        .unlisted(),
];

const DIGEST_UTILS: &str = "org.apache.commons.codec.digest.DigestUtils";

fn reflect(mut call: Call) -> Result<Typed> {
    call.arity(2..=usize::MAX)?;
    let name = |index| {
        let name = call.constant_str(index).map(str::to_owned);
        name.ok_or_else(|| call.wrong_type(index, "a constant string"))
    };
    let (class, method) = (name(0)?, name(1)?);
    call.args.drain(..2);
    let context = call.context().clone();
    let builtin = |name, args| scalar(name, args, &context);
    let digest = |bits| builtin("sha2", [call.args.clone(), vec![Typed::int(bits)]].concat());
    let result = match (class.as_str(), method.as_str()) {
        ("java.net.URLDecoder", "decode") => form::decode(call),
        ("java.net.URLEncoder", "encode") => form::encode(call),
        ("java.util.UUID", "randomUUID") => builtin("uuid", call.args),
        ("java.lang.String", "valueOf") => Ok(call.takes(&[Param::Primitive])?.args.remove(0)),
        (DIGEST_UTILS, "md5Hex") => builtin("md5", call.args),
        (DIGEST_UTILS, "shaHex" | "sha1Hex") => builtin("sha1", call.args),
        (DIGEST_UTILS, "sha256Hex") => digest(256),
        (DIGEST_UTILS, "sha384Hex") => digest(384),
        (DIGEST_UTILS, "sha512Hex") => digest(512),
        ("java.lang.Math", _) => math(call, &method),
        _ => Err(absent(&class, &method)),
    };
    builtin("java_text", vec![result?])
}

fn absent(class: &str, method: &str) -> Error {
    Error::Unsupported(format!(
        "skep runs no Java, and {class}.{method} is not among the methods that it imitates; \
         see DESCRIBE FUNCTION reflect"
    ))
}

fn math(call: Call, method: &str) -> Result<Typed> {
    if let Some(index) = call.args.iter().position(|arg| !arg.ty.is_numeric()) {
        return Err(call.wrong_arguments(format!("{method} takes no {}", call.ty(index))));
    }
    let function: fn(f64) -> f64 = match method {
        "max" => return scalar("greatest", call.args.clone(), call.context()),
        "min" => return scalar("least", call.args.clone(), call.context()),
        "random" => return scalar("rand", vec![], call.takes(&[])?.context()),
        "abs" | "pow" | "exp" | "cbrt" | "sin" | "cos" | "tan" | "asin" | "acos" | "atan" => {
            return scalar(method, call.args.clone(), call.context());
        }
        "round" => {
            return call
                .takes(&[Param::Double])?
                .bigint(|row| Ok((row.double(0)? + 0.5).floor() as i64));
        }
        "floor" => f64::floor,
        "ceil" => f64::ceil,
        "rint" => f64::round_ties_even,
        "sqrt" => f64::sqrt,
        "log" => f64::ln,
        "log10" => f64::log10,
        _ => return Err(absent("java.lang.Math", method)),
    };
    call.takes(&[Param::Double])?.double(move |row| Ok(function(row.double(0)?)))
}

/// Unlike CAST, Java writes a boolean in lower case and a decimal without its padding.
fn to_string(call: Call) -> Result<Typed> {
    let mut call = call.takes(&[Param::Primitive])?;
    match *call.ty(0) {
        HiveType::Boolean => call.slice(|row| Ok(if row.boolean(0)? { "true" } else { "false" })),
        HiveType::Decimal { scale, .. } => call.string(move |row, out| {
            row.wide(0).map(|value| skep_types::format::decimal_trimmed(out, value, scale))
        }),
        _ => cast(call.args.remove(0), &HiveType::String, call.context()),
    }
}
