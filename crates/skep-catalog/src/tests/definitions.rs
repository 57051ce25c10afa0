//! DDL and the trash, on a local disk.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;

use super::*;

fn open(folder: &std::path::Path) -> Catalog {
    Catalog::new(Arc::default(), Location::from_local(folder).unwrap())
}

async fn local() -> (TempDir, Catalog) {
    let folder = TempDir::new().unwrap();
    let catalog = open(&folder.path().join("w"));
    create(&catalog, "t", true).await;
    append(&catalog, "t", "1", "a").await;
    append(&catalog, "t", "2", "b").await;
    (folder, catalog)
}

async fn undrop(
    catalog: &Catalog,
    kind: TrashKind,
    partition: &str,
    rename: Option<&str>,
) -> Result<Committed> {
    let partition = values(partition);
    let snapshot = catalog.snapshot();
    let existing = snapshot.table(&name("t")).await?.filter(|_| kind != TrashKind::Table);
    let item = snapshot.find_in_trash(&name("t"), existing.as_deref(), &partition).await?;
    let id = item.ok_or(Error::NoTable(name("t")))?.id;
    commit(catalog, Change::Undrop { id, partition, rename: rename.map(name) }).await
}

#[tokio::test]
async fn a_dropped_table_comes_back_beside_a_new_one_of_its_name() {
    let (folder, catalog) = local().await;
    commit(&catalog, Change::DropTable { table: current(&catalog, "t").await, purge: false })
        .await
        .unwrap();
    assert!(!folder.path().join("w/t").exists());
    create(&catalog, "t", false).await;
    assert!(matches!(
        undrop(&catalog, TrashKind::Table, "", None).await,
        Err(Error::TableExists(_))
    ));
    undrop(&catalog, TrashKind::Table, "", Some("old")).await.unwrap();
    assert_eq!((rows(&catalog, "t").await, rows(&catalog, "old").await), ("".into(), "a b".into()));
    assert_eq!(raw_rows(&catalog, "old/p=2").await, "b");
}

#[tokio::test]
async fn dropped_partitions_come_back_one_at_a_time() {
    let (_folder, catalog) = local().await;
    let (table, partitions) = (current(&catalog, "t").await, vec![values("1"), values("2")]);
    commit(&catalog, Change::DropPartitions { table, partitions, purge: false }).await.unwrap();
    for (partition, expected) in [("2", "b"), ("1", "a b")] {
        undrop(&catalog, TrashKind::Partitions, partition, None).await.unwrap();
        assert_eq!(rows(&catalog, "t").await, expected);
    }
    assert!(catalog.snapshot().trash().await.unwrap().is_empty());
}

#[tokio::test]
async fn bringing_back_overwritten_data_can_itself_be_undone() {
    let (_folder, catalog) = local().await;
    overwrite(&catalog, "t", "1", "x").await;
    for expected in ["a b", "b x"] {
        undrop(&catalog, TrashKind::Data, "1", None).await.unwrap();
        assert_eq!(rows(&catalog, "t").await, expected);
    }
}

#[tokio::test]
async fn what_is_purged_or_expired_does_not_come_back() {
    let (_folder, catalog) = local().await;
    let table = current(&catalog, "t").await;
    let drop = |partition, purge| Change::DropPartitions {
        table: table.clone(),
        partitions: vec![values(partition)],
        purge,
    };
    commit(&catalog, drop("1", true)).await.unwrap();
    assert_eq!(raw_rows(&catalog, "_skep.d/trash").await, "");
    commit(&catalog.clone().with_trash_retention(Duration::ZERO), drop("2", false)).await.unwrap();
    assert!(catalog.snapshot().trash().await.unwrap().is_empty());
}

#[tokio::test]
async fn an_external_table_keeps_its_files_through_a_rename_and_a_drop() {
    let (_folder, catalog) = local().await;
    let external = Table { kind: TableKind::External, ..definition("e", false) };
    commit(&catalog, Change::CreateTable(external)).await.unwrap();
    append(&catalog, "e", "", "a").await;
    rename(&catalog, "e", "f").await.unwrap();
    assert_eq!(rows(&catalog, "f").await, "a");
    commit(&catalog, Change::DropTable { table: current(&catalog, "f").await, purge: true })
        .await
        .unwrap();
    assert_eq!(raw_rows(&catalog, "e").await, "a");
}

#[tokio::test]
async fn an_exchanged_partition_takes_its_files_along() {
    let (_folder, catalog) = local().await;
    create(&catalog, "u", true).await;
    let (from, to) = (current(&catalog, "t").await, current(&catalog, "u").await);
    commit(&catalog, Change::ExchangePartitions { from, to, partitions: vec![values("2")] })
        .await
        .unwrap();
    assert_eq!(
        (rows(&catalog, "t").await, raw_rows(&catalog, "u/p=2").await),
        ("a".into(), "b".into())
    );
}

#[tokio::test]
async fn a_table_cannot_own_the_warehouse_or_live_among_its_own_files() {
    let (_folder, catalog) = local().await;
    for location in [catalog.warehouse().clone(), catalog.system_folder("catalog")] {
        let table = Table { location: Some(location), ..definition("u", false) };
        assert!(matches!(
            commit(&catalog, Change::CreateTable(table)).await,
            Err(Error::Invalid(_))
        ));
    }
}

