//! What an aggregate of ours must say, and how that becomes a DataFusion function.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result as EngineResult;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature, Volatility,
};
use skep_types::HiveType;

use super::accumulators::{Frame, Groups, Single};
use super::bytes::Reader;
use super::distinct::Distinct;
use crate::call::Call;
use crate::kernel::Shared;
use crate::wire::Description;
use crate::{Result, Typed};

/// Folds the rows of a group into a state. Rows with a NULL argument never reach it.
pub(super) trait Fold: Shared {
    /// The default is the state of no rows.
    type State: Clone + Default + Send + Sync;
    /// A batch of arguments, ready to be read row by row.
    type Input;
    /// Whether a state grows with its rows.
    const GROWS: bool = false;

    fn prepare(&self, args: &[ArrayRef]) -> Result<Self::Input>;
    fn add(&self, state: &mut Self::State, input: &Self::Input, row: usize);
    /// Writes a partial state, for [`Fold::merge`] in this process or another.
    fn save(&self, state: &Self::State, out: &mut Vec<u8>);
    /// Adds the rows of a saved state, which come after those of `state`.
    fn merge(&self, state: &mut Self::State, saved: &mut Reader) -> Result<()>;
    /// The result for each state.
    fn finish(&self, states: &[Self::State]) -> Result<ArrayRef>;

    /// The memory that a growing state holds; it must be quick to tell.
    fn heap_bytes(_: &Self::State) -> usize {
        0
    }
}

impl Call {
    /// Refuses the clauses that an ordinary aggregate has no use for.
    pub(super) fn plain_aggregate(self) -> Result<Self> {
        if !self.modifiers().within_group.is_empty() {
            return Err(self.wrong_arguments("WITHIN GROUP is not allowed"));
        }
        if self.modifiers().ignore_nulls {
            return Err(self.wrong_arguments("IGNORE NULLS is not allowed"));
        }
        Ok(self)
    }

    /// Aggregates the arguments into a `ty`. A call can hold one fold of each `name`.
    pub(super) fn fold(&self, name: &str, ty: HiveType, fold: impl Fold) -> Result<Typed> {
        let fold = Arc::new(fold);
        let description = self.description();
        let function = Folded {
            name: description.label(name),
            description,
            signature: Signature::any(self.args.len(), Volatility::Immutable),
            layout: ty.arrow(),
            distinct: Box::new(Arc::new(Distinct::new(Arc::clone(&fold), &self.args)?)),
            all: Box::new(fold),
        };
        Ok(self.native(Arc::new(AggregateUDF::new_from_impl(function)), ty))
    }

    /// Aggregates the arguments with one of DataFusion's functions.
    pub(super) fn native(&self, function: Arc<AggregateUDF>, ty: HiveType) -> Typed {
        Typed::new(self.aggregate(function, self.exprs(), self.modifiers().distinct), ty)
    }
}

/// The call behind one of our aggregates.
pub(crate) fn description(function: &AggregateUDF) -> Option<&Description> {
    Some(&function.inner().downcast_ref::<Folded>()?.description)
}

/// A [`Fold`] of any type.
trait Accumulators: Send + Sync {
    fn single(&self) -> Box<dyn Accumulator>;
    fn groups(&self) -> Box<dyn GroupsAccumulator>;
    fn frame(&self) -> Box<dyn Accumulator>;
}

impl<F: Fold> Accumulators for Arc<F> {
    fn single(&self) -> Box<dyn Accumulator> {
        Box::new(Single::new(Arc::clone(self)))
    }

    fn groups(&self) -> Box<dyn GroupsAccumulator> {
        Box::new(Groups::new(Arc::clone(self)))
    }

    fn frame(&self) -> Box<dyn Accumulator> {
        Box::new(Frame::new(Arc::clone(self)))
    }
}

struct Folded {
    name: String,
    description: Arc<Description>,
    signature: Signature,
    layout: DataType,
    all: Box<dyn Accumulators>,
    /// Chosen when the plan runs, since the planner may have removed the duplicates by then.
    distinct: Box<dyn Accumulators>,
}

impl Folded {
    fn accumulators(&self, args: &AccumulatorArgs) -> &dyn Accumulators {
        if args.is_distinct { self.distinct.as_ref() } else { self.all.as_ref() }
    }
}

impl AggregateUDFImpl for Folded {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> EngineResult<DataType> {
        Ok(self.layout.clone())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> EngineResult<Vec<FieldRef>> {
        Ok(vec![Field::new(format!("{}[state]", args.name), DataType::LargeBinary, true).into()])
    }

    fn accumulator(&self, args: AccumulatorArgs) -> EngineResult<Box<dyn Accumulator>> {
        Ok(self.accumulators(&args).single())
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> EngineResult<Box<dyn GroupsAccumulator>> {
        Ok(self.accumulators(&args).groups())
    }

    fn create_sliding_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> EngineResult<Box<dyn Accumulator>> {
        Ok(self.accumulators(&args).frame())
    }

    fn default_value(&self, _: &DataType) -> EngineResult<ScalarValue> {
        self.all.single().evaluate()
    }
}

impl PartialEq for Folded {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.description == other.description
    }
}

impl Eq for Folded {}

impl Hash for Folded {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, &self.description).hash(state);
    }
}

impl fmt::Debug for Folded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
