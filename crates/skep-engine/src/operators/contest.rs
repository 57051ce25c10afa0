//! The rows that may yet be among the first of their group, out of those seen so far.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Schema};
use arrow::row::{RowConverter, SortField};
use datafusion::common::Result;
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use smallvec::SmallVec;

use super::Ranking;
use crate::exchange::frame::compact_batch;

const KEY_WORDS: usize = 7;

/// What is wanted: the rows of each group whose ranking in this order is at most `places`.
#[derive(Clone, Debug)]
pub(crate) struct Top {
    pub(crate) groups: Vec<Arc<dyn PhysicalExpr>>,
    pub(crate) order: Vec<PhysicalSortExpr>,
    pub(crate) ranking: Ranking,
    pub(crate) places: usize,
}

impl Top {
    /// Whether a contest compares these keys as the sort and the window do.
    pub(crate) fn is_comparable(&self, schema: &Schema) -> bool {
        let is = |key: &Arc<dyn PhysicalExpr>, test: fn(&DataType) -> bool| {
            key.data_type(schema).is_ok_and(|it| test(&it))
        };
        // A hash table takes -0.0 for 0.0, and a window does not.
        self.groups.iter().all(|key| is(key, |it| !it.is_nested() && !it.is_floating()))
            && self.order.iter().all(|key| is(&key.expr, |it| !it.is_nested()))
    }
}

/// A row with a lesser mark sorts earlier. Rows with equal marks may sort either way, so they stay
/// or go together.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Mark {
    /// The first bytes of its keys, in a form that compares as they do.
    key: [u64; KEY_WORDS],
    /// Breaks a true tie for `row_number`, and is otherwise 0.
    arrival: u64,
}

struct Entries {
    rows: RecordBatch,
    /// The group and the mark of each.
    standings: Vec<(usize, Mark)>,
}

impl Entries {
    fn bytes(&self) -> usize {
        self.rows.get_array_memory_size() + size_of_val(self.standings.as_slice())
    }
}

pub(super) struct Contest {
    top: Top,
    /// `None` if all rows are one group.
    groups: Option<Box<dyn GroupValues>>,
    converter: RowConverter,
    /// For each group, its least marks in order, one for each place.
    leaders: Vec<SmallVec<[Mark; 1]>>,
    leader_count: usize,
    held: Vec<Entries>,
    held_bytes: usize,
    pub(super) held_rows: usize,
    pub(super) seen_rows: usize,
}

impl Contest {
    pub(super) fn new(top: &Top, schema: &Schema) -> Result<Self> {
        let groups = top.groups.iter().map(|key| Ok(Field::new("", key.data_type(schema)?, true)));
        let groups = Arc::new(Schema::new(groups.collect::<Result<Vec<_>>>()?));
        let groups =
            (!top.groups.is_empty()).then(|| new_group_values(groups, &GroupOrdering::None));
        let order = top.order.iter().map(|PhysicalSortExpr { expr, options }| {
            Ok(SortField::new_with_options(expr.data_type(schema)?, *options))
        });
        Ok(Self {
            top: top.clone(),
            groups: groups.transpose()?,
            converter: RowConverter::new(order.collect::<Result<_>>()?)?,
            leaders: Vec::new(),
            leader_count: 0,
            held: Vec::new(),
            held_bytes: 0,
            held_rows: 0,
            seen_rows: 0,
        })
    }

    pub(super) fn bytes(&self) -> usize {
        // Vectors grow by doubling.
        let marks = 2 * (self.leaders.len() + self.leader_count) * size_of::<Mark>();
        self.held_bytes + marks + self.groups.as_ref().map_or(0, |groups| groups.size())
    }

    pub(super) fn enter(&mut self, rows: RecordBatch) -> Result<()> {
        let mut groups = vec![0; rows.num_rows()];
        if let Some(table) = &mut self.groups {
            table.intern(&evaluate_expressions_to_arrays(&self.top.groups, &rows)?, &mut groups)?;
        }
        self.leaders.resize(self.groups.as_ref().map_or(1, |it| it.len()), SmallVec::new());
        let standings: Vec<_> = groups.into_iter().zip(self.marks(&rows)?).collect();
        standings.iter().for_each(|(group, mark)| self.challenge(*group, mark));
        self.seen_rows += rows.num_rows();
        self.hold(Entries { rows, standings }, false)
    }

    /// Drops the rows that later ones have beaten.
    pub(super) fn sweep(&mut self) -> Result<()> {
        (self.held_bytes, self.held_rows) = (0, 0);
        take(&mut self.held).into_iter().try_for_each(|entries| self.hold(entries, true))
    }

    /// The rows that are held, in the order in which they came.
    pub(super) fn into_rows(self) -> Vec<RecordBatch> {
        self.held.into_iter().map(|entries| entries.rows).collect()
    }

    fn marks(&self, rows: &RecordBatch) -> Result<Vec<Mark>> {
        let keys = evaluate_expressions_to_arrays(self.top.order.iter().map(|it| &it.expr), rows)?;
        let keys = (!keys.is_empty()).then(|| self.converter.convert_columns(&keys)).transpose()?;
        let mark = |row: usize| {
            let key = keys.as_ref().map_or(&[][..], |keys| keys.row(row).data());
            // No key is the start of another, so the padding never decides.
            let mut words = [[0; 8]; KEY_WORDS];
            let length = key.len().min(size_of_val(&words));
            words.as_flattened_mut()[..length].copy_from_slice(&key[..length]);
            let breaks_ties = self.top.ranking == Ranking::RowNumber && length == key.len();
            let arrival = if breaks_ties { (self.seen_rows + row) as u64 } else { 0 };
            Mark { key: words.map(u64::from_be_bytes), arrival }
        };
        Ok((0..rows.num_rows()).map(mark).collect())
    }

    /// The mark that a row of the group must not exceed, once all its places are taken.
    fn bar(&self, group: usize) -> Option<&Mark> {
        self.leaders[group].get(self.top.places.checked_sub(1)?)
    }

    fn challenge(&mut self, group: usize, mark: &Mark) {
        if self.bar(group).is_some_and(|bar| mark >= bar) {
            return;
        }
        let leaders = &mut self.leaders[group];
        let place = leaders.partition_point(|other| other < mark);
        if self.top.ranking == Ranking::DenseRank && leaders.get(place) == Some(mark) {
            return;
        }
        if leaders.len() == self.top.places {
            leaders.pop();
        } else {
            self.leader_count += 1;
        }
        leaders.insert(place, *mark);
    }

    /// Keeps the entries that are not beaten. Compact ones have no text but that of their own rows.
    fn hold(&mut self, mut entries: Entries, is_compact: bool) -> Result<()> {
        let stays = |(group, mark): &(usize, Mark)| self.bar(*group).is_none_or(|bar| mark <= bar);
        let staying = BooleanArray::from(entries.standings.iter().map(stays).collect::<Vec<_>>());
        if !is_compact || staying.false_count() > 0 {
            entries.rows = compact_batch(&filter_record_batch(&entries.rows, &staying)?)?;
            entries.standings =
                staying.values().set_indices().map(|row| entries.standings[row]).collect();
        }
        if entries.rows.num_rows() > 0 {
            self.held_bytes += entries.bytes();
            self.held_rows += entries.rows.num_rows();
            self.held.push(entries);
        }
        Ok(())
    }
}
