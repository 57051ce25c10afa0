//! `row_number`, `rank` and `dense_rank` over sorted rows, a batch at a time.
//!
//! DataFusion's operator keeps a state for each window partition, which is slow if they are small.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt64Array};
use arrow::compute::{concat, partition};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::window::StandardWindowExpr;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowUDFExpr};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, InputOrderMode, PhysicalExpr, PlanProperties,
    WindowExpr,
};
use futures::StreamExt;

use super::Plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub(crate) enum Ranking {
    RowNumber = 0,
    Rank = 1,
    DenseRank = 2,
}

impl Ranking {
    /// Of each function, if the window computes nothing else, and its rows come in one order.
    pub(crate) fn all_of(window: &BoundedWindowAggExec) -> Option<Vec<Self>> {
        let functions = window.window_expr();
        let first = functions.first()?;
        let is_alike = |other: &Arc<dyn WindowExpr>| {
            other.partition_by() == first.partition_by() && other.order_by() == first.order_by()
        };
        if window.input_order_mode != InputOrderMode::Sorted || !functions.iter().all(is_alike) {
            return None;
        }
        functions.iter().map(|function| Self::of(function.as_ref())).collect()
    }

    fn of(function: &dyn WindowExpr) -> Option<Self> {
        let call = function.as_any().downcast_ref::<StandardWindowExpr>()?.get_standard_func_expr();
        match call.as_any().downcast_ref::<WindowUDFExpr>()?.fun().name() {
            "row_number" => Some(Self::RowNumber),
            "rank" => Some(Self::Rank),
            "dense_rank" => Some(Self::DenseRank),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct RanksExec {
    window: Arc<BoundedWindowAggExec>,
    rankings: Vec<Ranking>,
    input: Plan,
}

impl RanksExec {
    /// `None` for a window that computes anything else.
    pub(super) fn new(window: &BoundedWindowAggExec) -> Option<Self> {
        let (rankings, input) = (Ranking::all_of(window)?, Arc::clone(window.input()));
        Some(Self { window: Arc::new(window.clone()), rankings, input })
    }

    fn counter(&self) -> Counter {
        let functions = || self.window.window_expr().iter().take(1);
        let sees_ties = self.rankings.iter().any(|it| *it != Ranking::RowNumber);
        let order = functions().flat_map(|it| it.order_by()).filter(|_| sees_ties);
        Counter {
            partitions: Runs::by(functions().flat_map(|it| it.partition_by()).cloned().collect()),
            peers: Runs::by(order.map(|key| Arc::clone(&key.expr)).collect()),
            latest: [0; 3],
        }
    }
}

/// Finds runs of rows with equal keys, also across batches.
struct Runs {
    keys: Vec<Arc<dyn PhysicalExpr>>,
    /// The keys of the row before the next batch.
    before: Vec<ArrayRef>,
}

impl Runs {
    fn by(keys: Vec<Arc<dyn PhysicalExpr>>) -> Self {
        Self { keys, before: Vec::new() }
    }

    /// For each row, whether its keys differ from those of the row before.
    fn starts(&mut self, batch: &RecordBatch) -> Result<Vec<bool>> {
        let mut starts = vec![false; batch.num_rows()];
        let last = batch.num_rows().checked_sub(1).filter(|_| !self.keys.is_empty());
        let Some(last) = last else { return Ok(starts) };
        let keys = evaluate_expressions_to_arrays(&self.keys, batch)?;
        let seam = self.before.iter().zip(&keys).map(|(a, b)| concat(&[a, &b.slice(0, 1)]));
        let seam = seam.collect::<Result<Vec<_>, _>>()?;
        partition(&keys)?.ranges().into_iter().for_each(|run| starts[run.start] = true);
        starts[0] = seam.is_empty() || partition(&seam)?.len() > 1;
        self.before = keys.iter().map(|key| key.slice(last, 1)).collect();
        Ok(starts)
    }
}

struct Counter {
    partitions: Runs,
    peers: Runs,
    /// Of the latest row, for each [`Ranking`].
    latest: [u64; 3],
}

impl Counter {
    /// Of each row, for each [`Ranking`].
    fn count(&mut self, batch: &RecordBatch) -> Result<Vec<[u64; 3]>> {
        let starts = self.partitions.starts(batch)?.into_iter().zip(self.peers.starts(batch)?);
        let places = starts.map(|(starts_partition, starts_peers)| {
            let [number, rank, dense] = self.latest;
            self.latest = match (starts_partition || number == 0, starts_peers) {
                (true, _) => [1; 3],
                (false, true) => [number + 1, number + 1, dense + 1],
                (false, false) => [number + 1, rank, dense],
            };
            self.latest
        });
        Ok(places.collect())
    }
}

impl DisplayAs for RanksExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let names: Vec<_> = self.window.window_expr().iter().map(|it| it.name()).collect();
        write!(f, "{}: [{}]", self.name(), names.join(", "))
    }
}

impl ExecutionPlan for RanksExec {
    fn name(&self) -> &str {
        "RanksExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.window.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.window.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.pop().ok_or_else(|| internal_datafusion_err!("no input"))?;
        Ok(Arc::new(Self { input, ..Self::clone(&self) }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (mut counter, rankings, schema) =
            (self.counter(), self.rankings.clone(), self.schema());
        let batches = self.input.execute(partition, context)?.map(move |batch| {
            let batch = batch?;
            let (places, mut columns) = (counter.count(&batch)?, batch.columns().to_vec());
            for ranking in &rankings {
                let values = places.iter().map(|place| place[*ranking as usize]);
                columns.push(Arc::new(UInt64Array::from_iter_values(values)));
            }
            Ok(RecordBatch::try_new(Arc::clone(&schema), columns)?)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
