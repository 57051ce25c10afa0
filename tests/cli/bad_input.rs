//! What goes wrong is named with its place, and loses nothing.

use std::io::Read;
use std::process::Stdio;

use crate::support::{Sandbox, failed, files_under, succeeded};

#[test]
fn a_qualified_table_name_gets_the_nearest_name_too() {
    let error = Sandbox::new().error("CREATE TABLE hits (a INT); DESCRIBE default.hitz");
    assert!(error.contains("Did you mean 'hits'?"), "{error}");
}

#[test]
fn a_syntax_error_has_line_column_and_caret() {
    let error = Sandbox::new().error("SET a=1;\n\nSELECT 1 +\n  FROM t");
    assert!(error.starts_with("FAILED: ParseException line 4:3 "), "{error}");
    let lines: Vec<_> = error.lines().collect();
    assert_eq!(lines[1].find("FROM"), lines[2].find('^'), "{error}");
}

#[test]
fn an_unknown_name_has_hives_code_and_the_nearest_name() {
    let sandbox = Sandbox::new();
    sandbox.rows(
        "CREATE DATABASE reports; CREATE TABLE weblog (channel STRING) PARTITIONED BY (day STRING)",
    );
    for (script, code, nearest) in [
        ("SELECT * FROM weblogs", "10001", "'weblog'"),
        ("DESCRIBE weblogs", "10001", "'weblog'"),
        ("SELECT chanel FROM weblog", "10004", "'channel'"),
        ("SELECT uper(channel) FROM weblog", "10011", "'upper'"),
        ("ALTER TABLE weblog CHANGE chanel c STRING", "10002", "'channel'"),
        ("ALTER TABLE weblog ADD PARTITION (dai = '1')", "10098", "'day'"),
        ("USE report", "10072", "'reports'"),
    ] {
        let error = sandbox.error(script);
        assert!(
            error.starts_with(&format!("FAILED: SemanticException [Error {code}]: Line 1:")),
            "{error}"
        );
        assert!(error.contains(nearest) && error.contains('^'), "{error}");
    }
}

#[test]
fn a_script_stops_at_its_first_failure_with_hives_status() {
    let output = Sandbox::new().sql(&["-S", "-e", "SELECT 1; SELECT * FROM missing; SELECT 2"]);
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(17), &b"1\n"[..]));
}

#[test]
fn an_error_in_a_sourced_file_names_that_file() {
    let sandbox = Sandbox::new();
    sandbox.write("inner.hql", "\nSELECT nope");
    sandbox.write("loop.hql", "SOURCE loop.hql");
    let error = sandbox.error("SOURCE inner.hql");
    assert!(error.contains("Line 2:8 of inner.hql"), "{error}");
    assert!(sandbox.error("SOURCE loop.hql").contains("more than 20 files deep"));
    assert!(failed(sandbox.sql(&["-f", "absent.hql"])).contains("cannot read absent.hql"));
}

#[test]
fn a_corrupt_file_is_named() {
    let sandbox = Sandbox::new();
    for format in ["textfile", "sequencefile", "rcfile", "parquet", "orc", "avro"] {
        let (table, file) = (format!("as_{format}"), "part.gz");
        sandbox.rows(&format!("CREATE TABLE {table} (n INT) STORED AS {format}"));
        sandbox.write(&format!("warehouse/{table}/{file}"), "this is plain text");
        let error = sandbox.error(&format!("SELECT sum(n) FROM {table}"));
        assert!(error.contains(&format!("warehouse/{table}/{file}")), "{error}");
    }
}

#[test]
fn a_malformed_field_is_null_and_a_warning_says_where() {
    let sandbox = Sandbox::new();
    sandbox.rows("CREATE TABLE t (n INT)");
    sandbox.write("warehouse/t/numbers", "1\ntwo\n3\n");
    let output = sandbox.sql(&["-S", "-e", "SELECT n FROM t"]);
    let warning = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(succeeded(output), "1\nNULL\n3\n");
    assert!(warning.starts_with("WARNING: ") && warning.contains("t/numbers"), "{warning}");
}

#[test]
fn a_failed_insert_leaves_the_table_as_it_was() {
    let sandbox = Sandbox::new();
    sandbox.rows("CREATE TABLE t AS SELECT 7 AS n");
    let before = files_under(&sandbox.path("warehouse/t"));
    let rows = "SELECT pos FROM (SELECT posexplode(split(space(50000), ' '))) s
                WHERE assert_true(pos < 49999) IS NULL";
    for statement in ["INSERT INTO t", "INSERT OVERWRITE TABLE t", "CREATE TABLE u AS"] {
        let error = sandbox.error(&format!("{statement} {rows}"));
        assert!(error.starts_with("FAILED: Execution Error"), "{error}");
        assert_eq!(sandbox.rows("SHOW TABLES; SELECT * FROM t"), "t\n7\n");
        assert_eq!(files_under(&sandbox.path("warehouse/t")), before);
    }
}

#[test]
fn a_broken_pipe_ends_the_script_quietly() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.skep();
    command.args(["sql", "-S", "-e", "SELECT posexplode(split(space(200000), ' '))"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(141), &b""[..]));
}

#[test]
fn what_is_not_supported_says_so() {
    let sandbox = Sandbox::new();
    for (script, message) in [
        ("ADD JAR udfs.jar", "no JVM"),
        ("GRANT SELECT ON t TO USER u", "does not support GRANT"),
        ("SET hive.metastore.warehouse.dir=/elsewhere", "cannot change within a session"),
        ("CREATE TABLE t (n INT) ROW FORMAT SERDE 'com.example.Mine'", "com.example.Mine"),
    ] {
        let error = sandbox.error(script);
        assert!(error.contains(message), "{error}");
    }
}
