//! Brings a table of the catalog in line with its `Table` resource.
//!
//! The spec is written as a CREATE TABLE and tried on a catalog in memory, so it means what that
//! statement means. What comes out is compared with the real table.

mod controller;
mod definition;
mod edits;
mod retention;
mod upkeep;

use std::sync::Arc;

use kube::ResourceExt;
use skep_api::{Reason, TableSpec};
use skep_catalog::{Catalog, Change, DEFAULT_DATABASE, Table, TableName};
use skep_session::{ErrorKind, Rehearsal, Session, quoting};

pub(crate) use controller::control;
pub use upkeep::Size;

use crate::{Error, Result};
use retention::Expiry;

/// What one pass over a table did and found.
#[derive(Default)]
pub struct Pass {
    /// What was changed.
    pub done: Vec<(Reason, String)>,
    /// The differences that remain. While there are any, nothing is changed.
    pub drift: Vec<String>,
    pub warnings: Vec<String>,
    /// Absent if the table has been dropped.
    pub found: Option<(Arc<Table>, Size)>,
}

pub fn name(resource: &skep_api::Table) -> TableName {
    let spec = &resource.spec;
    let table = spec.name.clone().unwrap_or_else(|| resource.name_any().replace(['-', '.'], "_"));
    TableName::new(spec.database.as_deref().unwrap_or(DEFAULT_DATABASE), &table)
}

/// Creates or alters the table, then adds and drops partitions, and measures it.
pub async fn apply(session: &mut Session, resource: &skep_api::Table) -> Result<Pass> {
    let (name, spec) = (name(resource), &resource.spec);
    let create = definition::create_statements(&name, spec)?;
    let expiry = spec.retention.as_ref().map(|rule| Expiry::new(rule, &spec.partitioned_by));
    let expiry = expiry.transpose()?;
    run(session, "SET hive.variable.substitute=false").await?;

    let mut pass = Pass::default();
    let snapshot = session.catalog().snapshot();
    match snapshot.table(&name).await? {
        Some(actual) => alter(session, actual, &create, spec, &mut pass).await?,
        None => {
            // A new table in its place would stand in the way of UNDROP.
            if was_applied(resource) && snapshot.find_in_trash(&name, None, &[]).await?.is_some() {
                pass.drift.push(format!(
                    "{name} has been dropped; UNDROP TABLE brings it back, and an edit of the \
                     spec creates it afresh"
                ));
                return Ok(pass);
            }
            session.catalog_after(&create).await.map_err(blame_spec)?;
            run(session, &create).await.map_err(blame_spec)?;
            pass.done.push((Reason::Created, format!("created {name}")));
        }
    }
    let table = find(session.catalog(), &name).await?;
    if pass.drift.is_empty() && table.is_partitioned() {
        let discover = spec.discover_partitions;
        upkeep::partitions(session.catalog(), &table, discover, expiry.as_ref(), &mut pass).await?;
    }
    let size = upkeep::measure(&session.catalog().snapshot(), &table).await?;
    pass.found = Some((table, size));
    Ok(pass)
}

/// Whether this very spec has matched a table before.
fn was_applied(resource: &skep_api::Table) -> bool {
    resource.status.as_ref().is_some_and(|status| {
        status.table_id.is_some() && status.observed_generation == resource.metadata.generation
    })
}

async fn alter(
    session: &mut Session,
    actual: Arc<Table>,
    create: &str,
    spec: &TableSpec,
    pass: &mut Pass,
) -> Result<()> {
    if actual.view.is_some() {
        return Err(Error::Invalid(format!("{} is a view", actual.name)));
    }
    let quoted = quoting::table(&actual.name);
    let afresh = format!("DROP TABLE {quoted} PURGE; {create}");
    let trial = session.catalog_after(&afresh).await.map_err(blame_spec)?;
    let edits = edits::compare(&actual, &*find(&trial, &actual.name).await?, spec);
    if !edits.refused.is_empty() {
        let waiting = edits.safe.into_iter().map(|edit| format!("waiting to {edit}"));
        pass.drift = edits.refused.into_iter().chain(waiting).collect();
        return Ok(());
    }
    if edits.after != *actual {
        let cascade = edits.after.storage.columns != actual.storage.columns;
        let change = Change::AlterTable { before: actual, after: edits.after, cascade };
        session.catalog().snapshot().commit(vec![change]).await?;
    }
    if edits.makes_transactional {
        let convert = format!("ALTER TABLE {quoted} SET TBLPROPERTIES ('transactional'='true')");
        run(session, &convert).await.map_err(blame_spec)?;
    }
    if !edits.safe.is_empty() {
        pass.done.push((Reason::Altered, format!("applied: {}", edits.safe.join("; "))));
    }
    Ok(())
}

async fn find(catalog: &Catalog, name: &TableName) -> Result<Arc<Table>> {
    let table = catalog.snapshot().table(name).await?;
    Ok(table.ok_or_else(|| skep_catalog::Error::NoTable(name.clone()))?)
}

async fn run(session: &mut Session, script: &str) -> skep_session::Result<()> {
    session.run(script, &mut Rehearsal::default()).await
}

/// The user wrote no statement, so a place in one would not help.
fn blame_spec(error: skep_session::Error) -> Error {
    match error.kind() {
        ErrorKind::Syntax | ErrorKind::Semantic => Error::Invalid(error.message().into()),
        _ => error.into(),
    }
}
