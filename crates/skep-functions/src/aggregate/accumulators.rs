//! Runs a [`Fold`] for DataFusion: over many groups, over one, or over a sliding frame.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryBuilder};
use arrow::buffer::NullBuffer;
use datafusion::common::{ScalarValue, exec_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};

use super::bytes::Reader;
use super::fold::Fold;

/// The rows that pass the filter and have no NULL argument; `None` if that is all of them.
fn usable_rows(args: &[ArrayRef], filter: Option<&BooleanArray>) -> Option<NullBuffer> {
    let passing = filter.and_then(|filter| {
        NullBuffer::union(Some(&NullBuffer::new(filter.values().clone())), filter.nulls())
    });
    let usable = args.iter().fold(passing, |usable, arg| {
        NullBuffer::union(usable.as_ref(), arg.logical_nulls().as_ref())
    });
    usable.filter(|usable| usable.null_count() > 0)
}

fn row_count(args: &[ArrayRef]) -> usize {
    args.first().map_or(0, |arg| arg.len())
}

pub(super) struct Groups<F: Fold> {
    fold: Arc<F>,
    states: Vec<F::State>,
    heap_bytes: usize,
}

impl<F: Fold> Groups<F> {
    pub fn new(fold: Arc<F>) -> Self {
        Self { fold, states: Vec::new(), heap_bytes: 0 }
    }

    #[inline]
    fn change<T>(&mut self, group: usize, change: impl FnOnce(&F, &mut F::State) -> T) -> T {
        let state = &mut self.states[group];
        self.heap_bytes -= F::heap_bytes(state);
        let result = change(&self.fold, state);
        self.heap_bytes += F::heap_bytes(state);
        result
    }

    #[inline]
    fn add_rows(
        &mut self,
        args: &[ArrayRef],
        filter: Option<&BooleanArray>,
        group_of: impl Fn(usize) -> usize,
    ) -> Result<()> {
        let input = self.fold.prepare(args)?;
        let add = |row| self.change(group_of(row), |fold, state| fold.add(state, &input, row));
        match usable_rows(args, filter) {
            Some(usable) => usable.valid_indices().for_each(add),
            None => (0..row_count(args)).for_each(add),
        }
        Ok(())
    }

    fn merge_rows(&mut self, saved: &[ArrayRef], group_of: impl Fn(usize) -> usize) -> Result<()> {
        for (row, saved) in saved[0].as_binary::<i64>().iter().enumerate() {
            let Some(saved) = saved else { continue };
            self.change(group_of(row), |fold, state| fold.merge(state, &mut Reader(saved)))?;
        }
        Ok(())
    }

    fn take(&mut self, emit: EmitTo) -> Vec<F::State> {
        let states = emit.take_needed(&mut self.states);
        self.heap_bytes -= states.iter().map(F::heap_bytes).sum::<usize>();
        states
    }
}

impl<F: Fold> GroupsAccumulator for Groups<F> {
    fn update_batch(
        &mut self,
        args: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.states.resize_with(group_count, F::State::default);
        self.add_rows(args, filter, |row| groups[row])
    }

