//! Small files of JSON in the bucket, each with the version of its form.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use skep_catalog::{DataFile, Location, Stores};

use crate::{Error, Result};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    content: T,
}

pub async fn read<T: DeserializeOwned>(stores: &Stores, file: &Location) -> Result<Option<T>> {
    let Some(json) = stores.get(file).await? else { return Ok(None) };
    let unreadable = |cause: String| Error::Invalid(format!("cannot read {file}: {cause}"));
    let stored: Stored<serde_json::Value> =
        serde_json::from_slice(&json).map_err(|error| unreadable(error.to_string()))?;
    if stored.version != VERSION {
        return Err(unreadable(format!("it has version {}", stored.version)));
    }
    serde_json::from_value(stored.content).map_err(|error| unreadable(error.to_string()))
}

fn encode(content: impl Serialize) -> Result<Bytes> {
    Ok(serde_json::to_vec(&Stored { version: VERSION, content })?.into())
}

pub async fn write(stores: &Stores, file: &Location, content: impl Serialize) -> Result<()> {
    Ok(stores.put(file, encode(content)?).await?)
}

fn revision_file(folder: &Location, revision: u64) -> Location {
    folder.child(&format!("{revision}.json"))
}

/// The revision in `folder` that has the highest number.
pub async fn read_latest<T: DeserializeOwned>(
    stores: &Stores,
    folder: &Location,
) -> Result<Option<(u64, T)>> {
    let mut emptied = None;
    loop {
        let files = stores.list(folder).await?;
        let number = |file: &DataFile| file.location.name().strip_suffix(".json")?.parse().ok();
        let Some(latest) = files.iter().filter_map(number).max() else { return Ok(None) };
        if emptied.replace(latest) == Some(latest) {
            let message = format!("{folder} was partly removed; start the date over");
            return Err(Error::Invalid(message));
        }
        // If it is empty, a later one has come.
        if let Some(content) = read(stores, &revision_file(folder, latest)).await? {
            return Ok(Some((latest, content)));
        }
    }
}

/// Returns `false` if another writer has taken the number. The revision before is emptied and not
/// removed, so a writer that slept while another went on meets that however far behind it is.
pub async fn write_revision(
    stores: &Stores,
    folder: &Location,
    revision: u64,
    content: impl Serialize,
) -> Result<bool> {
    let (file, json) = (revision_file(folder, revision), encode(content)?);
    // A request that was sent again may meet its own first try.
    if !stores.create(&file, json.clone()).await? && stores.get(&file).await? != Some(json) {
        return Ok(false);
    }
    if revision > 1
        && let Err(error) = write(stores, &revision_file(folder, revision - 1), ()).await
    {
        tracing::warn!(%error, "cannot empty an old revision");
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Folder;

    #[tokio::test]
    async fn a_late_write_is_refused() {
        let Folder { stores, location } = Folder::in_memory();
        for (revision, content) in [(9, "a"), (10, "b"), (11, "c")] {
            assert!(write_revision(&stores, &location, revision, content).await.unwrap());
        }
        for revision in 9..=11 {
            assert!(!write_revision(&stores, &location, revision, "late").await.unwrap());
        }
        assert!(write_revision(&stores, &location, 11, "c").await.unwrap());
        assert_eq!(read_latest(&stores, &location).await.unwrap(), Some((11, "c".to_owned())));
        stores.delete(vec![revision_file(&location, 11)]).await.unwrap();
        let error = read_latest::<String>(&stores, &location).await.unwrap_err();
        assert!(error.to_string().contains("partly removed"), "{error}");
    }
}
