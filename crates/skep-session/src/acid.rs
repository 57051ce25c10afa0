//! Transactional tables: their definitions, changes to their rows, and their compaction.

mod compact;
pub(crate) mod definition;
mod show;
pub(crate) mod survey;

use std::sync::Arc;
use std::time::{Duration, Instant};

use skep_catalog::{Author, Operation};
use skep_hiveql::ast::Statement;
use skep_tables::write::{Insert, Write};

use crate::execution::Execution;
use crate::{Error, Result, Session};

/// Hive's setting for the name of a job. A table's history tells runs apart by it.
pub const RUN_NAME_SETTING: &str = "hive.query.name";

/// A statement that keeps losing to other writers runs this often however long it takes.
const LEAST_ATTEMPTS: u32 = 10;
/// A quick one may run this often, within the time limit.
const MOST_ATTEMPTS: u32 = 100;
const RETRY_LIMIT: Duration = Duration::from_secs(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// The attempts at one statement.
pub(crate) struct Attempts {
    started: Instant,
    latest: Instant,
    count: u32,
}

impl Attempts {
    pub fn new() -> Self {
        Self { started: Instant::now(), latest: Instant::now(), count: 1 }
    }

    /// After a conflict, whether to try again. It first waits a random multiple of the time that
    /// the attempt took, so that writers of one row spread out.
    pub async fn again(&mut self) -> bool {
        let in_time = self.started.elapsed() < RETRY_LIMIT;
        if self.count >= if in_time { MOST_ATTEMPTS } else { LEAST_ATTEMPTS } {
            return false;
        }
        let longest = self.latest.elapsed() * (1 << self.count.min(3));
        tokio::time::sleep(longest.min(LONGEST_PAUSE).mul_f64(rand::random())).await;
        (self.count, self.latest) = (self.count + 1, Instant::now());
        true
    }
}

impl Session {
    pub(crate) fn author(&self) -> Author {
        const MAX_CHARS: usize = 320;
        let run = self.config.settings.get(RUN_NAME_SETTING).unwrap_or_default();
        Author { user: self.user.clone(), run: run.chars().take(MAX_CHARS).collect() }
    }
}

impl Execution<'_> {
    /// An UPDATE, DELETE or MERGE.
    pub(crate) async fn plan_change(&self, statement: &Statement) -> Result<Write> {
        let planner = self.planner();
        let (operation, planned) = match statement {
            Statement::Update(update) => (Operation::Update, planner.update(update).await?),
            Statement::Delete(delete) => (Operation::Delete, planner.delete(delete).await?),
            Statement::Merge(merge) => (Operation::Merge, planner.merge(merge).await?),
            _ => return Err(Error::semantic("The statement changes no rows")),
        };
        let mut write = self.begin_write()?;
        let (table, rows) = (Arc::clone(planned.table.table()), planned.rows.plan);
        if table.has_row_ids() {
            write.change(table, operation, rows)?;
        } else {
            let insert =
                Insert { table, static_values: Vec::new(), overwrite: false, if_not_exists: false };
            write.insert(insert, rows).await?;
        }
        Ok(write)
    }
}
