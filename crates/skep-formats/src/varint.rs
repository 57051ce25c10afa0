//! The integers of ORC and Avro: seven bits to a byte, lowest first, with the sign in bit 0.

use crate::rows::cursor::Cursor;

pub(crate) const LONGEST_WIDE: usize = 19;

pub(crate) fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

pub(crate) fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

#[inline]
pub(crate) fn read(cursor: &mut Cursor) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = cursor.byte()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

pub(crate) fn write(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// A signed value of up to 128 bits.
#[inline]
pub(crate) fn read_wide(cursor: &mut Cursor) -> Option<i128> {
    let mut value = 0;
    for index in 0..LONGEST_WIDE {
        let byte = cursor.byte()?;
        value |= u128::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((value >> 1) as i128 ^ -((value & 1) as i128));
        }
    }
    None
}

pub(crate) fn write_wide(value: i128, out: &mut Vec<u8>) {
    let mut value = (value << 1 ^ value >> 127) as u128;
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
