//! Hadoop's path patterns: `*`, `?`, `[a-c]`, `[^a]` and `{a,b}`.

use glob::Pattern;
use object_store::path::Path;

use super::{Stores, concurrently};
use crate::{DataFile, Error, Location, Result};

const MAX_ALTERNATIVES: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Found {
    File(DataFile),
    Folder(Location),
}

impl Found {
    pub fn location(&self) -> &Location {
        match self {
            Self::File(file) => &file.location,
            Self::Folder(folder) => folder,
        }
    }
}

impl Stores {
    /// The files and folders that `pattern` names, in order. It may be a plain path.
    pub async fn glob(&self, pattern: &Location) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for path in alternatives(pattern.path().as_ref())? {
            found.extend(self.matches(&pattern.with_path(Path::default()), &path).await?);
        }
        found.sort_by(|a, b| a.location().cmp(b.location()));
        found.dedup();
        Ok(found)
    }

    async fn matches(&self, root: &Location, path: &str) -> Result<Vec<Found>> {
        let wild = path.find(['*', '?', '[']);
        let Some(wild) = wild else {
            return Ok(Vec::from_iter(self.find(&root.join(path)?).await?));
        };
        let (fixed, rest) = path.split_at(path[..wild].rfind('/').map_or(0, |slash| slash + 1));
        let mut found = vec![Found::Folder(root.join(fixed)?)];
        for name in rest.split('/') {
            let pattern = Pattern::new(&name.replace("[^", "[!"))
                .map_err(|error| Error::Invalid(format!("bad pattern '{name}': {}", error.msg)))?;
            let folders = found.iter().filter(|entry| matches!(entry, Found::Folder(_)));
            let listings = concurrently(folders.map(|at| self.list_folder(at.location()))).await?;
            found.clear();
            for (folders, files) in listings {
                found.extend(folders.into_iter().map(Found::Folder));
                found.extend(files.into_iter().map(Found::File));
            }
            found.retain(|entry| pattern.matches(entry.location().name()));
        }
        Ok(found)
    }

    /// What is at exactly this place.
    pub async fn find(&self, location: &Location) -> Result<Option<Found>> {
        if let Some(file) = self.head(location).await? {
            return Ok(Some(Found::File(file)));
        }
        let exists = match location.local_path() {
            Some(path) => path.is_dir(),
            None => self.list_folder(location).await? != (Vec::new(), Vec::new()),
        };
        Ok(exists.then(|| Found::Folder(location.clone())))
    }
}

/// Every path that the braces in `pattern` stand for.
fn alternatives(pattern: &str) -> Result<Vec<String>> {
    let (mut open, mut done) = (vec![pattern.to_owned()], Vec::new());
    while let Some(path) = open.pop() {
        let braces =
            path.rsplit_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
        match braces {
            Some((before, (choices, after))) => {
                open.extend(choices.split(',').map(|choice| format!("{before}{choice}{after}")));
            }
            None => done.push(path),
        }
        if open.len() + done.len() > MAX_ALTERNATIVES {
            return Err(Error::Invalid(format!(
                "a pattern may have {MAX_ALTERNATIVES} alternatives"
            )));
        }
    }
    Ok(done)
}
