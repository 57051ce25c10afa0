//! `spec.runKey`: the warehouse remembers the keys that have succeeded, whatever becomes of the
//! cluster.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skep_catalog::{Location, Stores, system_folder};
use skep_session::SessionOptions;

use crate::protocol::sha256;
use crate::{Error, Result};

const VERSION: u32 = 1;

pub struct RunKey {
    key: String,
    stores: Arc<Stores>,
    location: Location,
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    version: u32,
    key: String,
    run: String,
    time: DateTime<Utc>,
}

impl RunKey {
    pub fn new(key: &str, session: &SessionOptions) -> Self {
        let folder = system_folder(&session.warehouse, "run-keys");
        let location = folder.child(&format!("{}.json", sha256(key)));
        Self { key: key.into(), stores: session.stores.clone(), location }
    }

    /// What to tell the user if the key has succeeded already.
    pub async fn spent(&self) -> Result<Option<String>> {
        let Some(json) = self.stores.get(&self.location).await? else { return Ok(None) };
        let Receipt { key, run, time, .. } = serde_json::from_slice(&json)
            .map_err(|error| Error::Invalid(format!("cannot read {}: {error}", self.location)))?;
        Ok(Some(format!(
            "Nothing to do: {run} succeeded with the runKey {key} at {}",
            time.format("%FT%TZ")
        )))
    }

    pub async fn spend(&self, run: &str) -> Result<()> {
        let receipt =
            Receipt { version: VERSION, key: self.key.clone(), run: run.into(), time: Utc::now() };
        let stored = self.stores.put(&self.location, serde_json::to_vec(&receipt)?.into()).await;
        stored.map_err(|error| Error::Stopped {
            reason: skep_api::Reason::StorageError,
            message: format!("every statement finished, but the runKey was not stored: {error}"),
        })
    }
}
