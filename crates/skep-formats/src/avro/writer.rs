//! Encodes rows by the table's schema.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use bytes::Bytes;
use skep_types::writable::write_unscaled;
use skep_types::{Column, HiveType, Zone};

use super::container::{
    self, CODEC_KEY, Codec, Mark, Metadata, SCHEMA_KEY, write_bytes, write_items, write_long,
};
use super::schema::{Kind, Schema};
use super::time::{self, Conventions};
use super::{Avro, table_schema};
use crate::rows::values::{Primitives, Shape, Values};
use crate::write::check_layouts;
use crate::{Error, FileWriter, Result, WriteOptions};

const BLOCK_BYTES: usize = 64_000;

impl Avro {
    pub(crate) fn writer(
        &self,
        columns: &[Column],
        options: &WriteOptions,
    ) -> Result<Box<dyn FileWriter>> {
        let text = self.schema_text(columns)?;
        let schema = table_schema(&text)?;
        let types = schema.fields().iter().map(|field| &field.schema.ty);
        if self.literal.is_some() && !types.eq(columns.iter().map(|column| &column.ty)) {
            let message = format!("the table's columns are not those of its schema, {}", schema.ty);
            return Err(Error::Definition(message));
        }
        let name = if options.compression.is_some() { self.codec.as_str() } else { "null" };
        let codec = Codec::named(name).ok_or_else(|| {
            Error::Definition(format!("skep does not write Avro with the codec '{name}'"))
        })?;
        let conventions = Conventions::for_writing(self, options.zone);
        let text = text.trim_start_matches('\u{feff}');
        let mut metadata =
            Metadata::from([(SCHEMA_KEY.into(), text.into()), (CODEC_KEY.into(), name.into())]);
        conventions.record(&mut metadata);
        let mark = rand::random();
        Ok(Box::new(AvroWriter {
            columns: columns.to_vec(),
            schema,
            zone: options.zone,
            conventions,
            codec,
            mark,
            block: Vec::new(),
            records: 0,
            ready: container::header(&metadata, &mark)?,
        }))
    }
}

struct AvroWriter {
    columns: Vec<Column>,
    schema: Schema,
    zone: Zone,
    conventions: Conventions,
    codec: Codec,
    mark: Mark,
    block: Vec<u8>,
    records: i64,
    ready: Vec<u8>,
}

