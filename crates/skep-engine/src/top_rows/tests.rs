//! Rankings and the rows dropped before them, against plain DataFusion.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int32Array, RecordBatch, StringViewArray};
use datafusion::datasource::MemTable;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::collect;
use datafusion::prelude::{SessionConfig, SessionContext};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::drop_outranked;
use crate::exchange::frame::compact_batch;
use crate::memory::Budget;
use crate::operators::{ContendersExec, Plan, bound_memory, find};
use crate::testing::sorted_rows;
use crate::wire::{decode_plan, encode_plan};

/// A group, a number, a double and a text.
type Row = (Option<i32>, Option<i32>, f64, String);

fn session(rows: &[Row], batch_size: usize) -> SessionContext {
    let columns: [(_, ArrayRef, _); 4] = [
        ("g", Arc::new(Int32Array::from_iter(rows.iter().map(|row| row.0))), true),
        ("n", Arc::new(Int32Array::from_iter(rows.iter().map(|row| row.1))), true),
        ("d", Arc::new(Float64Array::from_iter_values(rows.iter().map(|row| row.2))), true),
        ("s", Arc::new(StringViewArray::from_iter_values(rows.iter().map(|row| &row.3))), true),
    ];
    let all = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    let mut halves = vec![Vec::new(); 2];
    for start in (0..rows.len()).step_by(batch_size) {
        let batch = all.slice(start, batch_size.min(rows.len() - start));
        halves[2 * start / rows.len()].push(compact_batch(&batch).unwrap());
    }
    let table = MemTable::try_new(all.schema(), halves).unwrap();
    let config = SessionConfig::new().with_target_partitions(2).with_batch_size(batch_size);
    let session = SessionContext::new_with_config(config);
    session.register_table("t", Arc::new(table)).unwrap();
    session
}

async fn plan(session: &SessionContext, sql: &str) -> Plan {
    session.sql(sql).await.unwrap().create_physical_plan().await.unwrap()
}

/// Returns how many rows reached the sort, once the query has given DataFusion's rows.
async fn check(session: &SessionContext, sql: &str, context: Arc<TaskContext>) -> Option<usize> {
    let expected = collect(plan(session, sql).await, session.task_ctx()).await.unwrap();
    let pruned = drop_outranked(plan(session, sql).await, true).unwrap();
    let sent = decode_plan(&encode_plan(&pruned).unwrap(), &session.task_ctx()).unwrap();
    let sent = bound_memory(sent, 1 << 20, |_| false).unwrap();
    let actual = collect(Arc::clone(&sent), context).await.unwrap();
    assert_eq!(sorted_rows(&actual), sorted_rows(&expected), "{sql}");
    let contenders = *find::<ContendersExec>(&sent).first()?;
    datafusion::physical_plan::ExecutionPlan::metrics(contenders)?.output_rows()
}

fn row() -> impl Strategy<Value = Row> {
    let small = || proptest::option::weighted(0.9, -2..3);
    let doubles = select(vec![f64::NAN, f64::NEG_INFINITY, -1.5, -0.0, 0.0, 2.0]);
    // The longer ones differ only after the part that a contest compares.
    let texts = (select(vec![0, 7, 30, 44, 45, 46, 80]), "[ab\\x00]{0,2}");
    (small(), small(), doubles, texts.prop_map(|(length, end)| "x".repeat(length) + &end))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_first_rows_of_each_group_are_those_of_a_full_sort(
        rows in proptest::collection::vec(row(), 0..80),
        function in select(vec!["row_number", "rank", "dense_rank"]),
        groups in select(vec!["g", "g, s", "d", "n % 2", "1"]),
        order in select(vec!["n", "s", "s DESC", "d DESC, n NULLS FIRST", "s, n DESC", "n, d, s"]),
        test in select(vec!["r = 1", "r = 2", "r <= 3", "4 > r", "r < 1", "r > 2", "r = 1 OR r = 4"]),
        batch_size in 1..20_usize,
    ) {
        // Rows that tie are alike in what is selected.
        let keys = order.split(", ").filter_map(|key| key.split(' ').next());
        let keys = keys.map(|key| format!("{key} AS by_{key}")).collect::<Vec<_>>().join(", ");
        let window = format!("OVER (PARTITION BY {groups} ORDER BY {order})");
        let sql = format!(
            "SELECT * FROM (SELECT concat({groups}) AS k, {keys}, {function}() {window} AS r, \
             rank() {window} + 1 AS other FROM t) WHERE {test}"
        );
        let session = session(&rows, batch_size);
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(check(&session, &sql, session.task_ctx()));
    }
}

/// In ten groups, each row later than the one before.
fn rising(count: i32) -> SessionContext {
    let row = |n| (Some(n % 10), Some(n), 0.0, format!("a text that is not inlined: {n}"));
    session(&(0..count).map(row).collect::<Vec<_>>(), 1000)
}

fn first_rows(columns: &str, window: &str, test: &str) -> String {
    format!("SELECT * FROM (SELECT {columns}, row_number() OVER ({window}) r FROM t) WHERE {test}")
}

#[tokio::test]
async fn only_the_first_rows_are_sorted_in_whatever_order_they_come() {
    let session = rising(5000);
    for (columns, window, sorted) in [
        ("s", "PARTITION BY g ORDER BY n", 20),
        ("s", "PARTITION BY g ORDER BY n DESC", 20),
        ("g", "PARTITION BY g", 20),
        // Of each half of the table.
        ("s", "ORDER BY n DESC", 4),
    ] {
        let sql = first_rows(columns, window, "r <= 2");
        assert_eq!(check(&session, &sql, session.task_ctx()).await, Some(sorted), "{sql}");
    }
}

#[tokio::test]
async fn no_row_is_dropped_that_another_function_reads() {
    let (session, window) = (rising(100), "PARTITION BY g ORDER BY n");
    for other in [format!("lead(n) OVER ({window})"), "sum(n) OVER (PARTITION BY g)".to_owned()] {
        check(&session, &first_rows(&format!("{other} o"), window, "r = 1"), session.task_ctx())
            .await;
    }
}

#[tokio::test]
async fn short_of_memory_more_rows_are_sorted_and_the_result_is_the_same() {
    let session = rising(40_000);
    for (groups, expected) in [
        ("n", 40_000..=40_000),
        ("n % 9000", 9001..=40_000),
        ("n / 4", 10_000..=11_000),
        ("g", 10..=10),
    ] {
        let config = Budget(4 << 20).fit(session.copied_config()).with_batch_size(1000);
        let (context, _) = Budget(4 << 20).context(config).unwrap();
        let sql = first_rows("n", &format!("PARTITION BY {groups} ORDER BY n DESC"), "r = 1");
        let sorted = check(&session, &sql, context).await.unwrap();
        assert!(expected.contains(&sorted), "{sorted} of {sql}");
    }
}
