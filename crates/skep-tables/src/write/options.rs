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
            zone,
            settings,
        })
    }
}
