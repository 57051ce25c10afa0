//! What each of our window functions does with the rows of one partition.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int32Array};
use arrow::compute::concat;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::PartitionEvaluator;

/// NTILE. The first parts take the rows left over.
#[derive(Clone, Debug)]
pub(super) struct Tiles {
    pub count: usize,
}

impl PartitionEvaluator for Tiles {
    fn evaluate_all(&mut self, _: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let size = |tile| rows / self.count + usize::from(tile <= rows % self.count);
        let tiles = (1..=self.count.min(rows))
            .flat_map(|tile| std::iter::repeat_n(tile as i32, size(tile)));
        Ok(Arc::new(Int32Array::from_iter_values(tiles)))
    }
}

/// LEAD or LAG, over the value and the default.
#[derive(Clone, Debug)]
pub(super) struct Neighbour {
    pub ahead: bool,
    pub offset: usize,
}

impl PartitionEvaluator for Neighbour {
    fn supports_bounded_execution(&self) -> bool {
        true
    }

    fn is_causal(&self) -> bool {
        !self.ahead
    }

    /// From the row to its neighbour, cut at the ends of the partition.
    fn get_range(&self, row: usize, rows: usize) -> Result<Range<usize>> {
        Ok(match self.ahead {
            true => row..rows.min((row + 1).saturating_add(self.offset)),
            false => row.saturating_sub(self.offset)..row + 1,
        })
    }

    fn evaluate(&mut self, args: &[ArrayRef], range: &Range<usize>) -> Result<ScalarValue> {
        let (first, last) = (range.start, range.end - 1);
        let (row, neighbour) = if self.ahead { (first, last) } else { (last, first) };
        match range.len() > self.offset {
            true => ScalarValue::try_from_array(&args[0], neighbour),
            false => ScalarValue::try_from_array(&args[1], row),
        }
    }

    fn evaluate_all(&mut self, args: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let outside = self.offset.min(rows);
        let inside = rows - outside;
        Ok(match self.ahead {
            true => concat(&[&args[0].slice(outside, inside), &args[1].slice(inside, outside)])?,
            false => concat(&[&args[1].slice(0, outside), &args[0].slice(0, inside)])?,
        })
    }
}

/// FIRST_VALUE or LAST_VALUE.
#[derive(Clone, Debug)]
pub(super) struct FrameEnd {
    last: bool,
    ignore_nulls: bool,
    /// Frames only move forwards, so the search for a value goes on from here.
    searched: usize,
    latest_value: Option<usize>,
}

impl FrameEnd {
    pub fn new(last: bool, ignore_nulls: bool) -> Self {
        Self { last, ignore_nulls, searched: 0, latest_value: None }
    }

    fn find(&mut self, values: &dyn Array, frame: &Range<usize>) -> Option<usize> {
        let counts = |row: &usize| !self.ignore_nulls || values.is_valid(*row);
        let mut unsearched = self.searched.max(frame.start)..frame.end;
        let found = if self.last {
            self.latest_value = unsearched.rfind(counts).or(self.latest_value);
            self.searched = frame.end;
            self.latest_value
        } else {
            let found = unsearched.find(counts);
            self.searched = found.unwrap_or(frame.end);
            found
        };
        found.filter(|row| frame.contains(row))
    }
}

impl PartitionEvaluator for FrameEnd {
    fn uses_window_frame(&self) -> bool {
        true
    }

    fn evaluate(&mut self, args: &[ArrayRef], frame: &Range<usize>) -> Result<ScalarValue> {
        match self.find(args[0].as_ref(), frame) {
            Some(row) => ScalarValue::try_from_array(&args[0], row),
            None => ScalarValue::try_new_null(args[0].data_type()),
        }
    }
}
