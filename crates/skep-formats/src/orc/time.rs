//! Timestamps: seconds since the start of 2015 in the writer's zone, and nanoseconds apart.
//!
//! Java divides milliseconds by 1,000 towards zero to store them, so a time before 1970 with a
//! millisecond or more is stored a second late. That loses the sign of the last second of 1969.

use skep_types::Zone;
use skep_types::calendar::{NANOS_PER_SECOND, midnight, split_seconds};

use crate::calendar::{from_hybrid, legacy_wall, with_day};

const START_OF_2015: i64 = 1_420_070_400;
const NANOS_PER_MILLI: u32 = 1_000_000;

/// How to read the timestamps of a stripe.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    /// `None` for UTC, which needs no look-up.
    zone: Option<Zone>,
    epoch: i64,
    pub hybrid: bool,
}

impl Clock {
    pub fn new(zone: Zone, hybrid: bool) -> Self {
        let epoch = zone.to_instant(midnight((START_OF_2015 / 86_400) as i32));
        Self { zone: (zone != Zone::UTC).then_some(zone), epoch: split_seconds(epoch).0, hybrid }
    }

    pub fn timestamp(&self, seconds: i64, nanos: i64) -> i128 {
        let zeros = (nanos & 7) as u32;
        let nanos = i128::from(nanos >> 3) * if zeros == 0 { 1 } else { 10i128.pow(zeros + 1) };
        let seconds = i128::from(seconds) + i128::from(self.epoch);
        let late = seconds < 0 && nanos >= NANOS_PER_MILLI.into();
        let instant = (seconds - i128::from(late)) * NANOS_PER_SECOND + nanos;
        let wall = self.zone.map_or(instant, |zone| legacy_wall(zone, instant));
        if self.hybrid { with_day(wall, from_hybrid) } else { wall }
    }
}

/// The seconds and nanoseconds to store, for a writer in UTC.
pub(super) fn stored(time: i128) -> (i64, i64) {
    let (seconds, nanos) = split_seconds(time);
    let late = seconds < 0 && nanos >= NANOS_PER_MILLI;
    let (mut digits, mut zeros) = (nanos, 0);
    if nanos != 0 && nanos.is_multiple_of(100) {
        (digits, zeros) = (nanos / 100, 1);
        while digits.is_multiple_of(10) && zeros < 7 {
            (digits, zeros) = (digits / 10, zeros + 1);
        }
    }
    (seconds + i64::from(late) - START_OF_2015, i64::from(digits) << 3 | zeros)
}
