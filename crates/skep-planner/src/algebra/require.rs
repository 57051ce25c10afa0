//! The function that fails a statement when a row breaks a rule.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::DataType;
use datafusion::common::utils::take_function_args;
use datafusion::common::{DataFusionError, Result, ScalarValue};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};

/// TRUE, unless `condition` is FALSE: then the statement fails with `message`.
pub(crate) fn require(condition: Expr, message: &str) -> Expr {
    require_function().call(vec![condition, lit(message)])
}

pub(crate) fn require_function() -> Arc<ScalarUDF> {
    // Volatile, so that the optimizer neither folds it nor moves it to rows that a join would drop.
    let signature = Signature::exact(vec![DataType::Boolean, DataType::Utf8], Volatility::Volatile);
    Arc::new(ScalarUDF::new_from_impl(Require { signature }))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Require {
    signature: Signature,
}

impl ScalarUDFImpl for Require {
    fn name(&self) -> &str {
        "require"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [condition, message] = take_function_args(self.name(), call.args)?;
        let condition = condition.into_array(call.number_rows)?;
        match message {
            ColumnarValue::Scalar(message)
                if condition.as_boolean_opt().is_some_and(|held| held.false_count() > 0) =>
            {
                Err(DataFusionError::Execution(message.to_string()))
            }
            _ => Ok(ColumnarValue::Scalar(ScalarValue::Boolean(Some(true)))),
        }
    }
}
