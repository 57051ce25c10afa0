use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::{query, statement};
use crate::ast::Statement;
use crate::{Quoting, is_complete, parse_statement, split};

/// Valid statements with a space between all their tokens.
const STATEMENTS: &[&str] = &[
    "with c ( a ) as ( select 1 ) select /*+mapjoin(c)*/ distinct c . * , - 1.5e3 , 'é\\u4e2d' , _utf8 0x41 from c left semi join `d` on a <=> b [ 0 ] . f where a not in ( select 1 ) order by ( a desc , b ) limit 1 , 2",
    "select case a when 1Y then cast ( b as map < int , array < char ( 1 ) > > ) end , trim ( both 'x' from s ) , interval '1-2' year to month , sum ( a ) over ( w rows between 1 preceding and current row ) from t tablesample ( bucket 1 out of 2 on a ) lateral view outer explode ( m ) v as k , x group by a grouping sets ( ( ) , a ) window w as ( cluster by a ) qualify a > all ( values ( 1 ) )",
    "from uniquejoin preserve a ( k ) , b ( k ) insert overwrite local directory 'd' stored as orc map a using 'cat' as k int insert into t partition ( p = 1 , q ) ( a ) select extract ( day from d )",
    "create table t ( a decimal ( 5 , 2 ) default 1 references u ( a ) , check ( a > 0 ) ) skewed by ( a ) on ( 1 ) row format delimited map keys terminated by '\\001' tblproperties ( 'a' = 'b' )",
    "create view v as select \"a\" from noop ( on t partition by a ) union all ( select 2 limit 1 )",
    "merge into t using s on a when matched then update set a = default when not matched then insert values ( 1 )",
    "alter table t partition ( a = date '2024-01-01' ) change a b struct < c : int > first",
    "explain cbo describe formatted t partition ( a = 1 ) b . $elem$",
    "set a = 'b' -- c",
    "dfs -ls \"a\"",
];

const SCRAPS: &[&str] = &[
    "'",
    "\"",
    "`",
    "\\",
    "\\u",
    "\\ud83d",
    "/*",
    "*/",
    "--",
    ";",
    "\r\n",
    "${a}",
    "${",
    "}",
    "中",
    "\u{feff}",
    ".",
    "0",
    "e",
    "99999999999999999999",
    "(",
    ")",
    " ",
    "set ",
    "select ",
    "!",
];

/// Takes a script through every step, and checks that each error has a place to show.
fn survive(script: &str) {
    is_complete(script);
    for written in split(script) {
        let text = written.substitute(|_, name| (name == "a").then(|| "é ${b}'".into())).unwrap();
        for quoting in [Quoting::Backticks, Quoting::Standard] {
            match parse_statement(text.text(), quoting) {
                Ok(Statement::CreateView(view)) => {
                    assert_eq!(query(&view.query.text), view.query.node)
                }
                Ok(_) => {}
                Err(error) => {
                    assert!(text.text().get(error.span.start..error.span.end).is_some());
                    assert!(text.excerpt(error.span).line >= text.line());
                }
            }
        }
    }
}

fn any_piece() -> impl Strategy<Value = &'static str> {
    let words: Vec<_> = STATEMENTS.iter().flat_map(|text| text.split(' ')).collect();
    prop_oneof![3 => select(words), 1 => select(SCRAPS), 1 => Just("")]
}

#[test]
fn the_statements_to_mutate_are_valid() {
    for text in STATEMENTS {
        assert!(!matches!(statement(text), Statement::Unsupported { .. }), "{text}");
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 4000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn mutated_statements_never_panic(
        text in select(STATEMENTS),
        edits in prop::collection::vec((any::<Index>(), any_piece(), any::<bool>()), 1..4),
    ) {
        let mut words: Vec<_> = text.split(' ').collect();
        for (index, piece, replace) in edits {
            let at = index.index(words.len());
            words.splice(at..at + usize::from(replace), [piece]);
        }
        survive(&words.join(" "));
    }

    #[test]
    fn random_text_never_panics(
        pieces in prop::collection::vec(prop_oneof![select(SCRAPS).prop_map(String::from), ".{0,3}"], 0..20),
    ) {
        survive(&pieces.concat());
    }
}
