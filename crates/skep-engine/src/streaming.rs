//! The stages of a streaming job. It brings its own tasks, so nothing here plans or sizes them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::common::Result;
use datafusion::common::runtime::SpawnedTask;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::EquivalenceProperties;
use futures::{StreamExt, TryStreamExt, stream};
use skep_catalog::Location;
use skep_mapreduce::Stages;
use tempfile::TempDir;

use crate::engine::StatementOptions;
use crate::error::external;
use crate::exchange::{ExchangeReadExec, Layout, Piece, Shuffler, StageOutput, TaskOutput};
use crate::memory::{Budget, MIB};
use crate::operators::{Plan, bound_memory, scanned_bytes};
use crate::own_stage::OwnStage;
use crate::planning;
use crate::progress::Observer;
use crate::stages::{Driver, Exit, Runner, Sizing, Stage};

/// Tables are split as for one executor of this size, so that a job has the same tasks everywhere.
const NOMINAL_MEMORY: u64 = 1024 * MIB;
const OUTPUT_BUFFER: u64 = 32 * MIB;

pub(crate) struct JobStages<'a> {
    pub(crate) runner: &'a dyn Runner,
    pub(crate) options: &'a StatementOptions,
}

#[async_trait]
impl Stages for JobStages<'_> {
    async fn plan(&self, query: LogicalPlan) -> Result<Plan> {
        let config = planning::config(&self.options.stores, &self.options.counters);
        let draft = planning::draft(query, config).await?;
        let sizing = Sizing::new(&self.options.tuning, 1, NOMINAL_MEMORY, 1).for_programs();
        let bytes = scanned_bytes(&draft);
        let plan = planning::for_stages(draft, &sizing, bytes)?;
        Driver { runner: self.runner, sizing: &sizing }.cut_input(&plan).await
    }

    async fn gather(&self, plan: Plan, memory: Option<u64>) -> Result<Vec<RecordBatch>> {
        let schema = plan.schema();
        let output = self.runner.run_within(Stage { plan, exit: Exit::Result }, memory).await?;
        output.read(Arc::clone(&self.options.stores), schema).try_collect().await
    }

    async fn shuffle(
        &self,
        plan: Plan,
        reducers: usize,
        memory: Option<u64>,
    ) -> Result<(Plan, Vec<RecordBatch>)> {
        let known = EquivalenceProperties::new(plan.schema());
        let stage = Stage { plan, exit: Exit::Parts(reducers + 1) };
        let output = Arc::new(self.runner.run_within(stage, memory).await?);
        let reader = |parts: std::ops::Range<usize>| -> Plan {
            let pieces =
                parts.map(|part| Piece { maps: 0..output.tasks.len(), reducers: part..part + 1 });
            let layout = Layout::Pieces(pieces.collect());
            Arc::new(ExchangeReadExec::new(Arc::clone(&output), layout, known.clone()))
        };
        let config = planning::config(&self.options.stores, &self.options.counters);
        let (context, _) = Budget::of(NOMINAL_MEMORY, 1).context(config)?;
        let reports = reader(reducers..reducers + 1).execute(0, context)?;
        Ok((reader(0..reducers), reports.try_collect().await?))
    }
}

/// Runs stages on this process's cores, with their shuffle in a temporary folder. Unlike a query's
/// operators, programs cannot all run at once.
pub(crate) struct Threads {
    options: StatementOptions,
    threads: usize,
    /// Of each task.
    budget: Budget,
    folder: TempDir,
    stages: AtomicUsize,
    observer: Option<Arc<dyn Observer>>,
}

impl Threads {
    pub(crate) fn new(
        options: &StatementOptions,
        threads: usize,
        budget: Budget,
        observer: Option<Arc<dyn Observer>>,
    ) -> Result<Self> {
        Ok(Self {
            options: options.clone(),
            threads,
            budget: Budget(budget.0 / threads as u64),
            folder: tempfile::Builder::new().prefix("skep-shuffle-").tempdir()?,
            stages: AtomicUsize::new(1),
            observer,
        })
    }
}

#[async_trait]
impl Runner for Threads {
    async fn run(&self, stage: Stage) -> Result<StageOutput> {
        let number = self.stages.fetch_add(1, Ordering::Relaxed);
        let folder = Location::from_local(self.folder.path()).map_err(external)?;
        let own = &self.observer.clone().map(|to| OwnStage::begin(to, stage.progress(number)));
        let running = (0..stage.tasks()).map(|task| {
            let object = folder.child(&format!("stage-{number}-task-{task}"));
            let output = run_task(stage.clone(), task, object, self.options.clone(), self.budget);
            async move {
                own.iter().for_each(|own| own.start_task(task));
                let output = SpawnedTask::spawn(output).await.map_err(external)?;
                if let Some(own) = own {
                    let output = output.as_ref().ok();
                    let rows = output.map(TaskOutput::rows);
                    own.end_task(task, rows, output.map_or(0, |it| it.peak_memory));
                }
                output.map(|it| (task, it))
            }
        });
        let running =
            stream::iter(running.collect::<Vec<_>>()).buffer_unordered(self.threads).boxed();
        let mut outputs: Vec<_> = running.try_collect().await?;
        outputs.sort_by_key(|(task, _)| *task);
        let tasks = outputs.into_iter().map(|(_, output)| output).collect();
        Ok(StageOutput::new(stage.name(number), stage.reducers(), tasks))
    }
}

async fn run_task(
    stage: Stage,
    task: usize,
    object: Location,
    options: StatementOptions,
    budget: Budget,
) -> Result<TaskOutput> {
    let config = planning::config(&options.stores, &options.counters).with_target_partitions(1);
    let (context, pool) = budget.context(budget.fit(config))?;
    let buffer = OUTPUT_BUFFER.min(budget.0 / 8) as usize;
    let mut output = match &stage.exit {
        Exit::Hash(keys, reducers) => Shuffler::new(keys.clone(), *reducers, buffer),
        Exit::Parts(parts) => Shuffler::of_parts(*parts, buffer),
        _ => Shuffler::new(Vec::new(), 1, buffer),
    };
    let plan = bound_memory(stage.plan_of(task)?, budget.bytes() / 2, |_| true)?;
    let mut batches = plan.execute(task, context)?;
    while let Some(batch) = batches.try_next().await? {
        output.push(batch)?;
    }
    drop(batches);
    let parts = output.finish()?.sums();
    output.upload(&options.stores, &object).await?;
    let peak_memory = pool.max_reserved() as u64;
    Ok(TaskOutput { object: object.to_string(), parts, peak_memory, ..TaskOutput::default() })
}
