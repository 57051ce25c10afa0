//! A Hive table as plan operators: scans and writers.

mod counters;

pub use counters::{CounterValues, Counters};
