//! Schedules with no cluster: `skep backfill -f`, `skep run -f` and `skep history`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use flate2::write::GzEncoder;

use crate::support::{Sandbox, binary, failed, files_under, repository, succeeded};

fn schedule(name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: skep.dev/v1alpha1\nkind: Schedule\nmetadata: {{name: {name}}}\n\
         spec: {{schedule: 0 3 * * *, timeZone: Asia/Shanghai, {spec}}}\n"
    )
}

fn backfill(sandbox: &Sandbox, manifests: &str, from: &str, to: &str) -> Command {
    let mut command = sandbox.skep();
    command.args(["backfill", "--from", from, "--to", to, "-f"]);
    command.arg(sandbox.write("manifests.yaml", manifests));
    command
}

fn history(sandbox: &Sandbox, arguments: &[&str]) -> String {
    succeeded(sandbox.skep().args(["history", "--local"]).args(arguments).output().unwrap())
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

#[test]
fn the_showcase_writes_its_reports_and_drops_old_logs() {
    let (sandbox, showcase) = (Sandbox::new(), repository().join("manifests/nightly"));
    let mut log = GzEncoder::new(Vec::new(), Default::default());
    log.write_all(&fs::read(showcase.join("access.log")).unwrap()).unwrap();
    let log = log.finish().unwrap();
    for (day, date) in [("20251230", "2025-12-31"), ("20260131", "2026-02-01")] {
        sandbox.write(&format!("logs/web/{day}/access.log.gz"), &log);
        sandbox.write(&format!("logs/web/{day}/_SUCCESS"), "");
        let mut command = sandbox.skep();
        command.env("SKEP_LOCATION_MAP", format!("/=file://{}", sandbox.path("").display()));
        command.args(["backfill", "--from", date, "--to", date, "-f"]).arg(&showcase);
        succeeded(command.output().unwrap());
    }
    for (name, rows) in [
        ("visitors", "day,visitors,page_views 20260131,4,8"),
        ("pages", "page,page_views,visitors /,3,2 /basket,2,1 /honey,2,2 /wax,1,1"),
        ("bounce", "channel,visits,bounce_percent direct,1,0.0 mail,1,100.0 search,3,66.7"),
        ("channels", "device,direct,mail,search desktop,1,0,2 mobile,0,1,1"),
    ] {
        let csv = fs::read_to_string(sandbox.path(&format!("reports/web/20260131/{name}.csv")));
        assert_eq!(csv.unwrap(), format!("\u{feff}{}\r\n", rows.replace(' ', "\r\n")));
    }
    assert_eq!(sandbox.rows("SHOW PARTITIONS web.access_log"), "day=20260131\n");
    assert!(!sandbox.path("logs/web/20251230/access.log.gz").exists());
}

#[test]
fn a_backfill_that_is_interrupted_killed_and_resumed_writes_each_partition_once() {
    let sandbox = Sandbox::new();
    sandbox.rows("CREATE TABLE t (step INT, at TIMESTAMP) PARTITIONED BY (day STRING)");
    let insert = |step| {
        format!("INSERT INTO t PARTITION (day = '${{day}}') SELECT {step}, current_timestamp")
    };
    let manifest = schedule(
        "nightly",
        &format!(
            r#"dates: {{day: {{offset: -1d, format: yyyyMMdd}}}}, steps: [
                {{name: a, hiveQuery: {{sql: "{}; {}"}}}},
                {{name: b, dependsOn: [a], hiveQuery: {{sql: "{}"}}}}]"#,
            insert(1),
            insert(2),
            insert(3)
        ),
    );
    let command = || backfill(&sandbox, &manifest, "2026-01-02", "2026-01-31");
    for signal in ["-INT", "-KILL", "-TERM", "-KILL"] {
        let mut child = command().stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.starts_with("[2/")));
        assert!(
            Command::new("kill")
                .args([signal, &child.id().to_string()])
                .status()
                .unwrap()
                .success()
        );
        lines.for_each(drop);
        child.wait().unwrap();
    }
    succeeded(command().output().unwrap());
    let again = command().output().unwrap();
    assert_contains(
        &String::from_utf8_lossy(&again.stderr),
        "30 succeeded before and are skipped, 0 to run",
    );
    let expected: String = (1..=30)
        .map(|day| format!("202601{day:02}\t3\t6\t2026-01-{:02} 03:00:00\n", day + 1))
        .collect();
    assert_eq!(
        sandbox.rows("SELECT day, count(*), sum(step), at FROM t GROUP BY day, at ORDER BY day"),
        expected
    );
}

