//! Orders on their way to an executor.
//!
//! A reducer's plan lists a range of every map, so each connection encodes its own plans, and the
//! event loop goes on meanwhile.

use super::job::{Attempt, Job};
use crate::error::describe;
use crate::stages::{Exit, Stage};
use crate::wire::protocol::{Assignment, MAX_ORDER_BYTES, Order, OrderKind, Outcome, Report};

pub(super) enum Outgoing {
    /// The assignment lacks its plan.
    Run {
        assignment: Box<Assignment>,
        stage: Stage,
        stage_number: usize,
    },
    Cancel(u64),
}

impl Outgoing {
    pub(super) fn run(Job { spec, .. }: &Job, attempt: &Attempt, number: u64) -> Self {
        let assignment = Box::new(Assignment {
            attempt: number,
            plan: Vec::new(),
            partition: attempt.task as u64,
            object: attempt.object.clone(),
            parts: spec.stage.reducers() as u64,
            is_result: matches!(spec.stage.exit, Exit::Result),
            is_indexed: spec.is_indexed,
            map_aggregation: spec.tuning.map_aggregation,
        });
        Self::Run { assignment, stage: spec.stage.clone(), stage_number: spec.number }
    }

    /// The error is the report of an attempt that cannot be sent.
    pub(super) fn encode(self) -> Result<Order, Box<Report>> {
        let (assignment, stage, stage_number) = match self {
            Self::Run { assignment, stage, stage_number } => (*assignment, stage, stage_number),
            Self::Cancel(attempt) => return Ok(Order { kind: Some(OrderKind::Cancel(attempt)) }),
        };
        let error = match stage.encode_task(assignment.partition as usize) {
            Ok(plan) if plan.len() < MAX_ORDER_BYTES / 2 => {
                return Ok(Order { kind: Some(OrderKind::Run(Assignment { plan, ..assignment })) });
            }
            Ok(_) => format!("the plan of {} is too large to send", stage.name(stage_number)),
            Err(error) => describe(&error),
        };
        let (attempt, outcome) = (assignment.attempt, Outcome::Failed.into());
        Err(Box::new(Report { attempt, outcome, error, ..Report::default() }))
    }
}
