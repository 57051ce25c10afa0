mod casts;
mod hashes;
mod text;
mod types;

use arrow::array::ArrayRef;
use proptest::test_runner::{Config, RngSeed};

use crate::{HiveType, Printer, TextBuilder, Zone};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

fn ty(name: &str) -> HiveType {
    name.parse().unwrap()
}

fn pacific() -> Zone {
    "US/Pacific".parse().unwrap()
}

/// One value, read as a text file's field.
fn value(text: &str, ty: &HiveType) -> ArrayRef {
    let mut builder = TextBuilder::new(ty, pacific(), 1).unwrap();
    builder.append(text.as_bytes());
    builder.finish()
}

fn printed(array: &ArrayRef, ty: &HiveType) -> String {
    let mut out = Vec::new();
    Printer::new(array.as_ref(), ty, pacific()).unwrap().write(0, &mut out);
    String::from_utf8(out).unwrap()
}
