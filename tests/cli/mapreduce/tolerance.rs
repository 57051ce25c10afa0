//! Further attempts, failed tasks, skipped records and lost executors.

use super::*;

const PICKY: &str = r#"awk '$1 % 37 == 5 { exit 1 } { print; print "reporter:counter:mine,seen,1" > "/dev/stderr" }'"#;

#[test]
fn only_the_attempt_that_succeeds_gives_output_and_counts() {
    let sandbox = with_input("a\t1\n");
    let flaky =
        "sh -c 'cat; echo reporter:counter:mine,runs,1 >&2; test ${mapred_task_id##*_} = 2'";
    let flags = ["-mapper", flaky, "-reducer", flaky, "-Dmapred.reduce.max.attempts=3"];
    for place in PLACES {
        let log = sandbox.job_log(&[&flags, place, &["-Dmapreduce.map.maxattempts=3"]].concat());
        assert_has(&log, &["runs=2\n", "Map input records=1\n", "attempt 2 failed"]);
        assert_eq!(sandbox.parts("out"), [b"a\t1\n"]);
    }
    sandbox.job_error(&[&flags[..], &["-Dmapreduce.map.maxattempts=2"]].concat());
}

#[test]
fn a_lost_executor_changes_neither_output_nor_counters() {
    let sandbox = with_input(numbers(50));
    let once = sandbox.path("once");
    sandbox.write(
        "fatal.sh",
        format!(
            "cat; echo reporter:counter:mine,maps,1 >&2; mkdir {} 2>&- && kill -9 $PPID; true\n",
            once.display()
        ),
    );
    let flags = ["-mapper", "sh fatal.sh", "-Dmapred.map.tasks=4", "--executors", "2"];
    assert_has(&sandbox.job_log(&flags), &["was lost", "maps=4\n", "Reduce input groups=50\n"]);
    let after_loss = sandbox.parts("out");
    sandbox.job(&flags);
    assert_eq!(after_loss, sandbox.parts("out"));
}

#[test]
fn a_share_of_the_tasks_may_fail_and_each_is_described() {
    let sandbox = with_input("1\n");
    sandbox.write("in/b.txt", "2\n5\n");
    sandbox.write("in/c.txt", "3\n");
    for place in PLACES {
        let log = sandbox.job_log(
            &[&["-mapper", PICKY, "-Dmapred.max.map.failures.percent=34"], place].concat(),
        );
        assert_has(&log, &["Failed map tasks=1\n", "seen=2\n", "WARNING"]);
        assert_eq!(sandbox.parts("out"), [b"1\t\n3\t\n"]);
        assert_has(
            &fs::read_to_string(sandbox.path("out/_failed/map-00001")).unwrap(),
            &["in/b.txt"],
        );
    }
    let error = sandbox.job_error(&["-mapper", PICKY, "-Dmapred.max.map.failures.percent=33"]);
    assert_has(&error, &["1 of 3 map tasks failed", "in/b.txt"]);
}

#[test]
fn exactly_the_records_that_crash_the_mapper_are_skipped_and_saved() {
    let sandbox = with_input(numbers(100));
    let flags = ["-mapper", PICKY, "-Dmapreduce.map.skip.maxrecords=1", "-reducer", "wc -l"];
    for place in PLACES {
        assert_has(
            &sandbox.job_log(&[&flags, place].concat()),
            &["Skipped map records=3\n", "seen=97\n"],
        );
        assert_eq!(sandbox.parts("out"), [b"97\t\n"]);
        assert_eq!(
            fs::read_to_string(sandbox.path("out/_skipped/map-00000")).unwrap(),
            "5\n42\n79\n"
        );
    }
    for maps in ["-Dmapred.map.tasks=1", "-Dmapred.map.tasks=3"] {
        let error = sandbox.job_error(&["-mapper", PICKY, "-Dskep.map.skip.limit=2", maps]);
        assert_has(&error, &["the 2 that may be skipped"]);
    }
    assert_has(
        &sandbox.job_error(&["-mapper", "false", "-Dskep.map.skip.limit=500"]),
        &["status 1"],
    );
}
