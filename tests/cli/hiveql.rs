//! HiveQL as data files. Each folder of `tests/hiveql` holds `script.hql`, the files it reads and
//! its stdout in `expected.tsv`. A script that must fail has `must_fail`, with part of its message.
//! `SKEP_CASE=text` runs only the folders whose name contains that text.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Sandbox, repository};

#[test]
fn scripts_give_their_rows_in_process() {
    run_all(&[]);
}

#[test]
fn scripts_give_their_rows_on_executors() {
    run_all(&["--executors", "2"]);
}

#[test]
fn join_keys_change_no_row_when_they_cross_stages() {
    let case = repository().join("tests/hiveql/engine_key_filters");
    let spread = ["--executors", "2", "--hiveconf", "mapreduce.job.reduces=2", "--hiveconf"];
    for joins in ["hive.auto.convert.join=true", "hive.auto.convert.join=false"] {
        run(&case, &[&spread[..], &[joins]].concat()).unwrap();
    }
}

#[test]
fn the_first_rows_of_groups_are_the_same_when_they_cross_stages() {
    let case = repository().join("tests/hiveql/engine_first_rows");
    run(&case, &["--executors", "2", "--hiveconf", "mapreduce.job.reduces=3"]).unwrap();
}

fn run_all(flags: &[&str]) {
    let only = std::env::var("SKEP_CASE").unwrap_or_default();
    let cases: Vec<PathBuf> = fs::read_dir(repository().join("tests/hiveql"))
        .unwrap()
        .map(|entry| entry.unwrap())
        .filter(|entry| entry.file_name().to_string_lossy().contains(&only))
        .map(|entry| entry.path())
        .collect();
    assert!(!cases.is_empty(), "no case matches {only:?}");
    let failures: Vec<String> = cases
        .iter()
        .filter_map(|case| Some(format!("{}: {}", case.display(), run(case, flags).err()?)))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

fn run(case: &Path, flags: &[&str]) -> Result<(), String> {
    let sandbox = Sandbox::new();
    let folder = sandbox.copy(case, "case");
    fs::create_dir(sandbox.path("tmp")).unwrap();
    let output = sandbox
        .skep()
        .current_dir(&folder)
        .args(["sql", "-S", "-f", "script.hql"])
        .args(flags)
        .arg(format!("--hivevar=case_dir={}", folder.display()))
        .arg(format!("--hivevar=tmp_dir={}", sandbox.path("tmp").display()))
        .output()
        .unwrap();

    let stderr = String::from_utf8_lossy(&output.stderr);
    let ended_right = match fs::read_to_string(case.join("must_fail")) {
        Ok(message) => !output.status.success() && stderr.contains(message.trim()),
        Err(_) => output.status.success(),
    };
    if !ended_right {
        return Err(format!("{}\n{stderr}", output.status));
    }
    first_difference(&fs::read(case.join("expected.tsv")).unwrap(), &output.stdout)
}

fn first_difference(expected: &[u8], actual: &[u8]) -> Result<(), String> {
    if expected == actual {
        return Ok(());
    }
    let same = expected.iter().zip(actual).take_while(|(left, right)| left == right).count();
    let line = expected[..same].iter().filter(|byte| **byte == b'\n').count();
    let show = |text: &[u8]| String::from_utf8_lossy(text).lines().nth(line).map(str::to_owned);
    Err(format!("line {}: expected {:?}, got {:?}", line + 1, show(expected), show(actual)))
}
