//! A Hive table as plan operators: scans and writers.

mod codec;
mod counters;
mod open;
mod scan;

use std::sync::Arc;

use datafusion::physical_planner::ExtensionPlanner;

pub use codec::Codec;
pub use counters::{CounterValues, Counters};
pub use open::{OpenTable, Sample, ScanOptions, Size, format_of, format_with};
pub use scan::ScanExec;

/// What turns this crate's logical nodes into operators.
pub fn extension_planners() -> Vec<Arc<dyn ExtensionPlanner + Send + Sync>> {
    Vec::new()
}
