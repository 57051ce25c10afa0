//! Casts to and from STRING, VARCHAR and CHAR.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryBuilder, BooleanArray, StringViewArray, StringViewBuilder,
};

use crate::{HiveType, Printer, Result, TextBuilder, Zone, parse};

/// Every other string casts to true.
const FALSE_WORDS: [&str; 5] = ["", "0", "no", "off", "false"];

pub(super) fn to_string(
    array: &ArrayRef,
    from: &HiveType,
    to: &HiveType,
    zone: Zone,
) -> Result<ArrayRef> {
    match from {
        _ if from.is_string() && *to == HiveType::String => Ok(Arc::clone(array)),
        _ if from.is_string() => Ok(collect(array.as_string_view().iter(), to)),
        HiveType::Boolean => {
            let word = |value| if value { "TRUE" } else { "FALSE" };
            Ok(collect(array.as_boolean().iter().map(|value| value.map(word)), to))
        }
        _ => {
            let printer = Printer::new(array.as_ref(), from, zone)?;
            let mut out = TextBuilder::new(to, zone, array.len())?;
            let mut text = Vec::new();
            for row in 0..array.len() {
                text.clear();
                printer.write(row, &mut text);
                out.extend([(!printer.is_null(row)).then_some(text.as_slice())], |_| ());
            }
            Ok(out.finish())
        }
    }
}

fn collect<'a>(strings: impl Iterator<Item = Option<&'a str>>, to: &HiveType) -> ArrayRef {
    let mut out = StringViewBuilder::with_capacity(strings.size_hint().0);
    strings.for_each(|text| out.append_option(text.map(|text| parse::string(text, to))));
    Arc::new(out.finish())
}

pub(super) fn from_string(
    strings: &StringViewArray,
    from: &HiveType,
    to: &HiveType,
    zone: Zone,
) -> Result<ArrayRef> {
    match to {
        HiveType::Boolean => {
            let is_true = |text: &str| !FALSE_WORDS.iter().any(|no| no.eq_ignore_ascii_case(text));
            Ok(Arc::new(BooleanArray::from_unary(strings, is_true)))
        }
        HiveType::Binary => to_binary(strings, from, zone),
        _ => {
            let mut out = TextBuilder::new(to, zone, strings.len())?;
            out.extend(strings.iter().map(|text| text.map(|t| parse::trim(t.as_bytes()))), |_| ());
            Ok(out.finish())
        }
    }
}

/// The bytes of a CHAR include its padding.
fn to_binary(strings: &StringViewArray, from: &HiveType, zone: Zone) -> Result<ArrayRef> {
    let printer = Printer::new(strings, from, zone)?;
    let mut out = BinaryBuilder::with_capacity(strings.len(), 0);
    let mut bytes = Vec::new();
    for row in 0..strings.len() {
        bytes.clear();
        printer.write(row, &mut bytes);
        out.append_option((!printer.is_null(row)).then_some(&bytes));
    }
    Ok(Arc::new(out.finish()))
}
