use std::sync::Arc;

use arrow::array::{Int32Array, RecordBatch};
use datafusion::physical_plan::collect;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::{SessionConfig, SessionContext};
use itertools::Itertools;
use object_store::memory::InMemory;
use skep_catalog::{Catalog, Field, Location, Storage, Stores, Table, TableKind, TableName};
use skep_formats::Classes;
use skep_types::{HiveType, Zone, schema};

use super::*;

fn catalog() -> Catalog {
    let stores = Stores::default().with_bucket("b", Arc::new(InMemory::new()));
    Catalog::new(Arc::new(stores), Location::parse("s3://b").unwrap())
}

fn context(catalog: &Catalog) -> SessionContext {
    let config = SessionConfig::new().with_target_partitions(1);
    SessionContext::new_with_config(config.with_extension(catalog.stores().clone()))
}

/// Creates the table `t` from the numbers below `1000 * batches`.
fn create(catalog: &Catalog, batches: i32, target_bytes: &str) -> Write {
    let storage = Storage {
        columns: vec![Field::new("n", HiveType::Int)],
        serde: Classes::TEXT.serde.into(),
        input_format: Classes::TEXT.input_format.into(),
        output_format: Classes::TEXT.output_format.into(),
        ..Storage::default()
    };
    let table = Table::new(TableName::new("default", "t"), TableKind::Managed, storage);
    let batch = |number: i32| {
        let numbers = Int32Array::from_iter_values(number * 1000..(number + 1) * 1000);
        RecordBatch::try_new(schema(&table.columns()), vec![Arc::new(numbers)]).unwrap()
    };
    let rows = context(catalog).read_batches((0..batches).map(batch)).unwrap();
    let settings = [("hive.merge.size.per.task".into(), target_bytes.into())].into();
    let options = WriteOptions::from_settings(settings, Zone::UTC).unwrap();
    let mut write = Write::begin(&catalog.snapshot(), options);
    write.create_table(table, rows.into_unoptimized_plan()).unwrap();
    write
}

async fn attempt(catalog: &Catalog, write: &Write) -> Vec<RecordBatch> {
    let (context, plan) = (context(catalog), write.plan().unwrap().unwrap());
    let planner = DefaultPhysicalPlanner::with_extension_planners(extension_planners());
    let plan = planner.create_physical_plan(&plan, &context.state()).await.unwrap();
    collect(plan, context.task_ctx()).await.unwrap()
}

async fn files(catalog: &Catalog, folder: &str) -> Vec<skep_catalog::DataFile> {
    catalog.stores().list(&catalog.warehouse().join(folder).unwrap()).await.unwrap()
}

#[tokio::test]
async fn only_the_attempt_that_is_reported_counts() {
    let catalog = catalog();
    let write = create(&catalog, 1, "1000000");
    let (winner, _loser) = tokio::join!(attempt(&catalog, &write), attempt(&catalog, &write));
    assert_eq!(files(&catalog, "_skep.d/staging").await.len(), 2);
    assert_eq!(write.commit(&winner).await.unwrap().rows, 1000);
    assert_eq!(
        files(&catalog, "t").await.iter().map(|file| file.location.name()).join(" "),
        "000000_0"
    );
    assert!(files(&catalog, "_skep.d/staging").await.is_empty());
}

#[tokio::test]
async fn an_aborted_write_leaves_nothing() {
    let catalog = catalog();
    let write = create(&catalog, 1, "1000000");
    attempt(&catalog, &write).await;
    write.abort().await;
    assert!(files(&catalog, "").await.is_empty());
}

#[tokio::test]
async fn files_are_cut_near_the_target_size_and_keep_the_order_of_rows() {
    let catalog = catalog();
    let write = create(&catalog, 100, "100000");
    let output = attempt(&catalog, &write).await;
    write.commit(&output).await.unwrap();
    let files = files(&catalog, "t").await;
    assert!(
        files.len() > 5
            && files[..files.len() - 1].iter().all(|file| (90_000..110_000).contains(&file.size))
    );
    let mut text = Vec::new();
    for file in files {
        text.extend(catalog.stores().get(&file.location).await.unwrap().unwrap());
    }
    assert!(text == (0..100_000).map(|number| format!("{number}\n")).join("").into_bytes());
}
