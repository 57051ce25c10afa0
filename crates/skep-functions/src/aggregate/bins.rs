//! Counts of values, exact or merged into a limited number of bins.
//!
//! Past the limit, the closest bins are merged. Hive does so after every row, at a cost for each row
//! that grows with the limit. That is followed for a small limit. For a large one the merging is done
//! in rounds, which gives the same bins as long as the values fit the limit.

use itertools::Itertools;

use crate::math::random::JavaRandom;

/// The largest limit that is kept to after every row, and the fewest bins that are worth a round.
const FEW_BINS: usize = 256;
/// Hive's seed for choosing among equal gaps.
const SEED: i64 = 31183;

#[derive(Clone, Copy)]
pub(super) struct Bin {
    pub centre: f64,
    pub count: f64,
}

impl Bin {
    fn absorb(&mut self, next: Self) {
        let count = self.count + next.count;
        let centre = self.centre * (self.count / count) + next.centre / count * next.count;
        *self = Self { centre, count };
    }
}

#[derive(Clone, Default)]
pub(super) struct Bins {
    pub bins: Vec<Bin>,
    /// How many there were after the last round.
    settled: usize,
    ties: Option<JavaRandom>,
}

impl Bins {
    pub fn add(&mut self, value: f64, limit: usize) {
        let bin = Bin { centre: value, count: 1.0 };
        if limit > FEW_BINS {
            return self.extend([bin], limit);
        }
        match self.bins.binary_search_by(|bin| bin.centre.total_cmp(&value)) {
            Ok(at) => self.bins[at].count += 1.0,
            Err(at) => self.bins.insert(at, bin),
        }
        self.shrink(limit);
    }

    pub fn extend(&mut self, others: impl IntoIterator<Item = Bin>, limit: usize) {
        self.bins.extend(others);
        if limit <= FEW_BINS || self.bins.len() >= FEW_BINS.max(self.settled * 2) {
            self.settle(limit);
        }
    }

    /// Sorts the bins and leaves at most `limit`.
    pub fn settle(&mut self, limit: usize) {
        self.bins.sort_by(|a, b| a.centre.total_cmp(&b.centre));
        self.bins.dedup_by(|next, bin| {
            let is_same = next.centre.total_cmp(&bin.centre).is_eq();
            bin.count += if is_same { next.count } else { 0.0 };
            is_same
        });
        self.shrink(limit);
        self.settled = self.bins.len();
    }

    fn shrink(&mut self, limit: usize) {
        while self.bins.len() > limit {
            match limit {
                ..=FEW_BINS => self.close_narrowest_gap(),
                _ => self.close_gaps((self.bins.len() - limit).div_ceil(2)),
            }
        }
    }

    fn gap_before(&self, position: usize) -> f64 {
        self.bins[position].centre - self.bins[position - 1].centre
    }

    fn close_narrowest_gap(&mut self) {
        let (mut narrowest, mut width, mut equals) = (1, self.gap_before(1), 1.0);
        for position in 2..self.bins.len() {
            let gap = self.gap_before(position);
            if gap < width {
                (narrowest, width, equals) = (position, gap, 1.0);
            } else if gap == width {
                equals += 1.0;
                let ties = self.ties.get_or_insert_with(|| JavaRandom::new(SEED));
                if ties.next_double() <= 1.0 / equals {
                    narrowest = position;
                }
            }
        }
        let next = self.bins.remove(narrowest);
        self.bins[narrowest - 1].absorb(next);
    }

    /// Closes the `count` narrowest gaps.
    fn close_gaps(&mut self, count: usize) {
        // Among equal gaps, reversing the bits of the position spreads the choice evenly.
        let narrower = |a: &usize, b: &usize| {
            let by_width = self.gap_before(*a).total_cmp(&self.gap_before(*b));
            by_width.then(a.reverse_bits().cmp(&b.reverse_bits()))
        };
        let mut positions = (1..self.bins.len()).collect_vec();
        positions.select_nth_unstable_by(count - 1, narrower);
        let mut joins_previous = vec![false; self.bins.len()];
        positions[..count].iter().for_each(|i| joins_previous[*i] = true);
        let mut merged: Vec<Bin> = Vec::with_capacity(self.bins.len());
        for (bin, joins) in self.bins.iter().zip(joins_previous) {
            match merged.last_mut() {
                Some(last) if joins => last.absorb(*bin),
                _ => merged.push(*bin),
            }
        }
        self.bins = merged;
    }
}
