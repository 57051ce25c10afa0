//! `ngrams` and `context_ngrams`: the most frequent runs of words, estimated in bounded memory by
//! dropping the rarest now and then.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, ListArray, StringViewBuilder, StructArray,
};
use datafusion::common::ScalarValue;
use itertools::Itertools;
use skep_types::{Column, HiveType};

use super::bytes::{Reader, put_piece};
use super::collect::{length_if_any, lists};
use super::fold::Fold;
use super::histogram::constant_count;
use crate::call::Call;
use crate::{Result, Typed};

/// However few are asked for, this many are tracked.
const LEAST_KEPT: usize = 1000;
const LONGEST: usize = 1000;
/// A guess at the memory of one tracked run.
const ENTRY_BYTES: usize = 160;

pub(super) fn plain(call: Call) -> Result<Typed> {
    call.arity(3..=4)?;
    let length = constant_count(&call, 1, 1)?;
    if length > LONGEST {
        return Err(call.wrong_arguments(format!("n may be {LONGEST} at most")));
    }
    bind(call, vec![None; length])
}

pub(super) fn in_context(mut call: Call) -> Result<Typed> {
    call.arity(3..=4)?;
    call.cast(1, &HiveType::array(HiveType::String))?;
    let pattern = match call.constant(1) {
        Some(ScalarValue::List(list)) if list.is_valid(0) => {
            list.value(0).as_string_view().iter().map(|word| word.map(str::to_owned)).collect()
        }
        _ => Vec::new(),
    };
    if !pattern.contains(&None) {
        return Err(call.wrong_arguments("the context must be a constant array with a NULL in it"));
    }
    bind(call, pattern)
}

fn bind(call: Call, pattern: Vec<Option<String>>) -> Result<Typed> {
    let mut call = call.plain_aggregate()?;
    let wanted = constant_count(&call, 2, 1)?;
    let precision = if call.args.len() == 4 { constant_count(&call, 3, 1)? } else { 1 };
    let kept = wanted.saturating_mul(precision.max(LEAST_KEPT / wanted));
    let words = HiveType::array(HiveType::String);
    let sentences = HiveType::array(words.clone());
    let Some(text) = [&words, &sentences].into_iter().find(|ty| call.ty(0).converts_to(ty)) else {
        return Err(call.wrong_type(0, "an array of strings, or an array of those"));
    };
    call.args.truncate(1);
    call.cast(0, text)?;
    let entry = vec![Column::new("ngram", words), Column::new("estfrequency", HiveType::Double)];
    let ty = HiveType::array(HiveType::Struct(entry.clone()));
    call.fold(call.name(), ty, Ngrams { pattern, wanted, kept, entry })
}

struct Ngrams {
    /// The words to match; those left open make up the run that is counted.
    pattern: Vec<Option<String>>,
    wanted: usize,
    kept: usize,
    entry: Vec<Column>,
}

type Counts = HashMap<Vec<String>, i64>;

fn most_frequent(counts: &Counts, limit: usize) -> Vec<(&Vec<String>, &i64)> {
    counts.iter().sorted_by(|a, b| b.1.cmp(a.1).then(a.0.cmp(b.0))).take(limit).collect()
}

impl Ngrams {
    fn count(&self, counts: &mut Counts, run: Vec<String>, times: i64) {
        *counts.entry(run).or_default() += times;
        if counts.len() / 2 > self.kept {
            let kept = most_frequent(counts, self.kept).into_iter();
            *counts = kept.map(|(run, times)| (run.clone(), *times)).collect();
        }
    }

    fn count_sentence(&self, counts: &mut Counts, sentence: &dyn Array) {
        let words = sentence.as_string_view().iter().flatten().collect_vec();
        for window in words.windows(self.pattern.len()) {
            let pairs = || window.iter().zip(&self.pattern);
            if pairs().all(|(word, wanted)| wanted.as_deref().is_none_or(|wanted| wanted == *word))
            {
                let open = pairs().filter(|(_, wanted)| wanted.is_none());
                self.count(counts, open.map(|(word, _)| (*word).to_owned()).collect(), 1);
            }
        }
    }
}

impl Fold for Ngrams {
    type State = Counts;
    type Input = ListArray;
    const GROWS: bool = true;

    fn prepare(&self, args: &[ArrayRef]) -> Result<ListArray> {
        Ok(args[0].as_list().clone())
    }

    fn add(&self, counts: &mut Counts, texts: &ListArray, row: usize) {
        let text = texts.value(row);
        match text.as_list_opt::<i32>() {
            Some(sentences) => {
                sentences.iter().flatten().for_each(|s| self.count_sentence(counts, &s))
            }
            None => self.count_sentence(counts, &text),
        }
    }

    fn save(&self, counts: &Counts, out: &mut Vec<u8>) {
        for (run, times) in most_frequent(counts, usize::MAX) {
            run.iter().for_each(|word| put_piece(out, word.as_bytes()));
            out.extend(times.to_le_bytes());
        }
    }

    fn merge(&self, counts: &mut Counts, saved: &mut Reader) -> Result<()> {
        while saved.has_more() {
            let open = self.pattern.iter().filter(|word| word.is_none());
            let run = open.map(|_| Ok(String::from_utf8_lossy(saved.piece()?).into_owned()));
            let run = run.collect::<Result<_>>()?;
            self.count(counts, run, saved.long()?);
        }
        Ok(())
    }

    fn finish(&self, groups: &[Counts]) -> Result<ArrayRef> {
        let groups = groups.iter().map(|counts| most_frequent(counts, self.wanted)).collect_vec();
        let entries = || groups.iter().flatten();
        let mut words = StringViewBuilder::new();
        entries().flat_map(|(run, _)| *run).for_each(|word| words.append_value(word));
        let runs = lists(Arc::new(words.finish()), entries().map(|(run, _)| Some(run.len())))?;
        let times = Float64Array::from_iter_values(entries().map(|(_, times)| **times as f64));
        let fields = skep_types::fields(&self.entry);
        let entries = StructArray::try_new(fields, vec![runs, Arc::new(times)], None)?;
        lists(Arc::new(entries), groups.iter().map(|group| length_if_any(group)))
    }

    fn heap_bytes(counts: &Counts) -> usize {
        counts.len() * ENTRY_BYTES
    }
}
