//! What must hold for every function in the registry, tried on awkward values of every type.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringViewArray};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{Expr, col};
use datafusion::physical_expr::create_physical_expr;
use datafusion_proto::physical_plan::PhysicalExtensionCodec;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use skep_types::{Column, HiveType, Zone};

use crate::registry::FAMILIES;
use crate::{Codec, Context, Function, Kind, Result, Typed};

const ROWS: usize = 3;
/// Most random calls do not suit their function, so many are drawn and the first that do are run.
const CALLS_DRAWN: usize = 300;
const CALLS_RUN: usize = 20;

const TEXTS: &[&str] = &[
    "",
    " ",
    "a",
    "é成😀",
    "%",
    "\\",
    "$1",
    "a,b:c",
    "(a)|b*",
    "$.a[0]",
    r#"{"a":[1.0,{"b":null}]}"#,
    "<a>1</a>",
    "http://h:1/p?q=é#r",
    "HOST",
    "2024-02-29 23:59:59.5",
    "0001-01-01",
    "yyyy-MM-dd",
    "MM",
    "%5.2s",
    "#,##0.0",
    "PST",
    "UTF-16",
    "1234567890123456",
    "-1",
    "1e308",
    "NaN",
];
const NUMBERS: &[&str] = &[
    "0",
    "1",
    "2",
    "-1",
    "7",
    "36",
    "-128",
    "2147483647",
    "-2147483648",
    "-9223372036854775808",
    "0.5",
];
const TYPES: &[&str] = &[
    "string",
    "string",
    "string",
    "string",
    "int",
    "int",
    "int",
    "void",
    "boolean",
    "tinyint",
    "bigint",
    "float",
    "double",
    "decimal(38,18)",
    "decimal(3,1)",
    "char(5)",
    "varchar(3)",
    "binary",
    "date",
    "timestamp",
];

fn primitive_column(random: &mut StdRng) -> (ArrayRef, HiveType) {
    let ty: HiveType = TYPES.choose(random).unwrap().parse().unwrap();
    let pool = if ty.is_numeric() { NUMBERS } else { TEXTS };
    let texts =
        (0..ROWS).map(|_| pool.choose(random).copied().filter(|_| random.random_ratio(7, 8)));
    let texts: ArrayRef = Arc::new(texts.collect::<StringViewArray>());
    let values = skep_types::cast(&texts, &HiveType::String, &ty, Zone::UTC);
    (values.unwrap_or_else(|_| arrow::array::new_null_array(&ty.arrow(), ROWS)), ty)
}

/// A column of a primitive type, or now and then an array, map or struct made of such columns.
fn column(random: &mut StdRng) -> (ArrayRef, HiveType) {
    let (values, ty) = primitive_column(random);
    if random.random_ratio(5, 6) {
        return (values, ty);
    }
    let maker = ["array", "array", "map", "struct"].choose(random).unwrap();
    let input =
        [(values.clone(), ty.clone()), (arrow::compute::sort(&values, None).unwrap_or(values), ty)];
    let made = crate::scalar(maker, references(&input), &Context::default()).unwrap();
    (evaluate(&made.expr, &input).unwrap(), made.ty)
}

fn references(input: &[(ArrayRef, HiveType)]) -> Vec<Typed> {
    input
        .iter()
        .enumerate()
        .map(|(index, (_, ty))| Typed::new(col(format!("c{index}")), ty.clone()))
        .collect()
}

fn evaluate(expr: &Expr, input: &[(ArrayRef, HiveType)]) -> Result<ArrayRef> {
    let columns = input
        .iter()
        .enumerate()
        .map(|(index, (_, ty))| Column::new(format!("c{index}"), ty.clone()));
    let schema = skep_types::schema(&columns.collect::<Vec<_>>());
    let arrays = input.iter().map(|(array, _)| Arc::clone(array)).collect();
    let rows = RecordBatchOptions::new().with_row_count(Some(ROWS));
    let batch = RecordBatch::try_new_with_options(Arc::clone(&schema), arrays, &rows)?;
    let expr = create_physical_expr(
        expr,
        &DFSchema::try_from(schema)?,
        &ExecutionProps::new(),
        &Default::default(),
    )?;
    Ok(expr.evaluate(&batch)?.into_array(ROWS)?)
}

