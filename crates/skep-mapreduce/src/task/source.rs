//! What one map task reads.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::TaskContext;
use futures::{StreamExt, TryStreamExt, future, stream};
use serde::{Deserialize, Serialize};
use skep_formats::SourceFile;

use crate::job::{Spec, Split};
use crate::lines::Lines;
use crate::transform::RowText;
use crate::{Plan, external, stores_of};

/// A sample reads about this much, from this many places if its file can be split.
const SAMPLE_BYTES: u64 = 1 << 20;
const SAMPLE_PLACES: u64 = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Source {
    Text(Split),
    /// A partition of one of the operator's inputs.
    Rows {
        table: String,
        input: usize,
        partition: usize,
        text: Arc<RowText>,
    },
}

impl Source {
    /// The partition of that input that this reads, if any.
    pub(super) fn partition_of(&self, index: usize) -> Option<usize> {
        match self {
            Self::Rows { input, partition, .. } if *input == index => Some(*partition),
            _ => None,
        }
    }

    pub(super) fn lines(
        &self,
        spec: &Spec,
        inputs: &[Plan],
        context: &Arc<TaskContext>,
    ) -> Result<Lines> {
        match self {
            Self::Text(split) => read(split, split.range.clone(), spec, context),
            Self::Rows { input, partition, text, .. } => {
                let plan =
                    inputs.get(*input).ok_or_else(|| internal_datafusion_err!("no input"))?;
                Ok(Arc::clone(text).lines(plan.execute(*partition, Arc::clone(context))?))
            }
        }
    }

    /// Some of the lines, and always the same ones.
    pub(super) fn sample(
        &self,
        spec: &Spec,
        inputs: &[Plan],
        context: &Arc<TaskContext>,
    ) -> Result<Lines> {
        if let Self::Text(split) = self
            && let length = split.range.end - split.range.start
            && length > SAMPLE_BYTES
            && spec.input_format.can_split(split.file.name())
        {
            let starts = (0..SAMPLE_PLACES).map(|n| split.range.start + length / SAMPLE_PLACES * n);
            let places =
                starts.map(|at| read(split, at..at + SAMPLE_BYTES / SAMPLE_PLACES, spec, context));
            return Ok(stream::iter(places.collect::<Result<Vec<_>>>()?).flatten().boxed());
        }
        let mut taken = 0;
        let head = self.lines(spec, inputs, context)?.try_take_while(move |chunk| {
            let is_wanted = taken < SAMPLE_BYTES;
            taken += chunk.len() as u64;
            future::ready(Ok(is_wanted))
        });
        Ok(head.boxed())
    }
}

fn read(split: &Split, range: Range<u64>, spec: &Spec, context: &TaskContext) -> Result<Lines> {
    let (store, path) = stores_of(context)?.resolve(&split.file).map_err(external)?;
    let file =
        SourceFile { store, path, size: split.file_size, name: split.file.to_string().into() };
    let lines = spec.input_format.lines(file, range).map_err(external).boxed();
    Ok(match &spec.input_cut {
        Some(cut) => cut.rejoin(lines, &spec.input_separator),
        None => lines,
    })
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(Split { file, range, .. }) => {
                write!(f, "{file}:{}+{}", range.start, range.end - range.start)
            }
            Self::Rows { table, partition, .. } => {
                write!(f, "split {partition} of the table {table}")
            }
        }
    }
}
