//! Writing to tables and directories.
//!
//! A [`Write`] collects a statement's targets and gives one plan for them. Its tasks write files
//! into a staging folder and describe each in an output row. Only the files whose rows reach
//! [`Write::commit`] count, so a task may be tried any number of times, even at once.

mod codec;
mod compact;
mod concatenate;
mod error;
mod events;
mod exec;
mod file;
mod load;
mod node;
mod options;
mod route;
mod small_outputs;
mod spec;
mod spool;
mod statement;
#[cfg(test)]
mod tests;

pub use codec::Codec;
pub use concatenate::worth_merging;
pub use error::{Error, Result};
pub use events::RowAction;
pub use exec::WriteExec;
pub use load::{Load, load_data, truncate};
pub use node::extension_planners;
pub use options::WriteOptions;
pub use small_outputs::merge_small_outputs;
pub use spool::{Spool, shared};
pub use statement::{Insert, Write, Written};