#[test]
fn after_a_fix_only_what_was_left_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("in/2026-03-01/part", "b\na\n");
    let manifest = |check: &str, first: &str| {
        let spec = format!(
            r#"steps: [
            {{name: count, mrJob: {{input: ["in/${{logical_date}}"], output: "out/${{logical_date}}"}}}},
            {{name: tell, job: {{image: any, command: [sh, -c, "echo $LOGICAL_TIME | tee -a told"]}}}},
            {{name: fill, dependsOn: [count, tell], hiveQuery: {{sql: "
                DROP TABLE IF EXISTS t; CREATE TABLE t (n INT);
                CREATE TEMPORARY TABLE x (n INT); INSERT INTO x VALUES (2);
                INSERT INTO t VALUES ({first});
                SELECT assert_true({check}) FROM t;
                INSERT INTO t SELECT * FROM x"}}}},
            {{name: last, dependsOn: [fill], hiveQuery: {{sql: "SELECT sum(n), current_date, unix_timestamp() FROM t"}}}}]"#
        );
        schedule("nightly", &spec)
    };
    let attempt = |check, first| {
        backfill(&sandbox, &manifest(check, first), "2026-03-01", "20260301").output().unwrap()
    };
    let error = failed(attempt("n > 1", "1"));
    assert_contains(&error, "The step fill failed: FAILED: Execution Error");
    assert_contains(&error, "cancelled: last");
    assert_contains(&history(&sandbox, &["nightly"]), "Failed  Cancelled");
    assert_contains(&failed(attempt("true", "5")), "or its database has changed");
    assert_eq!(succeeded(attempt("true", "1")), "NULL\n3\t2026-03-01\t1772305200\n");
    assert_eq!(fs::read_to_string(sandbox.path("told")).unwrap(), "2026-03-01T03:00:00+08:00\n");
    assert_eq!(files_under(&sandbox.path("out")).len(), 2);
    assert_contains(&history(&sandbox, &["nightly"]), "2026-03-01T03:00  Succeeded  3");
    assert_contains(
        &history(&sandbox, &["nightly", "--logs", "tell"]),
        "\n2026-03-01T03:00:00+08:00\n",
    );
}

#[test]
fn a_rerun_has_the_temporary_tables_of_the_attempt_before() {
    let sandbox = Sandbox::new();
    sandbox
        .rows("CREATE TABLE source (n INT); CREATE TABLE seen (n INT); CREATE TABLE news (n INT)");
    let attempt = |check: &str| {
        let sql = format!(
            "CREATE TEMPORARY TABLE fresh AS SELECT n FROM source WHERE n NOT IN (SELECT n FROM seen);
             SELECT assert_true(count(*) > 0) FROM fresh; INSERT INTO seen SELECT n FROM fresh;
             SELECT assert_true({check}); INSERT INTO news SELECT n FROM fresh"
        );
        let manifest = schedule("a", &format!(r#"template: {{hiveQuery: {{sql: "{sql}"}}}}"#));
        backfill(&sandbox, &manifest, "2026-03-01", "2026-03-01").output().unwrap()
    };
    failed(attempt("true"));
    // Nothing lasting has been written, so the next attempt sees this.
    sandbox.rows("INSERT INTO source VALUES (7)");
    failed(attempt("false"));
    succeeded(attempt("true"));
    assert_eq!(sandbox.rows("SELECT n FROM seen; SELECT n FROM news"), "7\n7\n");
    let files = files_under(&sandbox.path("warehouse/_skep.d/schedules"));
    assert!(!files.iter().any(|file| file.to_str().unwrap().contains("/tables/")), "{files:?}");
}

/// Backfills one date of a Schedule with this spec.
fn one_date(sandbox: &Sandbox, spec: &str) -> std::process::Output {
    backfill(sandbox, &schedule("a", spec), "2026-03-01", "2026-03-01").output().unwrap()
}

#[test]
fn a_rerun_keeps_temporary_tables_that_took_files_or_have_a_place_of_their_own() {
    for fill in
        ["; LOAD DATA INPATH 'HERE/in' INTO TABLE x", "LOCATION 'HERE/x'; INSERT INTO x VALUES (7)"]
    {
        let sandbox = Sandbox::new();
        sandbox.rows("CREATE TABLE t (n INT)");
        sandbox.write("in/a", "7\n");
        let fill = fill.replace("HERE/", &format!("file://{}", sandbox.path("").display()));
        let attempt = |check: &str| {
            let sql = format!(
                "CREATE TEMPORARY TABLE x (n INT) {fill}; SELECT assert_true({check}); INSERT INTO t SELECT n FROM x"
            );
            one_date(&sandbox, &format!(r#"template: {{hiveQuery: {{sql: "{sql}"}}}}"#))
        };
        failed(attempt("false"));
        succeeded(attempt("true"));
        assert_eq!(sandbox.rows("SELECT n FROM t"), "7\n", "{fill}");
    }
}

#[test]
fn a_rerun_refuses_edits_that_would_lose_or_double_what_is_done() {
    let sandbox = Sandbox::new();
    sandbox.rows("CREATE TABLE t (n INT); CREATE DATABASE b; CREATE TABLE b.t (n INT)");
    let attempt = |name: &str, before: &str, after: &str| {
        let sql = format!("{before}; INSERT INTO t VALUES (1); {after}");
        one_date(&sandbox, &format!(r#"steps: [{{name: {name}, hiveQuery: {{sql: "{sql}"}}}}]"#))
    };
    failed(attempt("load", "SET a=1", "SELECT assert_true(false)"));
    assert_contains(
        &failed(attempt("load", "TRUNCATE TABLE t", "")),
        "is new, and must come after",
    );
    assert_contains(&failed(attempt("load", "USE b", "")), "or its database has changed");
    assert_contains(&failed(attempt("renamed", "SET a=1", "")), "use the old name");
    succeeded(attempt("load", "SET a=2", "INSERT INTO t VALUES (2)"));
    assert_eq!(sandbox.rows("SELECT n FROM t ORDER BY n"), "1\n2\n");
}

#[test]
fn a_retry_prints_no_row_twice_and_its_error_quotes_no_other_statement() {
    let sandbox = Sandbox::new();
    let run = |sql: &str| {
        let manifest = format!(
            r#"{{apiVersion: skep.dev/v1alpha1, kind: HiveQuery, metadata: {{name: q}},
                spec: {{retries: {{limit: 1, backoffSeconds: 0}}, sql: "{sql}"}}}}"#
        );
        sandbox.skep().args(["run", "-f"]).arg(sandbox.write("q.yaml", manifest)).output().unwrap()
    };
    sandbox.rows(
        "CREATE TABLE t AS SELECT pos n FROM (SELECT posexplode(split(space(40000), ' '))) p",
    );
    let torn = run("SELECT n, assert_true(n < 39000) FROM t");
    let printed = String::from_utf8_lossy(&torn.stdout);
    assert_eq!(printed.lines().filter(|line| line.starts_with("1\t")).count(), 1);
    let error = failed(run("SET a.key=HUNTER2; SELECT nope; SET b.key=HUNTER2"));
    assert!(error.contains("SELECT nope") && !error.contains("HUNTER2"), "{error}");
}

#[test]
fn after_a_clean_up_a_rerun_neither_loses_rows_nor_doubles_them() {
    for (clean_up, rerun, refusal) in [
        ("TRUNCATE TABLE t", "FromStart", Some("set onFailure.rerun")),
        ("DROP TABLE IF EXISTS scratch", "FromFailure", Some("set onFailure.rerun")),
        ("DROP VIEW t", "FromFailure", Some("did not finish")),
        ("CREATE TABLE audit (n INT); INSERT INTO audit VALUES (1)", "null", None),
    ] {
        let sandbox = Sandbox::new();
        sandbox.rows("CREATE TABLE t (n INT)");
        let attempt = |check: &str, rerun: &str| {
            let spec = format!(
                r#"template: {{hiveQuery: {{onFailure: {{sql: "{clean_up}", rerun: {rerun}}}, sql:
                "INSERT INTO t VALUES (1); SELECT assert_true({check}); INSERT INTO t VALUES (2)"}}}}"#
            );
            backfill(&sandbox, &schedule("a", &spec), "2026-03-01", "2026-03-01").output().unwrap()
        };
        failed(attempt("false", "null"));
        if let Some(refusal) = refusal {
            let wish = if refusal.contains("finish") { "FromStart" } else { "null" };
            assert_contains(&failed(attempt("true", wish)), refusal);
        }
        succeeded(attempt("true", rerun));
        assert_eq!(sandbox.rows("SELECT n FROM t ORDER BY n"), "1\n2\n", "{clean_up}");
    }
}

#[test]
fn a_script_that_another_machine_has_overtaken_neither_writes_on_nor_cleans_up() {
    for (setting, next) in [
        ("false", "INSERT INTO t VALUES (1)"),
        ("true", "INSERT INTO t VALUES (1); !sh tell.sh"),
        ("false", "CREATE TABLE u (n INT); INSERT INTO t VALUES (1)"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.rows("CREATE TABLE t (n INT)");
        sandbox.write("tell.sh", "echo once >> told");
        // The first to get here waits until the other has done the whole date.
        let rival = format!(
            "cd {}; mkdir other && HOME=$PWD/other SKEP_WAREHOUSE=$PWD/warehouse {} backfill \
             --from 2026-03-01 --to 2026-03-01 -f manifests.yaml </dev/null >&2; cat",
            sandbox.path("").display(),
            binary().display()
        );
        let spec = format!(
            r#"template: {{hiveQuery: {{retries: {{limit: 1, backoffSeconds: 1}},
            onFailure: {{sql: "TRUNCATE TABLE t"}}, sql: "SET hive.cli.errors.ignore={setting};
            SELECT TRANSFORM(1) USING 'sh {}'; {next}; INSERT INTO t VALUES (2)"}}}}"#,
            sandbox.write("rival.sh", rival).display()
        );
        let run = || backfill(&sandbox, &schedule("a", &spec), "2026-03-01", "2026-03-01").output();
        let error = failed(run().unwrap());
        assert_contains(&error, "another attempt has written");
        assert!(!error.contains("Retry"), "{error}");
        succeeded(run().unwrap());
        assert_eq!(sandbox.rows("SELECT n FROM t ORDER BY n"), "1\n2\n", "{next}");
        if next.contains("tell.sh") {
            assert_eq!(fs::read_to_string(sandbox.path("told")).unwrap(), "once\n");
        }
    }
}

#[test]
fn an_overtaken_script_does_not_clean_up_after_its_deadline_either() {
    let sandbox = Sandbox::new();
    sandbox.rows("CREATE TABLE t (n INT)");
    let manifest = |deadline: u32, sql: &str| {
        let spec = format!(
            r#"template: {{hiveQuery: {{activeDeadlineSeconds: {deadline},
            onFailure: {{sql: "TRUNCATE TABLE t"}}, sql: "{sql} INSERT INTO t VALUES (1)"}}}}"#
        );
        schedule("a", &spec)
    };
    let stuck = format!("touch {}; exec sleep 600", sandbox.path("begun").display());
    let stuck =
        format!("SELECT TRANSFORM(1) USING 'sh {}';", sandbox.write("stuck.sh", stuck).display());
    let mut first = backfill(&sandbox, &manifest(10, &stuck), "2026-03-01", "2026-03-01");
    let mut first = first.stderr(Stdio::piped()).spawn().unwrap();
    while !sandbox.path("begun").exists() && first.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    let mut second = backfill(&sandbox, &manifest(600, ""), "2026-03-01", "2026-03-01");
    succeeded(second.env("HOME", sandbox.path("other")).output().unwrap());
    assert_contains(&failed(first.wait_with_output().unwrap()), "still running after");
    assert_eq!(sandbox.rows("SELECT n FROM t"), "1\n");
}

