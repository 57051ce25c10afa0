use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skep_types::Zone;

/// What a function may know of its session. It is fixed for one statement.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Context {
    pub zone: Zone,
    /// When the statement began.
    pub now: DateTime<Utc>,
    pub database: String,
    pub user: String,
    /// Those of [`Context::SETTINGS`] that the session has set.
    pub settings: BTreeMap<String, String>,
}

impl Context {
    /// The settings that functions read.
    pub const SETTINGS: &[&str] = &[
        "hive.compat",
        "hive.datetime.formatter",
        "hive.datetime.formatter.resolver.style",
        "hive.int.timestamp.conversion.in.seconds",
        "hive.masking.algo",
        "hive.strict.timestamp.conversion",
    ];

    /// Whether a setting is set to `value`, in any letter case.
    pub(crate) fn is_set_to(&self, name: &str, value: &str) -> bool {
        self.settings.get(name).is_some_and(|set| set.trim().eq_ignore_ascii_case(value))
    }
}
