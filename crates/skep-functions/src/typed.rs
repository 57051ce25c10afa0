use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{ColumnarValue, Expr};
use datafusion::physical_expr::create_physical_expr;
use skep_types::HiveType;

use crate::Result;

/// An expression whose values have the layout `ty.arrow()`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Typed {
    pub expr: Expr,
    pub ty: HiveType,
}

impl Typed {
    pub fn new(expr: Expr, ty: HiveType) -> Self {
        Self { expr, ty }
    }

    /// `value` must have the layout of `ty`.
    pub fn literal(value: ScalarValue, ty: HiveType) -> Self {
        Self::new(Expr::Literal(value, None), ty)
    }

    pub fn null(ty: HiveType) -> Result<Self> {
        Ok(Self::literal(ScalarValue::try_new_null(&ty.arrow())?, ty))
    }

    pub fn string(text: impl Into<String>) -> Self {
        Self::literal(ScalarValue::Utf8View(Some(text.into())), HiveType::String)
    }

    pub fn int(value: i32) -> Self {
        Self::literal(value.into(), HiveType::Int)
    }

    pub fn boolean(value: bool) -> Self {
        Self::literal(value.into(), HiveType::Boolean)
    }

    /// The value, if this is a literal. Binding folds calls on literals into literals.
    pub fn constant(&self) -> Option<&ScalarValue> {
        self.expr.as_literal()
    }

    /// The value of an expression that reads no column.
    pub fn evaluate(&self) -> Result<ScalarValue> {
        let schema = DFSchema::empty();
        let expr =
            create_physical_expr(&self.expr, &schema, &ExecutionProps::new(), &Default::default())?;
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        let batch =
            RecordBatch::try_new_with_options(Arc::clone(schema.inner()), vec![], &one_row)?;
        Ok(match expr.evaluate(&batch)? {
            ColumnarValue::Scalar(value) => value,
            ColumnarValue::Array(array) => ScalarValue::try_from_array(&array, 0)?,
        })
    }
}
