//! CREATE, ALTER and DROP DATABASE.

use skep_catalog::{Change, Database, Owner};
use skep_hiveql::ast::{self, AlterDatabase, CreateDatabase, Ident};

use crate::Result;
use crate::execution::Execution;

impl Execution<'_> {
    pub(crate) async fn create_database(&self, create: &CreateDatabase) -> Result<()> {
        let name = &create.name.name;
        if create.if_not_exists && self.snapshot.database(name).await?.is_some() {
            return Ok(());
        }
        let mut database = Database::new(name, self.session.catalog.warehouse());
        if let Some(location) = &create.location {
            database.location = self.locate(location)?;
        }
        database.managed_location =
            create.managed_location.as_ref().map(|location| self.locate(location)).transpose()?;
        database.comment = create.comment.clone();
        database.owner = Some(Owner::User(self.session.user.clone()));
        database.properties.extend(create.properties.iter().cloned());
        self.commit(vec![Change::CreateDatabase(database)]).await
    }

    pub(crate) async fn alter_database(&self, name: &Ident, action: &AlterDatabase) -> Result<()> {
        let mut database = self.database(&name.name).await.map_err(|error| error.at(name.span))?;
        match action {
            AlterDatabase::SetProperties(added) => {
                database.properties.extend(added.iter().cloned())
            }
            AlterDatabase::SetOwner(new) => database.owner = Some(owner(new)),
            AlterDatabase::SetLocation(location) => database.location = self.locate(location)?,
            AlterDatabase::SetManagedLocation(location) => {
                database.managed_location = Some(self.locate(location)?);
            }
        }
        self.commit(vec![Change::AlterDatabase(database)]).await
    }

    pub(crate) async fn drop_database(
        &self,
        name: &Ident,
        if_exists: bool,
        cascade: bool,
    ) -> Result<()> {
        let tolerated = if_exists || self.session.ignores_missing();
        if tolerated && self.snapshot.database(&name.name).await?.is_none() {
            return Ok(());
        }
        let name = self.database(&name.name).await.map_err(|error| error.at(name.span))?.name;
        self.commit(vec![Change::DropDatabase { name, cascade }]).await
    }
}

pub(super) fn owner(owner: &ast::Owner) -> Owner {
    let name = owner.name.clone();
    match owner.kind {
        "ROLE" => Owner::Role(name),
        "GROUP" => Owner::Group(name),
        _ => Owner::User(name),
    }
}
