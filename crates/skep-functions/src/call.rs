//! A call on its way through a binder: checks and conversions of its arguments.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::{AggregateFunction, Sort, WindowFunction};
use datafusion::logical_expr::{
    AggregateUDF, Expr, WindowFrame, WindowFunctionDefinition, WindowUDF,
};
use serde::{Deserialize, Serialize};
use skep_types::HiveType;

use crate::wire::{Argument, Description};
use crate::{Context, Error, Function, Result, Typed};

/// What a call of an aggregate or window function says besides its arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Modifiers {
    pub distinct: bool,
    /// `count(*)`, which has no arguments.
    pub star: bool,
    pub ignore_nulls: bool,
    /// The direction of each key of WITHIN GROUP. The keys themselves are the last arguments.
    pub within_group: Vec<Order>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Order {
    pub descending: bool,
    pub nulls_first: bool,
}

/// An OVER clause, with its frame filled in.
#[derive(Clone, Debug)]
pub struct Over {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<Sort>,
    pub frame: WindowFrame,
}

/// What a parameter accepts, and what it converts that to. All accept NULL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Param {
    /// Anything, as it is.
    Any,
    /// Any primitive, as it is.
    Primitive,
    /// Any primitive, as STRING.
    Text,
    /// STRING, CHAR or VARCHAR, as STRING.
    String,
    /// BINARY as it is, and any other primitive as STRING.
    Bytes,
    Boolean,
    /// An integer, as INT.
    Int,
    /// An integer, as BIGINT.
    BigInt,
    /// A number or a string, as DOUBLE.
    Double,
    /// A date, timestamp or string, as DATE.
    Date,
    /// A date, timestamp or string, as TIMESTAMP.
    Timestamp,
}

impl Param {
    fn accepts(self, ty: &HiveType) -> bool {
        use HiveType as T;
        match self {
            _ if *ty == T::Void => true,
            Self::Any => true,
            Self::Primitive | Self::Text | Self::Bytes => ty.is_primitive(),
            Self::String => ty.is_string(),
            Self::Boolean => *ty == T::Boolean,
            Self::Int | Self::BigInt => ty.is_integral(),
            Self::Double => ty.is_string() || ty.is_numeric(),
            Self::Date | Self::Timestamp => ty.is_string() || ty.is_datetime(),
        }
    }

    fn wanted(self) -> &'static str {
        match self {
            Self::Any | Self::Primitive | Self::Text | Self::Bytes => "of a primitive type",
            Self::String => "a string",
            Self::Boolean => "a boolean",
            Self::Int | Self::BigInt => "an integer",
            Self::Double => "a number",
            Self::Date | Self::Timestamp => "a date, a timestamp or a string",
        }
    }

    fn target(self, ty: &HiveType) -> Option<HiveType> {
        Some(match self {
            Self::Any | Self::Primitive => return None,
            Self::Bytes if *ty == HiveType::Binary => return None,
            Self::Text | Self::String | Self::Bytes => HiveType::String,
            Self::Boolean => HiveType::Boolean,
            Self::Int => HiveType::Int,
            Self::BigInt => HiveType::BigInt,
            Self::Double => HiveType::Double,
            Self::Date => HiveType::Date,
            Self::Timestamp => HiveType::Timestamp,
        })
    }
}

/// One call of a function. A binder may convert, reorder or drop `args`: its kernel gets what is
/// left. Since an executor runs the binder again, it may depend only on the arguments' types and
/// constant values, the modifiers and the context, never on the shape of an argument's expression.
pub(crate) struct Call {
    pub args: Vec<Typed>,
    pub over: Option<Over>,
    pub(crate) function: &'static Function,
    pub(crate) volatile: bool,
    description: Arc<Description>,
}

impl Call {
    pub fn new(function: &'static Function, args: Vec<Typed>, context: &Context) -> Self {
        let description = Arc::new(Description {
            name: function.name.to_owned(),
            kind: function.kind,
            args: args.iter().map(Argument::of).collect(),
            target: None,
            modifiers: Modifiers::default(),
            windowed: false,
            context: context.clone(),
        });
        Self { args, over: None, function, volatile: false, description }
    }

    pub fn with_target(mut self, target: Option<HiveType>) -> Self {
        Arc::make_mut(&mut self.description).target = target;
        self
    }

    pub fn with_clauses(mut self, modifiers: Modifiers, over: Option<Over>) -> Self {
        let description = Arc::make_mut(&mut self.description);
        description.modifiers = modifiers;
        description.windowed = over.is_some();
        Self { over, ..self }
    }

    pub fn bind(self) -> Result<Typed> {
        (self.function.bind)(self)
    }

