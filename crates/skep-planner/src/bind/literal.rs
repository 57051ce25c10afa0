//! The value and type of each literal.

use datafusion::common::ScalarValue;
use skep_functions::Typed;
use skep_hiveql::ast::Literal;
use skep_types::{HiveType, Zone, parse};

use crate::error::{Error, Result, code};

pub(super) fn bind(literal: &Literal, zone: Zone) -> Result<Typed> {
    let not_a_number = |text: &str| {
        Error::coded(code::INVALID_NUMBER, format!("Invalid numerical constant {text}"))
    };
    let not_a = |what: &str, text: &str| Error::new(format!("'{text}' is not a {what}"));
    let instant = |nanos: i128| ScalarValue::Decimal128(Some(nanos), 28, 9);
    let (value, ty) = match literal {
        Literal::Null => (ScalarValue::Null, HiveType::Void),
        Literal::Boolean(value) => ((*value).into(), HiveType::Boolean),
        Literal::TinyInt(value) => ((*value).into(), HiveType::TinyInt),
        Literal::SmallInt(value) => ((*value).into(), HiveType::SmallInt),
        Literal::Int(value) => ((*value).into(), HiveType::Int),
        Literal::BigInt(value) => ((*value).into(), HiveType::BigInt),
        Literal::Double(text) => {
            (text.parse::<f64>().map_err(|_| not_a_number(text))?.into(), HiveType::Double)
        }
        Literal::Decimal(text) => match parse::decimal_literal(text.as_bytes()) {
            Some((value, precision, scale)) => (
                ScalarValue::Decimal128(Some(value), precision, scale as i8),
                HiveType::Decimal { precision, scale },
            ),
            // As in Hive, one with too many digits is NULL.
            None => {
                (ScalarValue::Decimal128(None, 1, 0), HiveType::Decimal { precision: 1, scale: 0 })
            }
        },
        Literal::String(text) => return Ok(Typed::string(text)),
        Literal::Date(text) => {
            let days = parse::date(text.as_bytes()).ok_or_else(|| not_a("date", text))?;
            (ScalarValue::Date32(Some(days)), HiveType::Date)
        }
        Literal::Timestamp(text) => (
            instant(parse::timestamp(text.as_bytes()).ok_or_else(|| not_a("timestamp", text))?),
            HiveType::Timestamp,
        ),
        Literal::TimestampLocalTz(text) => {
            let nanos = parse::timestamp_local_tz(text.as_bytes(), zone)
                .ok_or_else(|| not_a("timestamp", text))?;
            (instant(nanos), HiveType::TimestampLocalTz)
        }
    };
    Ok(Typed::literal(value, ty))
}
