//! TRUNCATE ... COLUMNS, which rewrites rows with some of their values NULL.

use std::sync::Arc;

use itertools::Itertools;
use skep_catalog::Table;
use skep_hiveql::ast::Truncate;
use skep_tables::write::Insert;
use skep_types::Column;

use super::columns::position;
use crate::execution::Execution;
use crate::partitions::from_partitions;
use crate::{Error, Result, quoting};

impl Execution<'_> {
    pub(crate) async fn truncate_columns(
        &self,
        table: Arc<Table>,
        truncate: &Truncate,
    ) -> Result<()> {
        let positions = truncate.columns.iter().map(|name| position(&table.storage.columns, name));
        let emptied: Vec<_> = positions.collect::<Result<_>>()?;
        let item = |(index, column): (usize, &Column)| {
            let value = if emptied.contains(&index) { "NULL AS " } else { "" };
            format!("{value}{}", quoting::name(&column.name))
        };
        let items = table.columns().iter().enumerate().map(item).join(", ");
        let source = from_partitions(&table, &self.given_values(&table, &truncate.partition)?);
        let query = skep_hiveql::parse_query(&format!("SELECT {items} {source}"))?;
        let rows = self.planner().query(&query).await;
        let rows = self.conform(rows.map_err(|error| Error::semantic(error.message))?, &table)?;
        let mut write = self.begin_write()?;
        let insert =
            Insert { table, static_values: Vec::new(), overwrite: true, if_not_exists: false };
        write.insert(insert, rows).await?;
        self.write(write).await
    }
}
