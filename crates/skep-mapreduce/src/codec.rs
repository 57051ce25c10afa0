//! Carries this crate's operators to executors.

use std::sync::Arc;

use datafusion::common::{Result, internal_err};

use crate::{Plan, TasksExec, TransformExec, external};

const TASKS: u8 = b'J';
const TRANSFORM: u8 = b'T';

/// `None` for an operator of another crate.
pub fn encode(plan: &Plan) -> Result<Option<Vec<u8>>> {
    let (tag, json) = if let Some(tasks) = plan.downcast_ref::<TasksExec>() {
        (TASKS, serde_json::to_vec(&tasks.stage))
    } else if let Some(transform) = plan.downcast_ref::<TransformExec>() {
        (TRANSFORM, serde_json::to_vec(&transform.spec))
    } else {
        return Ok(None);
    };
    Ok(Some([vec![tag], json.map_err(external)?].concat()))
}

pub fn decode(bytes: &[u8], inputs: &[Plan]) -> Result<Plan> {
    match (bytes, inputs) {
        ([TASKS, json @ ..], _) => {
            let stage = serde_json::from_slice(json).map_err(external)?;
            Ok(Arc::new(TasksExec::of_stage(stage, inputs.to_vec())))
        }
        ([TRANSFORM, json @ ..], [input]) => {
            let spec = serde_json::from_slice(json).map_err(external)?;
            Ok(Arc::new(TransformExec::new(spec, Arc::clone(input))))
        }
        _ => internal_err!("the plan holds an unknown operator"),
    }
}
