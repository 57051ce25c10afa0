//! What buckets save: files that are not read, and shuffles that do not happen.

use crate::support::{Sandbox, repository, succeeded};

const TABLES: &str = "
    CREATE TABLE numbers AS SELECT pos AS id FROM (SELECT posexplode(split(space(99), ' '))) t;
    CREATE TABLE visits (id INT, page STRING) CLUSTERED BY (id) INTO 8 BUCKETS STORED AS ORC;
    CREATE TABLE users (name STRING, id INT) CLUSTERED BY (id) INTO 4 BUCKETS;
    CREATE TABLE old_users (name STRING, id INT) CLUSTERED BY (id) INTO 4 BUCKETS
        TBLPROPERTIES ('bucketing_version'='1');
    INSERT INTO visits SELECT nullif(id % 40, 7), concat('p', id % 3) FROM numbers;
    INSERT INTO users SELECT concat('u', id), id + 20 FROM numbers;
    INSERT INTO old_users SELECT * FROM users;";

fn on_executors(sandbox: &Sandbox, statement: &str) -> String {
    let tasks = "mapreduce.job.reduces=3";
    succeeded(sandbox.sql(&["-S", "--executors", "2", "--hiveconf", tasks, "-e", statement]))
}

#[test]
fn tables_bucketed_alike_join_and_group_without_a_shuffle() {
    let sandbox = Sandbox::new();
    sandbox.rows(TABLES);
    for (query, shuffles) in [
        ("SELECT page, id, count(*) FROM visits WHERE page > 'p0' GROUP BY page, id", false),
        ("SELECT v.id, page, name FROM visits v FULL JOIN users u ON v.id = u.id", false),
        ("SELECT v.id, max(name) FROM visits v JOIN users u ON v.id = u.id GROUP BY v.id", false),
        (
            "SELECT u.id, count(*) FROM visits v LEFT JOIN users u ON v.id = u.id GROUP BY u.id",
            true,
        ),
        ("SELECT page, name FROM visits v JOIN old_users u ON v.id = u.id", true),
        ("SELECT page, name FROM visits v JOIN users u ON v.id + 1 = u.id", true),
        ("SELECT id, count(*) FROM visits GROUP BY id WITH ROLLUP", true),
    ] {
        let plan = on_executors(&sandbox, &format!("EXPLAIN {query}"));
        assert_eq!(plan.contains("shuffled by"), shuffles, "{query}\n{plan}");
        let sorted = |rows: String| {
            let mut rows: Vec<_> = rows.lines().map(str::to_owned).collect();
            rows.sort();
            rows
        };
        assert_eq!(sorted(on_executors(&sandbox, query)), sorted(sandbox.rows(query)), "{query}");
    }
}

#[test]
fn a_sample_reads_only_the_buckets_that_can_hold_it() {
    let sandbox = Sandbox::new();
    sandbox.rows(TABLES);
    let sample =
        |on: &str| format!("SELECT id FROM users TABLESAMPLE (BUCKET 4 OUT OF 6 {on}) ORDER BY id");
    assert!(sandbox.rows(&format!("EXPLAIN {}", sample(""))).contains("files=2"));
    assert_eq!(sandbox.rows(&sample("")), sandbox.rows(&sample("ON id")));
}

#[test]
fn other_tools_buckets_are_relied_on_only_while_they_are_verified() {
    let sandbox = Sandbox::new();
    let files = repository().join("tests/hiveql/formats_hive_bucketed_text/data");
    sandbox.rows(&format!(
        "CREATE EXTERNAL TABLE t (id INT, zone STRING) CLUSTERED BY (id) INTO 4 BUCKETS
         ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\t' LOCATION '{}'
         TBLPROPERTIES ('bucketing_version'='1')",
        sandbox.copy(&files, "t").display()
    ));
    let reads = |files: &str| sandbox.rows("EXPLAIN SELECT * FROM t WHERE id = 7").contains(files);
    assert!(reads("files=4"));
    sandbox.rows("ANALYZE TABLE t COMPUTE STATISTICS");
    assert!(reads("files=1"));

    sandbox.write("t/000000_0_copy_1", "7\tstray\n");
    assert!(reads("files=5"));
    let output = sandbox.sql(&["-S", "-e", "ANALYZE TABLE t COMPUTE STATISTICS"]);
    let warning = String::from_utf8_lossy(&output.stderr);
    assert!(warning.contains("t/000000_0_copy_1 holds rows of another bucket"), "{warning}");
    assert_eq!(sandbox.rows("SELECT zone FROM t WHERE id = 7 ORDER BY zone"), "stray\nwest\n");
}