    fn merge_batch(
        &mut self,
        saved: &[ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> Result<()> {
        self.states.resize_with(group_count, F::State::default);
        self.merge_rows(saved, |row| groups[row])
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let states = self.take(emit);
        Ok(self.fold.finish(&states)?)
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        let states = self.take(emit);
        let mut saved = LargeBinaryBuilder::with_capacity(states.len(), 0);
        let mut bytes = Vec::new();
        for state in states {
            bytes.clear();
            self.fold.save(&state, &mut bytes);
            saved.append_value(&bytes);
        }
        Ok(vec![Arc::new(saved.finish())])
    }

    fn convert_to_state(
        &self,
        args: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let mut each_row = Self::new(Arc::clone(&self.fold));
        each_row.states.resize_with(row_count(args), F::State::default);
        each_row.add_rows(args, filter, |row| row)?;
        each_row.state(EmitTo::All)
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<F::State>() + self.heap_bytes
    }
}

/// One group, or a frame that only grows.
pub(super) struct Single<F: Fold>(Groups<F>);

impl<F: Fold> Single<F> {
    pub fn new(fold: Arc<F>) -> Self {
        Self(Groups { fold, states: vec![F::State::default()], heap_bytes: 0 })
    }
}

impl<F: Fold> Accumulator for Single<F> {
    fn update_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        self.0.add_rows(args, None, |_| 0)
    }

    fn merge_batch(&mut self, saved: &[ArrayRef]) -> Result<()> {
        self.0.merge_rows(saved, |_| 0)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.0.fold.finish(&self.0.states)?, 0)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let mut bytes = Vec::new();
        self.0.fold.save(&self.0.states[0], &mut bytes);
        Ok(vec![ScalarValue::LargeBinary(Some(bytes))])
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}

/// A frame that rows also leave. Nothing is ever subtracted, so no rounding error or NaN outlives
/// its row.
///
/// When a row leaves, the rows present are folded once from the newest back, keeping every step.
/// The frame is then one of those steps plus the rows added since, at a constant cost for each row.
/// States that grow would take too much room for that, and are merged afresh for each result.
pub(super) struct Frame<F: Fold> {
    fold: Arc<F>,
    /// The state of each of the newer rows, oldest first.
    newer: VecDeque<F::State>,
    newer_total: F::State,
    /// For each of the older rows, newest first, the state of it and the older rows after it.
    older: Vec<F::State>,
    scratch: Vec<u8>,
}

impl<F: Fold> Frame<F> {
    pub fn new(fold: Arc<F>) -> Self {
        let newer_total = F::State::default();
        Self { fold, newer: VecDeque::new(), newer_total, older: Vec::new(), scratch: Vec::new() }
    }

    fn remove_oldest(&mut self) -> Result<()> {
        if F::GROWS {
            self.newer.pop_front();
            return Ok(());
        }
        if self.older.is_empty() {
            while let Some(mut state) = self.newer.pop_back() {
                append(&*self.fold, &mut state, self.older.last(), &mut self.scratch)?;
                self.older.push(state);
            }
            self.newer_total = F::State::default();
        }
        self.older.pop();
        Ok(())
    }
}

fn append<'a, F: Fold>(
    fold: &F,
    state: &mut F::State,
    others: impl IntoIterator<Item = &'a F::State>,
    scratch: &mut Vec<u8>,
) -> Result<()> {
    for other in others {
        scratch.clear();
        fold.save(other, scratch);
        fold.merge(state, &mut Reader(scratch))?;
    }
    Ok(())
}

impl<F: Fold> Accumulator for Frame<F> {
    fn update_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        let (input, usable) = (self.fold.prepare(args)?, usable_rows(args, None));
        for row in 0..row_count(args) {
            let mut state = F::State::default();
            if usable.as_ref().is_none_or(|usable| usable.is_valid(row)) {
                self.fold.add(&mut state, &input, row);
                if !F::GROWS {
                    self.fold.add(&mut self.newer_total, &input, row);
                }
            }
            self.newer.push_back(state);
        }
        Ok(())
    }

    fn retract_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        (0..row_count(args)).try_for_each(|_| self.remove_oldest())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut state = self.older.last().cloned().unwrap_or_default();
        if F::GROWS {
            append(&*self.fold, &mut state, &self.newer, &mut self.scratch)?;
        } else {
            append(&*self.fold, &mut state, [&self.newer_total], &mut self.scratch)?;
        }
        ScalarValue::try_from_array(&self.fold.finish(&[state])?, 0)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        exec_err!("a window frame has no partial state")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        exec_err!("a window frame has no partial state")
    }

    fn size(&self) -> usize {
        let states = self.newer.iter().chain(&self.older);
        states.map(|state| size_of::<F::State>() + F::heap_bytes(state)).sum()
    }
}

impl<F: Fold> fmt::Debug for Single<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Single")
    }
}

impl<F: Fold> fmt::Debug for Frame<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Frame")
    }
}