#[test]
fn a_step_past_its_deadline_has_time_to_clean_up_and_stops_no_other() {
    let sandbox = Sandbox::new();
    let manifest = schedule(
        "a",
        r#"steps: [{name: slow, hiveQuery: {sql: "SELECT TRANSFORM(1) USING 'sleep 600'",
            activeDeadlineSeconds: 1, onFailure: {sql: "!sleep 6; !touch cleaned"}}},
            {name: other, job: {image: any, command: ['true'], waitFor: [{file: cleaned}],
            waitTimeoutSeconds: 30}}]"#,
    );
    let error = failed(backfill(&sandbox, &manifest, "2026-03-01", "2026-03-01").output().unwrap());
    assert_contains(&error, "The step slow failed: it was still running after");
    assert_contains(&history(&sandbox, &["a", "--logs", "other"]), "other: Succeeded");
}

#[test]
fn a_rerun_needs_no_old_entry_of_the_catalog_to_know_that_a_commit_failed() {
    let sandbox = Sandbox::new();
    sandbox.rows("CREATE TABLE t (n INT)");
    // The rehearsal does not see this table come.
    sandbox.write("rival.hql", "CREATE TABLE u (n INT)");
    let rival = format!("!{} sql -f rival.hql", binary().display());
    let sql = format!("INSERT INTO t VALUES (1); {rival}; ALTER TABLE t RENAME TO u");
    let manifest = schedule("a", &format!(r#"template: {{hiveQuery: {{sql: "{sql}"}}}}"#));
    let attempt = || backfill(&sandbox, &manifest, "2026-03-01", "2026-03-01").output().unwrap();
    assert_contains(&failed(attempt()), "already exists");
    sandbox.rows("DROP TABLE u; CREATE TABLE later (n INT)");
    let mut entries = files_under(&sandbox.path("warehouse/_skep.d/catalog/log"));
    entries.pop().unwrap();
    entries.iter().for_each(|entry| fs::remove_file(entry).unwrap());
    succeeded(attempt());
    assert_eq!(sandbox.rows("SELECT n FROM u"), "1\n");
}

#[test]
fn old_logs_go_and_their_outcomes_stay() {
    let sandbox = Sandbox::new();
    let manifest =
        schedule("a", "logRetentionDays: 2, template: {job: {image: any, command: [echo, said]}}");
    let run = |to| succeeded(backfill(&sandbox, &manifest, "2026-03-01", to).output().unwrap());
    run("2026-03-02");
    for file in files_under(&sandbox.path("warehouse/_skep.d/schedules/a/2026-03-01")) {
        let long_ago = SystemTime::now() - Duration::from_secs(3 * 24 * 3600);
        fs::File::open(file).unwrap().set_modified(long_ago).unwrap();
    }
    run("2026-03-01");
    assert_eq!(
        history(&sandbox, &["a", "--from", "2026-03-01", "--logs"]),
        "== 2026-03-01T03:00 main: Succeeded\n== 2026-03-02T03:00 main: Succeeded\nsaid\n"
    );
}

#[test]
fn a_command_waits_for_its_marker_and_a_plain_run_needs_its_date() {
    let sandbox = Sandbox::new();
    let manifest = schedule(
        "a",
        "template: {job: {image: any, command: ['true'], waitTimeoutSeconds: 0,
            waitFor: [{file: 'in/${logical_date}'}]}}",
    );
    sandbox.write("in/2026-03-01", "");
    let error = failed(backfill(&sandbox, &manifest, "2026-03-01", "2026-03-02").output().unwrap());
    assert_contains(&error, "2026-03-02T03:00: The step main failed: after 0 seconds");
    let after = |name: &str| {
        let query = format!(
            "{{apiVersion: skep.dev/v1alpha1, kind: HiveQuery, metadata: {{name: q}},
              spec: {{sql: SELECT 1, dependsOn: [schedulerun/{name}]}}}}"
        );
        sandbox.skep().args(["run", "-f"]).arg(sandbox.write("q.yaml", query)).output().unwrap()
    };
    assert_eq!(succeeded(after("a-20260301-0300")), "1\n");
    assert_contains(&failed(after("a-20260302-0300")), "has not succeeded");
    assert_contains(&failed(after("a")), "no name like");
}

