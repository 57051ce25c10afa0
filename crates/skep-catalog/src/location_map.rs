//! Turns the locations in old scripts into places that exist.

use object_store::path::Path;

use crate::location::split_scheme;
use crate::{Error, Location, Result};

/// Prefixes such as `hdfs://namenode/`, or `/` for paths with no scheme, and what replaces them.
#[derive(Clone, Debug, Default)]
pub struct LocationMap {
    prefixes: Vec<(String, Location)>,
}

impl LocationMap {
    /// Takes `prefix=URL` pairs between commas.
    pub fn parse(text: &str) -> Result<Self> {
        let mut prefixes = Vec::new();
        for pair in text.split(',').map(str::trim).filter(|pair| !pair.is_empty()) {
            let Some((prefix, target)) = pair.split_once('=').filter(|(key, _)| !key.is_empty())
            else {
                return Err(Error::Invalid(format!("'{pair}' is not of the form prefix=URL")));
            };
            let prefix = prefix.trim().trim_end_matches('/').to_owned();
            prefixes.push((prefix, Location::parse(target.trim())?));
        }
        prefixes.sort_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len()));
        Ok(Self { prefixes })
    }

    /// The place that a script means by `text`. The longest prefix wins. Otherwise a path with no
    /// scheme is in the warehouse's store, as it would be in Hadoop's default file system.
    pub fn resolve(&self, text: &str, warehouse: &Location) -> Result<Location> {
        if text.is_empty() {
            return Err(Error::Invalid("a location cannot be empty".into()));
        }
        for (prefix, target) in &self.prefixes {
            let rest = text.strip_prefix(prefix.as_str());
            if let Some(rest) = rest.filter(|rest| rest.is_empty() || rest.starts_with('/')) {
                return target.join(rest);
            }
        }
        match split_scheme(text) {
            Some((scheme, _)) if ["hdfs", "viewfs"].contains(&scheme.to_lowercase().as_str()) => {
                Err(Error::Invalid(format!(
                    "cannot use location '{text}': there is no HDFS, so map its prefix to an \
                     s3:// or file:// URL"
                )))
            }
            None if warehouse.bucket().is_some() => warehouse.with_path(Path::default()).join(text),
            _ => Location::parse(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_whole_prefix_wins() {
        let map = LocationMap::parse("hdfs://nn/=s3://a/, hdfs://nn/logs=s3://b/x, /data=s3://c");
        let warehouse = Location::parse("s3://w/warehouse").unwrap();
        let resolve = |text| map.as_ref().unwrap().resolve(text, &warehouse).map(|l| l.to_string());
        assert_eq!(resolve("hdfs://nn/logs/1").unwrap(), "s3://b/x/1");
        assert_eq!(resolve("hdfs://nn/logs2").unwrap(), "s3://a/logs2");
        assert_eq!(resolve("/data/x").unwrap(), "s3://c/x");
        assert_eq!(resolve("/user/x").unwrap(), "s3://w/user/x");
        assert!(resolve("hdfs://nn2/x").is_err());
        assert!(resolve("/data/../x").is_err());
    }
}
