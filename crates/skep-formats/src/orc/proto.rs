//! The parts of ORC's Protocol Buffers messages that skep uses, and the values of their enums.

use prost::Message;

/// Kinds of [`Stream`]. The others are indexes.
pub const PRESENT: u32 = 0;
pub const DATA: u32 = 1;
pub const LENGTH: u32 = 2;
pub const DICTIONARY_DATA: u32 = 3;
pub const SECONDARY: u32 = 5;

/// Kinds of [`Encoding`].
pub const DIRECT: u32 = 0;
pub const DICTIONARY: u32 = 1;
pub const DIRECT_V2: u32 = 2;
pub const DICTIONARY_V2: u32 = 3;

/// Values of [`Footer::calendar`].
pub const HYBRID: u32 = 1;
pub const PROLEPTIC: u32 = 2;

pub const MAGIC: &str = "ORC";

/// The file's last bytes but one, which are never compressed.
#[derive(Clone, PartialEq, Message)]
pub struct PostScript {
    #[prost(uint64, optional, tag = "1")]
    pub footer_length: Option<u64>,
    #[prost(uint32, optional, tag = "2")]
    pub compression: Option<u32>,
    #[prost(uint64, optional, tag = "3")]
    pub block_size: Option<u64>,
    #[prost(uint32, repeated, tag = "4")]
    pub version: Vec<u32>,
    #[prost(uint64, optional, tag = "5")]
    pub metadata_length: Option<u64>,
    #[prost(uint32, optional, tag = "6")]
    pub writer_version: Option<u32>,
    #[prost(string, optional, tag = "8000")]
    pub magic: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Footer {
    #[prost(uint64, optional, tag = "1")]
    pub header_length: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    pub content_length: Option<u64>,
    #[prost(message, repeated, tag = "3")]
    pub stripes: Vec<Stripe>,
    #[prost(message, repeated, tag = "4")]
    pub types: Vec<Type>,
    #[prost(message, repeated, tag = "5")]
    pub metadata: Vec<UserMetadata>,
    #[prost(uint64, optional, tag = "6")]
    pub rows: Option<u64>,
    #[prost(message, repeated, tag = "7")]
    pub statistics: Vec<Statistics>,
    #[prost(uint32, optional, tag = "8")]
    pub row_index_stride: Option<u32>,
    #[prost(uint32, optional, tag = "9")]
    pub writer: Option<u32>,
    #[prost(bytes = "vec", optional, tag = "10")]
    pub encryption: Option<Vec<u8>>,
    #[prost(uint32, optional, tag = "11")]
    pub calendar: Option<u32>,
    #[prost(string, optional, tag = "12")]
    pub software_version: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Stripe {
    #[prost(uint64, optional, tag = "1")]
    pub offset: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    pub index_length: Option<u64>,
    #[prost(uint64, optional, tag = "3")]
    pub data_length: Option<u64>,
    #[prost(uint64, optional, tag = "4")]
    pub footer_length: Option<u64>,
    #[prost(uint64, optional, tag = "5")]
    pub rows: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Type {
    #[prost(uint32, optional, tag = "1")]
    pub kind: Option<u32>,
    #[prost(uint32, repeated, tag = "2")]
    pub children: Vec<u32>,
    #[prost(string, repeated, tag = "3")]
    pub names: Vec<String>,
    #[prost(uint32, optional, tag = "4")]
    pub length: Option<u32>,
    #[prost(uint32, optional, tag = "5")]
    pub precision: Option<u32>,
    #[prost(uint32, optional, tag = "6")]
    pub scale: Option<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct UserMetadata {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    #[prost(bytes = "vec", optional, tag = "2")]
    pub value: Option<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Metadata {
    #[prost(message, repeated, tag = "1")]
    pub stripes: Vec<StripeStatistics>,
}

#[derive(Clone, PartialEq, Message)]
pub struct StripeStatistics {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Statistics>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Statistics {
    #[prost(uint64, optional, tag = "1")]
    pub values: Option<u64>,
    #[prost(message, optional, tag = "2")]
    pub integers: Option<Integers>,
    #[prost(message, optional, tag = "3")]
    pub doubles: Option<Doubles>,
    #[prost(message, optional, tag = "4")]
    pub strings: Option<Strings>,
    #[prost(message, optional, tag = "5")]
    pub booleans: Option<Booleans>,
    #[prost(message, optional, tag = "6")]
    pub decimals: Option<Decimals>,
    #[prost(message, optional, tag = "7")]
    pub dates: Option<Dates>,
    #[prost(message, optional, tag = "8")]
    pub binaries: Option<Binaries>,
    #[prost(message, optional, tag = "9")]
    pub timestamps: Option<Timestamps>,
    #[prost(bool, optional, tag = "10")]
    pub has_null: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Integers {
    #[prost(sint64, optional, tag = "1")]
    pub min: Option<i64>,
    #[prost(sint64, optional, tag = "2")]
    pub max: Option<i64>,
    #[prost(sint64, optional, tag = "3")]
    pub sum: Option<i64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Doubles {
    #[prost(double, optional, tag = "1")]
    pub min: Option<f64>,
    #[prost(double, optional, tag = "2")]
    pub max: Option<f64>,
    #[prost(double, optional, tag = "3")]
    pub sum: Option<f64>,
}

/// Bytes, since writers do not check that their strings are UTF-8.
#[derive(Clone, PartialEq, Message)]
pub struct Strings {
    #[prost(bytes = "vec", optional, tag = "1")]
    pub min: Option<Vec<u8>>,
    #[prost(bytes = "vec", optional, tag = "2")]
    pub max: Option<Vec<u8>>,
    #[prost(sint64, optional, tag = "3")]
    pub bytes: Option<i64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Booleans {
    #[prost(uint64, repeated, tag = "1")]
    pub trues: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Decimals {
    #[prost(string, optional, tag = "1")]
    pub min: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub max: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Dates {
    #[prost(sint32, optional, tag = "1")]
    pub min: Option<i32>,
    #[prost(sint32, optional, tag = "2")]
    pub max: Option<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Binaries {
    #[prost(sint64, optional, tag = "1")]
    pub bytes: Option<i64>,
}

/// Milliseconds of the wall clock, as if it showed UTC, and then the rest in nanoseconds plus 1.
#[derive(Clone, PartialEq, Message)]
pub struct Timestamps {
    #[prost(sint64, optional, tag = "3")]
    pub min: Option<i64>,
    #[prost(sint64, optional, tag = "4")]
    pub max: Option<i64>,
    #[prost(int32, optional, tag = "5")]
    pub min_nanos: Option<i32>,
    #[prost(int32, optional, tag = "6")]
    pub max_nanos: Option<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct StripeFooter {
    #[prost(message, repeated, tag = "1")]
    pub streams: Vec<Stream>,
    #[prost(message, repeated, tag = "2")]
    pub encodings: Vec<Encoding>,
    #[prost(string, optional, tag = "3")]
    pub zone: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Stream {
    #[prost(uint32, optional, tag = "1")]
    pub kind: Option<u32>,
    #[prost(uint32, optional, tag = "2")]
    pub node: Option<u32>,
    #[prost(uint64, optional, tag = "3")]
    pub length: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Encoding {
    #[prost(uint32, optional, tag = "1")]
    pub kind: Option<u32>,
    #[prost(uint32, optional, tag = "2")]
    pub dictionary_size: Option<u32>,
}
