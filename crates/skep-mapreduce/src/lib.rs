//! Users' programs as plan operators: streaming jobs, and `TRANSFORM` in a query.
//!
//! ```text
//! split -> mapper -> sort buffer -> combiner -> blocks == exchange ==> merge -> reducer -> part
//! ```
//!
//! A [`Job`] is checked and listed into a [`JobPlan`], which hands its stages to the engine through
//! [`Stages`] and commits the files that the winning attempts report. Between the steps of a task,
//! records are chunks of whole `lines`; a `program` turns one stream of them into another.

mod aggregate;
pub mod codec;
mod job;
mod keys;
mod lines;
mod program;
mod sort;
mod task;
mod transform;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use skep_catalog::Stores;
use tokio_util::task::TaskTracker;

pub use job::{Job, JobPlan, Properties, Stages, TableInput, TableRows};
pub use program::{SECRET_PREFIX, SideFile, SideFileCache, split_command};
pub use task::{TasksExec, part_of};
pub use transform::{Transform, TransformExec, extension_planner};

type Plan = Arc<dyn ExecutionPlan>;

/// The programs, and the removals of files, that are under way in this process.
static UNSETTLED: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Gives cancelled work a moment to end its programs and remove its files.
pub async fn settle() {
    UNSETTLED.close();
    tokio::time::timeout(Duration::from_secs(2), UNSETTLED.wait()).await.ok();
}

fn external(error: impl std::error::Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

fn stores_of(context: &TaskContext) -> Result<Arc<Stores>> {
    let stores = context.session_config().get_extension();
    stores.ok_or_else(|| internal_datafusion_err!("the task has no stores"))
}
