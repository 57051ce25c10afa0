//! The scheduler against executors that the test plays itself, over the real gate.

mod sharing;

use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::Schema;
use async_trait::async_trait;
use datafusion::common::Result;
use datafusion::physical_plan::empty::EmptyExec;
use skep_catalog::Location;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;
use tonic::Streaming;

use super::{JobSpec, Scheduler};
use crate::exchange::{Part, TaskOutput};
use crate::executor::{connect, open_stream};
use crate::operators::{KeysExec, Plan};
use crate::run::closed_tracker;
use crate::stages::{Exit, Stage};
use crate::testing::{self, GIB, executor_options};
use crate::wire::protocol::{Assignment, Order, OrderKind, Outcome, Report, Update};
use crate::{ExecutorSpec, Launcher, Loss, LossCause, RunOptions, Share, describe};

struct ByHand(UnboundedSender<ExecutorSpec>);

#[async_trait]
impl Launcher for ByHand {
    async fn launch(&self, executor: &ExecutorSpec) -> Result<(), String> {
        self.0.send(executor.clone()).map_err(|_| "quota exceeded".to_owned())
    }

    async fn stop(&self, _: &str) {}
}

struct Cluster {
    scheduler: Scheduler,
    launcher: Arc<ByHand>,
    launched: UnboundedReceiver<ExecutorSpec>,
    writing: TaskTracker,
}

type Running = JoinHandle<Result<Vec<TaskOutput>>>;

impl Cluster {
    async fn new() -> Self {
        let (sender, launched) = mpsc::unbounded_channel();
        let (scheduler, launcher) = (testing::scheduler().await, Arc::new(ByHand(sender)));
        Self { scheduler, launcher, launched, writing: closed_tracker() }
    }

    fn submit(&self, pool: &str, tasks: usize, max_executors: usize) -> Running {
        self.submit_with(pool, tasks, max_executors, Share::default())
    }

    fn submit_with(&self, pool: &str, tasks: usize, max_executors: usize, share: Share) -> Running {
        let plan = Arc::new(EmptyExec::new(Arc::new(Schema::empty())).with_partitions(tasks));
        self.submit_plan(pool, plan, max_executors, share)
    }

    fn submit_plan(&self, pool: &str, plan: Plan, max_executors: usize, share: Share) -> Running {
        let folder =
            Location::parse(&format!("file:///shuffle{}", share.claim().queue.name)).unwrap();
        let pool = testing::pool(pool, self.launcher.clone());
        let spec = JobSpec {
            foreseen: 0,
            memory: None,
            run: Arc::new(RunOptions {
                pool,
                max_executors,
                share,
                scratch: folder.clone(),
                observer: None,
            }),
            stage: Stage { plan, exit: Exit::Gather },
            number: 1,
            folder,
            spread: true,
            counters: Arc::default(),
            tuning: Default::default(),
            is_indexed: false,
            inherited: Vec::new(),
            writing: self.writing.token(),
        };
        let scheduler = self.scheduler.clone();
        tokio::spawn(async move { scheduler.run(spec).await })
    }

    async fn next_executor(&mut self) -> Executor {
        Executor::connect(self.launched.recv().await.unwrap()).await.unwrap()
    }

    fn lose(&self, executor: &Executor, cause: LossCause) {
        self.scheduler.executor_lost(&executor.spec.id, Loss { cause, message: "boom".into() });
    }
}

struct Executor {
    spec: ExecutorSpec,
    orders: Streaming<Order>,
    updates: UnboundedSender<Update>,
}

impl Executor {
    async fn connect(spec: ExecutorSpec) -> Option<Self> {
        let options = executor_options(&spec);
        let (updates, outbox) = mpsc::unbounded_channel();
        let orders = open_stream(connect(&options).await.unwrap(), &options, outbox).await.unwrap();
        Some(Self { spec, orders: orders?, updates })
    }

    /// `None` once the scheduler has hung up.
    async fn order(&mut self) -> Option<OrderKind> {
        self.orders.message().await.ok()??.kind
    }

    async fn task(&mut self) -> Assignment {
        let Some(OrderKind::Run(task)) = self.order().await else { panic!("no task came") };
        task
    }

    fn report(&self, task: &Assignment, outcome: Outcome) {
        self.send(report(task, outcome));
    }

    fn send(&self, report: Report) {
        self.updates.send(Update { report: Some(report), draining: false }).unwrap();
    }

    async fn finish_next(&mut self) -> Assignment {
        let task = self.task().await;
        self.report(&task, Outcome::Succeeded);
        task
    }
}

