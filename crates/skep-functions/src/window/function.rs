//! An evaluator of ours as a DataFusion window function.
//!
//! DataFusion's own `lead`, `lag`, `first_value` and `last_value` lose IGNORE NULLS on the way to
//! an executor, and take only constant defaults.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::error::Result as EngineResult;
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{
    PartitionEvaluator, Signature, Volatility, WindowUDF, WindowUDFImpl,
};
use skep_types::HiveType;

use crate::call::Call;
use crate::wire::Description;
use crate::{Result, Typed};

impl Call {
    /// Each partition gets its own copy of `evaluator`.
    pub(super) fn evaluated_by(
        &self,
        ty: HiveType,
        evaluator: impl PartitionEvaluator + Clone + Sync,
    ) -> Result<Typed> {
        let description = self.description();
        let function = Evaluated {
            name: description.label(self.name()),
            description,
            signature: match self.args.len() {
                0 => Signature::nullary(Volatility::Immutable),
                count => Signature::any(count, Volatility::Immutable),
            },
            ty: ty.clone(),
            start: Box::new(move || Box::new(evaluator.clone())),
        };
        Ok(Typed::new(self.window(Arc::new(WindowUDF::new_from_impl(function)), self.exprs())?, ty))
    }
}

/// The call behind one of our window functions.
pub(crate) fn description(function: &WindowUDF) -> Option<&Description> {
    Some(&function.inner().downcast_ref::<Evaluated>()?.description)
}

struct Evaluated {
    name: String,
    description: Arc<Description>,
    signature: Signature,
    ty: HiveType,
    start: Box<dyn Fn() -> Box<dyn PartitionEvaluator> + Send + Sync>,
}

impl WindowUDFImpl for Evaluated {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn partition_evaluator(
        &self,
        _: PartitionEvaluatorArgs,
    ) -> EngineResult<Box<dyn PartitionEvaluator>> {
        Ok((self.start)())
    }

    fn field(&self, args: WindowUDFFieldArgs) -> EngineResult<FieldRef> {
        Ok(self.ty.field(args.name()).into())
    }
}

impl PartialEq for Evaluated {
    fn eq(&self, other: &Self) -> bool {
        self.description == other.description
    }
}

impl Eq for Evaluated {}

impl Hash for Evaluated {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.description.hash(state);
    }
}

impl fmt::Debug for Evaluated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
