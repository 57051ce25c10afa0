//! Finding and replacing plain text.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::make_comparator;
use arrow::compute::SortOptions;
use arrow::datatypes::Int32Type;
use memchr::memmem;
use skep_types::HiveType;

use super::{char_count, char_offset};
use crate::call::Call;
use crate::call::Param::{Int, Primitive, Text};
use crate::compiled::Compiled;
use crate::row::check_size;
use crate::{Function as F, Result, Typed};

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar(
        "field",
        "field(value, a, b, ...)",
        "The position of the value among the others of its type, or 0.",
        field,
    ),
    F::scalar(
        "find_in_set",
        "find_in_set(text, list)",
        "The position of the text in a comma-separated list, or 0.",
        |call| {
            call.takes(&[Text, Text])?.int(|row| {
                let wanted = row.str(0)?;
                Ok(row.str(1)?.split(',').position(|it| it == wanted).map_or(0, |at| at as i32 + 1))
            })
        },
    ),
    F::scalar(
        "instr",
        "instr(text, part)",
        "The position of the part, counting from 1, or 0.",
        |call| call.takes(&[Text, Text])?.int(|row| Ok(position(row.str(0)?, row.str(1)?, 1))),
    ),
    F::scalar(
        "locate",
        "locate(part, text[, start])",
        "The position of the part at or after start, or 0.",
        locate,
    )
    .aliases(&["position"]),
    F::scalar(
        "replace",
        "replace(text, old, new)",
        "The text with every old replaced by new.",
        replace,
    ),
    F::scalar(
        "substring_index",
        "substring_index(text, delimiter, n)",
        "What precedes the nth delimiter, or follows it counting from the end if n is negative.",
        |call| {
            call.takes(&[Text, Text, Int])?
                .slice(|row| Ok(substring_index(row.str(0)?, row.str(1)?, row.int(2)?)))
        },
    ),
    F::scalar(
        "translate",
        "translate(text, from, to)",
        "The text with each character of from replaced by its fellow in to, or dropped if it has none.",
        translate,
    ),
];

fn field(call: Call) -> Result<Typed> {
    let call = call.takes_many(&[Primitive], Primitive)?;
    let same_type = |index: &usize| match (call.ty(0), call.ty(*index)) {
        (HiveType::Void, _) => false,
        (wanted, other) => wanted == other || wanted.is_string() && other.is_string(),
    };
    let candidates: Vec<_> = (1..call.args.len()).filter(same_type).collect();
    call.returns(HiveType::Int, move |args| {
        let compare = |&arg: &usize| -> Result<_> {
            Ok((arg, make_comparator(&args[0].array, &args[arg].array, SortOptions::default())?))
        };
        let comparators = candidates.iter().map(compare).collect::<Result<Vec<_>>>()?;
        args.primitives::<Int32Type>(&mut |row| {
            let found = comparators.iter().find(|(arg, compare)| {
                matches!((row.place(0), row.place(*arg)), (Ok(a), Ok(b)) if compare(a, b).is_eq())
            });
            Ok(found.map_or(0, |(arg, _)| *arg as i32))
        })
    })
}

fn position(text: &str, part: &str, start: i32) -> i32 {
    let Ok(skip) = usize::try_from(start.saturating_sub(1)) else { return 0 };
    let from = char_offset(text, skip);
    if skip > 0 && from == text.len() && skip > char_count(text) {
        return 0;
    }
    if part.is_empty() {
        return 1;
    }
    let found = memmem::find(&text.as_bytes()[from..], part.as_bytes());
    found.map_or(0, |at| char_count(&text[..from + at]) as i32 + 1)
}

fn locate(call: Call) -> Result<Typed> {
    let mut call = call.takes_optional(&[Text, Text], &[Primitive])?;
    call.cast(2, &HiveType::Int)?;
    call.int(|row| {
        let start = if row.has(2) { row.int(2).unwrap_or(0) } else { 1 };
        Ok(position(row.str(1)?, row.str(0)?, start))
    })
}

fn replace(call: Call) -> Result<Typed> {
    call.takes(&[Text, Text, Text])?.string(|row, out| {
        let (text, old, new) = (row.str(0)?, row.str(1)?, row.str(2)?);
        let mut copied = 0;
        for (at, _) in text.match_indices(old) {
            out.extend([&text[copied..at], new]);
            copied = at + old.len();
            check_size("replace", out.len())?;
        }
        out.push_str(&text[copied..]);
        Ok(())
    })
}

/// Delimiters may overlap, since Hive resumes its search one character on.
fn substring_index<'a>(text: &'a str, delimiter: &str, count: i32) -> &'a str {
    if count == 0 || delimiter.is_empty() {
        return "";
    }
    let (bytes, delimiter) = (text.as_bytes(), delimiter.as_bytes());
    let mut starts =
        memchr::memchr_iter(delimiter[0], bytes).filter(|&at| bytes[at..].starts_with(delimiter));
    let nth = count.unsigned_abs() as usize - 1;
    match count > 0 {
        true => starts.nth(nth).map_or(text, |at| &text[..at]),
        // Hive drops only the first character of the delimiter here.
        false => starts.nth_back(nth).map_or(text, |at| &text[at..][char_offset(&text[at..], 1)..]),
    }
}

fn translate(call: Call) -> Result<Typed> {
    let call = call.takes(&[Text, Text, Text])?;
    let positions = Compiled::new(&call, 1, |from| {
        let mut positions = HashMap::new();
        for (position, character) in from.chars().enumerate() {
            positions.entry(character).or_insert(position);
        }
        Ok(Arc::new(positions))
    })?;
    let replacements = Compiled::new(&call, 2, |to| Ok(to.chars().collect::<Vec<_>>()))?;
    call.returns(HiveType::String, move |args| {
        let (mut positions, mut replacements) = (positions.for_batch(), replacements.for_batch());
        args.strings(&mut |row, out| {
            let (positions, replacements) = (positions.get(row)?, replacements.get(row)?);
            out.extend(row.str(0)?.chars().filter_map(
                |character| match positions.get(&character) {
                    Some(&position) => replacements.get(position).copied(),
                    None => Some(character),
                },
            ));
            Ok(())
        })
    })
}
