//! Hive's types as Arrow arrays: their layout, text, casts and hashes.
//!
//! Each [`HiveType`] has one Arrow layout ([`HiveType::arrow`]), but several share it, so whatever
//! takes an array also takes its Hive type. Single values are plain Rust numbers: a date is its
//! days since 1970, a timestamp its nanoseconds, a decimal its unscaled digits.

mod builder;
pub mod calendar;
mod cast;
mod coercion;
pub mod decimal;
mod error;
mod float;
pub mod format;
pub mod hash;
mod hive_type;
pub mod java_regex;
pub mod java_time;
mod layout;
pub mod parse;
mod printer;
#[cfg(test)]
mod tests;
mod type_name;
pub mod writable;
mod zone;

pub use builder::TextBuilder;
pub use cast::{can_cast, cast};
pub use coercion::{common_type, comparison_type, union_type};
pub use error::{Error, Result};
pub use hive_type::{Column, HiveType};
pub use layout::{fields, schema};
pub use printer::Printer;
pub use zone::Zone;
