//! Values as Hadoop's and Hive's `Writable` classes serialize them.

use crate::calendar;

/// The bytes of Hive's `TimestampWritableV2`.
pub fn write_timestamp(out: &mut Vec<u8>, nanos: i128) {
    let (seconds, nanos) = calendar::split_seconds(nanos);
    let reversed = (0..9).fold(0, |sum, place| sum * 10 + i64::from(nanos / 10u32.pow(place) % 10));
    let is_wide = seconds >> 31 != 0;
    let has_more = u32::from(is_wide || nanos != 0);
    out.extend(((seconds as u32 & 0x7fff_ffff) | (has_more << 31)).to_be_bytes());
    if is_wide {
        write_vlong(out, -reversed - 1);
        write_vlong(out, seconds >> 31);
    } else if nanos != 0 {
        write_vlong(out, reversed);
    }
}

/// Hadoop's variable-length integer.
pub fn write_vlong(out: &mut Vec<u8>, value: i64) {
    if (-112..=127).contains(&value) {
        return out.push(value as u8);
    }
    let (marker, magnitude) = if value < 0 { (-120, !value) } else { (-112, value) };
    let unused = magnitude.leading_zeros() as usize / 8;
    out.push((marker - (8 - unused as i32)) as u8);
    out.extend(&magnitude.to_be_bytes()[unused..]);
}

/// A decimal's digits as the shortest big-endian two's complement.
pub fn write_unscaled(out: &mut Vec<u8>, value: i128) {
    let sign_bits = if value < 0 { value.leading_ones() } else { value.leading_zeros() };
    out.extend(&value.to_be_bytes()[(sign_bits as usize - 1) / 8..]);
}
