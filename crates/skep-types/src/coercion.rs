//! Hive's implicit conversions, and its three rules for bringing two types together.

use crate::decimal::MAX_PRECISION;
use crate::{Column, HiveType};

impl HiveType {
    /// Whether Hive passes a value of this type where `to` is wanted without a CAST.
    pub fn converts_to(&self, to: &Self) -> bool {
        match (self, to) {
            (Self::Void, _) => true,
            (Self::Array(from), Self::Array(to)) => from.converts_to(to),
            (Self::Map(key, value), Self::Map(to_key, to_value)) => {
                key.converts_to(to_key) && value.converts_to(to_value)
            }
            (Self::Struct(from), Self::Struct(to)) => {
                from.len() == to.len() && from.iter().zip(to).all(|(a, b)| a.ty.converts_to(&b.ty))
            }
            (from, to) if to.is_string() => {
                from.is_string() || from.is_numeric() || from.is_datetime()
            }
            (from, Self::Double) if from.is_string() => true,
            (from, to) if same_ladder(from, to) => rung(from) <= rung(to),
            (from, to) => from == to,
        }
    }
}

/// The type of IF, CASE, COALESCE or an array's items when they mix `a` and `b`.
pub fn common_type(a: &HiveType, b: &HiveType) -> Option<HiveType> {
    let text_with = |text: &HiveType, other: &HiveType| {
        text.is_string() && (other.is_numeric() || other.is_datetime())
    };
    if text_with(a, b) || text_with(b, a) {
        return Some(HiveType::String);
    }
    within_family(a, b, common_type)
}

/// The type in which `a` and `b` are compared: a string and a number meet as DOUBLE.
pub fn comparison_type(a: &HiveType, b: &HiveType) -> Option<HiveType> {
    let across = |a: &HiveType, b: &HiveType| match b {
        _ if a.is_string() && (b.is_datetime() || b.is_interval()) => Some(b.clone()),
        _ if a.is_string() && b.is_numeric() => Some(HiveType::Double),
        HiveType::Timestamp if a.is_numeric() => Some(HiveType::Double),
        _ => None,
    };
    within_family(a, b, comparison_type).or_else(|| across(a, b)).or_else(|| across(b, a))
}

/// The type of a column of UNION, INTERSECT or EXCEPT, whose sides must be of one family.
pub fn union_type(a: &HiveType, b: &HiveType) -> Option<HiveType> {
    within_family(a, b, union_type)
}

type Rule = fn(&HiveType, &HiveType) -> Option<HiveType>;

/// What all three rules share. The members of nested types are joined by `rule`.
fn within_family(a: &HiveType, b: &HiveType, rule: Rule) -> Option<HiveType> {
    use HiveType::*;
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Void, other) | (other, Void) => Some(other.clone()),
        (Char(a), Char(b)) => Some(Char(*a.max(b))),
        (Varchar(a), Varchar(b)) => Some(Varchar(*a.max(b))),
        _ if a.is_string() && b.is_string() => Some(String),
        _ if same_ladder(a, b) => match if rung(a) < rung(b) { b } else { a } {
            Decimal { .. } => Some(wider_decimal(a.decimal_digits()?, b.decimal_digits()?)),
            wider => Some(wider.clone()),
        },
        (Array(a), Array(b)) => Some(HiveType::array(rule(a, b)?)),
        (Map(a_key, a), Map(b_key, b)) => Some(HiveType::map(rule(a_key, b_key)?, rule(a, b)?)),
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            let join = |(a, b): (&Column, &Column)| Some(Column::new(&a.name, rule(&a.ty, &b.ty)?));
            a.iter().zip(b).map(join).collect::<Option<_>>().map(Struct)
        }
        _ => None,
    }
}

/// Keeps the whole digits of both, and as much of the fraction as then fits.
fn wider_decimal((a_precision, a_scale): (u8, u8), (b_precision, b_scale): (u8, u8)) -> HiveType {
    let whole = (a_precision - a_scale).max(b_precision - b_scale);
    let scale = a_scale.max(b_scale).min(MAX_PRECISION - whole);
    HiveType::Decimal { precision: whole + scale, scale }
}

fn same_ladder(a: &HiveType, b: &HiveType) -> bool {
    (a.is_numeric() && b.is_numeric()) || (a.is_datetime() && b.is_datetime())
}

/// Among numbers, and among dates and timestamps, a type converts to those above it.
fn rung(ty: &HiveType) -> u8 {
    match ty {
        HiveType::SmallInt | HiveType::Timestamp => 1,
        HiveType::Int | HiveType::TimestampLocalTz => 2,
        HiveType::BigInt => 3,
        HiveType::Decimal { .. } => 4,
        HiveType::Float => 5,
        HiveType::Double => 6,
        _ => 0,
    }
}
