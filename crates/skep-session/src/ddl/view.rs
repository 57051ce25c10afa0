//! Views, which keep a query, and materialized views, which keep its rows too.

use std::sync::Arc;

use skep_catalog::{Change, Field, Storage, Table, TableKind, View};
use skep_hiveql::ast::{CreateMaterializedView, CreateView, Ident, Query, WithText};
use skep_planner::{Planner, QueryPlan};

use super::columns::partition_by;
use crate::execution::Execution;
use crate::{Error, Result};

impl Execution<'_> {
    pub(crate) async fn create_view(&self, create: &CreateView) -> Result<()> {
        let replaced = self.find_table(&create.name).await?.filter(|_| create.or_replace);
        if replaced.is_none() && !self.is_free(&create.name, false, create.if_not_exists).await? {
            return Ok(());
        }
        let mut view = self.new_table(&create.name, TableKind::View, Storage::default());
        self.define(&mut view, &create.query).await?;
        rename_columns(&mut view.storage.columns, &create.columns)?;
        let count = view.storage.columns.len().saturating_sub(create.partitioned_on.len());
        let last = view.storage.columns[count..].iter().map(|column| &column.name);
        if !last.eq(create.partitioned_on.iter().map(|name| &name.name)) {
            let message = "The last columns of the view must be those of its PARTITIONED ON clause";
            return Err(Error::coded(10093, message).at(create.name.span));
        }
        partition_by(&mut view, &create.partitioned_on)?;
        view.properties.extend(create.comment.clone().map(|comment| ("comment".into(), comment)));
        view.properties.extend(create.properties.iter().cloned());
        self.settle(&mut view).await?;
        let change = match replaced {
            None => Change::CreateTable(view),
            Some(before) if before.kind == TableKind::View => Change::AlterTable {
                after: Table { id: before.id, ..view },
                before,
                cascade: false,
            },
            Some(table) => {
                let message = format!("Existing table {} is not a view", table.name);
                return Err(Error::coded(10218, message).at(create.name.span));
            }
        };
        self.commit(vec![change]).await
    }

    /// Gives a view its query, and the query's columns.
    pub(super) async fn define(
        &self,
        view: &mut Table,
        query: &WithText<Query>,
    ) -> Result<QueryPlan> {
        let planned = self.planner().view(&query.node).await?;
        let mut sources = Vec::new();
        for source in self.sources() {
            let name = &source.table().name;
            if source.table().temporary {
                return Err(Error::semantic(format!(
                    "A view cannot read the temporary table {name}"
                )));
            }
            if *name == view.name {
                return Err(Error::semantic(format!("Recursive view {name} detected")));
            }
            sources.push(name.clone());
        }
        let database = self.session.database.clone();
        view.view = Some(View { text: query.text.clone(), database, sources, rewrite: false });
        view.storage.columns = planned.columns.iter().cloned().map(Field::from).collect();
        view.partition_columns.clear();
        Ok(planned)
    }

    /// Queries are never rewritten to read the view, and DISTRIBUTED ON and SORTED ON only say how
    /// Hive would lay out its rows; neither changes a result.
    pub(crate) async fn materialize(&self, create: &CreateMaterializedView) -> Result<()> {
        if !self.is_free(&create.name, false, create.if_not_exists).await? {
            return Ok(());
        }
        let storage = self.storage(&create.storage, "orc")?;
        let mut table = self.new_table(&create.name, TableKind::MaterializedView, storage);
        let rows = self.define(&mut table, &create.query).await?;
        partition_by(&mut table, &create.partitioned_on)?;
        table.view.iter_mut().for_each(|view| view.rewrite = create.rewrite);
        table.location =
            create.location.as_ref().map(|location| self.locate(location)).transpose()?;
        table.properties.extend(create.comment.clone().map(|comment| ("comment".into(), comment)));
        table.properties.extend(create.properties.iter().cloned());
        self.settle(&mut table).await?;
        self.create(table, Some(rows)).await
    }

    pub(super) async fn rebuild(&self, table: Arc<Table>) -> Result<()> {
        let Some(view) = table.view.as_ref().filter(|_| table.kind == TableKind::MaterializedView)
        else {
            return Err(Error::semantic(format!("{} is not a materialized view", table.name)));
        };
        let query = skep_hiveql::parse_query(&view.text)?;
        let rows = Planner { database: &view.database, ..self.planner() }.query(&query).await;
        // The error's span is in the stored text, not in the script.
        let rows =
            rows.map_err(|error| Error::semantic(format!("In {}: {}", table.name, error.message)))?;
        let rows = self.conform(rows, &table)?;
        let mut write = self.begin_write()?;
        write.replace_all(table, rows).await?;
        self.write(write).await
    }
}

fn rename_columns(columns: &mut [Field], listed: &[(Ident, Option<String>)]) -> Result<()> {
    if let Some((first, _)) = listed.first().filter(|_| listed.len() != columns.len()) {
        let message =
            format!("The view lists {} columns, but its query has {}", listed.len(), columns.len());
        return Err(Error::coded(10091, message).at(first.span));
    }
    for (column, (name, comment)) in columns.iter_mut().zip(listed) {
        column.name.clone_from(&name.name);
        column.comment.clone_from(comment);
    }
    Ok(())
}
