//! A place on the local disk or in S3.

use std::cell::RefCell;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use object_store::path::Path;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result};

/// `s3://bucket/key` or `file:///path`. As in Hadoop the path is literal: `%2F` is three
/// characters of a name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    bucket: Option<Arc<str>>,
    path: Path,
}

impl Location {
    /// Takes an `s3:`, `s3a:`, `s3n:` or `file:` URL, or a local path.
    pub fn parse(text: &str) -> Result<Self> {
        let invalid =
            |fault: &str| Error::Invalid(format!("cannot use location '{text}': {fault}"));
        let Some((scheme, rest)) = split_scheme(text) else {
            return Self::from_local(text);
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
            None if rest.starts_with('/') => ("", rest),
            None => return Err(invalid("the path is not absolute")),
        };
        let bucket_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        let bucket = match scheme.to_lowercase().as_str() {
            "file" if authority.is_empty() || authority == "localhost" => None,
            "file" => return Err(invalid("a local path starts with file:///")),
            "s3" | "s3a" | "s3n" if authority.contains([':', '@']) => {
                return Err(Error::Invalid(
                    "a location cannot hold keys; set AWS_* instead".into(),
                ));
            }
            "s3" | "s3a" | "s3n" if authority.is_empty() || !authority.chars().all(bucket_name) => {
                return Err(invalid("it names no valid bucket"));
            }
            "s3" | "s3a" | "s3n" => Some(authority.into()),
            _ => return Err(invalid("only s3:// and file:// are supported")),
        };
        Self { bucket, path: Path::default() }.join(path)
    }

    /// A relative path starts from the working directory.
    pub fn from_local(path: impl AsRef<std::path::Path>) -> Result<Self> {
        let path = path.as_ref();
        let invalid = |fault| Error::Invalid(format!("cannot use '{}': {fault}", path.display()));
        let absolute = std::path::absolute(path).map_err(|error| invalid(error.to_string()))?;
        let absolute = absolute.to_str().ok_or_else(|| invalid("it is not UTF-8".into()))?;
        Self { bucket: None, path: Path::default() }.join(absolute)
    }

    pub(crate) fn bucket_root(bucket: &str) -> Self {
        Self { bucket: Some(bucket.into()), path: Path::default() }
    }

    /// A path below this one. `..` cannot lead out of it.
    pub fn join(&self, relative: &str) -> Result<Self> {
        let invalid = |fault| Error::Invalid(format!("cannot use {relative:?} in {self}: {fault}"));
        let mut names = Vec::new();
        for name in relative.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop().ok_or_else(|| invalid("it leads outside"))?),
                name => names.push(name),
            }
        }
        if !self.path.is_root() {
            names.insert(0, self.path.as_ref());
        }
        let path = Path::parse(names.join("/"));
        Ok(self.with_path(path.map_err(|_| invalid("it holds a control character"))?))
    }

    /// The entry of that name in this folder. A name that could not be one is percent-encoded.
    pub fn child(&self, name: &str) -> Self {
        let part = object_store::path::PathPart::parse(name).unwrap_or_else(|_| name.into());
        self.with_path(self.path.clone().join(part))
    }

    pub fn parent(&self) -> Option<Self> {
        Some(self.with_path(self.path.parent()?))
    }

    /// The last segment; empty at the root.
    pub fn name(&self) -> &str {
        self.path.filename().unwrap_or_default()
    }

    /// The path within the store.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Another path in the same store.
    pub fn with_path(&self, path: Path) -> Self {
        Self { bucket: self.bucket.clone(), path }
    }

    pub fn bucket(&self) -> Option<&str> {
        self.bucket.as_deref()
    }

    pub fn local_path(&self) -> Option<PathBuf> {
        self.bucket.is_none().then(|| format!("/{}", self.path).into())
    }

    /// The path from here down to `inner`, if that is here or below.
    pub fn relative<'a>(&self, inner: &'a Self) -> Option<&'a str> {
        let rest = inner.path.as_ref().strip_prefix(self.path.as_ref())?;
        let whole = rest.is_empty() || self.path.is_root();
        if whole { Some(rest) } else { rest.strip_prefix('/') }
            .filter(|_| self.bucket == inner.bucket)
    }

    pub fn contains(&self, inner: &Self) -> bool {
        self.relative(inner).is_some()
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.contains(other) || other.contains(self)
    }

    /// Where this would be if the folder `from` moved to `to`.
    pub(crate) fn moved(&self, from: &Self, to: &Self) -> Result<Self> {
        from.relative(self).map_or_else(|| Ok(self.clone()), |relative| to.join(relative))
    }

    /// Runs `work` with the locations under `self` serialised as `./relative`, so that a copy of a
    /// warehouse refers to its own files and not to the original's.
    pub(crate) fn as_base<T>(&self, work: impl FnOnce() -> T) -> T {
        let outer = BASE.replace(Some(self.clone()));
        let result = work();
        BASE.set(outer);
        result
    }
}

thread_local! {
    static BASE: RefCell<Option<Location>> = const { RefCell::new(None) };
}

pub(crate) fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once(':')?;
    let word = !scheme.is_empty() && scheme.chars().all(|c| c.is_ascii_alphanumeric());
    word.then_some((scheme, rest))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.bucket {
            Some(bucket) => write!(f, "s3://{bucket}/{}", self.path),
            None => write!(f, "file:///{}", self.path),
        }
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl Serialize for Location {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match BASE.with_borrow(|base| base.as_ref()?.relative(self)) {
            Some(relative) => serializer.collect_str(&format_args!("./{relative}")),
            None => serializer.collect_str(self),
        }
    }
}

impl<'de> Deserialize<'de> for Location {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let location = BASE.with_borrow(|base| match base {
            Some(base) if text.starts_with("./") => base.join(&text),
            _ => Self::parse(&text),
        });
        location.map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> String {
        Location::parse(text).map_or_else(|error| error.to_string(), |found| found.to_string())
    }

    #[test]
    fn spellings_of_one_place_are_equal() {
        assert_eq!(parsed("S3A://b//x/./y/../a=1%2F2/"), "s3://b/x/a=1%2F2");
        assert_eq!(parsed("file:/tmp/a b"), "file:///tmp/a b");
        assert_eq!(parsed("/tmp/a:b"), "file:///tmp/a:b");
    }

    #[test]
    fn keys_in_a_location_are_refused_without_being_repeated() {
        assert!(!parsed("s3a://key:secret@bucket/x").contains("secret"));
        assert!(!parsed("s3a://key:sec/ret@bucket/x").contains("sec"));
    }

    #[test]
    fn a_folder_contains_only_whole_names() {
        let folder = Location::parse("s3://b/t").unwrap();
        assert!(folder.contains(&folder.child("x")));
        assert!(!folder.contains(&Location::parse("s3://b/t2").unwrap()));
        assert!(!folder.contains(&Location::parse("s3://c/t").unwrap()));
        assert!(folder.join("a/../../x").is_err());
        assert_eq!(folder.child("..").parent(), Some(folder));
    }
}
