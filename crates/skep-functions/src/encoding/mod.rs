//! Hashes, digests, Base64 and character sets.

mod charset;
mod cipher;
pub(crate) mod form;

use std::sync::Arc;

use arrow::array::{Array, Int32Array};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::Digest;
use skep_types::HiveType;
use skep_types::hash::{self, Version};

use crate::call::Call;
use crate::call::Param::{Bytes, Int, Text};
use crate::row::OrNull;
use crate::{Function as F, Result, Typed};

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar("hash", "hash(a, ...)", "The hash that version 1 of bucketing uses.", |call| {
        hash_of(call, Version::V1)
    }),
    F::scalar(
        "murmur_hash",
        "murmur_hash(a, ...)",
        "The hash that version 2 of bucketing uses.",
        |call| hash_of(call, Version::V2),
    ),
    F::scalar("crc32", "crc32(text | binary)", "The CRC-32 checksum.", |call| {
        call.takes(&[Bytes])?.bigint(|row| Ok(crc32fast::hash(row.bytes(0)?).into()))
    }),
    F::scalar("md5", "md5(text | binary)", "The MD5 digest in hexadecimal.", |call| {
        digest_of(call.takes(&[Bytes])?, write_digest::<md5::Md5>)
    }),
    F::scalar("sha1", "sha1(text | binary)", "The SHA-1 digest in hexadecimal.", |call| {
        digest_of(call.takes(&[Bytes])?, write_digest::<sha1::Sha1>)
    })
    .aliases(&["sha"]),
    F::scalar(
        "sha2",
        "sha2(text | binary, bits)",
        "The SHA-2 digest of 224, 256, 384 or 512 bits in hexadecimal; 0 means 256.",
        |call| {
            call.takes(&[Bytes, Int])?.string(|row, out| {
                sha2_writer(row.int(1)?).or_null()?(out, row.bytes(0)?);
                Ok(())
            })
        },
    ),
    F::scalar("base64", "base64(binary)", "The bytes in Base64.", |call| {
        call.takes(&[Bytes])?
            .string(|row, out| row.bytes(0).map(|bytes| BASE64_STANDARD.encode_string(bytes, out)))
    }),
    F::scalar(
        "unbase64",
        "unbase64(text)",
        "The bytes that the Base64 spells, skipping other characters.",
        |call| call.takes(&[Text])?.binary(|row, out| row.bytes(0).map(|text| unbase64(text, out))),
    ),
    F::scalar(
        "encode",
        "encode(text, charset)",
        "The bytes of the text in a character set.",
        charset::encode,
    ),
    F::scalar(
        "decode",
        "decode(binary, charset)",
        "The text that the bytes spell in a character set.",
        charset::decode,
    ),
    F::scalar(
        "aes_encrypt",
        "aes_encrypt(text | binary, key)",
        "The bytes encrypted with AES in ECB mode; NULL unless the key has 16, 24 or 32 bytes.",
        |call| {
            call.takes(&[Bytes, Bytes])?
                .binary(|row, out| cipher::encrypt(row.bytes(0)?, row.bytes(1)?, out).or_null())
        },
    ),
    F::scalar(
        "aes_decrypt",
        "aes_decrypt(binary, key)",
        "The bytes that aes_encrypt was given, or NULL.",
        |call| {
            call.takes(&[Bytes, Bytes])?
                .binary(|row, out| cipher::decrypt(row.bytes(0)?, row.bytes(1)?, out).or_null())
        },
    ),
];

fn hash_of(call: Call, version: Version) -> Result<Typed> {
    let types: Vec<_> = call.args.iter().map(|arg| arg.ty.clone()).collect();
    let zone = call.context().zone;
    call.returns(HiveType::Int, move |args| {
        let arrays = args.arrays()?;
        let columns: Vec<(&dyn Array, _)> = arrays.iter().map(AsRef::as_ref).zip(&types).collect();
        Ok(Arc::new(Int32Array::from(hash::rows(&columns, args.rows(), version, zone)?)))
    })
}

/// Writes the digest of some bytes in hexadecimal.
pub(crate) type DigestWriter = fn(&mut String, &[u8]);

pub(crate) fn write_hex(out: &mut String, bytes: &[u8]) {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    out.extend(digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])));
}

fn write_digest<D: Digest>(out: &mut String, bytes: &[u8]) {
    write_hex(out, &D::digest(bytes));
}

pub(crate) fn sha2_writer(bits: i32) -> Option<DigestWriter> {
    match bits {
        224 => Some(write_digest::<sha2::Sha224>),
        0 | 256 => Some(write_digest::<sha2::Sha256>),
        384 => Some(write_digest::<sha2::Sha384>),
        512 => Some(write_digest::<sha2::Sha512>),
        _ => None,
    }
}

fn digest_of(call: Call, write: DigestWriter) -> Result<Typed> {
    call.string(move |row, out| row.bytes(0).map(|bytes| write(out, bytes)))
}

/// Takes both alphabets and any padding, and drops the bits that fill no byte.
fn unbase64(text: &[u8], out: &mut Vec<u8>) {
    use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
    const FORGIVING: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new()
            .with_decode_padding_mode(DecodePaddingMode::Indifferent)
            .with_decode_allow_trailing_bits(true),
    );
    let digit = |&byte: &u8| match byte {
        b'-' | b'+' => Some(b'+'),
        b'_' | b'/' => Some(b'/'),
        _ => byte.is_ascii_alphanumeric().then_some(byte),
    };
    let mut digits: Vec<u8> =
        text.iter().take_while(|&&byte| byte != b'=').filter_map(digit).collect();
    digits.truncate(digits.len() - usize::from(digits.len() % 4 == 1));
    out.extend(FORGIVING.decode(digits).unwrap_or_default());
}
