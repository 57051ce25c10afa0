use std::sync::Arc;

use datafusion::common::{Result, not_impl_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};

use super::error::external;
use super::exec::{WriteExec, only};
use super::route::RouteExec;

const ROUTE: u8 = b'R';
const WRITE: u8 = b'W';

/// Carries the writing operators to executors.
#[derive(Clone, Copy, Debug, Default)]
pub struct Codec;

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        buf: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let spec = |json| serde_json::from_slice(json).map_err(external);
        match buf.split_first() {
            Some((&ROUTE, json)) => {
                Ok(Arc::new(RouteExec::new(spec(json)?, only(inputs.to_vec())?)))
            }
            Some((&WRITE, json)) => {
                Ok(Arc::new(WriteExec::new(spec(json)?, only(inputs.to_vec())?)))
            }
            _ => not_impl_err!("this is not an operator on a table"),
        }
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        buf: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let (tag, spec) = match (node.downcast_ref::<RouteExec>(), node.downcast_ref::<WriteExec>())
        {
            (Some(route), _) => (ROUTE, &route.spec),
            (_, Some(write)) => (WRITE, &write.spec),
            _ => return not_impl_err!("this is not an operator on a table"),
        };
        buf.push(tag);
        serde_json::to_writer(buf, spec).map_err(external)
    }
}
