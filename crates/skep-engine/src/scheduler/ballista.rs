//! Ballista's scheduler, embedded. It keeps each job's queue of tasks, attempts and failures.
//!
//! It is given a stand-in with one partition for each task, so it neither cuts a stage again nor
//! knows of any shuffle file. It is never told that an executor is lost, because it would then
//! run that executor's finished tasks again; it hears only that the running ones failed.
//! Nor is it polled, which would write out all of DataFusion's settings for each task.

use std::mem::take;
use std::sync::Arc;

use arrow::datatypes::Schema;
use ballista_core::JobId;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::protobuf::failed_task::FailedReason;
use ballista_core::serde::protobuf::task_status::Status;
use ballista_core::serde::protobuf::{FailedTask, IoError, SuccessfulTask, TaskStatus, job_status};
use ballista_core::serde::scheduler::{
    ExecutorMetadata, ExecutorOperatingSystemSpecification, ExecutorSpecification, TaskKey,
};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::SchedulerServer;
use ballista_scheduler::state::execution_graph::{ExecutionGraphBox, create_task_info};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::prelude::SessionContext;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tokio::sync::RwLock;

use crate::error::external;

pub(super) struct Ballista {
    server: SchedulerServer<LogicalPlanNode, PhysicalPlanNode>,
    session: Arc<SessionContext>,
}

impl Ballista {
    pub(super) async fn start() -> Result<Self> {
        let config = SchedulerConfig {
            scheduling_policy: TaskSchedulingPolicy::PullStaged,
            finished_job_state_clean_up_interval_seconds: 1,
            ..SchedulerConfig::default()
        };
        let cluster = BallistaCluster::new_from_config(&config).await.map_err(external)?;
        let server = create_scheduler(cluster, Arc::new(config)).await.map_err(external)?;
        let session = SessionContext::new_with_state(SessionStateBuilder::new().build());
        Ok(Self { server, session: Arc::new(session) })
    }

    pub(super) async fn submit(&self, job: &str, tasks: usize) -> Result<Ledger> {
        let (id, manager) = (JobId::new(job), &self.server.state.task_manager);
        let stand_in = Arc::new(EmptyExec::new(Arc::new(Schema::empty())).with_partitions(tasks));
        manager.queue_job(&id, job, 0).map_err(external)?;
        let session = Arc::clone(&self.session);
        manager
            .submit_physical_plan(&id, job, session, stand_in, 0, None)
            .await
            .map_err(external)?;
        let running = manager.get_running_job_cache();
        let job =
            running.get(&id).ok_or_else(|| internal_datafusion_err!("a job did not start"))?;
        Ok(Ledger { graph: Arc::clone(&job.execution_graph), untold: Vec::new() })
    }

    /// Drops a job that has no running attempt left in its ledger.
    pub(super) async fn forget_job(&self, job: &str) -> Result<()> {
        self.server.cancel_job(JobId::new(job)).await.map_err(external)
    }
}

/// Who reports every status. Executors open no port, so there is no address that Ballista could dial.
fn nobody() -> ExecutorMetadata {
    ExecutorMetadata {
        id: String::new(),
        host: String::new(),
        port: 0,
        grpc_port: 0,
        specification: ExecutorSpecification::default(),
        os_info: ExecutorOperatingSystemSpecification::default(),
    }
}

/// One job's graph in Ballista. Nothing else locks it until the job is forgotten.
pub(super) struct Ledger {
    graph: Arc<RwLock<ExecutionGraphBox>>,
    /// Ballista looks at all tasks whenever it is told of some, so successes wait for a failure or the end.
    untold: Vec<TaskStatus>,
}

impl Ledger {
    pub(super) fn queued(&self) -> usize {
        self.graph.try_read().map_or(0, |graph| graph.available_tasks())
    }

    /// Binds the next queued task that is still `needed`, and returns it with its number.
    pub(super) fn bind(
        &self,
        executor: &str,
        needed: impl Fn(usize) -> bool,
    ) -> Option<(usize, TaskKey)> {
        let mut graph = self.graph.try_write().ok()?;
        let job_id = graph.job_id().clone();
        let stage = graph.fetch_running_stage(&[])?;
        let task = std::iter::from_fn(|| stage.pending.next_slice(1).pop()).find(|t| needed(*t))?;
        let task_id = stage.task_infos.len();
        let mut info = create_task_info(executor.to_owned(), task_id);
        info.global_input_partition_ids = vec![task];
        stage.task_infos.push(info);
        Some((task, TaskKey { job_id, stage_id: stage.stage_id, task_id }))
    }

    pub(super) fn succeed(&mut self, key: &TaskKey) {
        self.note(key, Status::Successful(SuccessfulTask::default()));
    }

    /// Queues the attempt's task again, unless that makes `limit` attempts that came to nothing.
    pub(super) fn retry(&mut self, key: &TaskKey, limit: usize) -> bool {
        let failure = FailedTask {
            error: String::new(),
            retryable: true,
            count_to_failures: true,
            failed_reason: Some(FailedReason::IoError(IoError {})),
        };
        self.note(key, Status::Failed(failure));
        self.tell(limit)
    }

    fn note(&mut self, key: &TaskKey, status: Status) {
        self.untold.push(TaskStatus {
            task_id: key.task_id as u32,
            job_id: key.job_id.to_string(),
            stage_id: key.stage_id as u32,
            status: Some(status),
            ..TaskStatus::default()
        });
    }

    /// Returns whether the job can go on.
    fn tell(&mut self, limit: usize) -> bool {
        let Ok(mut graph) = self.graph.try_write() else { return false };
        graph.update_task_status(&nobody(), take(&mut self.untold), limit, 1).is_ok()
            && !matches!(graph.status().status, Some(job_status::Status::Failed(_)))
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        // Ballista would dial the executor of an attempt that it takes for running.
        self.tell(usize::MAX);
    }
}