#[test]
fn a_step_needs_another_schedules_same_date() {
    let sandbox = Sandbox::new();
    let files = schedule(
        "ingest",
        "template: {job: {image: any, command: [test, '${logical_date}', '!=', '2026-03-02']}}",
    ) + &schedule(
        "report",
        "template: {after: [{schedule: ingest}], hiveQuery: {sql: SELECT current_date}}",
    );
    let only = |name, to| backfill(&sandbox, &files, "2026-03-01", to).arg(name).output().unwrap();
    assert_contains(&failed(only("ingest", "2026-03-02")), "the command exited with 1");
    let report = only("report", "2026-03-03");
    assert_eq!(report.stdout, b"2026-03-01\n");
    let error = failed(report);
    assert_contains(&error, "It needs ingest-20260302-0300, which failed");
    assert_contains(&error, "Waiting for ingest-20260303-0300");
    let circle = files.replace("{job:", "{after: [{schedule: report}], job:");
    let error = failed(backfill(&sandbox, &circle, "2026-03-01", "2026-03-01").output().unwrap());
    assert_contains(&error, "spec.template.after[0]: a cycle");
}

#[test]
fn skep_run_runs_the_latest_time_whole_every_time() {
    let sandbox = Sandbox::new();
    let sql = "SELECT hour(current_timestamp), '${logical_date}' = string(current_date)";
    let saved = format!(
        "\u{feff}{}",
        schedule("a", &format!(r#"template: {{hiveQuery: {{sql: "{sql}"}}}}"#))
    );
    let file = sandbox.write("a.yaml", saved.replace('\n', "\r\n"));
    for _ in 0..2 {
        assert_eq!(
            succeeded(sandbox.skep().args(["run", "-f"]).arg(&file).output().unwrap()),
            "3\ttrue\n"
        );
    }
}

#[test]
fn a_faulty_schedule_or_range_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let good = schedule(
        "a",
        "steps: [{name: x, hiveQuery: {sql: a}}, {name: z, dependsOn: [x], hiveQuery: {sql: a}}]",
    );
    for (old, new, to, cause) in [
        ("0 3 *", "0 25 *", "2026-01-02", "spec.schedule: the hour '25' is not from 0 to 23"),
        ("Shanghai", "Peking", "2026-01-02", "spec.timeZone: Asia/Peking"),
        ("[x]", "[w]", "2026-01-02", "spec.steps[1].dependsOn: there is no step w"),
        ("name: x,", "name: x, dependsOn: [z],", "2026-01-02", "a cycle: x needs z needs x"),
        ("dependsOn", "needs", "2026-01-02", "unknown field spec.steps[1].needs"),
        ("0 3 *", "0-59 * *", "2026-01-31", "over 10000 times"),
        ("", "", "2025-12-31", "is after --to"),
        ("", "", "2026-02-30", "no date like"),
        ("", "", "2999-01-01", "has not come yet"),
    ] {
        let mut command = backfill(&sandbox, &good.replace(old, new), "2026-01-01", to);
        assert_contains(&failed(command.output().unwrap()), cause);
    }
}
