//! The Java class names by which Hive describes a table's storage.

use crate::{Error, Result};

const LAZY_SIMPLE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";
const TEXT_INPUT: &str = "org.apache.hadoop.mapred.TextInputFormat";
const TEXT_OUTPUT: &str = "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat";

/// A SerDe, which encodes rows, and the two classes that keep those rows in files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Classes<'a> {
    pub serde: &'a str,
    pub input_format: &'a str,
    pub output_format: &'a str,
}

impl Classes<'static> {
    pub const TEXT: Self =
        Self { serde: LAZY_SIMPLE, input_format: TEXT_INPUT, output_format: TEXT_OUTPUT };

    /// Not one of Hive's: rows that a statement keeps for itself.
    pub const SPOOL: Self =
        Self { serde: "skep.Spool", input_format: "skep.Spool", output_format: "skep.Spool" };

    /// What `STORED AS name` stands for. A `ROW FORMAT SERDE` clause replaces the SerDe.
    pub fn stored_as(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_uppercase().as_str() {
            "TEXTFILE" => Self::TEXT,
            "JSONFILE" => Self { serde: "org.apache.hadoop.hive.serde2.JsonSerDe", ..Self::TEXT },
            "SEQUENCEFILE" => Self {
                serde: LAZY_SIMPLE,
                input_format: "org.apache.hadoop.mapred.SequenceFileInputFormat",
                output_format: "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat",
            },
            "RCFILE" => Self {
                serde: "org.apache.hadoop.hive.serde2.columnar.LazyBinaryColumnarSerDe",
                input_format: "org.apache.hadoop.hive.ql.io.RCFileInputFormat",
                output_format: "org.apache.hadoop.hive.ql.io.RCFileOutputFormat",
            },
            "ORC" | "ORCFILE" => Self {
                serde: "org.apache.hadoop.hive.ql.io.orc.OrcSerde",
                input_format: "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
                output_format: "org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat",
            },
            "PARQUET" | "PARQUETFILE" => Self {
                serde: "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
                input_format: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
                output_format: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
            },
            "AVRO" | "AVROFILE" => Self {
                serde: "org.apache.hadoop.hive.serde2.avro.AvroSerDe",
                input_format: "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat",
                output_format: "org.apache.hadoop.hive.ql.io.avro.AvroContainerOutputFormat",
            },
            _ => {
                let message = format!("Unrecognized file format in STORED AS clause: '{name}'");
                return Err(Error::Definition(message));
            }
        })
    }
}

/// A class's name without its package. Hive has moved several between packages, and old
/// definitions keep the old names.
pub(crate) fn simple_name(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}
