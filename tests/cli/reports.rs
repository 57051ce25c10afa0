//! Results as TSV, CSV, JSON lines and Parquet.

use crate::support::{Sandbox, succeeded};

const QUERY: &str = r#"SELECT -1 AS n, 'a\t"b",\nc' AS s, '=1+1' AS s, CAST(NULL AS INT) AS missing,
                              '' AS blank, array('é') AS items"#;

fn report(format: &str) -> String {
    succeeded(Sandbox::new().sql(&["--format", format, "--header", "-e", QUERY]))
}

#[test]
fn tsv_keeps_each_row_on_one_line() {
    let expected = "n\ts\ts_2\tmissing\tblank\titems\n-1\ta\\t\"b\",\\nc\t=1+1\t\\N\t\t[\"é\"]\n";
    assert_eq!(report("tsv"), expected);
}

#[test]
fn csv_keeps_a_formula_as_text_and_a_negative_number_as_a_number() {
    let row = "-1,\"a\t\"\"b\"\",\nc\",\"'=1+1\",,\"\",\"[\"\"é\"\"]\"";
    assert_eq!(report("csv"), format!("\u{feff}n,s,s_2,missing,blank,items\r\n{row}\r\n"));
}

#[test]
fn json_lines_are_objects() {
    let row: serde_json::Value = serde_json::from_str(&report("json")).unwrap();
    let expected = serde_json::json!(
        {"n": -1, "s": "a\t\"b\",\nc", "s_2": "=1+1", "missing": null, "blank": "", "items": ["é"]}
    );
    assert_eq!(row, expected);
}

#[test]
fn parquet_loads_back_into_a_table() {
    let sandbox = Sandbox::new();
    sandbox.write("report.parquet", sandbox.sql(&["--format", "parquet", "-e", QUERY]).stdout);
    let rows = sandbox.rows(
        "CREATE TABLE t (items ARRAY<STRING>, s_2 STRING, n INT) STORED AS PARQUET;
         LOAD DATA LOCAL INPATH 'report.parquet' INTO TABLE t; SELECT * FROM t",
    );
    assert_eq!(rows, "[\"é\"]\t=1+1\t-1\n");
}