fn report(task: &Assignment, outcome: Outcome) -> Report {
    Report {
        attempt: task.attempt,
        outcome: outcome.into(),
        error: "the real text".to_owned(),
        parts: [Part::default()].into_iter().collect(),
        counters: r#"{"counts":{},"warnings":{}}"#.to_owned(),
        ..Report::default()
    }
}

async fn objects(job: Running) -> Vec<String> {
    let outputs = job.await.unwrap().unwrap();
    outputs.iter().map(|output| output.object.rsplit('/').next().unwrap().to_owned()).collect()
}

async fn error(job: Running) -> String {
    describe(&job.await.unwrap().unwrap_err())
}

#[tokio::test]
async fn a_lost_executor_costs_its_running_task_and_not_its_finished_one() {
    let mut cluster = Cluster::new().await;
    let job = cluster.submit("a", 2, 1);
    let mut first = cluster.next_executor().await;
    first.finish_next().await;
    first.task().await;
    cluster.lose(&first, LossCause::Crashed);
    let mut second = cluster.next_executor().await;
    assert_eq!(second.finish_next().await.partition, 1);
    assert_eq!(objects(job).await, ["task-0-attempt-1", "task-1-attempt-2"]);
}

#[tokio::test]
async fn a_task_that_crashes_its_executors_is_given_up_but_evictions_do_not_count() {
    let mut cluster = Cluster::new().await;
    let job = cluster.submit("a", 1, 1);
    for cause in [[LossCause::Evicted; 4], [LossCause::Crashed; 4]].concat() {
        let mut executor = cluster.next_executor().await;
        executor.task().await;
        cluster.lose(&executor, cause);
    }
    let error = error(job).await;
    assert!(
        error.starts_with("task 0 of Map 1 failed 8 times") && error.ends_with("boom"),
        "{error}"
    );
}

#[tokio::test]
async fn only_an_error_that_may_pass_is_retried() {
    let mut cluster = Cluster::new().await;
    let job = cluster.submit("a", 1, 1);
    let mut executor = cluster.next_executor().await;
    for outcome in [Outcome::Interrupted, Outcome::Failed] {
        let task = executor.task().await;
        executor.report(&task, outcome);
    }
    assert_eq!(error(job).await, "the real text");
}

#[tokio::test]
async fn a_task_out_of_memory_moves_to_a_larger_executor_up_to_the_limit() {
    let mut cluster = Cluster::new().await;
    let job = cluster.submit("a", 1, 1);
    for memory in [GIB, 2 * GIB] {
        let mut executor = cluster.next_executor().await;
        assert_eq!(executor.spec.memory, memory);
        executor.task().await;
        cluster.lose(&executor, LossCause::OutOfMemory);
    }
    let error = error(job).await;
    assert!(error.starts_with("Map 1 ran out of memory in an executor of 2Gi"), "{error}");
}

#[tokio::test]
async fn a_task_that_is_killed_in_the_largest_executor_gets_further_attempts() {
    let mut cluster = Cluster::new().await;
    let job = cluster.submit("a", 1, 1);
    for memory in [1, 2, 2, 2, 2] {
        let mut executor = cluster.next_executor().await;
        assert_eq!(executor.spec.memory, memory * GIB);
        executor.task().await;
        cluster.lose(&executor, LossCause::Killed);
    }
    assert!(error(job).await.starts_with("Map 1 ran out of memory"));
}

#[tokio::test]
async fn a_secret_admits_its_own_executor_once() {
    let mut cluster = Cluster::new().await;
    let _job = cluster.submit("a", 1, 1);
    let spec = cluster.launched.recv().await.unwrap();
    for secret in ["", "wrong"] {
        let mistaken = ExecutorSpec { secret: secret.to_owned(), ..spec.clone() };
        assert!(Executor::connect(mistaken).await.is_none());
    }
    let admitted = Executor::connect(spec.clone()).await;
    assert!(admitted.is_some());
    assert!(Executor::connect(spec).await.is_none());
}

#[tokio::test]
async fn an_executor_whose_report_does_not_fit_is_replaced() {
    let mut cluster = Cluster::new().await;
    let job = cluster.submit("a", 1, 1);
    let faults: [fn(&mut Report); 3] = [
        |r| r.attempt += 100,
        |r| r.parts = Default::default(),
        |r| r.parts = [Part { rows: u64::MAX, ..Part::default() }].into_iter().collect(),
    ];
    for fault in faults {
        let mut executor = cluster.next_executor().await;
        let mut report = report(&executor.task().await, Outcome::Succeeded);
        fault(&mut report);
        executor.send(report);
        assert!(executor.order().await.is_none());
    }
    let mut executor = cluster.next_executor().await;
    executor.finish_next().await;
    assert_eq!(objects(job).await, ["task-0-attempt-4"]);
}

