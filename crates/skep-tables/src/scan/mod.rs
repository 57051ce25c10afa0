//! Reading a table.
//!
//! Planning narrows what is read step by step: ranges of partitions by their bounds, partitions by
//! their values, files by their bucket, and row groups by their statistics. What remains is a list
//! of splits, which [`ScanExec`] deals out to tasks in order. While it runs, the filters that joins
//! and top-k sorts publish skip further partitions and row groups.

pub(crate) mod acid;
mod buckets;
mod exec;
mod files;
mod partitions;
mod provider;
mod pruning;
mod reader;
mod split;
mod statistics;
#[cfg(test)]
mod tests;
mod wire;

use datafusion::error::DataFusionError;

pub use self::buckets::Bucketing;
pub use self::exec::ScanExec;
pub(crate) use self::files::Listings;
pub(crate) use self::provider::Provider;

fn external(error: impl std::error::Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}