#[tokio::test]
async fn a_moved_warehouse_finds_its_own_files() {
    let (folder, _) = local().await;
    std::fs::rename(folder.path().join("w"), folder.path().join("moved")).unwrap();
    assert_eq!(rows(&open(&folder.path().join("moved")), "t").await, "a b");
}

#[tokio::test]
async fn a_temporary_table_hides_another_only_in_its_session() {
    let (_folder, catalog) = local().await;
    let session = catalog.session();
    commit(&session, Change::CreateTable(Table { temporary: true, ..definition("t", false) }))
        .await
        .unwrap();
    append(&session, "t", "", "private").await;
    assert_eq!(
        (rows(&session, "t").await, rows(&catalog, "t").await),
        ("private".into(), "a b".into())
    );
    session.close().await.unwrap();
    assert_eq!(raw_rows(&catalog, "_skep.d/temporary").await, "");
}

#[tokio::test]
async fn a_rehearsal_sees_its_own_commits_and_leaves_no_trace() {
    let (folder, catalog) = local().await;
    let everything = Location::from_local(folder.path()).unwrap();
    let before = catalog.stores().list(&everything).await.unwrap();
    let rehearsal = catalog.rehearsal();
    rename(&rehearsal, "t", "u").await.unwrap();
    assert_eq!(
        rehearsal.snapshot().partitions(&*current(&rehearsal, "u").await).await.unwrap().len(),
        2
    );
    assert_eq!(catalog.stores().list(&everything).await.unwrap(), before);
    assert_eq!(rows(&catalog, "t").await, "a b");
}

#[tokio::test]
async fn discovery_tells_partitions_from_strays() {
    let (_folder, catalog) = local().await;
    for file in ["t/P=3/x", "t/other/x", "t/_hidden/x", "t/loose"] {
        catalog.stores().put(&catalog.warehouse().join(file).unwrap(), "x".into()).await.unwrap();
    }
    let found =
        catalog.snapshot().discover_partitions(&*current(&catalog, "t").await).await.unwrap();
    assert_eq!(found.partitions.iter().map(|it| &it.values[0]).sorted().join(" "), "1 2 3");
    assert_eq!(found.strays.iter().map(Location::name).join(" "), "loose other");
}

#[tokio::test]
async fn buckets_are_vouched_for_until_another_tool_adds_a_file() {
    let (_folder, catalog) = local().await;
    let buckets = Buckets { columns: values("word"), count: 2, sorted_by: Vec::new(), version: 1 };
    let mut table = definition("b", false);
    table.storage.buckets = Some(buckets.clone());
    commit(&catalog, Change::CreateTable(table)).await.unwrap();
    let covered = async || {
        let table = current(&catalog, "b").await;
        let files = catalog.snapshot().table_files(&table).await.unwrap();
        table.bucketed.as_ref().is_some_and(|it| it.covers(&buckets, &files))
    };
    append(&catalog, "b", "", "a b").await;
    append(&catalog, "b", "", "c").await;
    assert!(covered().await);
    catalog
        .stores()
        .put(&catalog.warehouse().join("b/000001_0_copy_1").unwrap(), "x".into())
        .await
        .unwrap();
    assert!(!covered().await);
    append(&catalog, "b", "", "d").await;
    assert!(!covered().await);
    overwrite(&catalog, "b", "", "e").await;
    assert!(covered().await);
}

#[tokio::test]
async fn partitions_stay_sorted_and_findable_through_random_changes() {
    let catalog = Bucket::default().catalog();
    commit(
        &catalog,
        Change::CreateTable(Table { kind: TableKind::External, ..definition("t", true) }),
    )
    .await
    .unwrap();
    let table = current(&catalog, "t").await;
    let (mut random, mut model) = (StdRng::seed_from_u64(7), BTreeSet::new());
    for round in 0..24 {
        let (start, length) = (random.random_range(-900..900), [1, 20, 900][round % 3]);
        let numbers: Vec<i32> =
            (start..start + length).filter(|_| random.random_bool(0.9)).collect();
        let partitions = numbers.iter().map(|number| vec![number.to_string()]);
        let change = if random.random_bool(0.6) {
            model.extend(&numbers);
            let partitions =
                partitions.map(|values| table.new_partition(values).unwrap()).collect();
            Change::AddPartitions { table: table.clone(), partitions, if_not_exists: true }
        } else {
            model.retain(|number: &i32| numbers.binary_search(number).is_err());
            Change::DropPartitions {
                table: table.clone(),
                partitions: partitions.collect(),
                purge: true,
            }
        };
        commit(&catalog, change).await.unwrap();
        let snapshot = catalog.snapshot();
        let stored = snapshot.partitions(&table).await.unwrap();
        assert!(
            stored.iter().map(|it| it.values[0].parse::<i32>().unwrap()).eq(model.iter().copied())
        );
        let found = snapshot.partitions_starting_with(&table, &[start.to_string()]).await.unwrap();
        assert_eq!(found.len(), usize::from(model.contains(&start)));
    }
}
