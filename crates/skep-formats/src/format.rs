//! The formats, and the choice of one from Hive's description of a table.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use async_stream::try_stream;
use serde::{Deserialize, Serialize};
use skep_types::Column;

use crate::avro::Avro;
use crate::classes::simple_name;
use crate::hadoop::{RcFile, SequenceFile};
use crate::orc::Orc;
use crate::parquet::Parquet;
use crate::rows::RowFormat;
use crate::spool;
use crate::text::Text;
use crate::{
    Classes, Compression, Error, FileWriter, Footer, ReadRequest, Result, RowStream, SourceFile,
    WriteOptions,
};

/// The SerDe's properties, with the table's own laid over them, as in Hive.
pub type Properties = BTreeMap<String, String>;

/// The settings of a session that formats honour. They are given as properties, below the table's.
pub const SETTINGS: &[&str] = &[
    "avro.output.codec",
    "hive.avro.proleptic.gregorian",
    "hive.avro.proleptic.gregorian.default",
    "hive.avro.timestamp.legacy.conversion.enabled",
    "hive.avro.timestamp.skip.conversion",
    "hive.avro.timestamp.write.legacy.conversion.enabled",
    "hive.exec.orc.default.compress",
    "hive.exec.orc.default.stripe.size",
    "hive.lazysimple.extended_boolean_literal",
    "hive.parquet.date.proleptic.gregorian",
    "hive.parquet.date.proleptic.gregorian.default",
    "hive.parquet.timestamp.legacy.conversion.enabled",
    "hive.parquet.timestamp.time.unit",
    "hive.parquet.write.int64.timestamp",
    "orc.compress",
    "orc.force.positional.evolution",
    "orc.proleptic.gregorian",
    "orc.proleptic.gregorian.default",
    "orc.stripe.size",
    "parquet.block.size",
    "parquet.column.index.access",
    "parquet.compression",
    "parquet.enable.dictionary",
    "textinputformat.record.delimiter",
];

/// How the files of a table or partition are encoded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Format {
    Text(Text),
    SequenceFile(SequenceFile),
    RcFile(RcFile),
    Parquet(Parquet),
    Orc(Orc),
    Avro(Avro),
    Spool,
}

impl Format {
    /// Fails for classes that skep does not know and for properties that it cannot honour.
    pub fn new(classes: Classes, properties: &Properties) -> Result<Self> {
        let rows = || RowFormat::new(classes.serde, properties);
        match (simple_name(classes.input_format), simple_name(classes.serde)) {
            ("TextInputFormat", _) => Ok(Self::Text(Text::new(rows()?, properties)?)),
            ("SequenceFileInputFormat", _) => {
                Ok(Self::SequenceFile(SequenceFile::new(rows()?, properties)?))
            }
            ("RCFileInputFormat", _) => Ok(Self::RcFile(RcFile::new(classes.serde, properties)?)),
            ("Spool", "Spool") => Ok(Self::Spool),
            ("OrcInputFormat", "OrcSerde") => Ok(Self::Orc(Orc::new(properties)?)),
            ("AvroContainerInputFormat", "AvroSerDe") => Ok(Self::Avro(Avro::new(properties)?)),
            ("MapredParquetInputFormat" | "DeprecatedParquetInputFormat", "ParquetHiveSerDe") => {
                Ok(Self::Parquet(Parquet::new(properties)?))
            }
            _ => Err(Error::Definition(format!(
                "skep does not support the input format {} with the SerDe {}",
                classes.input_format, classes.serde
            ))),
        }
    }

