//! ORC, read and written as Hive does.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skep_types::Column;

use crate::{Error, FileWriter, Footer, Properties, Result, SourceFile, WriteOptions};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Orc {}

impl Orc {
    pub(crate) fn new(_: &Properties) -> Result<Self> {
        Ok(Self {})
    }

    pub(crate) async fn footer(&self, _: &SourceFile) -> Result<Arc<dyn Footer>> {
        Err(Error::data("skep does not read ORC yet"))
    }

    pub(crate) async fn file_columns(&self, _: &SourceFile) -> Result<Vec<Column>> {
        Err(Error::data("skep does not read ORC yet"))
    }

    pub(crate) fn writer(&self, _: &[Column], _: &WriteOptions) -> Result<Box<dyn FileWriter>> {
        Err(Error::data("skep does not write ORC yet"))
    }
}
