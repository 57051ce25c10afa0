//! A column of any type, opened up so that writers can walk its values.

use std::ops::Range;

use arrow::array::{Array, AsArray, Int8Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::Int8Type;
use skep_types::{HiveType, Printer, Zone};

use crate::Result;

pub(crate) struct Values<'a> {
    nulls: Option<NullBuffer>,
    pub shape: Shape<'a>,
}

pub(crate) enum Shape<'a> {
    Primitive(Primitives<'a>),
    Array(Offsets<'a>, Box<Values<'a>>),
    /// The keys and the values.
    Map(Offsets<'a>, Box<[Values<'a>; 2]>),
    Struct(Vec<(&'a str, Values<'a>)>),
    Union(&'a Int8Array, Vec<Values<'a>>),
}

pub(crate) struct Primitives<'a> {
    pub ty: &'a HiveType,
    pub array: &'a dyn Array,
    pub printer: Printer<'a>,
}

pub(crate) struct Offsets<'a>(&'a [i32]);

impl Offsets<'_> {
    pub fn of(&self, row: usize) -> Range<usize> {
        self.0[row] as usize..self.0[row + 1] as usize
    }
}

impl<'a> Values<'a> {
    /// The array must have the layout of `ty`.
    pub fn new(array: &'a dyn Array, ty: &'a HiveType, zone: Zone) -> Result<Self> {
        let child = |array: &'a dyn Array, index: usize, ty: &'a HiveType| {
            Self::new(array.as_struct().column(index), ty, zone)
        };
        let shape = match ty {
            HiveType::Array(item) => {
                let lists = array.as_list::<i32>();
                let items = Self::new(lists.values(), item, zone)?;
                Shape::Array(Offsets(lists.value_offsets()), Box::new(items))
            }
            HiveType::Map(key, value) => {
                let lists = array.as_list::<i32>();
                let entries = [child(lists.values(), 0, key)?, child(lists.values(), 1, value)?];
                Shape::Map(Offsets(lists.value_offsets()), Box::new(entries))
            }
            HiveType::Struct(members) => {
                let members = members.iter().enumerate();
                let members = members.map(|(i, m)| Ok((m.name.as_str(), child(array, i, &m.ty)?)));
                Shape::Struct(members.collect::<Result<_>>()?)
            }
            HiveType::Union(variants) => {
                let tags = array.as_struct().column(0).as_primitive::<Int8Type>();
                let variants = variants.iter().enumerate().map(|(i, ty)| child(array, i + 1, ty));
                Shape::Union(tags, variants.collect::<Result<_>>()?)
            }
            _ => {
                Shape::Primitive(Primitives { ty, array, printer: Printer::new(array, ty, zone)? })
            }
        };
        Ok(Self { nulls: array.logical_nulls(), shape })
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }
}

impl Primitives<'_> {
    /// The value as text, which for BINARY is Base64.
    pub fn write_text(&self, row: usize, out: &mut Vec<u8>) {
        use base64::prelude::{BASE64_STANDARD, Engine};
        match self.array.as_binary_opt::<i32>() {
            Some(binary) => out.extend(BASE64_STANDARD.encode(binary.value(row)).into_bytes()),
            None => self.printer.write(row, out),
        }
    }
}
