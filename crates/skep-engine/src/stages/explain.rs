//! `EXPLAIN`: the driver's own walk, with estimates in place of what tasks would measure.

use async_trait::async_trait;
use datafusion::common::Result;
use parking_lot::Mutex;

use super::{Driver, Runner, Sizing, Stage};
use crate::exchange::{Part, Parts, StageOutput, TaskOutput};
use crate::operators::{Plan, estimated_bytes};

/// The stages of `plan` in the order in which they would run, each with its operators.
pub(crate) async fn explain(plan: &Plan, sizing: &Sizing) -> Result<String> {
    let paper = Paper::default();
    Driver { runner: &paper, sizing }.run(plan).await?;
    Ok(paper.stages.into_inner().concat())
}

#[derive(Default)]
struct Paper {
    stages: Mutex<Vec<String>>,
}

#[async_trait]
impl Runner for Paper {
    async fn run(&self, stage: Stage) -> Result<StageOutput> {
        let mut stages = self.stages.lock();
        let name = stage.name(stages.len() + 1);
        stages.push(stage.describe(&name, None));
        let (tasks, reducers) = (stage.tasks().max(1), stage.reducers());
        // An estimate can be absurd, and sums of them must not overflow.
        let bytes = estimated_bytes(stage.plan.as_ref()).min(1 << 50) / reducers as u64;
        let mut outputs = vec![TaskOutput::default(); tasks];
        let part = Part { length: 0, bytes, rows: bytes.div_ceil(32) };
        outputs[0].parts = Parts::from_iter(std::iter::repeat_n(part, reducers)).sums();
        Ok(StageOutput::new(name, reducers, outputs))
    }

    fn extends_single_tasks(&self) -> bool {
        false
    }
}