#[tokio::test]
async fn a_plan_that_cannot_be_sent_fails_its_stage_and_leaves_the_executor_free() {
    let mut cluster = Cluster::new().await;
    let input = Arc::new(EmptyExec::new(Arc::new(Schema::empty())));
    let only_in_process = Arc::new(KeysExec::new(input, Vec::new(), 0));
    let job = cluster.submit_plan("a", only_in_process, 1, Share::default());
    let mut executor = cluster.next_executor().await;
    let error = job.await.unwrap().unwrap_err().to_string();
    assert!(error.contains("KeysExec"), "{error}");
    let job = cluster.submit("a", 1, 1);
    executor.finish_next().await;
    assert_eq!(objects(job).await, ["task-0-attempt-1"]);
}

#[tokio::test]
async fn a_warm_executor_serves_its_own_pool_and_no_other() {
    let mut cluster = Cluster::new().await;
    let job = cluster.submit("a", 1, 1);
    let mut warm = cluster.next_executor().await;
    warm.finish_next().await;
    objects(job).await;
    let other = cluster.submit("b", 1, 1);
    let mut stranger = cluster.next_executor().await;
    stranger.finish_next().await;
    let same = cluster.submit("a", 1, 1);
    warm.finish_next().await;
    assert_eq!(objects(other).await, objects(same).await);
    assert_eq!(cluster.scheduler.executors().len(), 2);
}

#[tokio::test]
async fn a_stage_that_must_spread_keeps_its_last_task_for_a_late_executor() {
    let mut cluster = Cluster::new().await;
    let job = cluster.submit("a", 3, 2);
    let mut early = cluster.next_executor().await;
    early.finish_next().await;
    early.finish_next().await;
    let mut late = cluster.next_executor().await;
    late.finish_next().await;
    assert_eq!(objects(job).await.len(), 3);
}

#[tokio::test]
async fn a_cancelled_attempt_counts_as_writing_until_it_reports() {
    let mut cluster = Cluster::new().await;
    let job = cluster.submit("a", 2, 1);
    let mut executor = cluster.next_executor().await;
    let task = executor.task().await;
    job.abort();
    assert_eq!(executor.order().await, Some(OrderKind::Cancel(task.attempt)));
    assert_eq!(cluster.writing.len(), 1);
    executor.report(&task, Outcome::Cancelled);
    cluster.writing.wait().await;
}

#[tokio::test]
async fn a_draining_executor_finishes_its_task_and_gets_no_other() {
    let mut cluster = Cluster::new().await;
    let job = cluster.submit("a", 2, 1);
    let mut leaving = cluster.next_executor().await;
    let task = leaving.task().await;
    leaving.updates.send(Update { report: None, draining: true }).unwrap();
    leaving.report(&task, Outcome::Succeeded);
    assert!(leaving.order().await.is_none());
    let mut successor = cluster.next_executor().await;
    successor.finish_next().await;
    assert_eq!(objects(job).await, ["task-0-attempt-1", "task-1-attempt-1"]);
}

#[tokio::test]
async fn a_straggler_is_overtaken_by_a_second_attempt_and_cancelled() {
    let mut cluster = Cluster::new().await;
    let job = cluster.submit("a", 2, 2);
    let mut slow = cluster.next_executor().await;
    let straggler = slow.task().await;
    let mut fast = cluster.next_executor().await;
    fast.finish_next().await;
    {
        let mut state = cluster.scheduler.state.lock();
        let attempts = &mut state.executors.get_mut(&slow.spec.id).unwrap().attempts;
        attempts.values_mut().for_each(|attempt| attempt.started -= Duration::from_secs(60));
    }
    assert_eq!(fast.finish_next().await.partition, straggler.partition);
    assert_eq!(slow.order().await, Some(OrderKind::Cancel(straggler.attempt)));
    assert_eq!(objects(job).await, ["task-0-attempt-2", "task-1-attempt-1"]);
}

#[tokio::test]
async fn a_stage_fails_with_the_launchers_words_when_no_executor_starts() {
    let mut cluster = Cluster::new().await;
    cluster.launched.close();
    let job = cluster.submit("a", 2, 2);
    assert_eq!(error(job).await, "no executor could be started: quota exceeded");
}
