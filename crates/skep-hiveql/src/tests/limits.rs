use std::collections::HashSet;

use super::{expr, query, statement};
use crate::ast::{ExprKind, QueryBody};
use crate::{
    MAX_DEPTH, MAX_NESTING, MAX_QUERY_NESTING, MAX_STATEMENT_BYTES, Quoting, parse_statement,
};

fn refusal(text: &str) -> String {
    parse_statement(text, Quoting::default()).map(drop).unwrap_err().message
}

/// Parses, clones, compares, hashes and drops a statement with little stack to do it on.
fn handle_on_small_stack(text: String) {
    let handle = move || {
        let tree = statement(&text);
        assert_eq!(HashSet::from([tree.clone(), tree]).len(), 1);
    };
    std::thread::Builder::new().stack_size(192 << 10).spawn(handle).unwrap().join().unwrap();
}

#[test]
fn long_lists_are_flat() {
    let values = query(&format!("values (1){}", ", (1)".repeat(99_999))).body;
    assert!(matches!(values, QueryBody::Values(values) if values.rows.len() == 100_000));
    let union = query(&format!("select 1{}", " union all select 1".repeat(1_000))).body;
    assert!(matches!(union, QueryBody::SetOperations { rest, .. } if rest.len() == 1_000));
    let list = expr(&format!("a in (1{})", ", 1".repeat(20_000)));
    assert!(matches!(&list.kind, ExprKind::InList { list, .. } if list.len() == 20_001));
    let any = expr(&format!("a{}", " or a = 1 and b".repeat(20_000)));
    assert!(matches!(&any.kind, ExprKind::Or(operands) if operands.len() == 20_001));
}

#[test]
fn nesting_works_up_to_its_limit_and_is_refused_past_it() {
    for (limit, head, open, core, close) in [
        (MAX_NESTING, "select ", "(", "1", ")"),
        (MAX_NESTING, "select ", "f(", "1", ")"),
        (MAX_NESTING, "select ", "not ", "a", ""),
        (MAX_NESTING, "select ", "position(", "a", " in b)"),
        (MAX_NESTING, "select ", "case when a then ", "1", " end"),
        (MAX_QUERY_NESTING, "", "(", "select 1", ")"),
        (MAX_QUERY_NESTING, "", "select * from (", "select 1", ") t"),
        (MAX_QUERY_NESTING, "", "select 1 + (", "select 1", ")"),
        (MAX_QUERY_NESTING, "", "select 1 union (", "select 1", ")"),
        (MAX_QUERY_NESTING, "", "with a as (", "select 1", ") select 1"),
        (MAX_QUERY_NESTING, "select 1 from ", "(", "t", " join u)"),
        (MAX_QUERY_NESTING, "select 1 from ", "noop(on ", "t", ")"),
        (MAX_QUERY_NESTING, "alter table t change a a ", "array<", "int", ">"),
    ] {
        let nested = |depth| format!("{head}{}{core}{}", open.repeat(depth), close.repeat(depth));
        handle_on_small_stack(nested(limit - 1));
        assert!(refusal(&nested(limit + 1)).contains("nest more than"), "{open}");
    }
}

#[test]
fn chains_work_up_to_their_limit_and_are_refused_past_it() {
    for link in [" + 1", "[0]", " is null"] {
        handle_on_small_stack(format!("select a{}", link.repeat(MAX_DEPTH - 1)));
        assert!(refusal(&format!("select a{}", link.repeat(MAX_DEPTH))).contains("chained"));
    }
    let half = " + 1".repeat(MAX_DEPTH / 2);
    assert!(refusal(&format!("select f(a{half}){half}")).contains("chained"));
}

#[test]
fn clauses_held_twice_cannot_double_the_tree() {
    let text = "select f() over (cluster by f() over (cluster by a))";
    assert!(refusal(text).contains("cannot be nested"));
}

#[test]
fn an_oversized_statement_is_refused() {
    assert!(refusal(&format!("select '{}'", "a".repeat(MAX_STATEMENT_BYTES))).contains("32 MiB"));
}
