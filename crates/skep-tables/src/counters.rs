//! What a statement counted on its way: rows, files, malformed fields.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::execution::TaskContext;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

const MAX_LOG_BYTES: usize = 64 << 10;

/// Counts by group and name, and the first warning of each kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CounterValues {
    pub counts: BTreeMap<String, BTreeMap<String, i64>>,
    pub warnings: BTreeMap<String, String>,
    /// The start of what users' programs wrote to stderr.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log: String,
}

/// The counters of one task attempt or one statement, found through the session's configuration.
/// Only a winning attempt's values are merged, so a retry counts nothing twice.
#[derive(Debug, Default)]
pub struct Counters {
    values: Mutex<CounterValues>,
    pub(crate) progress: Arc<Progress>,
}

/// How much work is done, and how much is known of so far, in any one unit.
#[derive(Debug, Default)]
pub struct Progress(Mutex<(u64, u64)>);

impl Progress {
    pub fn set(&self, done: u64, total: u64) {
        *self.0.lock() = (done, total);
    }

    pub(crate) fn add(&self, done: u64, total: u64) {
        let mut amounts = self.0.lock();
        *amounts = (amounts.0 + done, amounts.1 + total);
    }

    /// From 0 to 1.
    pub fn share(&self) -> f64 {
        let (done, total) = *self.0.lock();
        done.min(total) as f64 / total.max(1) as f64
    }
}

impl Counters {
    pub fn reporting_to(progress: Arc<Progress>) -> Self {
        Self { progress, ..Self::default() }
    }

    pub fn of(context: &TaskContext) -> Arc<Self> {
        context.session_config().get_extension().unwrap_or_default()
    }

    pub fn add(&self, group: &str, name: &str, amount: i64) {
        let mut values = self.values.lock();
        let count = values.counts.entry(group.into()).or_default().entry(name.into()).or_default();
        *count = count.saturating_add(amount);
    }

    pub fn warn(&self, kind: &str, message: impl FnOnce() -> String) {
        self.values.lock().warnings.entry(kind.into()).or_insert_with(message);
    }

    pub fn log(&self, text: &str) {
        let log = &mut self.values.lock().log;
        *log += &text[..text.floor_char_boundary(MAX_LOG_BYTES.saturating_sub(log.len()))];
    }

    pub fn merge(&self, other: &CounterValues) {
        self.log(&other.log);
        for (group, counts) in &other.counts {
            for (name, amount) in counts {
                self.add(group, name, *amount);
            }
        }
        for (kind, message) in &other.warnings {
            self.warn(kind, || message.clone());
        }
    }

    pub fn values(&self) -> CounterValues {
        self.values.lock().clone()
    }
}