impl FileWriter for AvroWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        check_layouts(batch, &self.columns)?;
        let columns = self.columns.clone();
        let values = batch.columns().iter().zip(&columns);
        let values = values.map(|(array, column)| Values::new(array, &column.ty, self.zone));
        let values = values.collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            for (values, field) in values.iter().zip(self.schema.fields()) {
                encode(values, row, &field.schema, self.conventions, &mut self.block).map_err(
                    |cause| Error::Data(format!("cannot write column `{}`: {cause}", field.name)),
                )?;
            }
            self.records += 1;
            if self.block.len() >= BLOCK_BYTES || self.records >= BLOCK_BYTES as i64 {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.ready).into()
    }

    fn memory(&self) -> usize {
        self.block.capacity() + self.ready.capacity()
    }

    fn flush(&mut self) -> Result<()> {
        if self.records > 0 {
            write_long(std::mem::take(&mut self.records), &mut self.ready);
            write_bytes(&self.codec.compress(&std::mem::take(&mut self.block))?, &mut self.ready);
            self.ready.extend(self.mark);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Bytes> {
        self.flush()?;
        Ok(self.take())
    }
}

fn encode(
    values: &Values,
    row: usize,
    schema: &Schema,
    conventions: Conventions,
    out: &mut Vec<u8>,
) -> Result<()> {
    let nested =
        |values, row, schema, out: &mut Vec<u8>| encode(values, row, schema, conventions, out);
    let no_null = || Error::data("its Avro schema does not allow NULL");
    match (&schema.kind, &values.shape) {
        (Kind::Null, _) => Ok(()),
        (Kind::Union(branches), shape) => {
            let (tag, values) = match shape {
                Shape::Union(tags, choices) if !values.is_null(row) => {
                    let tag = tags.value(row) as usize;
                    (tag, choices.get(tag).ok_or_else(|| Error::data("a union has a bad tag"))?)
                }
                _ => (0, values),
            };
            let is_null = values.is_null(row);
            let mut fitting = branches.iter().zip(0..).filter(|(b, _)| b.is_null() == is_null);
            let (branch, index) = fitting.nth(if is_null { 0 } else { tag }).ok_or_else(no_null)?;
            write_long(index, out);
            nested(values, row, branch, out)
        }
        _ if values.is_null(row) => Err(no_null()),
        (Kind::Array(schema), Shape::Array(offsets, items)) => {
            write_items(offsets.of(row), out, |item, out| nested(items, item, schema, out))
        }
        (Kind::Map(schema), Shape::Map(offsets, entries)) => {
            write_items(offsets.of(row), out, |entry, out| {
                match &entries[0].shape {
                    Shape::Primitive(keys) if !entries[0].is_null(entry) => {
                        write_bytes(keys.array.as_string_view().value(entry).as_bytes(), out);
                    }
                    _ => return Err(Error::data("Avro cannot hold a map with a NULL key")),
                }
                nested(&entries[1], entry, schema, out)
            })
        }
        (Kind::Record(fields), Shape::Struct(members)) => (members.iter().zip(fields))
            .try_for_each(|((_, member), field)| nested(member, row, &field.schema, out)),
        (_, Shape::Primitive(values)) => primitive(values, row, schema, conventions, out),
        _ => Err(Error::Data(format!("it does not fit the Avro type {}", schema.ty))),
    }
}

fn primitive(
    values: &Primitives,
    row: usize,
    schema: &Schema,
    conventions: Conventions,
    out: &mut Vec<u8>,
) -> Result<()> {
    let array = values.array;
    match values.ty {
        HiveType::Boolean => out.push(array.as_boolean().value(row).into()),
        HiveType::TinyInt => write_long(array.as_primitive::<Int8Type>().value(row).into(), out),
        HiveType::SmallInt => write_long(array.as_primitive::<Int16Type>().value(row).into(), out),
        HiveType::Int => write_long(array.as_primitive::<Int32Type>().value(row).into(), out),
        HiveType::BigInt => write_long(array.as_primitive::<Int64Type>().value(row), out),
        HiveType::Float => out.extend(array.as_primitive::<Float32Type>().value(row).to_le_bytes()),
        HiveType::Double => {
            out.extend(array.as_primitive::<Float64Type>().value(row).to_le_bytes())
        }
        HiveType::Date => {
            let days = array.as_primitive::<Date32Type>().value(row);
            write_long(conventions.stored_date(days).into(), out);
        }
        HiveType::Timestamp => {
            let wall = array.as_primitive::<Decimal128Type>().value(row);
            let unit = time::unit(&schema.logical).unwrap_or(time::MILLIS);
            let stored = conventions.stored_timestamp(wall, unit);
            write_long(stored.ok_or_else(|| Error::data("a timestamp is out of range"))?, out);
        }
        HiveType::Decimal { .. } => {
            let (value, mut bytes) =
                (array.as_primitive::<Decimal128Type>().value(row), Vec::new());
            write_unscaled(&mut bytes, value);
            if let Kind::Fixed(size) = schema.kind {
                let padding = size.saturating_sub(bytes.len());
                bytes.splice(..0, std::iter::repeat_n(if value < 0 { 0xff } else { 0 }, padding));
            }
            return sized(&bytes, schema, out);
        }
        HiveType::Binary => return sized(array.as_binary::<i32>().value(row), schema, out),
        _ => return sized(array.as_string_view().value(row).as_bytes(), schema, out),
    }
    Ok(())
}

fn sized(value: &[u8], schema: &Schema, out: &mut Vec<u8>) -> Result<()> {
    match &schema.kind {
        Kind::Fixed(size) if value.len() == *size => out.extend_from_slice(value),
        Kind::Fixed(size) => {
            return Err(Error::Data(format!("a value has {} bytes, not {size}", value.len())));
        }
        Kind::Enum(symbols) => {
            let index = symbols.iter().position(|symbol| symbol.as_bytes() == value);
            let unknown =
                || Error::Data(format!("'{}' is not a symbol of its enum", value.escape_ascii()));
            write_long(index.ok_or_else(unknown)? as i64, out);
        }
        _ => write_bytes(value, out),
    }
    Ok(())
}
