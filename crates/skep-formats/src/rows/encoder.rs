//! From batches to records.

use arrow::array::RecordBatch;
use skep_types::{Column, Zone};

use super::values::Values;
use super::{RowFormat, Syntax, binary, json};
use crate::write::check_layouts;
use crate::{Error, Result};

pub(crate) struct RowEncoder {
    format: RowFormat,
    columns: Vec<Column>,
    zone: Zone,
}

impl RowEncoder {
    pub fn new(format: &RowFormat, columns: &[Column], zone: Zone) -> Result<Self> {
        if matches!(format.syntax, Syntax::Pattern(_)) {
            return Err(Error::Definition("a table with RegexSerDe can only be read".into()));
        }
        format.columns(columns)?;
        Ok(Self { format: format.clone(), columns: columns.to_vec(), zone })
    }

    fn values<'a>(&'a self, batch: &'a RecordBatch) -> Result<Vec<(&'a str, Values<'a>)>> {
        check_layouts(batch, &self.columns)?;
        let columns = self.columns.iter().zip(batch.columns()).map(|(column, array)| {
            Ok((column.name.as_str(), Values::new(array, &column.ty, self.zone)?))
        });
        columns.collect()
    }

    /// Hands each field to `emit`, with the position of its column.
    pub fn encode_fields(
        &self,
        batch: &RecordBatch,
        mut emit: impl FnMut(usize, &[u8]),
    ) -> Result<()> {
        let mut field = Vec::new();
        for (position, (_, values)) in self.values(batch)?.iter().enumerate() {
            for row in 0..batch.num_rows() {
                field.clear();
                match &self.format.syntax {
                    Syntax::Delimited(delimited) => delimited.write(values, row, 1, &mut field),
                    _ => binary::write_field(values, row, &mut field),
                }
                emit(position, &field);
            }
        }
        Ok(())
    }

    /// Hands each row's record to `emit`.
    pub fn encode(
        &self,
        batch: &RecordBatch,
        mut emit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let columns = self.values(batch)?;
        let mut record = Vec::new();
        for row in 0..batch.num_rows() {
            record.clear();
            match &self.format.syntax {
                Syntax::Delimited(delimited) => delimited.write_row(&columns, row, &mut record),
                Syntax::Csv(csv) => csv.write_row(&columns, row, &mut record),
                Syntax::Json(_) => json::write_object(&columns, row, &mut record),
                Syntax::Binary => binary::write_struct(&columns, row, &mut record),
                Syntax::Pattern(_) => {}
            }
            match &self.format.charset {
                Some(charset) => emit(&charset.encode(&record)?)?,
                None => emit(&record)?,
            }
        }
        Ok(())
    }
}
