use super::{assert_refused, expr, query, statement};
use crate::ast::{
    ExprKind, Hint, JoinKind, Limit, QueryBody, Sample, Select, SetOperator, Source, Statement,
};

fn select(text: &str) -> Select {
    match query(text).body {
        QueryBody::Select(select) => *select,
        other => panic!("{text}: {other:?}"),
    }
}

#[test]
fn spellings_of_one_query_are_equal() {
    for (written, meant) in [
        ("FROM T SELECT A X WHERE b LIMIT 1", "select a as x from t where b limit 1"),
        ("((select a from t order by a))", "select a from t order by a"),
        ("select a from t cluster by a", "select a from t distribute by a sort by a asc"),
        ("select a from t sort by (a desc, b)", "select a from t sort by a desc, b"),
        ("select a from t order by (a, b) desc", "select a from t order by a desc, b desc"),
        ("select a from t distribute by (a, b)", "select a from t distribute by a, b"),
        ("select a from t group by rollup (a, b)", "select a from t group by a, b with rollup"),
        (
            "select 1 group by grouping sets ((a, b), a, ())",
            "select 1 group by a, b grouping sets ((a, b), (a), ())",
        ),
        ("select 1 from a, b", "select 1 from a cross join b"),
        ("from t map a using 'cat'", "select transform (a) using 'cat' from t"),
        ("select 1 from table(values (1)) t (a)", "select 1 from (values (1)) as t (a)"),
        (
            "select 1 from t, lateral table(values (1)) v (a)",
            "select 1 from t lateral view inline(array(struct(1))) v as a",
        ),
        ("select /* a /* b */ c */ 1 -- d", "select 1"),
        ("select 1 from `db.t`", "select 1 from db.t"),
    ] {
        assert_eq!(query(written), query(meant), "{written}");
    }
    assert_ne!(query("select 1 group by struct(a, b)"), query("select 1 group by a, b"));
}

#[test]
fn words_that_later_versions_reserved_are_names() {
    assert_eq!(
        query(
            "select date, user.timestamp, left, interval - 1 limit, order from user user, group where values"
        ),
        query(
            "select `date`, `user`.`timestamp`, `left`, `interval` - 1 `limit`, `order` from `user` `user`, `group` where `values`"
        ),
    );
}

#[test]
fn set_operations_are_flat_and_the_order_belongs_to_the_whole() {
    let whole =
        query("select 1 union all select 2 intersect (select 3 limit 1) minus select 4 limit 2, 5");
    assert_eq!(whole.limit, Some(Limit { count: 5, offset: 2 }));
    let QueryBody::SetOperations { rest, .. } = &whole.body else { panic!("{whole:?}") };
    let operators: Vec<_> = rest.iter().map(|operation| (operation.op, operation.all)).collect();
    use SetOperator::{Except, Intersect, Union};
    assert_eq!(operators, [(Union, true), (Intersect, false), (Except, false)]);
    assert_eq!(rest[1].operand, QueryBody::Nested(Box::new(query("select 3 limit 1"))));
}

#[test]
fn parentheses_that_start_alike_are_told_apart() {
    assert!(matches!(expr("((select 1) union (select 2))").kind, ExprKind::Subquery(_)));
    assert!(matches!(expr("((select 1) + 2)").kind, ExprKind::Binary { .. }));
    assert!(matches!(expr("a in ((select 1), 2)").kind, ExprKind::InList { .. }));
    let source = |text| select(text).from.unwrap().first.source;
    assert!(matches!(source("select 1 from ((select 1) a join b)"), Source::Joined(_)));
    assert!(matches!(source("select 1 from ((select 1) union (select 2)) u"), Source::Query(_)));
}

#[test]
fn joins_hints_and_samples_are_kept() {
    let select = select(
        "select /*+ MAPJOIN(A, b) */ * from a tablesample (2k) left anti join b on x full outer join c using (k)",
    );
    assert_eq!(select.hints, [Hint { name: "mapjoin".into(), args: vec!["a".into(), "b".into()] }]);
    let from = select.from.unwrap();
    assert!(matches!(from.first.source, Source::Table { sample: Some(Sample::Bytes(2048)), .. }));
    let kinds: Vec<_> = from.joins.iter().map(|join| join.kind).collect();
    assert_eq!(kinds, [JoinKind::LeftAnti, JoinKind::Full]);
}

#[test]
fn only_several_inserts_share_their_source() {
    assert_eq!(
        statement("from s insert into table t select a"),
        statement("insert into t select a from s")
    );
    let several =
        statement("from s insert into t select a limit 1 insert overwrite directory 'd' select b");
    let Statement::Insert(insert) = several else { panic!("{several:?}") };
    assert_eq!(insert.from, select("select 1 from s").from);
    let queries: Vec<_> = insert.branches.into_iter().map(|branch| branch.query).collect();
    assert_eq!(queries, [query("select a limit 1"), query("select b")]);
}

#[test]
fn default_is_a_keyword_only_as_a_stored_value() {
    let QueryBody::Values(values) = query("values (default, `default`)").body else { panic!() };
    assert_eq!(values.rows[0][0].kind, ExprKind::Default);
    assert_eq!(values.rows[0][1], expr("default"));
}

#[test]
fn errors_name_what_was_expected_and_where() {
    assert_refused("select a, from t", "expected an expression, found 'from'", "from t");
    assert_refused("select a from", "expected the name of a table, found the end", "");
    assert_refused("select f(a b)", "expected ',' or ')', found 'b'", "b)");
    assert_refused("select a from t left b", "expected JOIN", "b");
    assert_refused("select 'a", "string is never closed", "'a");
    assert_refused("select 1 /* a", "comment is never closed", "/* a");
    assert_refused("select ${x}", "variable is not set", "${x}");
    assert_refused("select a，b", "unexpected character '，'", "，b");
    assert_refused("select a order by a sort by a", "takes ORDER BY, or", "sort by a");
    assert_refused("values (1, 2), (3)", "length is 1", "(3)");
    assert_refused("select 1 from t tablesample (bucket 0 out of 2)", "at least 1", "0 out of 2)");
}
