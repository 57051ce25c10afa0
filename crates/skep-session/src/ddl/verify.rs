//! Checks whether the files that other tools wrote keep to their table's buckets.

use std::collections::HashMap;
use std::sync::Arc;

use skep_catalog::{Bucketed, Change, DataFile, Table};

use crate::execution::Execution;
use crate::partitions::from_partitions;
use crate::{Error, Result, quoting};

impl Execution<'_> {
    /// The change that vouches for those of `directories` whose files hold only rows of the
    /// buckets that they are named for. `given` are the partition values that select them.
    pub(super) async fn verify_buckets(
        &self,
        table: &Arc<Table>,
        given: &[Option<String>],
        directories: Vec<(Vec<String>, Vec<DataFile>)>,
    ) -> Result<Option<Change>> {
        let Some(buckets) = table.storage.buckets.as_ref().filter(|_| !table.flag("transactional"))
        else {
            return Ok(None);
        };
        let columns: Vec<_> = buckets.columns.iter().map(|name| quoting::name(name)).collect();
        let hash = if buckets.version == 1 { "hash" } else { "murmur_hash" };
        let bucket = format!("({hash}({}) & 2147483647) % {}", columns.join(", "), buckets.count);
        let query = skep_hiveql::parse_query(&format!(
            "SELECT input__file__name, min({bucket}), max({bucket}) {} GROUP BY input__file__name",
            from_partitions(table, given)
        ))?;
        let planned =
            self.planner().query(&query).await.map_err(|error| Error::semantic(error.message))?;
        let mut held = HashMap::new();
        for row in self.fetch(planned).await?.into_text().await? {
            if let [Some(file), Some(least), Some(greatest)] = row.as_slice() {
                held.insert(file.clone(), least.parse::<u32>().ok().filter(|_| least == greatest));
            }
        }
        let strays = |file: &&DataFile| {
            let named = Bucketed::number(file.location.name());
            held.get(&file.location.to_string())
                .is_some_and(|held| named.is_none() || *held != named)
        };
        let verdicts = directories.into_iter().map(|(values, files)| {
            let Some(file) = files.iter().find(strays) else {
                return (values, Some(Bucketed::of(buckets.clone(), &files)));
            };
            self.counters.warn("buckets", || {
                format!(
                    "{} holds rows of another bucket than it is named for, so the buckets of its \
                     directory are not relied on; CONCATENATE puts them right",
                    file.location
                )
            });
            (values, None)
        });
        Ok(Some(Change::SetBucketed { table: Arc::clone(table), verdicts: verdicts.collect() }))
    }
}
