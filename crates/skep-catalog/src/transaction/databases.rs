use super::Transaction;
use crate::model::check_name;
use crate::pages::text_key;
use crate::partitions::TableManifest;
use crate::{DEFAULT_DATABASE, Database, Error, Result};

impl Transaction<'_> {
    pub(super) async fn database(&self, name: &str) -> Result<Database> {
        let database = self.state.database(&self.manifests, name).await?;
        database.ok_or_else(|| Error::NoDatabase(name.into()))
    }

    pub(super) async fn create_database(&mut self, database: &Database) -> Result<()> {
        check_name("database", &database.name)?;
        if self.state.database(&self.manifests, &database.name).await?.is_some() {
            return Err(Error::DatabaseExists(database.name.clone()));
        }
        self.created.push(database.location.clone());
        self.save_database(database).await
    }

    pub(super) async fn alter_database(&mut self, database: &Database) -> Result<()> {
        self.database(&database.name).await?;
        self.save_database(database).await
    }

    async fn save_database(&mut self, database: &Database) -> Result<()> {
        self.check_location(&database.location)?;
        database.managed_location.iter().try_for_each(|location| self.check_location(location))?;
        self.state.databases.edit(&self.manifests, &(), Vec::new(), vec![database.clone()]).await
    }

    pub(super) async fn drop_database(&mut self, name: &str, cascade: bool) -> Result<()> {
        let database = self.database(&name.to_lowercase()).await?;
        let name = database.name.as_str();
        if name == DEFAULT_DATABASE {
            return Err(Error::Invalid("the default database cannot be dropped".into()));
        }
        for entry in self.state.tables_in(&self.manifests, name).await? {
            if !cascade {
                return Err(Error::Invalid(format!(
                    "Database {name} is not empty: it holds {}. Add CASCADE to drop its tables too",
                    entry.name.table
                )));
            }
            let manifest = self.manifests.get::<TableManifest>(&entry.manifest).await?;
            self.drop_table(&manifest.table, false).await?;
        }
        if database.location == Database::new(name, &self.ledger.trash.warehouse).location {
            self.emptied.push((database.location.clone(), database.location.clone()));
        }
        self.state.databases.edit(&self.manifests, &(), vec![text_key(&[name])], Vec::new()).await
    }
}
