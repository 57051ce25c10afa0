//! Executors, the operator and the run itself are deleted halfway.

use serde_json::{Value, json};

use crate::support::*;

/// Slow enough in pods of a fifth of a core to be caught halfway.
pub const SLOW: &str = "SELECT k, count(*) FROM (
    SELECT (a.n * b.n + c.n) % 3 AS k FROM numbers a CROSS JOIN numbers b CROSS JOIN numbers c) x
    GROUP BY k ORDER BY k";
const SLOW_ROWS: &str = "0\t9000000\n1\t9000000\n2\t9000000\n";
pub const SMALL_PODS: [&str; 3] =
    ["executors.cpu=200m", "executors.memory=512Mi", "executors.max=2"];

/// Makes the table `numbers`, of 0 to 299 in six files.
pub fn make_numbers(release: &Release) {
    for file in 0..6 {
        let lines: String = (0..50).map(|n| format!("{}\n", file * 50 + n)).collect();
        release.put(&format!("numbers/part-{file}"), &lines);
    }
    release.sql(&format!(
        "CREATE EXTERNAL TABLE numbers (n INT) LOCATION '{}'",
        release.url("numbers")
    ));
}

fn start(release: &Release, name: &str, sql: &str) {
    release.apply(&query(name, json!({"sql": sql, "settings": {"mapreduce.job.reduces": "2"}})));
}

/// Whether a task of the statement with this number is running.
fn busy(statement: usize) -> impl Fn(&Value) -> bool {
    move |status| {
        stages(status).any(|s| s["statement"] == statement && s["running"].as_i64() > Some(0))
    }
}

#[test]
fn deleting_the_executors_mid_query_changes_nothing_in_the_answer() {
    let Some(release) = Release::install(&SMALL_PODS) else { return };
    make_numbers(&release);
    start(&release, "slow", SLOW);
    eventually("shuffle in the bucket", || release.objects("/shuffle/").pop());
    release.kubectl(&["delete", "pods", EXECUTORS, "--now", "--wait=false"]);
    let status = release.succeeded("slow");
    assert!(stages(&status).any(|stage| stage["failed"].as_i64() > Some(0)), "{status:#}");
    assert_eq!(release.results("slow"), SLOW_ROWS);
    release.await_event("slow", "ExecutorLost");
    assert_eq!(release.objects("/shuffle/"), Vec::<String>::new());
    release.await_no_executors();
}

#[test]
fn deleting_a_run_cancels_it_and_removes_its_pods_and_files() {
    let Some(release) = Release::install(&SMALL_PODS) else { return };
    make_numbers(&release);
    start(&release, "slow", &format!("{SLOW}; CREATE TABLE too_late (n INT)"));
    eventually("shuffle in the bucket", || release.objects("/shuffle/").pop());
    release.kubectl(&["delete", "hivequery", "slow"]);
    release.await_no_executors();
    release.await_no_runs();
    assert_eq!(release.sql("SHOW TABLES"), "numbers\n");
}

#[test]
fn a_new_operator_resumes_between_writes_and_repeats_none() {
    let Some(release) = Release::install(&SMALL_PODS) else { return };
    make_numbers(&release);
    let sql = format!(
        "CREATE DATABASE d; SET hivevar:n=7; CREATE TABLE d.t (n INT); SELECT 'before';
         INSERT INTO d.t VALUES (1); {SLOW}; INSERT INTO d.t VALUES (${{n}}); SELECT sum(n) FROM d.t"
    );
    start(&release, "long", &sql);
    release.status_when("long", busy(6));
    release.kubectl(&["delete", "pod", OPERATOR, "--now"]);
    assert_eq!(release.succeeded("long")["statements"]["progress"], "8/8");
    release.await_event("long", "Resumed");
    assert_eq!(release.results("long"), format!("before\n{SLOW_ROWS}8\n"));
    assert_eq!(release.objects("/shuffle/"), Vec::<String>::new());
    release.await_no_executors();
}

#[test]
fn a_run_that_was_writing_fails_saying_which_statements_finished() {
    let Some(release) = Release::install(&SMALL_PODS) else { return };
    make_numbers(&release);
    let sql = format!(
        "CREATE TABLE t (k INT, n BIGINT); INSERT INTO t VALUES (9, 9);\nINSERT INTO t {SLOW}"
    );
    start(&release, "writer", &sql);
    release.status_when("writer", busy(3));
    release.kubectl(&["delete", "pod", OPERATOR, "--now"]);
    let status = release.status_when("writer", |status| status["phase"] == "Failed");
    let failed = condition(&status, "Failed");
    assert_eq!(failed["reason"], "Interrupted");
    assert_contains(failed["message"].as_str().unwrap(), "statements 1 to 2 had finished");
    assert_contains(failed["message"].as_str().unwrap(), "statement 3, at line 2");
    release.kubectl(&["rollout", "status", "deployment/skep"]);
    assert_eq!(release.sql("SELECT * FROM t"), "9\t9\n");
    assert_eq!(release.objects("/shuffle/"), Vec::<String>::new());
}