    /// The declared name, whichever alias was called.
    pub fn name(&self) -> &'static str {
        self.function.name
    }

    pub fn context(&self) -> &Context {
        &self.description.context
    }

    pub fn modifiers(&self) -> &Modifiers {
        &self.description.modifiers
    }

    /// The type that [`crate::cast`] asked for.
    pub fn target(&self) -> Option<&HiveType> {
        self.description.target.as_ref()
    }

    /// The call as it arrived, which an aggregate or window kernel keeps for the wire.
    pub fn description(&self) -> Arc<Description> {
        Arc::clone(&self.description)
    }

    /// The type of an argument; VOID for one that was left out.
    pub fn ty(&self, index: usize) -> &HiveType {
        self.args.get(index).map_or(&HiveType::Void, |arg| &arg.ty)
    }

    pub fn exprs(&self) -> Vec<Expr> {
        self.args.iter().map(|arg| arg.expr.clone()).collect()
    }

    /// Checks the number of arguments.
    pub fn arity(&self, allowed: RangeInclusive<usize>) -> Result<()> {
        if allowed.contains(&self.args.len()) {
            return Ok(());
        }
        let wanted = match allowed.into_inner() {
            (1, 1) => "1 argument".to_owned(),
            (1, usize::MAX) => "at least 1 argument".to_owned(),
            (least, usize::MAX) => format!("at least {least} arguments"),
            (least, most) if least == most => format!("{least} arguments"),
            (least, most) => format!("{least} to {most} arguments"),
        };
        let (usage, given) = (self.function.usage, self.args.len());
        Err(Error::ArgumentCount(format!("{usage} takes {wanted}, not {given}")))
    }

    /// Checks and converts exactly these arguments.
    pub fn takes(self, params: &[Param]) -> Result<Self> {
        self.takes_optional(params, &[])
    }

    /// As [`Call::takes`], followed by arguments that may be left out.
    pub fn takes_optional(mut self, params: &[Param], optional: &[Param]) -> Result<Self> {
        self.arity(params.len()..=params.len() + optional.len())?;
        for (index, param) in params.iter().chain(optional).enumerate() {
            self.coerce(index, *param)?;
        }
        Ok(self)
    }

    /// As [`Call::takes`], with the last parameter repeated once or more.
    pub fn takes_many(mut self, params: &[Param], repeated: Param) -> Result<Self> {
        self.arity(params.len() + 1..=usize::MAX)?;
        for index in 0..self.args.len() {
            self.coerce(index, params.get(index).copied().unwrap_or(repeated))?;
        }
        Ok(self)
    }

    /// Checks and converts one argument, if it was given.
    pub fn coerce(&mut self, index: usize, param: Param) -> Result<()> {
        if !param.accepts(self.ty(index)) {
            return Err(self.wrong_type(index, param.wanted()));
        }
        param.target(self.ty(index)).map_or(Ok(()), |to| self.cast(index, &to))
    }

    /// Converts one argument, if it was given, as `CAST` does.
    pub fn cast(&mut self, index: usize, to: &HiveType) -> Result<()> {
        if let Some(arg) = self.args.get_mut(index) {
            let value = std::mem::replace(arg, Typed::boolean(false));
            *arg = crate::cast(value, to, &self.description.context)?;
        }
        Ok(())
    }

    /// Gives a CHAR argument its trailing spaces, for the few functions that see them.
    pub fn pad_char(&mut self, index: usize) -> Result<()> {
        if let HiveType::Char(length) = *self.ty(index) {
            let args =
                vec![self.args[index].clone(), Typed::int(length.into()), Typed::string(" ")];
            self.args[index] = crate::scalar("rpad", args, self.context())?;
        }
        Ok(())
    }

    /// The value of an argument that is a literal.
    pub fn constant(&self, index: usize) -> Option<&ScalarValue> {
        self.args.get(index)?.constant()
    }

    /// The value of an argument that is a literal string other than NULL.
    pub fn constant_str(&self, index: usize) -> Option<&str> {
        self.constant(index)?.try_as_str()?
    }

    /// The value of an argument that is a literal integer other than NULL.
    pub fn constant_integer(&self, index: usize) -> Option<i64> {
        match *self.constant(index)? {
            ScalarValue::Int8(value) => value.map(i64::from),
            ScalarValue::Int16(value) => value.map(i64::from),
            ScalarValue::Int32(value) => value.map(i64::from),
            ScalarValue::Int64(value) => value,
            _ => None,
        }
    }

    /// Error 10016: "argument 2 of f must be {wanted}, not string".
    pub fn wrong_type(&self, argument: usize, wanted: impl Display) -> Error {
        let (position, name, ty) = (argument + 1, self.name(), self.ty(argument));
        let message = format!("argument {position} of {name} must be {wanted}, not {ty}");
        Error::ArgumentType { argument, message }
    }

    /// Error 10014: "f: {problem}".
    pub fn wrong_arguments(&self, problem: impl Display) -> Error {
        Error::Arguments(format!("{}: {problem}", self.name()))
    }

    /// Applies an aggregate to `args`: to the groups, or to the frame if the call has OVER.
    pub fn aggregate(&self, function: Arc<AggregateUDF>, args: Vec<Expr>, distinct: bool) -> Expr {
        match &self.over {
            Some(over) => over.apply(function.into(), args, distinct),
            None => Expr::AggregateFunction(AggregateFunction::new_udf(
                function,
                args,
                distinct,
                None,
                vec![],
                None,
            )),
        }
    }

    /// Applies a window function to `args` over the call's window.
    pub fn window(&self, function: Arc<WindowUDF>, args: Vec<Expr>) -> Result<Expr> {
        let over = self.over.as_ref().ok_or_else(|| self.wrong_arguments("OVER is missing"))?;
        Ok(over.apply(function.into(), args, false))
    }
}

impl Over {
    fn apply(&self, function: WindowFunctionDefinition, args: Vec<Expr>, distinct: bool) -> Expr {
        let mut call = WindowFunction::new(function, args);
        call.params.partition_by = self.partition_by.clone();
        call.params.order_by = self.order_by.clone();
        call.params.window_frame = self.frame.clone();
        call.params.distinct = distinct;
        call.into()
    }
}
