//! A CompactionPolicy at work beside a reader.

use serde_json::{Value, json};

use crate::support::*;

fn policy(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "skep.dev/v1alpha1", "kind": "CompactionPolicy",
        "metadata": {"name": name}, "spec": spec})
}

fn status_when(release: &Release, name: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    eventually(&format!("the status of {name}"), || {
        Some(release.get(&["compactionpolicy", name])["status"].clone()).filter(&wanted)
    })
}

fn busy(status: &Value) -> bool {
    stages(status).any(|stage| stage["running"].as_i64() > Some(0))
}

fn pod_with(release: &Release, cpu: &str) -> String {
    let has_limit = |pod: &Value| pod["spec"]["containers"][0]["resources"]["limits"]["cpu"] == cpu;
    let pod = release.list(&["pods", EXECUTORS]).into_iter().find(has_limit).unwrap();
    pod["metadata"]["name"].as_str().unwrap().to_owned()
}

#[test]
fn fifty_deltas_are_compacted_under_a_slow_reader_though_the_pod_is_killed() {
    let Some(release) = Release::install(&[]) else { return };
    let numbers = "(SELECT posexplode(split(space(3999), ' '))) x";
    let insert = |k| format!("INSERT INTO t SELECT {k}, pos FROM {numbers};");
    let inserts: String = (0..49).map(insert).collect();
    release.sql(&format!(
        "CREATE TRANSACTIONAL TABLE t (k INT, n INT); {inserts} DELETE FROM t WHERE k = 7"
    ));
    assert_eq!(release.objects("delta_").len(), 50);
    let totals = "SELECT count(*), sum(k), sum(n) FROM t";
    let before = release.sql(totals);

    // The script takes no rows until it is told to, which holds the scan up after its first files.
    let held = r#"SELECT count(*), sum(k), sum(n) FROM (SELECT TRANSFORM (k, n)
        USING 'sh -c "until test -e /dev/shm/go; do sleep 1; done; cat"' AS (k INT, n INT) FROM t) x"#;
    release.apply(&query(
        "reader",
        json!({"sql": held, "executors": {"memory": "384Mi", "cpu": "500m", "max": 1}}),
    ));
    release.status_when("reader", busy);

    let executors = json!({"memory": "512Mi", "cpu": "100m", "max": 1});
    let spec = json!({"tables": {"names": ["t"]}, "intervalSeconds": 2, "executors": executors});
    release.apply(&policy("tidy", spec));
    let started = status_when(&release, "tidy", |status| status["running"][0]["run"].is_string());
    assert_eq!(started["running"][0]["target"], "default.t");
    let run = started["running"][0]["run"].as_str().unwrap();
    release.status_when(run, busy);
    release.kubectl(&["delete", "pod", &pod_with(&release, "100m"), "--force", "--grace-period=0"]);
    release.await_event(run, "ExecutorLost");

    let done = status_when(&release, "tidy", |status| status["succeeded"] == 1);
    assert_eq!((&done["failed"], &done["recent"][0]["kind"]), (&json!(0), &json!("major")));
    release.await_event("tidy", "Compacted");
    assert_eq!(release.objects("delta_"), Vec::<String>::new());
    assert_eq!(release.objects("/t/base_0000050_v").len(), 1);
    assert_eq!(release.get(&["hivequery", "reader"])["status"]["phase"], "Running");
    release.kubectl(&["exec", &pod_with(&release, "500m"), "--", "touch", "/dev/shm/go"]);
    release.succeeded("reader");
    assert_eq!(release.results("reader"), before);
    assert_eq!(release.sql(totals), before);

    release.apply(&policy("idle", json!({"tables": {"names": ["sales.*"]}})));
    let idle = status_when(&release, "idle", Value::is_object);
    assert_eq!(condition(&idle, "Ready")["reason"], "NoTables");
    release.await_event("idle", "NoTables");
}
