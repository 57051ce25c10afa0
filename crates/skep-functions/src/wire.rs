//! How a bound function reaches an executor.
//!
//! Closures cannot be sent, so each of our functions keeps a [`Description`] of the call that made
//! it. The executor runs the same binder on stand-ins for the arguments and picks the function out
//! of the result.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, ScalarValue};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{
    AggregateUDF, Expr, ScalarUDF, WindowFrame, WindowFunctionDefinition, WindowUDF,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use serde::{Deserialize, Serialize};
use skep_types::HiveType;

use crate::call::{Call, Modifiers, Over};
use crate::kernel::Kernel;
use crate::{Context, Kind, Typed};

/// Everything that a binder can see of a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Description {
    pub name: String,
    pub kind: Kind,
    pub args: Vec<Argument>,
    pub target: Option<HiveType>,
    pub modifiers: Modifiers,
    pub windowed: bool,
    pub context: Context,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Argument {
    ty: HiveType,
    #[serde(with = "constant")]
    constant: Option<ScalarValue>,
}

impl Argument {
    pub fn of(arg: &Typed) -> Self {
        Self { ty: arg.ty.clone(), constant: arg.constant().cloned() }
    }

    fn stand_in(&self, index: usize) -> Typed {
        let expr = match &self.constant {
            Some(value) => Expr::Literal(value.clone(), None),
            None => Expr::Column(Column::from_name(format!("argument{index}"))),
        };
        Typed::new(expr, self.ty.clone())
    }
}

impl Description {
    /// `name` with a mark of this call. DataFusion names a column after its expression, and two
    /// calls can differ in nothing that it prints, such as the Hive type of an argument.
    pub fn label(&self, name: &str) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.name, &self.args, &self.target, &self.modifiers).hash(&mut hasher);
        format!("{name}#{:06x}", hasher.finish() >> 40)
    }

    fn bind(&self) -> crate::Result<Typed> {
        let function = crate::bind::lookup(&self.name, &[self.kind])?;
        let args = self.args.iter().enumerate().map(|(index, arg)| arg.stand_in(index)).collect();
        let frame = WindowFrame::new(None);
        let over = self.windowed.then_some(Over { partition_by: vec![], order_by: vec![], frame });
        Call::new(function, args, &self.context)
            .with_target(self.target.clone())
            .with_clauses(self.modifiers.clone(), over)
            .bind()
    }
}

/// Carries our scalar, aggregate and window functions, and refuses everything else.
#[derive(Debug)]
pub struct Codec;

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        _: &[u8],
        _: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Err(not_ours())
    }

    fn try_encode(
        &self,
        _: Arc<dyn ExecutionPlan>,
        _: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        Err(not_ours())
    }

    fn try_encode_udf(&self, function: &ScalarUDF, buf: &mut Vec<u8>) -> Result<()> {
        encode(scalar_description(function), buf)
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, buf: &mut Vec<u8>) -> Result<()> {
        encode(crate::aggregate::description(function), buf)
    }

    fn try_encode_udwf(&self, function: &WindowUDF, buf: &mut Vec<u8>) -> Result<()> {
        encode(crate::window::description(function), buf)
    }

    fn try_decode_udf(&self, name: &str, buf: &[u8]) -> Result<Arc<ScalarUDF>> {
        decode(name, buf, |expr| match expr {
            Expr::ScalarFunction(call) => {
                Some((&call.func, call.name(), scalar_description(&call.func)?))
            }
            _ => None,
        })
    }

    fn try_decode_udaf(&self, name: &str, buf: &[u8]) -> Result<Arc<AggregateUDF>> {
        decode(name, buf, |expr| {
            let function = match expr {
                Expr::AggregateFunction(call) => &call.func,
                Expr::WindowFunction(call) => match &call.fun {
                    WindowFunctionDefinition::AggregateUDF(function) => function,
                    WindowFunctionDefinition::WindowUDF(_) => return None,
                },
                _ => return None,
            };
            Some((function, function.name(), crate::aggregate::description(function)?))
        })
    }

    fn try_decode_udwf(&self, name: &str, buf: &[u8]) -> Result<Arc<WindowUDF>> {
        decode(name, buf, |expr| {
            let Expr::WindowFunction(call) = expr else { return None };
            let WindowFunctionDefinition::WindowUDF(function) = &call.fun else { return None };
            Some((function, function.name(), crate::window::description(function)?))
        })
    }
}

fn not_ours() -> DataFusionError {
    DataFusionError::NotImplemented("not one of skep's functions".into())
}

fn scalar_description(function: &ScalarUDF) -> Option<&Description> {
    Some(&function.inner().downcast_ref::<Kernel>()?.description)
}

fn encode(description: Option<&Description>, buf: &mut Vec<u8>) -> Result<()> {
    let description = description.ok_or_else(not_ours)?;
    serde_json::to_writer(buf, description).map_err(|error| DataFusionError::External(error.into()))
}

/// Finds one of our functions at the top of an expression, with its name and description.
type Inspect<F> = fn(&Expr) -> Option<(&Arc<F>, &str, &Description)>;

fn decode<F>(name: &str, buf: &[u8], inspect: Inspect<F>) -> Result<Arc<F>> {
    let unknown = |why: &dyn std::fmt::Display| {
        DataFusionError::Execution(format!("cannot decode the function {name}: {why}"))
    };
    let description: Description = serde_json::from_slice(buf).map_err(|error| unknown(&error))?;
    let mut found = None;
    description.bind()?.expr.apply(|expr| {
        if let Some((function, its_name, its_description)) = inspect(expr)
            && its_name == name
            && *its_description == description
        {
            found = Some(Arc::clone(function));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    found.ok_or_else(|| unknown(&"this version of skep binds the call differently"))
}

/// A constant travels as DataFusion's protobuf for it, in Base64.
mod constant {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use datafusion::common::ScalarValue;
    use datafusion_proto::protobuf;
    use prost::Message;
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    pub fn serialize<S: Serializer>(value: &Option<ScalarValue>, to: S) -> Result<S::Ok, S::Error> {
        let Some(value) = value else { return to.serialize_none() };
        let message = protobuf::ScalarValue::try_from(value).map_err(ser::Error::custom)?;
        to.serialize_some(&BASE64_STANDARD.encode(message.encode_to_vec()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<ScalarValue>, D::Error> {
        let Some(text) = Option::<String>::deserialize(from)? else { return Ok(None) };
        let bytes = BASE64_STANDARD.decode(text).map_err(de::Error::custom)?;
        let message = protobuf::ScalarValue::decode(bytes.as_slice()).map_err(de::Error::custom)?;
        ScalarValue::try_from(&message).map(Some).map_err(de::Error::custom)
    }
}