    /// The format's name in `STORED AS`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Text(_) => "TEXTFILE",
            Self::SequenceFile(_) => "SEQUENCEFILE",
            Self::RcFile(_) => "RCFILE",
            Self::Parquet(_) => "PARQUET",
            Self::Orc(_) => "ORC",
            Self::Avro(_) => "AVRO",
            Self::Spool => "shared rows",
        }
    }

    /// The data columns of a table that is declared with these. Some SerDes impose their own
    /// types, and some refuse certain ones.
    pub fn columns(&self, declared: &[Column]) -> Result<Vec<Column>> {
        match self {
            Self::Text(Text { rows, .. })
            | Self::SequenceFile(SequenceFile { rows })
            | Self::RcFile(RcFile { rows }) => rows.columns(declared),
            Self::Avro(avro) => avro.columns(declared),
            Self::Parquet(_) | Self::Orc(_) | Self::Spool => Ok(declared.to_vec()),
        }
    }

    /// What the table's own Avro schema says of a column.
    pub fn comment(&self, column: &str) -> Option<String> {
        match self {
            Self::Avro(avro) => avro.comment(column),
            _ => None,
        }
    }

    /// Whether ranges of this file can be read apart, at a cost in proportion to their lengths.
    pub fn can_split(&self, file_name: &str) -> bool {
        match self {
            Self::Text(text) => text.can_split(file_name),
            Self::Spool => false,
            _ => true,
        }
    }

    /// About how many bytes of rows one byte of this file holds.
    pub fn expansion(&self, file_name: &str) -> u64 {
        match self {
            Self::Text(_) => Compression::of_file(file_name).map_or(1, Compression::expansion),
            Self::SequenceFile(_) | Self::RcFile(_) | Self::Avro(_) | Self::Spool => 2,
            Self::Parquet(_) => 4,
            Self::Orc(_) => 5,
        }
    }

    pub fn has_footer(&self) -> bool {
        matches!(self, Self::Parquet(_) | Self::Orc(_))
    }

    /// The file's footer, if the format has one. An empty file has none, and no rows.
    pub async fn footer(&self, file: &SourceFile) -> Result<Option<Arc<dyn Footer>>> {
        let footer = match self {
            Self::Parquet(parquet) if file.size > 0 => parquet.footer(file).await,
            Self::Orc(orc) if file.size > 0 => orc.footer(file, false).await,
            _ => return Ok(None),
        };
        footer.map(Some).map_err(|error| file.blame(error))
    }

    /// The footer of a transactional table's file, whose columns are [`acid::flat_columns`].
    /// The data columns of an event that deletes are NULL.
    ///
    /// [`acid::flat_columns`]: crate::acid::flat_columns
    pub async fn event_footer(&self, file: &SourceFile) -> Result<Option<Arc<dyn Footer>>> {
        let footer = match self {
            Self::Orc(_) if file.size == 0 => return Ok(None),
            Self::Orc(orc) => orc.footer(file, true).await,
            _ => Err(Error::Definition("only ORC files can hold updates and deletes".into())),
        };
        footer.map(Some).map_err(|error| file.blame(error))
    }

    /// The columns that an ORC or Parquet file has.
    pub async fn file_columns(&self, file: &SourceFile) -> Result<Vec<Column>> {
        let columns = match self {
            Self::Orc(orc) => orc.file_columns(file).await,
            Self::Parquet(parquet) => parquet.file_columns(file).await,
            _ => Err(Error::Definition(
                "only ORC and Parquet files can give a table's columns".into(),
            )),
        };
        columns.map_err(|error| file.blame(error))
    }

    /// The rows that belong to a range of the file. Ranges that cover a file without overlap
    /// give each of its rows once. Errors name the file.
    pub fn read(
        &self,
        file: SourceFile,
        range: Range<u64>,
        request: Arc<ReadRequest>,
    ) -> RowStream {
        match self {
            Self::Text(text) => file.blamed(text.clone().read(file.clone(), range, request)),
            Self::SequenceFile(format) => {
                file.blamed(format.clone().read(file.clone(), range, request))
            }
            Self::RcFile(format) => file.blamed(format.clone().read(file.clone(), range, request)),
            Self::Avro(avro) => file.blamed(avro.clone().read(file.clone(), range, request)),
            Self::Spool => file.blamed(spool::read(file.clone(), request)),
            Self::Parquet(_) | Self::Orc(_) => self.clone().read_blocks(file, range, request),
        }
    }

    fn read_blocks(
        self,
        file: SourceFile,
        range: Range<u64>,
        request: Arc<ReadRequest>,
    ) -> RowStream {
        Box::pin(try_stream! {
            let Some(footer) = self.footer(&file).await? else { return };
            for (index, block) in footer.blocks().iter().enumerate() {
                if range.contains(&block.offset) {
                    for await rows in Arc::clone(&footer).read(index, Arc::clone(&request)) {
                        yield rows?;
                    }
                }
            }
        })
    }

    /// Starts a file of these columns. Fails if the format is only read, or cannot hold them.
    pub fn writer(
        &self,
        columns: &[Column],
        options: &WriteOptions,
    ) -> Result<Box<dyn FileWriter>> {
        match self {
            Self::Text(text) => text.writer(columns, options),
            Self::SequenceFile(format) => format.writer(columns, options),
            Self::RcFile(format) => format.writer(columns, options),
            Self::Orc(orc) => orc.writer(columns),
            Self::Avro(avro) => avro.writer(columns, options),
            Self::Parquet(parquet) => parquet.writer(columns, options),
            Self::Spool => Ok(Box::new(spool::Writer::new(columns))),
        }
    }

    /// What the name of a written file must end with, such as `.gz`. Usually nothing.
    pub fn extension(&self, options: &WriteOptions) -> &'static str {
        match self {
            Self::Text(_) => options.compression.map_or("", Compression::extension),
            _ => "",
        }
    }
}

/// A property that Java reads with `Boolean.parseBoolean`.
pub(crate) fn flag(properties: &Properties, key: &str) -> bool {
    properties.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// A property that must be a number, if it is there.
pub(crate) fn number(properties: &Properties, key: &str) -> Result<Option<u64>> {
    let parse = |value: &String| {
        value.trim().parse().map_err(|_| {
            Error::Definition(format!("the property {key} must be a whole number, not '{value}'"))
        })
    };
    properties.get(key).map(parse).transpose()
}
