//! Most tests compare two spellings, since spans take no part in equality.

mod expressions;
mod limits;
mod properties;
mod queries;
mod scripts;
mod statements;

use crate::ast::{Expr, Query, Statement};
use crate::{Quoting, parse_expression, parse_query, parse_statement};

fn expr(text: &str) -> Expr {
    parse_expression(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn query(text: &str) -> Query {
    parse_query(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn statement(text: &str) -> Statement {
    parse_statement(text, Quoting::default()).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// Asserts that `text` is refused with `message`, at the start of `place`, which ends the text.
#[track_caller]
fn assert_refused(text: &str, message: &str, place: &str) {
    let error = parse_statement(text, Quoting::default()).unwrap_err();
    assert!(error.message.contains(message), "{text}: {error}");
    assert_eq!(&text[error.span.start..], place, "{text}: {error}");
}
