//! Statements that report on the catalog, in the layouts that scripts and tools parse.

mod create_statement;
mod describe;
mod show;
mod table_status;

use skep_catalog::{Table, TableKind};

/// Hive's name for the kind of table.
fn table_type(kind: TableKind) -> &'static str {
    match kind {
        TableKind::Managed => "MANAGED_TABLE",
        TableKind::External => "EXTERNAL_TABLE",
        TableKind::View => "VIRTUAL_VIEW",
        TableKind::MaterializedView => "MATERIALIZED_VIEW",
    }
}

/// The properties as Hive lists them, where being external is one.
fn properties(table: &Table) -> skep_catalog::Properties {
    let mut properties = table.properties.clone();
    properties
        .extend((table.kind == TableKind::External).then(|| ("EXTERNAL".into(), "TRUE".into())));
    properties
}

/// Hive's command line pads these cells to 20 characters.
fn padded<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells
        .iter()
        .map(|cell| format!("{:20}", cell.replace('\n', "\\n").replace('\t', "\\t")))
        .collect()
}
