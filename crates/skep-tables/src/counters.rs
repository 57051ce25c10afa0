//! What a statement counted on its way: rows, files, malformed fields.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::execution::TaskContext;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Counts by group and name, and the first warning of each kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CounterValues {
    pub counts: BTreeMap<String, BTreeMap<String, i64>>,
    pub warnings: BTreeMap<String, String>,
}

/// The counters of one task attempt or one statement, found through the session's configuration.
/// Only a winning attempt's values are merged, so a retry counts nothing twice.
#[derive(Debug, Default)]
pub struct Counters(Mutex<CounterValues>);

impl Counters {
    pub fn of(context: &TaskContext) -> Arc<Self> {
        context.session_config().get_extension().unwrap_or_default()
    }

    pub fn add(&self, group: &str, name: &str, amount: i64) {
        let mut values = self.0.lock();
        let count = values.counts.entry(group.into()).or_default().entry(name.into()).or_default();
        *count = count.saturating_add(amount);
    }

    pub fn warn(&self, kind: &str, message: impl FnOnce() -> String) {
        self.0.lock().warnings.entry(kind.into()).or_insert_with(message);
    }

    pub fn merge(&self, other: &CounterValues) {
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
        self.0.lock().clone()
    }
}
