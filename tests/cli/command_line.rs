//! `skep sql` as Hive's command line: flags, variables, output, and the warehouse.

use std::fs::File;
use std::process::Command;

use crate::support::{Sandbox, failed, files_under, repository, succeeded};

#[test]
fn the_readme_shows_what_its_report_prints() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.skep();
    command.current_dir(repository()).args(["sql", "-f", "examples/weblog/report.hql"]);
    let report = succeeded(command.output().unwrap());
    assert!(report.contains("2026-01-01\twww\t1030\t291\t33.0\n"), "{report}");
    assert_eq!(report.lines().count(), 9);
    let readme = std::fs::read_to_string(repository().join("README.md")).unwrap();
    let shown = |line: &str| readme.lines().any(|l| l.split_whitespace().eq(line.split('\t')));
    assert!(report.lines().take(3).all(shown), "{report}");
}

#[test]
fn rows_go_to_stdout_and_the_rest_to_stderr() {
    let output = Sandbox::new().sql(&["-e", "SELECT 1, NULL, 'a'"]);
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(succeeded(output), "1\tNULL\ta\n");
    assert!(
        stderr.starts_with("OK\nTime taken: ") && stderr.contains("Fetched: 1 row(s)"),
        "{stderr}"
    );
}

#[test]
fn silent_prints_only_rows_and_a_constant_query_touches_no_warehouse() {
    let sandbox = Sandbox::new();
    let output = sandbox.sql(&["-S", "-e", "SELECT 1"]);
    assert_eq!(output.stderr, b"");
    assert_eq!(succeeded(output), "1\n");
    assert!(!sandbox.path("warehouse").exists());
}

#[test]
fn variables_come_from_flags_files_and_the_environment() {
    let sandbox = Sandbox::new();
    sandbox.write("init.hql", "SET hivevar:c=3; SOURCE more.hql;");
    sandbox.write("more.hql", "SET hivevar:d=${c}4");
    let script = "SELECT '${a}', '${hiveconf:b}', '${d}', '${env:TZ}', '${e}', '${unset}'";
    let flags =
        ["--hivevar", "a=x=y", "-hiveconf", "b=2", "-d", "e=5", "-i", "init.hql", "-e", script];
    assert_eq!(succeeded(sandbox.sql(&flags)), "x=y\t2\t34\tUTC\t5\t${unset}\n");
}

#[test]
fn a_script_saved_on_windows_gives_the_same_rows() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "script.hql",
        "\u{feff}SET hivevar:n=2;\r\n\r\n-- it's a comment;\r\nselect ${n}\r\n  + 1;\r\n",
    );
    assert_eq!(succeeded(sandbox.sql(&["-f", "script.hql"])), "3\n");
}

#[test]
fn a_script_is_read_from_stdin_until_it_quits() {
    let sandbox = Sandbox::new();
    let script = File::open(sandbox.write("script.hql", "SELECT 1; quit; SELECT 2;")).unwrap();
    assert_eq!(succeeded(sandbox.skep().arg("sql").stdin(script).output().unwrap()), "1\n");
}

#[test]
fn a_link_named_hive_is_skep_sql() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(crate::support::binary(), sandbox.path("hive")).unwrap();
    let mut hive = Command::new(sandbox.path("hive"));
    hive.env_clear().env("HOME", sandbox.path("home"));
    hive.args(["-hivevar", "n=7", "-e", "-- first\nSELECT ${n}"]);
    assert_eq!(succeeded(hive.output().unwrap()), "7\n");
}

#[test]
fn tables_outlast_the_process_and_temporary_ones_do_not() {
    let sandbox = Sandbox::new();
    sandbox.rows(
        "CREATE DATABASE d; CREATE TABLE d.kept AS SELECT 1 AS n;
         CREATE TEMPORARY TABLE d.brief AS SELECT 'brief value' AS s",
    );
    let script = "SHOW TABLES; SELECT n FROM kept";
    assert_eq!(succeeded(sandbox.sql(&["--database", "D", "-e", script])), "kept\n1\n");
    for file in files_under(&sandbox.path("warehouse")) {
        assert_ne!(std::fs::read(&file).unwrap(), b"brief value\n", "{file:?}");
    }
    let error = failed(sandbox.sql(&["--database", "e", "-e", "SELECT 1"]));
    assert!(error.contains("[Error 10072]"), "{error}");
}

#[test]
fn the_warehouse_is_the_flag_then_the_setting_then_the_variable_then_the_default() {
    let sandbox = Sandbox::new();
    let create = ["-e", "CREATE TABLE t AS SELECT 1 AS n"];
    let setting = ["--hiveconf", "hive.metastore.warehouse.dir=setting"];
    succeeded(sandbox.sql(&[&["--warehouse", "flag"], &setting[..], &create].concat()));
    succeeded(sandbox.sql(&[setting, create].concat()));
    succeeded(sandbox.sql(&create));
    succeeded(
        sandbox.skep().env_remove("SKEP_WAREHOUSE").arg("sql").args(create).output().unwrap(),
    );
    for warehouse in ["flag", "setting", "warehouse", "home/.local/share/skep/warehouse"] {
        assert_eq!(files_under(&sandbox.path(warehouse).join("t")).len(), 1, "{warehouse}");
    }
}

#[test]
fn explain_shows_map_and_reduce_stages() {
    let plan = Sandbox::new().rows(
        "CREATE TABLE t AS SELECT 1 AS k; INSERT INTO t VALUES (2);
         EXPLAIN SELECT k, count(*) FROM t GROUP BY k",
    );
    assert!(plan.contains("Map 1") && plan.contains("Reducer 2"), "{plan}");
}

#[test]
fn show_create_table_makes_the_same_table_again() {
    let sandbox = Sandbox::new();
    let statement = sandbox.rows(
        r"CREATE EXTERNAL TABLE t (
            `a b` INT NOT NULL COMMENT 'it\'s; one', m MAP<STRING, ARRAY<DECIMAL(5,2)>>, c STRING DEFAULT 'x',
            PRIMARY KEY (`a b`) DISABLE, CONSTRAINT positive CHECK (`a b` > 0))
          COMMENT 'two\nlines' PARTITIONED BY (day DATE)
          CLUSTERED BY (c) SORTED BY (c DESC) INTO 4 BUCKETS
          ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' MAP KEYS TERMINATED BY '\003' NULL DEFINED AS '\\N'
          TBLPROPERTIES ('owner' = 'me');
          SHOW CREATE TABLE t",
    );
    assert!(
        statement.contains(r"'field.delim'='\t'") && statement.contains("INTO 4 BUCKETS"),
        "{statement}"
    );
    assert_eq!(sandbox.rows(&format!("DROP TABLE t; {statement}; SHOW CREATE TABLE t")), statement);
}
