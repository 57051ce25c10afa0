//! Runs that expire, keys that outlive a run, and a namespace that can always be deleted.

use serde_json::json;

use crate::support::*;

#[test]
fn a_key_succeeds_once_and_a_run_expires_only_if_it_asks() {
    let Some(release) = Release::install(&[]) else { return };
    let sql = "INSERT INTO t VALUES (1)";
    let spec = json!({"sql": sql, "runKey": "load/2026-01-01"});
    assert_eq!(release.failure("too-early", spec.clone()).0, "SemanticError");
    release.sql("CREATE TABLE t (n INT)");
    let twins = ["one", "two"].map(|name| query(name, spec.clone()));
    release.apply(&json!({"apiVersion": "v1", "kind": "List", "items": twins}));
    let mut reasons = ["one", "two"]
        .map(|name| condition(&release.succeeded(name), "Complete")["reason"].to_string());
    reasons.sort();
    assert_eq!(reasons, [r#""AlreadySucceeded""#, r#""Succeeded""#]);

    release.kubectl(&["delete", "hivequery", "one", "two"]);
    release.apply(&query("again", spec));
    assert_contains(release.succeeded("again")["message"].as_str().unwrap(), "Nothing to do");
    release.apply(&query("brief", json!({"sql": sql, "ttlSecondsAfterFinished": 1})));
    let names =
        || release.kubectl(&["get", "hivequeries", "-o", "jsonpath={.items[*].metadata.name}"]);
    eventually("the expiry", || (names() == "again too-early").then_some(()));
    assert_eq!(release.sql("SELECT count(*) FROM t"), "2\n");
}

#[test]
fn runs_can_be_deleted_with_no_operator_and_the_next_removes_their_files() {
    let Some(release) = Release::install(&[]) else { return };
    let run = |name| {
        release.apply(&query(name, json!({"sql": "SELECT 1"})));
        release.succeeded(name)
    };
    run("gone");
    succeed(&mut release.helm(&["uninstall", "skep", "--wait"]));
    eventually("the operator's end", || release.list(&["pods"]).is_empty().then_some(()));
    release.kubectl(&["delete", "hivequery", "gone", "--timeout=30s"]);
    assert!(!release.objects("/runs/").is_empty());
    release.upgrade(&[]);
    release.await_no_runs();

    run("kept");
    release.kubectl(&["delete", "namespace", &release.namespace, "--timeout=120s"]);
}
