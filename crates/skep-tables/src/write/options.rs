use skep_catalog::DEFAULT_PARTITION;
use skep_formats::Properties;
use skep_types::Zone;

use super::{Error, Result};

/// The limits and settings under which a statement writes.
#[derive(Clone, Debug)]
pub struct WriteOptions {
    pub(super) max_dynamic_partitions: usize,
    pub(super) max_dynamic_partitions_per_task: usize,
    pub(super) max_created_files: usize,
    pub(super) target_file_bytes: u64,
    /// What the dynamic partition of NULL is called.
    pub(super) default_partition: String,
    /// False if the script chose the number of reducers, and so of files.
    pub(super) may_merge: bool,
    pub(super) zone: Zone,
    pub(super) settings: Properties,
}

impl WriteOptions {
    /// Takes all of a session's settings.
    pub fn from_settings(settings: Properties, zone: Zone) -> Result<Self> {
        let number = |name: &str, default: usize| match settings.get(name) {
            None => Ok(default),
            Some(value) => value.trim().parse().map_err(|_| {
                Error::refused(None, format!("{name} must be a whole number, not '{value}'"))
            }),
        };
        Ok(Self {
            max_dynamic_partitions: number("hive.exec.max.dynamic.partitions", 1000)?,
            max_dynamic_partitions_per_task: number(
                "hive.exec.max.dynamic.partitions.pernode",
                100,
            )?,
            max_created_files: number("hive.exec.max.created.files", 100_000)?,
            target_file_bytes: number("hive.merge.size.per.task", 256_000_000)? as u64,
            default_partition: match settings.get("hive.exec.default.partition.name") {
                Some(name) if !name.is_empty() => name.clone(),
                _ => DEFAULT_PARTITION.into(),
            },
            may_merge: settings
                .get("mapreduce.job.reduces")
                .is_none_or(|count| count.starts_with('-')),
            zone,
            settings,
        })
    }
}
