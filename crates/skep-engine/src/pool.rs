//! The pool in which operators reserve memory, and which tells each when to spill.
//!
//! DataFusion's fair pool divides the memory among all operators that might spill, idle ones too,
//! and lets them starve those that cannot. Here a refusal almost always means "spill": an operator
//! that could only fail is refused only once such operators hold half of the pool.

use std::collections::HashSet;
use std::fmt;

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use parking_lot::Mutex;

use crate::error::external;
use crate::memory::size;

/// The sort-merge join spills when it is refused, though it does not say so.
const MERGE_JOIN: &str = "SMJStream";
/// A map's aggregation passes its groups on when it is refused, and begins anew.
const MAP_AGGREGATION: &str = "PartialHashAggregateStream";
/// With keys in no order, it has given up long before this. So its keys come in runs, or a few are
/// common, and a table that outgrows the processor's cache would merge few more rows.
const MAP_AGGREGATION_BYTES: usize = 32 << 20;

/// The refusal of an operator that cannot spill. On DataFusion's own error for that, a nested loop
/// join would run its left side again, and an outer one then gives wrong rows.
#[derive(Debug)]
pub(crate) struct OutOfMemory(String);

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "out of memory: {}", self.0)
    }
}

impl std::error::Error for OutOfMemory {}

#[derive(Debug)]
pub(crate) struct SpillPool {
    size: usize,
    /// The part of one of the partitions that run at once.
    share: usize,
    held: Mutex<Held>,
}

#[derive(Debug, Default)]
struct Held {
    spillable: usize,
    pinned: usize,
    /// The consumers whose last request was refused.
    refused: HashSet<usize>,
}

impl Held {
    fn by(&mut self, consumer: &MemoryConsumer) -> &mut usize {
        if spills(consumer) { &mut self.spillable } else { &mut self.pinned }
    }
}

fn spills(consumer: &MemoryConsumer) -> bool {
    consumer.can_spill() || consumer.name().starts_with(MERGE_JOIN)
}

impl SpillPool {
    pub(crate) fn new(size: usize, partitions: usize) -> Self {
        Self { size, share: size / partitions.max(1), held: Mutex::default() }
    }

    fn allows(&self, held: &Held, reservation: &MemoryReservation, more: usize) -> bool {
        let (own, for_spillers) = (reservation.size().saturating_add(more), self.size / 4 * 3);
        if !spills(reservation.consumer()) {
            let taken = held.pinned + held.spillable.min(for_spillers);
            return taken.saturating_add(more) <= self.size.saturating_add(self.size / 4);
        }
        // Once emptied it asks for the buffers that it keeps, and would fail on a second refusal.
        let consumer = reservation.consumer();
        if own > MAP_AGGREGATION_BYTES
            && consumer.name().starts_with(MAP_AGGREGATION)
            && !held.refused.contains(&consumer.id())
        {
            return reservation.size() == 0;
        }
        // An operator that holds nothing has nothing to spill, and one that holds little would
        // write a file for every batch.
        reservation.size() == 0
            || own <= self.share / 8
            || own <= self.share / 2 && held.pinned + held.spillable + more <= for_spillers
    }
}

impl fmt::Display for SpillPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a pool of {}", size(self.size as u64))
    }
}

impl MemoryPool for SpillPool {
    fn name(&self) -> &str {
        "spill"
    }

    fn grow(&self, reservation: &MemoryReservation, more: usize) {
        *self.held.lock().by(reservation.consumer()) += more;
    }

    fn shrink(&self, reservation: &MemoryReservation, less: usize) {
        let mut held = self.held.lock();
        held.refused.remove(&reservation.consumer().id());
        *held.by(reservation.consumer()) -= less;
    }

    fn try_grow(&self, reservation: &MemoryReservation, more: usize) -> Result<()> {
        let mut held = self.held.lock();
        if more > 0 && !self.allows(&held, reservation, more) {
            held.refused.insert(reservation.consumer().id());
            let needed = size(reservation.size().saturating_add(more) as u64);
            let name = reservation.consumer().name();
            let message = format!("{name} needs {needed}, which {self} cannot spare");
            return Err(match spills(reservation.consumer()) {
                true => DataFusionError::ResourcesExhausted(message),
                false => external(OutOfMemory(message)),
            });
        }
        held.refused.remove(&reservation.consumer().id());
        *held.by(reservation.consumer()) += more;
        Ok(())
    }

    fn reserved(&self) -> usize {
        let held = self.held.lock();
        held.spillable + held.pinned
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.size)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn pool() -> Arc<dyn MemoryPool> {
        Arc::new(SpillPool::new(800, 1))
    }

    fn sort(pool: &Arc<dyn MemoryPool>) -> MemoryReservation {
        MemoryConsumer::new("sort").with_can_spill(true).register(pool)
    }

    #[test]
    fn idle_operators_take_nothing_from_a_busy_one() {
        let pool = pool();
        let sorts: Vec<_> = (0..50).map(|_| sort(&pool)).collect();
        assert_eq!((0..).take_while(|_| sorts[0].try_grow(10).is_ok()).count(), 40);
    }

    #[test]
    fn a_maps_aggregation_stays_small_in_any_pool() {
        let pool: Arc<dyn MemoryPool> = Arc::new(SpillPool::new(1 << 40, 1));
        let consumer = MemoryConsumer::new(format!("{MAP_AGGREGATION}[0]")).with_can_spill(true);
        let groups = consumer.register(&pool);
        groups.try_grow(MAP_AGGREGATION_BYTES).unwrap();
        assert!(matches!(groups.try_grow(1), Err(DataFusionError::ResourcesExhausted(_))));
        groups.try_grow(1).expect("a second refusal would be fatal");
        groups.try_grow(1).unwrap_err();
        sort(&pool).try_grow(4 * MAP_AGGREGATION_BYTES).unwrap();
    }

    #[test]
    fn operators_that_spill_leave_half_to_those_that_cannot() {
        let pool = pool();
        let sorts: Vec<_> = (0..5).map(|_| sort(&pool)).collect();
        for sort in &sorts {
            while sort.try_grow(10).is_ok() {}
        }
        assert!(sorts.iter().all(|sort| sort.size() >= 100));
        let join = MemoryConsumer::new("join").register(&pool);
        join.try_grow(400).unwrap();
        assert!(join.try_grow(1).unwrap_err().to_string().contains("join needs 401B"));
    }
}
