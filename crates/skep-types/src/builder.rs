//! Fields of text into a column, by the rules of Hive's LazySimpleSerDe.

use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, ArrayRef, ArrowPrimitiveType, BinaryBuilder, BooleanBuilder, Date32Builder,
    Decimal128Builder, Float32Builder, Float64Builder, Int8Builder, Int16Builder, Int32Builder,
    Int64Builder, NullBuilder, PrimitiveBuilder, StringViewBuilder,
};
use base64::Engine;
use base64::alphabet;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use crate::{Error, HiveType, Result, Zone, parse};

/// Builds a column of any primitive type from the text of its values.
pub struct TextBuilder {
    ty: HiveType,
    zone: Zone,
    values: Values,
}

enum Values {
    Void(NullBuilder),
    Boolean(BooleanBuilder),
    Int8(Int8Builder),
    Int16(Int16Builder),
    Int32(Int32Builder),
    Int64(Int64Builder),
    Float(Float32Builder),
    Double(Float64Builder),
    Date(Date32Builder),
    Int128(Decimal128Builder),
    String(StringViewBuilder),
    Binary(BinaryBuilder),
}

impl TextBuilder {
    /// `zone` is that of a TIMESTAMP WITH LOCAL TIME ZONE whose text names none.
    pub fn new(ty: &HiveType, zone: Zone, capacity: usize) -> Result<Self> {
        use HiveType::*;
        let values = match ty {
            Void => Values::Void(NullBuilder::new()),
            Boolean => Values::Boolean(BooleanBuilder::with_capacity(capacity)),
            TinyInt => Values::Int8(PrimitiveBuilder::with_capacity(capacity)),
            SmallInt => Values::Int16(PrimitiveBuilder::with_capacity(capacity)),
            Int | IntervalYearMonth => Values::Int32(PrimitiveBuilder::with_capacity(capacity)),
            BigInt => Values::Int64(PrimitiveBuilder::with_capacity(capacity)),
            Float => Values::Float(PrimitiveBuilder::with_capacity(capacity)),
            Double => Values::Double(PrimitiveBuilder::with_capacity(capacity)),
            Date => Values::Date(PrimitiveBuilder::with_capacity(capacity)),
            Decimal { .. } | Timestamp | TimestampLocalTz | IntervalDayTime => {
                Values::Int128(PrimitiveBuilder::with_capacity(capacity).with_data_type(ty.arrow()))
            }
            String | Varchar(_) | Char(_) => {
                Values::String(StringViewBuilder::with_capacity(capacity))
            }
            Binary => Values::Binary(BinaryBuilder::with_capacity(capacity, 0)),
            Array(_) | Map(..) | Struct(_) | Union(_) => {
                return Err(Error::NotPrimitive(ty.clone()));
            }
        };
        Ok(Self { ty: ty.clone(), zone, values })
    }

    /// Appends the value of `text`, or NULL if it is malformed, in which case this returns false.
    #[inline]
    pub fn append(&mut self, text: &[u8]) -> bool {
        let mut well_formed = true;
        self.extend([Some(text)], |_| well_formed = false);
        well_formed
    }

    #[inline]
    pub fn append_null(&mut self) {
        self.extend([None], |_| ());
    }

