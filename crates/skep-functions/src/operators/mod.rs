//! CAST, the operators and the conditional functions.
//!
//! Comparisons and logic become DataFusion's own expressions over converted operands, so that it
//! still finds join keys and prunes by them.

mod arithmetic;
mod cast;
mod comparison;
mod conditional;
mod datetime;
mod decimal;
mod elementwise;
mod logic;

use datafusion::logical_expr::Operator as Op;
use skep_types::HiveType as T;

use self::arithmetic::Operation;
pub(crate) use self::cast::convert;
pub use self::logic::condition;
use crate::Function as F;

#[rustfmt::skip]
pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar("cast", "CAST(x AS type)", "x as another type, or NULL if it does not convert.", cast::to_target).unlisted(),
    F::scalar("boolean", "boolean(x)", "x cast to BOOLEAN.", |call| cast::to(call, T::Boolean)),
    F::scalar("tinyint", "tinyint(x)", "x cast to TINYINT.", |call| cast::to(call, T::TinyInt)),
    F::scalar("smallint", "smallint(x)", "x cast to SMALLINT.", |call| cast::to(call, T::SmallInt)),
    F::scalar("int", "int(x)", "x cast to INT.", |call| cast::to(call, T::Int)),
    F::scalar("bigint", "bigint(x)", "x cast to BIGINT.", |call| cast::to(call, T::BigInt)),
    F::scalar("float", "float(x)", "x cast to FLOAT.", |call| cast::to(call, T::Float)),
    F::scalar("double", "double(x)", "x cast to DOUBLE.", |call| cast::to(call, T::Double)),
    F::scalar("string", "string(x)", "x cast to STRING.", |call| cast::to(call, T::String)),
    F::scalar("binary", "binary(x)", "x cast to BINARY.", |call| cast::to(call, T::Binary)),
    F::scalar("date", "date(x)", "x cast to DATE.", |call| cast::to(call, T::Date)),
    F::scalar("timestamp", "timestamp(x)", "x cast to TIMESTAMP.", |call| cast::to(call, T::Timestamp)),
    F::scalar("interval_year_month", "interval_year_month(x)", "x cast to an interval of months.", |call| cast::to(call, T::IntervalYearMonth)),
    F::scalar("interval_day_time", "interval_day_time(x)", "x cast to an interval of days and time.", |call| cast::to(call, T::IntervalDayTime)),

    F::scalar("+", "a + b", "The sum of numbers or intervals, or a later date or timestamp.", arithmetic::plus),
    F::scalar("-", "a - b", "The difference of numbers, intervals or times, or an earlier date or timestamp.", arithmetic::minus),
    F::scalar("*", "a * b", "The product.", |call| arithmetic::numeric(call, Operation::Multiply)),
    F::scalar("/", "a / b", "The quotient, a DOUBLE for integers; NULL if b is 0.", |call| arithmetic::numeric(call, Operation::Divide)),
    F::scalar("%", "a % b", "The remainder, with the sign of a; NULL if b is 0.", |call| arithmetic::numeric(call, Operation::Remainder)).aliases(&["mod"]),
    F::scalar("div", "a DIV b", "The whole part of the quotient of two integers; NULL if b is 0.", arithmetic::whole_quotient),
    F::scalar("negative", "negative(a)", "-a.", arithmetic::negative),
    F::scalar("positive", "positive(a)", "a.", arithmetic::positive),
    F::scalar("&", "a & b", "The bits set in both.", |call| arithmetic::bitwise(call, |a, b| a & b)),
    F::scalar("|", "a | b", "The bits set in either.", |call| arithmetic::bitwise(call, |a, b| a | b)),
    F::scalar("^", "a ^ b", "The bits set in exactly one.", |call| arithmetic::bitwise(call, |a, b| a ^ b)),
    F::scalar("~", "~a", "Every bit inverted.", arithmetic::invert),

    F::scalar("=", "a = b", "Whether a equals b.", |call| comparison::bind(call, Op::Eq)).aliases(&["=="]),
    F::scalar("<>", "a <> b", "Whether a differs from b.", |call| comparison::bind(call, Op::NotEq)).aliases(&["!="]),
    F::scalar("<", "a < b", "Whether a is less than b.", |call| comparison::bind(call, Op::Lt)),
    F::scalar("<=", "a <= b", "Whether a is at most b.", |call| comparison::bind(call, Op::LtEq)),
    F::scalar(">", "a > b", "Whether a is greater than b.", |call| comparison::bind(call, Op::Gt)),
    F::scalar(">=", "a >= b", "Whether a is at least b.", |call| comparison::bind(call, Op::GtEq)),
    F::scalar("<=>", "a <=> b", "Whether a equals b, NULL being equal to NULL.", |call| comparison::bind(call, Op::IsNotDistinctFrom)).aliases(&["is_not_distinct_from"]),
    F::scalar("is_distinct_from", "a IS DISTINCT FROM b", "The opposite of a <=> b.", |call| comparison::bind(call, Op::IsDistinctFrom)).unlisted(),
    F::scalar("in", "a IN (b, ...)", "Whether a equals any of the values.", comparison::in_list),
    F::scalar("between", "a BETWEEN low AND high", "Whether low <= a and a <= high.", comparison::between),
    F::scalar("between_once", "a BETWEEN low AND high", "BETWEEN for a value that must be computed only once.", comparison::between_once).unlisted(),
    F::scalar("sorted_entries", "sorted_entries(map)", "The map in the order of its keys.", comparison::sorted_entries).unlisted(),

    F::scalar("and", "a AND b", "Whether both are true.", |call| logic::chain(call, Op::And)),
    F::scalar("or", "a OR b", "Whether either is true.", |call| logic::chain(call, Op::Or)),
    F::scalar("not", "NOT a", "Whether a is false; NULL for NULL.", |call| logic::test(call, |a| !a)).aliases(&["!"]),
    F::scalar("isnull", "a IS NULL", "Whether a is NULL.", |call| logic::null_test(call, |a| a.is_null())),
    F::scalar("isnotnull", "a IS NOT NULL", "Whether a is not NULL.", |call| logic::null_test(call, |a| a.is_not_null())),
    F::scalar("istrue", "a IS TRUE", "Whether a is true; false for NULL.", |call| logic::test(call, |a| a.is_true())),
    F::scalar("isnottrue", "a IS NOT TRUE", "Whether a is false or NULL.", |call| logic::test(call, |a| a.is_not_true())),
    F::scalar("isfalse", "a IS FALSE", "Whether a is false; false for NULL.", |call| logic::test(call, |a| a.is_false())),
    F::scalar("isnotfalse", "a IS NOT FALSE", "Whether a is true or NULL.", |call| logic::test(call, |a| a.is_not_false())),

    F::scalar("when", "CASE WHEN test THEN a ... [ELSE b] END", "The value after the first true test.", conditional::when),
    F::scalar("case", "CASE x WHEN value THEN a ... [ELSE b] END", "The result after the first value that equals x.", conditional::case),
    F::scalar("if", "if(test, a, b)", "a if the test is true, otherwise b.", conditional::if_else),
    F::scalar("coalesce", "coalesce(a, ...)", "The first argument that is not NULL.", conditional::coalesce).aliases(&["nvl"]),
    F::scalar("nullif", "nullif(a, b)", "NULL if a equals b, otherwise a.", conditional::nullif),
    F::scalar("greatest", "greatest(a, b, ...)", "The greatest argument; NULL if any is NULL.", |call| conditional::extreme(call, true)),
    F::scalar("least", "least(a, b, ...)", "The least argument; NULL if any is NULL.", |call| conditional::extreme(call, false)),
];
