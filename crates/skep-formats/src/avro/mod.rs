//! Avro container files, read and written as Hive does.

use std::ops::Range;
use std::sync::Arc;

use futures::Stream;
use serde::{Deserialize, Serialize};
use skep_types::Column;

use crate::{Error, FileWriter, Properties, ReadRequest, Result, Rows, SourceFile, WriteOptions};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Avro {}

impl Avro {
    pub(crate) fn new(_: &Properties) -> Result<Self> {
        Ok(Self {})
    }

    pub(crate) fn columns(&self, declared: &[Column]) -> Result<Vec<Column>> {
        Ok(declared.to_vec())
    }

    pub(crate) fn read(
        self,
        _: SourceFile,
        _: Range<u64>,
        _: Arc<ReadRequest>,
    ) -> impl Stream<Item = Result<Rows>> + Send + 'static {
        futures::stream::iter([Err(Error::data("skep does not read Avro yet"))])
    }

    pub(crate) fn writer(&self, _: &[Column], _: &WriteOptions) -> Result<Box<dyn FileWriter>> {
        Err(Error::data("skep does not write Avro yet"))
    }
}
