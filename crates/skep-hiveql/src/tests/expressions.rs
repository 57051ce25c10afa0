use super::{assert_refused, expr};
use crate::ast::{ExprKind, Frame, FrameBound, FrameUnits, Literal};

#[track_caller]
fn assert_same(pairs: &[(&str, &str)]) {
    for (written, meant) in pairs {
        assert_eq!(expr(written), expr(meant), "{written}");
    }
}

fn literal(text: &str) -> Literal {
    match &expr(text).kind {
        ExprKind::Literal(literal) => literal.clone(),
        other => panic!("{text}: {other:?}"),
    }
}

#[test]
fn operators_bind_as_in_hive() {
    assert_same(&[
        ("a or b and not c = d", "a or (b and (not (c = d)))"),
        ("a - b - c", "(a - b) - c"),
        ("a | b & c || d + e * f ^ -g", "a | (b & (c || (d + (e * (f ^ (-g))))))"),
        ("a = b < c", "a = (b < c)"),
        ("a = b is null", "(a = b) is null"),
        ("not a > 1 is true", "not ((a > 1) is true)"),
        ("a between 1 and 2 and b", "(a between 1 and 2) and b"),
        ("-a[0].b", "-((a[0]).b)"),
        ("a div b % c", "(a div b) % c"),
    ]);
    assert_ne!(expr("a - b - c"), expr("a - (b - c)"));
}

#[test]
fn negative_forms_are_not_around_the_positive() {
    assert_same(&[
        ("a not in (1, 2)", "not (a in (1, 2))"),
        ("a ! like 'x'", "not (a like 'x')"),
        ("a not between 1 and 2", "!(a between 1 and 2)"),
        ("a is not unknown", "not (a is null)"),
        ("a is distinct from b", "not (a <=> b)"),
        ("a is not distinct from b", "a <=> b"),
    ]);
}

#[test]
fn special_syntax_becomes_calls() {
    assert_same(&[
        ("a || b || c", "concat(a, b, c)"),
        ("(a, b)", "struct(a, b)"),
        ("a like any ('x', 'y')", "likeany(a, 'x', 'y')"),
        ("extract(week from t)", "weekofyear(t)"),
        ("extract(dow from t)", "dayofweek(t)"),
        ("floor(t to days)", "floor_day(t)"),
        ("trim(leading 'x' from s)", "ltrim(s, 'x')"),
        ("trim(trailing from s)", "rtrim(s)"),
        ("trim('x' from s)", "trim(s, 'x')"),
        ("trim(both)", "trim(`both`)"),
        ("substring(s from 1 for 2)", "substring(s, 1, 2)"),
        ("position('a' in s)", "locate('a', s)"),
        ("CURRENT_DATE", "current_date()"),
        ("int(x)", "cast(x as integer)"),
        ("3 days", "interval 3 day"),
        ("('1') hour", "interval '1' hours"),
        ("f(a ignore nulls) over w", "f(a) ignore nulls over (w)"),
    ]);
}

#[test]
fn numbers_have_the_type_of_their_spelling() {
    assert_eq!(literal("2147483647"), Literal::Int(i32::MAX));
    assert_eq!(literal("2147483648"), Literal::BigInt(1 << 31));
    assert_eq!(literal("9223372036854775808"), Literal::Decimal("9223372036854775808".into()));
    assert_eq!(literal(&"9".repeat(39)), Literal::Double("9".repeat(39)));
    assert_eq!(literal("1Y"), Literal::TinyInt(1));
    assert_eq!(literal("1s"), Literal::SmallInt(1));
    assert_eq!(literal("1L"), Literal::BigInt(1));
    assert_eq!(literal("1.50"), Literal::Decimal("1.50".into()));
    assert_eq!(literal("1E-3BD"), Literal::Decimal("1e-3".into()));
    assert_eq!(literal("1e3"), Literal::Double("1e3".into()));
    assert_eq!(literal("1.5D"), Literal::Double("1.5".into()));
    assert_refused("select 128Y", "too large for TINYINT", "128Y");
}

#[test]
fn names_may_start_with_digits() {
    assert_same(&[("1day", "`1DAY`"), ("t.1e3", "`t`.`1e3`"), ("1e + .5", "`1e` + (.5)")]);
}

#[test]
fn strings_follow_hives_escapes() {
    for (written, value) in [
        (r"'\t\n\r\0\b\Z\\\''", "\t\n\r\0\u{8}\u{1a}\\'"),
        (r"'\001\177\200'", "\u{1}\u{7f}200"),
        (r"'\u4E2d\ud83d\ude00\ud83d\u12'", "中😀?u12"),
        (r"'\d\%\_\é'", r"d\%\_é"),
        ("'One' \"it's\"'Two'", "Oneit'sTwo"),
        ("_UTF-8 0xE4B8AD", "中"),
        ("_iso-8859-1 0xE9", "é"),
    ] {
        assert_eq!(literal(written), Literal::String(value.into()), "{written}");
    }
}

#[test]
fn a_frame_with_one_bound_ends_at_the_current_row() {
    let sum = expr("sum(a) over (cluster by b rows 2 preceding)");
    let ExprKind::Call(call) = &sum.kind else { panic!("{sum:?}") };
    let (start, end) = (FrameBound::Preceding(2), FrameBound::CurrentRow);
    let frame = Frame { units: FrameUnits::Rows, start, end };
    assert_eq!(call.over.as_ref().unwrap().frame, Some(frame));
    assert_eq!(
        sum,
        expr("sum(a) over (partition by b order by b rows between 2 preceding and current row)")
    );
}

#[test]
fn children_include_windows_but_not_subqueries() {
    for (parent, children) in [
        ("f(a, b) over (partition by c order by d)", &["a", "b", "c", "d"][..]),
        ("case a when b then c else d end", &["a", "b", "c", "d"]),
        ("a > all (select b)", &["a"]),
        ("a and b and c", &["a", "b", "c"]),
    ] {
        let children: Vec<_> = children.iter().map(|child| expr(child)).collect();
        assert_eq!(expr(parent).children(), children.iter().collect::<Vec<_>>());
    }
}

#[test]
fn types_are_read_and_checked() {
    let cast = expr("cast(a as MAP<varchar(3), struct<`End`: array<dec(5)> comment 'c'>>)");
    let ExprKind::Cast { ty, .. } = &cast.kind else { panic!("{cast:?}") };
    assert_eq!(ty.to_string(), "map<varchar(3),struct<end:array<decimal(5,0)>>>");
    assert_refused("select cast(a as decimal(39))", "38", "decimal(39))");
    assert_refused("select cast(a as text)", "expected a type, found 'text'", "text)");
}
