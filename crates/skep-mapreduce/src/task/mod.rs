//! The operator whose partitions are the tasks of one stage of a job.
//!
//! Each row that it gives is a piece of bytes for one part of the exchange: a block for a reducer,
//! or a [`Report`] for the job's driver.

mod attempt;
mod part;
mod source;
mod tolerance;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, BinaryArray, RecordBatch, UInt32Array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt32Type};
use bytes::Bytes;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties,
};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryFutureExt};
use serde::{Deserialize, Serialize};

use self::attempt::Task;
pub(crate) use self::source::Source;
use crate::Plan;
use crate::job::Spec;

pub(crate) const JOB_COUNTERS: &str = "Job Counters";

static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    let part = Field::new("part", DataType::UInt32, false);
    Arc::new(Schema::new(vec![part, Field::new("piece", DataType::Binary, false)]))
});

type Pieces = BoxStream<'static, Result<(usize, Bytes)>>;

/// A file that an attempt wrote for the job's output.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Report {
    /// Its name in the staging folder, which no other attempt uses.
    pub staged: String,
    /// Its path in the output.
    pub name: String,
    /// Why the task failed, if that is what the file tells.
    pub failure: Option<String>,
    /// How many skipped records it holds.
    pub skipped: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Work {
    Map(Source),
    /// Gives some of the sort keys that the mapper makes of it.
    Sample(Source),
    Reduce,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stage {
    spec: Arc<Spec>,
    tasks: usize,
    /// On an executor, that of its own task only.
    work: BTreeMap<usize, Work>,
}

#[derive(Debug)]
pub struct TasksExec {
    pub(crate) stage: Stage,
    inputs: Vec<Plan>,
    properties: Arc<PlanProperties>,
}

/// The part of the exchange that a batch of a [`TasksExec`] is for.
pub fn part_of(batch: &RecordBatch) -> usize {
    let parts = batch.columns().first().and_then(|column| column.as_primitive_opt::<UInt32Type>());
    parts.and_then(|parts| parts.values().first()).map_or(0, |part| *part as usize)
}

pub(crate) fn pieces_in(batch: &RecordBatch) -> impl Iterator<Item = &[u8]> {
    let pieces = batch.columns().get(1).and_then(|column| column.as_binary_opt::<i32>());
    pieces.into_iter().flatten().flatten()
}

fn batch_of((part, piece): (usize, Bytes)) -> Result<RecordBatch> {
    let part = Arc::new(UInt32Array::from(vec![part as u32]));
    let piece = Arc::new(BinaryArray::from_vec(vec![&piece[..]]));
    Ok(RecordBatch::try_new(Arc::clone(&SCHEMA), vec![part, piece])?)
}

impl TasksExec {
    pub(crate) fn plan(spec: &Arc<Spec>, work: Vec<Work>, inputs: Vec<Plan>) -> Plan {
        let (spec, tasks) = (Arc::clone(spec), work.len());
        let stage = Stage { spec, tasks, work: work.into_iter().enumerate().collect() };
        Arc::new(Self::of_stage(stage, inputs))
    }

    pub(crate) fn of_stage(stage: Stage, inputs: Vec<Plan>) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::clone(&SCHEMA)),
            Partitioning::UnknownPartitioning(stage.tasks),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self { stage, inputs, properties: Arc::new(properties) }
    }

    /// What the stage is called.
    pub fn role(&self) -> &'static str {
        match self.stage.work.values().next() {
            Some(Work::Reduce) => "Reducer",
            Some(Work::Sample(_)) => "Sample",
            Some(Work::Map(_)) | None => "Map",
        }
    }

    /// Into how many parts its output is divided.
    pub fn parts(&self) -> usize {
        if self.role() == "Map" { self.stage.spec.keys.reducers + 1 } else { 1 }
    }

    /// The operator for the `wanted` tasks alone. `narrow` does the same for an input's partitions.
    pub fn only(
        &self,
        wanted: &[usize],
        narrow: fn(&Plan, &[usize]) -> Result<Plan>,
    ) -> Result<Plan> {
        let work =
            wanted.iter().filter_map(|task| Some((*task, self.stage.work.get(task)?.clone())));
        let work: BTreeMap<_, _> = work.collect();
        let inputs = self.inputs.iter().enumerate().map(|(index, plan)| {
            let read = work.iter().filter_map(|(task, work)| match work {
                Work::Reduce => Some(*task),
                Work::Map(source) | Work::Sample(source) => source.partition_of(index),
            });
            narrow(plan, &read.collect::<Vec<_>>())
        });
        let inputs = inputs.collect::<Result<_>>()?;
        let stage = Stage { spec: Arc::clone(&self.stage.spec), tasks: self.stage.tasks, work };
        Ok(Arc::new(Self::of_stage(stage, inputs)))
    }
}

impl DisplayAs for TasksExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "TasksExec: {}", self.role())
    }
}

impl ExecutionPlan for TasksExec {
    fn name(&self) -> &str {
        "TasksExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self::of_stage(self.stage.clone(), inputs)))
    }

    fn execute(
        &self,
        number: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let missing = || internal_datafusion_err!("the plan lacks task {number}");
        let work = self.stage.work.get(&number).ok_or_else(missing)?;
        let task = Task::new(&self.stage.spec, work, number, &context)?;
        let pieces = match work {
            Work::Map(source) => {
                tolerance::map(task, source.lines(&self.stage.spec, &self.inputs, &context)?)
            }
            Work::Sample(source) => task
                .sample(source.sample(&self.stage.spec, &self.inputs, &context)?)
                .into_stream()
                .boxed(),
            Work::Reduce => {
                let blocks = self.inputs.first().ok_or_else(missing)?.execute(number, context)?;
                tolerance::reduce(task, blocks).try_flatten_stream().boxed()
            }
        };
        let batches = pieces.map(|piece| batch_of(piece?));
        Ok(Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&SCHEMA), batches)))
    }
}
