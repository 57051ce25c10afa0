use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{EmitTo, Expr, col};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::Column;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use skep_types::HiveType;

use crate::{Context, Modifiers, Typed, aggregate};

/// Folds whose results are exact, over one column of any whole numbers.
fn folds() -> Vec<(AggregateFunctionExpr, DataType)> {
    let half = Typed::string("0.5");
    [
        ("sum", "decimal(38,0)", None, false),
        ("sum", "bigint", None, true),
        ("max", "double", None, false),
        ("collect_list", "string", None, false),
        ("collect_set", "string", None, false),
        ("percentile_cont", "double", Some(half), false),
    ]
    .map(|(name, ty, constant, distinct)| {
        let ty: HiveType = ty.parse().unwrap();
        let args = [Typed::new(col("x"), ty.clone())].into_iter().chain(constant).collect();
        let modifiers = Modifiers { distinct, ..Modifiers::default() };
        let bound = aggregate(name, args, modifiers, &Context::default()).unwrap();
        let Expr::AggregateFunction(call) = bound.expr else { panic!("{name} is not one call") };
        let built = AggregateExprBuilder::new(call.func, vec![Arc::new(Column::new("x", 0))])
            .schema(Arc::new(Schema::new(vec![Field::new("x", ty.arrow(), true)])))
            .alias(name)
            .with_distinct(distinct);
        (built.build().unwrap(), ty.arrow())
    })
    .into()
}

fn column(values: &[Option<i64>], layout: &DataType) -> [ArrayRef; 1] {
    [arrow::compute::cast(&Int64Array::from(values.to_vec()), layout).unwrap()]
}

fn in_one_go(fold: &AggregateFunctionExpr, rows: &[ArrayRef]) -> ScalarValue {
    let mut accumulator = fold.create_accumulator().unwrap();
    accumulator.update_batch(rows).unwrap();
    accumulator.evaluate().unwrap()
}

fn values() -> impl Strategy<Value = Vec<Option<i64>>> {
    prop::collection::vec(prop::option::of(-9..9i64), 2..40)
}

proptest! {
    #![proptest_config(Config {
        cases: 32,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn merged_partial_states_give_the_result_of_all_rows(values in values()) {
        let (early, late) = values.split_at(values.len() / 2);
        for (fold, layout) in folds() {
            let [mut partial, mut last] = [(); 2].map(|()| fold.create_groups_accumulator().unwrap());
            partial.update_batch(&column(early, &layout), &vec![0; early.len()], None, 1).unwrap();
            last.merge_batch(&partial.state(EmitTo::All).unwrap(), &[0], 1).unwrap();
            // The later rows skip the partial step, and a filter drops the first of them.
            let filter: BooleanArray = (0..late.len()).map(|row| Some(row > 0)).collect();
            let states = partial.convert_to_state(&column(late, &layout), Some(&filter)).unwrap();
            last.merge_batch(&states, &vec![0; late.len()], 1).unwrap();
            let merged = ScalarValue::try_from_array(&last.evaluate(EmitTo::All).unwrap(), 0).unwrap();
            prop_assert_eq!(merged, in_one_go(&fold, &column(&[early, &late[1..]].concat(), &layout)));
        }
    }

    #[test]
    fn a_sliding_frame_gives_the_result_of_its_rows(values in values(), width in 1..6usize) {
        for (fold, layout) in folds() {
            let rows = |start: usize, end: usize| column(&values[start..end], &layout);
            let mut frame = fold.create_sliding_accumulator().unwrap();
            for end in 1..=values.len() {
                let start = end.saturating_sub(width);
                frame.update_batch(&rows(end - 1, end)).unwrap();
                frame.retract_batch(&rows(start.saturating_sub(1), start)).unwrap();
                prop_assert_eq!(frame.evaluate().unwrap(), in_one_go(&fold, &rows(start, end)));
            }
        }
    }
}
