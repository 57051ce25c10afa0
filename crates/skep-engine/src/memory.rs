//! How much memory a process has, and the pool in which its operators reserve their part.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::PeakRecordingPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::SessionConfig;

use crate::pool::SpillPool;

pub(crate) const MIB: u64 = 1 << 20;
/// The least that `--memory` may be.
const MINIMUM: u64 = 64 * MIB;
/// What the program takes before it holds any row.
const BASELINE: u64 = 32 * MIB;
/// The least memory with which a partition's operators can spill and still make progress.
const PARTITION_MEMORY: u64 = 64 * MIB;
/// With less than this, a partition works on smaller batches.
const ROOMY: usize = 512 << 20;
/// How many spill files a sort reads at once.
const MERGE_FAN_IN: usize = 16;
/// Assumed where the system does not tell its memory.
const UNKNOWN_MACHINE: u64 = 8192 * MIB;

/// Parses a size written as Kubernetes writes it: `512Mi`, `1.5Gi`, `2G`, or plain bytes.
pub fn parse_memory(text: &str) -> Result<u64, String> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = text.strip_suffix(unit).and_then(|number| number.parse::<f64>().ok());
    let scale = match unit.to_ascii_lowercase().as_str() {
        "" => Some(1),
        "k" => Some(1000),
        "m" => Some(1000_u64.pow(2)),
        "g" => Some(1000_u64.pow(3)),
        "t" => Some(1000_u64.pow(4)),
        "ki" => Some(1 << 10),
        "mi" => Some(1 << 20),
        "gi" => Some(1 << 30),
        "ti" => Some(1 << 40),
        _ => None,
    };
    match number.zip(scale).map(|(number, scale)| (number * scale as f64) as u64) {
        Some(bytes) if bytes >= MINIMUM => Ok(bytes),
        Some(_) => Err(format!("{text} is too little: the least is {}", size(MINIMUM))),
        None => Err(format!("'{text}' is not a size such as 512Mi or 2Gi")),
    }
}

/// A size for people to read.
pub(crate) fn size(bytes: u64) -> String {
    let (scale, unit) = match bytes {
        0..1024 => return format!("{bytes}B"),
        1024..MIB => (1 << 10, "Ki"),
        MIB..0x4000_0000 => (MIB, "Mi"),
        _ => (1 << 30, "Gi"),
    };
    let number = format!("{:.1}", bytes as f64 / scale as f64);
    format!("{}{unit}", number.trim_end_matches(".0"))
}

/// The memory that this process can count on: its container's limit, or else the machine's.
pub(crate) fn available() -> u64 {
    let machine = machine_memory().unwrap_or(UNKNOWN_MACHINE);
    container_limit().map_or(machine, |limit| limit.min(machine))
}

fn machine_memory() -> Option<u64> {
    let text = fs::read_to_string("/proc/meminfo").ok()?;
    let total = text.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    total.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(1024)
}

/// The tightest limit on this process's control group or one above it.
fn container_limit() -> Option<u64> {
    let root = Path::new("/sys/fs/cgroup");
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let version_2 = Path::new(own).ancestors().map(|group| root.join(group).join("memory.max"));
    let files = version_2.chain([root.join("memory/memory.limit_in_bytes")]);
    files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

/// The bytes that operators may reserve before they spill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Budget(pub(crate) u64);

impl Budget {
    /// The share of one of `tasks` tasks in a process limited to `limit` bytes. The rest is for
    /// what no operator reserves: batches on their way, file buffers and the allocator's slack.
    pub(crate) fn of(limit: u64, tasks: usize) -> Self {
        Self(limit.saturating_sub(BASELINE) / 5 * 3 / tasks.max(1) as u64)
    }

    pub(crate) fn bytes(self) -> usize {
        usize::try_from(self.0).unwrap_or(usize::MAX)
    }

    /// How many partitions may run at once: one for each core, as far as the memory goes.
    pub(crate) fn parallelism(self, cores: usize) -> usize {
        cores.min((self.0 / PARTITION_MEMORY) as usize).max(1)
    }

    /// Sizes DataFusion's buffers for the partitions of `config`, which share this budget.
    pub(crate) fn fit(self, mut config: SessionConfig) -> SessionConfig {
        let share = self.bytes() / config.target_partitions();
        let execution = &mut config.options_mut().execution;
        execution.sort_spill_reservation_bytes =
            execution.sort_spill_reservation_bytes.min(share / 32);
        execution.sort_pushdown_buffer_capacity =
            execution.sort_pushdown_buffer_capacity.min(share / 8);
        if share < ROOMY {
            return config.with_batch_size(if share < ROOMY / 4 { 2048 } else { 4096 });
        }
        // An array indexed by the key is a far faster table than a hash, even with wide gaps.
        execution.perfect_hash_join_small_build_threshold = 1 << 20;
        execution.perfect_hash_join_min_key_density = 0.02;
        config
    }

    /// A context that spills to the temporary folder for as long as its disk has room, and its pool.
    pub(crate) fn context(
        self,
        config: SessionConfig,
    ) -> Result<(Arc<TaskContext>, Arc<PeakRecordingPool>)> {
        let pool = SpillPool::new(self.bytes(), config.target_partitions());
        let pool = Arc::new(PeakRecordingPool::new(Arc::new(pool)));
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(pool.clone())
            .with_max_temp_directory_size(u64::MAX)
            .with_max_spill_merge_fan_in(MERGE_FAN_IN)
            .build_arc()?;
        let context = TaskContext::default().with_session_config(config).with_runtime(runtime);
        Ok((Arc::new(context), pool))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_and_written_as_kubernetes_writes_them() {
        assert_eq!(parse_memory("512Mi"), Ok(512 * MIB));
        assert_eq!(parse_memory("1.5gi"), Ok(1536 * MIB));
        assert_eq!(parse_memory("2G"), Ok(2_000_000_000));
        assert_eq!(parse_memory("1073741824").map(size).unwrap(), "1Gi");
        assert_eq!(size(1536), "1.5Ki");
    }

    #[test]
    fn what_is_no_size_or_too_small_is_refused() {
        for text in ["", "Mi", "-1Gi", "1.2.3Gi", "12 parsecs"] {
            assert!(parse_memory(text).unwrap_err().contains("is not a size"), "{text}");
        }
        assert!(parse_memory("1Mi").unwrap_err().contains("the least is 64Mi"));
    }
}
