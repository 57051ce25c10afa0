//! What the chart tells the operator.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;

use k8s_openapi::api::core::v1::Pod;
use serde::Deserialize;
use skep_api::{Executors, Quantity};
use skep_catalog::{Location, LocationMap};

use crate::{Error, Result};

pub const LOCATION_MAP_SETTING: &str = "skep.location.map";
const MIN_MEMORY: u64 = 64 << 20;

/// The operator's own pod.
pub struct Identity {
    pub name: String,
    pub uid: String,
    pub ip: IpAddr,
}

/// The fields are the chart's values of the same names.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The Service and port through which clients reach the operator.
    pub(crate) service: String,
    pub(crate) warehouse: Location,
    pub(crate) local_prefix: Option<Location>,
    pub(crate) location_mappings: BTreeMap<String, String>,
    pub(crate) first_rows: usize,
    pub(crate) max_runs: usize,
    pub(crate) executors: ExecutorConfig,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExecutorConfig {
    pub memory: Quantity,
    pub cpu: Quantity,
    pub max: i32,
    pub cpu_request_percent: u64,
    pub idle_seconds: u64,
    pub start_timeout_seconds: u64,
    pub pod: Pod,
}

/// The executors that one run asks for.
#[derive(Debug, PartialEq)]
pub struct Shape {
    pub memory: u64,
    pub max_memory: u64,
    pub cpu_millis: u64,
    pub max: usize,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).map_err(Error::file(path))?;
        let config: Self = serde_norway::from_str(&text)
            .map_err(|error| Error::Invalid(format!("{}: {error}", path.display())))?;
        config.executors.shape(&Executors::default())?;
        LocationMap::parse(&config.location_map())?;
        Ok(config)
    }

    /// The mappings, as the setting for them is written.
    pub(crate) fn location_map(&self) -> String {
        let pairs = self.location_mappings.iter().map(|(old, new)| format!("{old}={new}"));
        pairs.collect::<Vec<_>>().join(",")
    }

    /// The top of the warehouse's bucket: all that scripts may touch.
    pub(crate) fn bucket(&self) -> Result<Location> {
        let bucket = self.warehouse.bucket().ok_or_else(|| {
            Error::Invalid(format!("the warehouse {} is not an s3:// URL", self.warehouse))
        })?;
        Ok(Location::parse(&format!("s3://{bucket}/"))?)
    }
}

impl ExecutorConfig {
    pub fn shape(&self, asked: &Executors) -> Result<Shape> {
        let refuse = |field: &str, value: &Quantity, rule: &str| {
            Error::Invalid(format!("executors.{field} is {value}, but must be at least {rule}"))
        };
        let memory = asked.memory.as_ref().unwrap_or(&self.memory);
        let max_memory = asked.max_memory.as_ref().unwrap_or(memory);
        let cpu = asked.cpu.as_ref().unwrap_or(&self.cpu);
        let bytes = memory.bytes().filter(|bytes| *bytes >= MIN_MEMORY);
        let bytes = bytes.ok_or_else(|| refuse("memory", memory, "64Mi"))?;
        let max_bytes = max_memory.bytes().filter(|max| *max >= bytes);
        Ok(Shape {
            memory: bytes,
            max_memory: max_bytes
                .ok_or_else(|| refuse("maxMemory", max_memory, &format!("memory, {memory}")))?,
            cpu_millis: cpu.millis().ok_or_else(|| refuse("cpu", cpu, "1m"))?,
            max: asked.max.unwrap_or(self.max).max(1) as usize,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(asked: &str) -> Result<Shape> {
        let defaults = "{memory: 1Gi, cpu: 1, max: 4, cpuRequestPercent: 25, idleSeconds: 1,
            startTimeoutSeconds: 1, pod: {}}";
        let defaults: ExecutorConfig = serde_norway::from_str(defaults).unwrap();
        defaults.shape(&serde_norway::from_str(asked).unwrap())
    }

    #[test]
    fn the_chart_fills_in_what_a_run_leaves_out() {
        let expected = Shape { memory: 2 << 30, max_memory: 2 << 30, cpu_millis: 1000, max: 4 };
        assert_eq!(shape("{memory: 2Gi}").unwrap(), expected);
    }

    #[test]
    fn a_size_that_cannot_work_is_refused_by_its_field() {
        for (asked, field) in [
            ("{memory: 512}", "executors.memory is 512"),
            ("{memory: 512m}", "executors.memory is 512m"),
            ("{maxMemory: 512Mi}", "executors.maxMemory is 512Mi"),
            ("{cpu: 0}", "executors.cpu is 0"),
        ] {
            assert!(shape(asked).unwrap_err().to_string().starts_with(field));
        }
    }
}
