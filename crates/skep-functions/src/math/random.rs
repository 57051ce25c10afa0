//! `rand`, with the generator of `java.util.Random`.

use std::sync::{Mutex, PoisonError};

use arrow::datatypes::Float64Type;
use skep_types::HiveType;

use crate::call::{Call, Param};
use crate::{Result, Typed};

const MULTIPLIER: u64 = 0x5_DEEC_E66D;
const STATE_BITS: u32 = 48;

#[derive(Clone)]
pub(crate) struct JavaRandom(u64);

impl JavaRandom {
    pub fn new(seed: i64) -> Self {
        Self(seed as u64 ^ MULTIPLIER)
    }

    fn next_bits(&mut self, count: u32) -> u64 {
        self.0 = self.0.wrapping_mul(MULTIPLIER).wrapping_add(11) & ((1 << STATE_BITS) - 1);
        self.0 >> (STATE_BITS - count)
    }

    pub fn next_double(&mut self) -> f64 {
        ((self.next_bits(26) << 27) + self.next_bits(27)) as f64 / (1u64 << 53) as f64
    }
}

pub(super) fn rand(call: Call) -> Result<Typed> {
    let generator = Mutex::new(None);
    call.takes_optional(&[], &[Param::BigInt])?.volatile().returns(HiveType::Double, move |args| {
        let mut generator = generator.lock().unwrap_or_else(PoisonError::into_inner);
        args.primitives::<Float64Type>(&mut |row| {
            // As in Hive, the first row gives the seed, and NULL means 0.
            let seed = || if row.has(0) { row.bigint(0).unwrap_or(0) } else { rand::random() };
            Ok(generator.get_or_insert_with(|| JavaRandom::new(seed())).next_double())
        })
    })
}
