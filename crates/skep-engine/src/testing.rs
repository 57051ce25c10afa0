//! What the tests of several modules share.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use parking_lot::Mutex;
use tokio::net::TcpListener;

use crate::{
    ExecutorOptions, ExecutorSpec, Launcher, Observer, Pool, Scheduler, SchedulerOptions,
    StageProgress, StageState, TaskLog,
};

pub(crate) const GIB: u64 = 1 << 30;

pub(crate) async fn scheduler() -> Scheduler {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let options = SchedulerOptions { url, tls: None, keep_warm: Duration::from_secs(600) };
    Scheduler::start(listener, options).await.unwrap()
}

pub(crate) fn pool(name: &str, launcher: Arc<dyn Launcher>) -> Pool {
    Pool { name: name.to_owned(), memory: GIB, max_memory: 2 * GIB, cores: 1, launcher }
}

pub(crate) fn executor_options(spec: &ExecutorSpec) -> ExecutorOptions {
    ExecutorOptions {
        scheduler: spec.scheduler.clone(),
        authority: None,
        id: spec.id.clone(),
        secret: spec.secret.clone(),
        memory: Some(spec.memory),
        cores: spec.cores,
        patience: Duration::ZERO,
    }
}

#[derive(Default)]
pub(crate) struct Recorder {
    pub(crate) finished_stages: Mutex<Vec<StageProgress>>,
    pub(crate) tasks: Mutex<Vec<TaskLog>>,
}

impl Observer for Recorder {
    fn stage(&self, progress: &StageProgress) {
        if progress.state != StageState::Running {
            self.finished_stages.lock().push(progress.clone());
        }
    }

    fn task(&self, log: &TaskLog) {
        self.tasks.lock().push(log.clone());
    }
}

/// Each row as text.
pub(crate) fn rows(batches: &[RecordBatch]) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = Vec::new();
    for batch in batches {
        let columns = batch.columns().iter().map(|c| ArrayFormatter::try_new(c, &options).unwrap());
        let columns: Vec<_> = columns.collect();
        for row in 0..batch.num_rows() {
            let values: Vec<_> = columns.iter().map(|c| c.value(row).to_string()).collect();
            rows.push(values.join("|"));
        }
    }
    rows
}

pub(crate) fn sorted_rows(batches: &[RecordBatch]) -> Vec<String> {
    let mut rows = rows(batches);
    rows.sort();
    rows
}
