use crate::{
    Excerpt, Namespace, Quoting, Span, StatementText, is_complete, parse_statement, split,
};

fn texts(script: &str) -> Vec<String> {
    split(script).iter().map(|statement| statement.text().into()).collect()
}

fn substituted(script: &str, variables: &[(&str, &str)]) -> Result<StatementText, String> {
    let lookup = |namespace, name: &str| match namespace {
        Namespace::Hivevar => variables.iter().find(|(key, _)| *key == name).map(|v| v.1.into()),
        other => Some(format!("{other:?}.{name}")),
    };
    split(script).pop().unwrap().substitute(lookup).map_err(|error| error.message)
}

#[test]
fn only_a_bare_semicolon_ends_a_statement() {
    assert_eq!(
        texts(
            "-- it's; a comment\nselect ';--', \"\\\";\", `a;` /* '; */ -- \";\n, 1;; select 2 -- end"
        ),
        ["select ';--', \"\\\";\", `a;` /* '; */ \n, 1", "select 2"]
    );
    assert_eq!(texts("/* a */ ; -- b"), [""; 0]);
}

#[test]
fn commands_open_no_strings_or_comments_by_accident() {
    assert_eq!(
        texts(
            "set a=O'Brien; set b='x;y'; set c=1\\;2--3 -- note\n; set d=';\ndfs -rm /a/*; !ls --all; select '*/'"
        ),
        [
            "set a=O'Brien",
            "set b='x;y'",
            "set c=1;2--3",
            "set d='",
            "dfs -rm /a/*",
            "!ls --all",
            "select '*/'"
        ]
    );
}

#[test]
fn crlf_and_a_byte_order_mark_change_nothing() {
    let script = "set a=1;\n\nselect 'x\ny' -- c\n, 2;\n";
    let windows = format!("\u{feff}{}", script.replace('\n', "\r\n"));
    assert_eq!(texts(&windows), texts(script));
    assert_eq!(split(&windows).iter().map(StatementText::line).collect::<Vec<_>>(), [1, 3]);
}

#[test]
fn a_prompt_waits_for_the_last_semicolon() {
    for text in ["", "select 1;", "select 1; -- done", "set a=it's;"] {
        assert!(is_complete(text), "{text}");
    }
    for text in ["select 1", "select ';", "select 1 -- ;", "select 1; select", "/* ;", "set a=\\;"]
    {
        assert!(!is_complete(text), "{text}");
    }
}

#[test]
fn variables_nest_and_unknown_ones_stay() {
    let variables = [("a", "${b}!"), ("b", "x"), ("n_x", "7")];
    let script = "select '${a}', ${n_${hivevar:b}}, ${hiveconf:c}, ${env:E}, ${none}, ${ a}";
    let text = "select 'x!', 7, Hiveconf.c, Env.E, ${none}, ${ a}";
    assert_eq!(substituted(script, &variables).unwrap().text(), text);
}

#[test]
fn runaway_variables_are_refused() {
    assert!(substituted("select ${a}", &[("a", "${a}")]).unwrap_err().contains("40 deep"));
    let doubling = format!("${{a}}${{a}}{}", " ".repeat(1 << 20));
    assert!(substituted("select ${a}", &[("a", &doubling)]).unwrap_err().contains("32 MiB"));
}

#[test]
fn errors_are_traced_to_the_script_as_written() {
    let place = |script| {
        let statement =
            substituted(script, &[("a", "1,\n${b}"), ("b", "2"), ("bad", ", ,")]).unwrap();
        let error = parse_statement(statement.text(), Quoting::default()).unwrap_err();
        let excerpt = statement.excerpt(error.span);
        (excerpt.line, excerpt.column)
    };
    assert_eq!(place("select 1;\r\nselect -- c\r\n ${a}, from"), (3, 8));
    assert_eq!(place("select ${a} ${bad}"), (1, 13));
    assert_eq!(place("select ${a} + -- c\n;"), (1, 14));
}

#[test]
fn the_caret_lines_up_under_tabs_wide_characters_and_long_lines() {
    let at_x = |text: &str| Excerpt::new(text, Span::new(text.find('X').unwrap(), 0));
    let excerpt = at_x("a\r\n\t中文 X!\r\nb");
    assert_eq!((excerpt.line, excerpt.column), (2, 5));
    assert_eq!(excerpt.to_string(), "    中文 X!\n         ^");
    let long = at_x(&format!("{0}X{0}", "é".repeat(1000)));
    assert_eq!(long.column, 1001);
    let shown = format!("...{}X{}...\n{}^", "é".repeat(60), "é".repeat(59), " ".repeat(63));
    assert_eq!(long.to_string(), shown);
}
