//! A field's default, encoded as if a file held it.

use serde_json::Value;

use super::container::{write_bytes, write_items, write_long};
use super::schema::{Kind, Schema};
use crate::{Error, Result};

pub(super) fn encode(value: &Value, schema: &Schema, out: &mut Vec<u8>) -> Result<()> {
    let invalid = || Error::Definition(format!("the Avro default {value} is not of {}", schema.ty));
    // The characters of a default of bytes stand for one each.
    let text = |text: &String| match schema.ty.is_string() {
        true => text.as_bytes().to_vec(),
        false => text.chars().map(|c| c as u8).collect(),
    };
    match (&schema.kind, value) {
        (Kind::Null, Value::Null) => {}
        (Kind::Boolean, Value::Bool(value)) => out.push(u8::from(*value)),
        (Kind::Integer, _) => write_long(value.as_i64().ok_or_else(invalid)?, out),
        (Kind::Float, _) => out.extend((value.as_f64().ok_or_else(invalid)? as f32).to_le_bytes()),
        (Kind::Double, _) => out.extend(value.as_f64().ok_or_else(invalid)?.to_le_bytes()),
        (Kind::Bytes, Value::String(value)) => write_bytes(&text(value), out),
        (Kind::Fixed(size), Value::String(value)) if text(value).len() == *size => {
            out.extend(text(value));
        }
        (Kind::Enum(symbols), Value::String(value)) => {
            write_long(symbols.iter().position(|s| s == value).ok_or_else(invalid)? as i64, out);
        }
        (Kind::Array(schema), Value::Array(items)) => {
            write_items(items.iter(), out, |item, out| encode(item, schema, out))?;
        }
        (Kind::Map(schema), Value::Object(entries)) => {
            write_items(entries.iter(), out, |(key, value), out| {
                write_bytes(key.as_bytes(), out);
                encode(value, schema, out)
            })?;
        }
        (Kind::Record(fields), Value::Object(given)) => {
            for field in fields {
                let value = given.get(&field.name).or(field.default.as_ref());
                encode(value.ok_or_else(invalid)?, &field.schema, out)?;
            }
        }
        (Kind::Union(branches), _) => {
            let mut encodings = branches.iter().zip(0..).filter_map(|(branch, index)| {
                let mut encoded = Vec::new();
                write_long(index, &mut encoded);
                encode(value, branch, &mut encoded).ok().map(|()| encoded)
            });
            out.extend(encodings.next().ok_or_else(invalid)?);
        }
        _ => return Err(invalid()),
    }
    Ok(())
}