    /// Appends many fields, faster than one at a time. `None` is NULL. A malformed field is NULL
    /// too, and `malformed` is told its position in `fields`.
    #[inline]
    pub fn extend<'a>(
        &mut self,
        fields: impl IntoIterator<Item = Option<&'a [u8]>>,
        malformed: impl FnMut(usize),
    ) {
        let input = Input { fields: fields.into_iter(), malformed };
        let zone = self.zone;
        match (&mut self.values, &self.ty) {
            (Values::Void(out), _) => out.append_nulls(input.fields.count()),
            (Values::Boolean(out), _) => input.read(parse::boolean, |v| out.append_option(v)),
            (Values::Int8(out), _) => input.fill(out, narrow_integer),
            (Values::Int16(out), _) => input.fill(out, narrow_integer),
            (Values::Int32(out), HiveType::Int) => input.fill(out, narrow_integer),
            (Values::Int32(out), _) => input.fill(out, parse::interval_year_month),
            (Values::Int64(out), _) => input.fill(out, parse::integer),
            (Values::Float(out), _) => input.fill(out, parse::float),
            (Values::Double(out), _) => input.fill(out, parse::double),
            (Values::Date(out), _) => input.fill(out, parse::date),
            (Values::Int128(out), &HiveType::Decimal { precision, scale }) => {
                input.fill(out, |text| parse::decimal(text, precision, scale));
            }
            (Values::Int128(out), HiveType::Timestamp) => input.fill(out, parse::timestamp),
            (Values::Int128(out), HiveType::TimestampLocalTz) => {
                input.fill(out, |text| parse::timestamp_local_tz(text, zone));
            }
            (Values::Int128(out), _) => input.fill(out, parse::interval_day_time),
            (Values::String(out), ty) => input.fields.for_each(|text| append_string(out, text, ty)),
            (Values::Binary(out), _) => input.fields.for_each(|text| append_binary(out, text)),
        }
    }

    /// The column so far. The builder starts again, empty.
    pub fn finish(&mut self) -> ArrayRef {
        match &mut self.values {
            Values::Void(out) => ArrayBuilder::finish(&mut std::mem::take(out)),
            Values::Boolean(out) => Arc::new(out.finish()),
            Values::Int8(out) => Arc::new(out.finish()),
            Values::Int16(out) => Arc::new(out.finish()),
            Values::Int32(out) => Arc::new(out.finish()),
            Values::Int64(out) => Arc::new(out.finish()),
            Values::Float(out) => Arc::new(out.finish()),
            Values::Double(out) => Arc::new(out.finish()),
            Values::Date(out) => Arc::new(out.finish()),
            Values::Int128(out) => Arc::new(out.finish()),
            Values::String(out) => Arc::new(out.finish()),
            Values::Binary(out) => Arc::new(out.finish()),
        }
    }
}

struct Input<I, M> {
    fields: I,
    malformed: M,
}

impl<'a, I: Iterator<Item = Option<&'a [u8]>>, M: FnMut(usize)> Input<I, M> {
    #[inline]
    fn read<T>(mut self, parse: impl Fn(&[u8]) -> Option<T>, mut append: impl FnMut(Option<T>)) {
        for (position, field) in self.fields.enumerate() {
            let value = field.and_then(&parse);
            if value.is_none() && field.is_some() {
                (self.malformed)(position);
            }
            append(value);
        }
    }

    #[inline]
    fn fill<T: ArrowPrimitiveType>(
        self,
        out: &mut PrimitiveBuilder<T>,
        parse: impl Fn(&[u8]) -> Option<T::Native>,
    ) {
        self.read(parse, |value| out.append_option(value));
    }
}

#[inline]
fn narrow_integer<T: TryFrom<i64>>(text: &[u8]) -> Option<T> {
    parse::integer(text)?.try_into().ok()
}

#[inline]
fn append_string(out: &mut StringViewBuilder, text: Option<&[u8]>, ty: &HiveType) {
    let Some(text) = text else { return out.append_null() };
    // Checking first is much faster on valid text than the lossy conversion alone.
    match std::str::from_utf8(text) {
        Ok(text) => out.append_value(parse::string(text, ty)),
        Err(_) => out.append_value(parse::string(&String::from_utf8_lossy(text), ty)),
    }
}

/// Java ignores the bits that are left over after the last whole byte.
const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
    .with_decode_padding_mode(DecodePaddingMode::RequireNone)
    .with_decode_allow_trailing_bits(true);
static STANDARD: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, LENIENT);
static URL_SAFE: GeneralPurpose = GeneralPurpose::new(&alphabet::URL_SAFE, LENIENT);

/// Base64, or the bytes as they are if they do not decode.
fn append_binary(out: &mut BinaryBuilder, text: Option<&[u8]>) {
    let Some(text) = text else { return out.append_null() };
    let bare = text.strip_suffix(b"==").or_else(|| text.strip_suffix(b"=")).unwrap_or(text);
    let decoded = STANDARD.decode(bare).or_else(|_| URL_SAFE.decode(bare));
    out.append_value(decoded.as_deref().unwrap_or(text));
}
