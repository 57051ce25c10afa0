//! Rows as tables for a person to read.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::util::pretty::pretty_format_batches;
use async_stream::try_stream;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use skep_types::Column;

use crate::rows::text_of;
use crate::{Result, Rows};

/// Columns are aligned within a page, so that a long result starts at once and is never held whole.
const PAGE_ROWS: usize = 1000;

impl Rows {
    pub fn aligned(mut self) -> BoxStream<'static, Result<Bytes>> {
        let pages = try_stream! {
            let mut rows = Vec::new();
            while let Some(batch) = self.batches.try_next().await? {
                rows.extend(text_of(&batch, &self.columns, self.zone)?);
                while rows.len() > PAGE_ROWS {
                    yield page(&self.columns, &rows[..PAGE_ROWS])?;
                    rows.drain(..PAGE_ROWS);
                }
            }
            yield page(&self.columns, &rows)?;
        };
        pages.boxed()
    }
}

fn page(columns: &[Column], rows: &[Vec<Option<String>>]) -> Result<Bytes> {
    let columns = columns.iter().enumerate().map(|(index, column)| {
        let cells = rows.iter().map(|row| printable(row[index].as_deref().unwrap_or("NULL")));
        (printable(&column.name), Arc::new(StringArray::from_iter_values(cells)) as ArrayRef)
    });
    let table = pretty_format_batches(&[RecordBatch::try_from_iter(columns)?])?;
    Ok(format!("{table}\n").into())
}

/// A control character in a value must not reach the terminal.
fn printable(text: &str) -> String {
    let show = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    text.chars().map(show).collect()
}