/// The expression as an executor would have it.
fn sent(expr: Expr) -> Expr {
    let resend = |mut expr: Expr| {
        let mut bytes = Vec::new();
        if let Expr::ScalarFunction(call) = &mut expr
            && Codec.try_encode_udf(&call.func, &mut bytes).is_ok()
        {
            call.func = Codec.try_decode_udf(call.name(), &bytes)?;
        }
        Ok(Transformed::yes(expr))
    };
    expr.transform_up(resend).unwrap().data
}

/// Columns, and for each an argument that is either the column or its first value.
type RandomCall = (Vec<(ArrayRef, HiveType)>, Vec<Typed>);

fn random_call(random: &mut StdRng) -> RandomCall {
    let input: Vec<_> =
        (0..*[0, 1, 1, 2, 2, 2, 3, 3, 4].choose(random).unwrap()).map(|_| column(random)).collect();
    let mut args = references(&input);
    for (arg, (values, _)) in args.iter_mut().zip(&input).filter(|_| random.random_ratio(1, 3)) {
        arg.expr = Expr::Literal(ScalarValue::try_from_array(values, 0).unwrap(), None);
    }
    (input, args)
}

/// Binds and runs one call. False if the arguments do not suit the function.
fn try_call(function: &Function, (input, args): &RandomCall) -> bool {
    let case = || format!("{}({args:?}) on {input:?}", function.name);
    let bind = if function.kind == Kind::Table { crate::table } else { crate::scalar };
    let Ok(bound) = bind(function.name, args.clone(), &Context::default()) else { return false };
    let (here, there) = (evaluate(&bound.expr, input), evaluate(&sent(bound.expr.clone()), input));
    match here {
        Ok(values) => {
            assert_eq!((values.data_type(), values.len()), (&bound.ty.arrow(), ROWS), "{}", case());
            assert!(bound.expr.is_volatile() || there.unwrap() == values, "{}", case());
        }
        Err(error) => {
            let message = error.to_string();
            let is_ours = ["Arrow error", "Internal error", "layout", "bound to"]
                .iter()
                .all(|it| !message.contains(it));
            assert!(is_ours, "{message}: {}", case());
        }
    }
    true
}

#[test]
fn a_call_gives_its_declared_type_or_a_plain_error_here_and_on_an_executor() {
    let mut random = StdRng::seed_from_u64(1);
    let functions = FAMILIES.iter().flat_map(|(_, functions)| *functions);
    let mut bound = 0;
    for function in functions.filter(|it| matches!(it.kind, Kind::Scalar | Kind::Table)) {
        let calls: Vec<_> = (0..CALLS_DRAWN).map(|_| random_call(&mut random)).collect();
        bound += calls.iter().filter(|call| try_call(function, call)).take(CALLS_RUN).count();
    }
    assert!(bound > 1000, "only {bound} calls were bound");
}

#[test]
fn calls_that_differ_only_in_a_hive_type_are_not_merged() {
    let hash = |ty| {
        crate::scalar("hash", vec![Typed::new(col("a"), ty)], &Context::default()).unwrap().expr
    };
    let (of_string, of_varchar) = (hash(HiveType::String), hash(HiveType::Varchar(9)));
    assert_eq!(of_string, hash(HiveType::String));
    assert_ne!(of_string, of_varchar);
    assert_ne!(of_string.schema_name().to_string(), of_varchar.schema_name().to_string());
}

#[test]
fn a_substring_shares_the_memory_of_its_input() {
    let input = StringViewArray::from(vec!["https://shop.example.com/a/long/path"; ROWS]);
    let buffer = input.data_buffers()[0].as_ptr();
    let input = [(Arc::new(input) as ArrayRef, HiveType::String)];
    let args = [references(&input), vec![Typed::int(9)]].concat();
    let result =
        evaluate(&crate::scalar("substr", args, &Context::default()).unwrap().expr, &input)
            .unwrap();
    let result = arrow::array::AsArray::as_string_view(&result);
    assert_eq!(
        (result.value(2), result.data_buffers()[0].as_ptr()),
        ("shop.example.com/a/long/path", buffer)
    );
}

#[test]
fn faults_in_a_call_carry_hives_codes() {
    let code = |name, args| crate::scalar(name, args, &Context::default()).unwrap_err().code();
    assert_eq!(code("substrr", vec![]), Some(10011));
    assert_eq!(code("split", vec![Typed::string("a"), Typed::string("(")]), Some(10014));
    assert_eq!(code("substr", vec![]), Some(10015));
    assert_eq!(code("size", vec![Typed::int(1)]), Some(10016));
}
