//! LIKE, and the functions that take one of Java's regular expressions.

use datafusion::logical_expr::{Expr, Like};
use indexmap::IndexMap;
use skep_types::HiveType;
use skep_types::java_regex::{Matcher, Regex, resume_after};

use crate::call::Call;
use crate::call::Param::{Int, Text};
use crate::compiled::Compiled;
use crate::lists::{Shape, entries, string_array, string_lists};
use crate::row::{OrNull, Value, check_size, fail};
use crate::views::Slices;
use crate::{Function as F, Result, Typed};

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar(
        "like",
        "text LIKE pattern",
        "Whether the text fits a pattern in which _ is any character and % any run of them.",
        |call| like(call.takes(&[Text, Text])?, Expr::and),
    ),
    F::scalar(
        "likeall",
        "text LIKE ALL (pattern, ...)",
        "Whether the text fits every pattern; NULL if one is NULL.",
        |call| like(call.takes_many(&[Text], Text)?, Expr::and),
    ),
    F::scalar(
        "likeany",
        "text LIKE ANY (pattern, ...)",
        "Whether the text fits some pattern; NULL if one is NULL.",
        |call| like(call.takes_many(&[Text], Text)?, Expr::or),
    ),
    F::scalar(
        "like_pattern",
        "like_pattern(pattern)",
        "Hive's LIKE pattern as Arrow writes it.",
        |call| {
            call.takes(&[Text])?
                .string(|row, out| row.str(0).map(|pattern| arrow_pattern(pattern, out)))
        },
    )
    .unlisted(),
    F::scalar("rlike", "text RLIKE regex", "Whether some part of the text matches.", rlike)
        .aliases(&["regexp"]),
    F::scalar(
        "regexp_extract",
        "regexp_extract(text, regex[, group])",
        "A group of the first match, by default group 1; empty if nothing matches.",
        regexp_extract,
    ),
    F::scalar(
        "regexp_replace",
        "regexp_replace(text, regex, replacement)",
        "The text with every match replaced; $1 or ${name} in the replacement is a group.",
        regexp_replace,
    ),
    F::scalar(
        "split",
        "split(text, regex)",
        "The parts between the matches, empty ones included.",
        |call| {
            let call = call.takes(&[Text, Text])?;
            let regex = regex_argument(&call, 1)?;
            call.returns(string_array(), move |args| {
                let mut regex = regex.for_batch();
                string_lists(args, &mut |row, parts| {
                    split(regex.get(row)?, row.str(0)?, usize::MAX, parts)
                })
            })
        },
    ),
    F::scalar(
        "str_to_map",
        "str_to_map(text[, pair_regex[, key_regex]])",
        "A map of the text's pairs, split by default at commas and then at a colon.",
        str_to_map,
    ),
];

fn regex_argument(call: &Call, arg: usize) -> Result<Compiled<Matcher>> {
    Compiled::new(call, arg, |pattern| Ok(Regex::new(pattern)?.matcher()))
}

/// DataFusion's LIKE of the first argument with each of the others.
fn like(call: Call, combine: fn(Expr, Expr) -> Expr) -> Result<Typed> {
    if call.args.iter().any(|arg| arg.constant().is_some_and(|value| value.is_null())) {
        return Typed::null(HiveType::Boolean);
    }
    let test = |pattern: &Typed| -> Result<Expr> {
        let pattern = crate::scalar("like_pattern", vec![pattern.clone()], call.context())?.expr;
        let text = call.args[0].expr.clone();
        Ok(Expr::Like(Like::new(false, text.into(), pattern.into(), None, false)))
    };
    let mut tests = call.args[1..].iter().map(test).collect::<Result<Vec<_>>>()?;
    // Joining in pairs keeps the tree shallow however many patterns there are.
    while tests.len() > 1 {
        let mut rest = std::mem::take(&mut tests).into_iter();
        while let Some(first) = rest.next() {
            tests.push(rest.next().into_iter().fold(first, combine));
        }
    }
    Ok(Typed::new(tests.remove(0), HiveType::Boolean))
}

/// In Hive a backslash escapes only `_` and `%`; in Arrow it escapes anything.
fn arrow_pattern(pattern: &str, out: &mut String) {
    for (at, character) in pattern.char_indices() {
        out.push(character);
        if character == '\\' && !pattern[at + 1..].starts_with(['_', '%']) {
            out.push('\\');
        }
    }
}

fn rlike(call: Call) -> Result<Typed> {
    let call = call.takes(&[Text, Text])?;
    let regex = regex_argument(&call, 1)?;
    call.returns(HiveType::Boolean, move |args| {
        let mut regex = regex.for_batch();
        // In Hive the empty expression matches nothing.
        args.booleans(&mut |row| {
            Ok(regex.get(row)?.is_match(row.str(0)?)? && !row.str(1)?.is_empty())
        })
    })
}

fn regexp_extract(call: Call) -> Result<Typed> {
    let call = call.takes_optional(&[Text, Text], &[Int])?;
    let regex = regex_argument(&call, 1)?;
    call.returns(HiveType::String, move |args| {
        let mut regex = regex.for_batch();
        args.slices(&mut |row| {
            let (text, matcher) = (row.str(0)?, regex.get(row)?);
            let group = if row.has(2) { row.int(2)? } else { 1 };
            if group == 0 {
                return Ok(matcher.find_at(text, 0)?.map_or("", |found| &text[found]));
            }
            if !matcher.captures_at(text, 0)? {
                return Ok("");
            }
            match usize::try_from(group).ok().filter(|&it| it <= matcher.regex().group_count()) {
                Some(group) => Ok(&text[matcher.group(group).or_null()?]),
                None => fail(format!("regexp_extract: '{}' has no group {group}", row.str(1)?)),
            }
        })
    })
}

fn regexp_replace(call: Call) -> Result<Typed> {
    let call = call.takes(&[Text, Text, Text])?;
    let regex = regex_argument(&call, 1)?;
    call.returns(HiveType::String, move |args| {
        let mut regex = regex.for_batch();
        args.strings(&mut |row, out| replace_all(regex.get(row)?, row.str(0)?, row.str(2)?, out))
    })
}

fn replace_all(
    matcher: &mut Matcher,
    text: &str,
    replacement: &str,
    out: &mut String,
) -> Value<()> {
    let plain = !replacement.contains(['$', '\\']);
    let (mut copied, mut start) = (0, 0);
    loop {
        let found = match plain {
            true => matcher.find_at(text, start)?,
            false => matcher.captures_at(text, start).map(|_| matcher.group(0))?,
        };
        let Some(found) = found else { break };
        out.push_str(&text[copied..found.start]);
        if plain {
            out.push_str(replacement);
        } else if expand(matcher, text, replacement, out).is_none() {
            return fail(format!(
                "regexp_replace: in the replacement '{replacement}', a $ must name a group of the \
                 expression and a backslash must precede a character"
            ));
        }
        check_size("regexp_replace", out.len())?;
        (copied, start) = (found.end, resume_after(text, &found));
    }
    out.push_str(&text[copied..]);
    Ok(())
}

/// Writes a replacement with its groups filled in; `None` if it is malformed.
fn expand(matcher: &Matcher, text: &str, mut replacement: &str, out: &mut String) -> Option<()> {
    while let Some(at) = replacement.find(['$', '\\']) {
        out.push_str(&replacement[..at]);
        let rest = &replacement[at + 1..];
        if replacement[at..].starts_with('\\') {
            let mut characters = rest.chars();
            out.push(characters.next()?);
            replacement = characters.as_str();
        } else {
            let group;
            (group, replacement) = group_reference(matcher.regex(), rest)?;
            out.push_str(matcher.group(group).map_or("", |range| &text[range]));
            check_size("regexp_replace", out.len()).ok()?;
        }
    }
    out.push_str(replacement);
    Some(())
}

/// Reads `{name}`, or as many digits as name a group.
fn group_reference<'a>(regex: &Regex, text: &'a str) -> Option<(usize, &'a str)> {
    if let Some(rest) = text.strip_prefix('{') {
        let (name, rest) = rest.split_once('}')?;
        return Some((regex.group_named(name)?, rest));
    }
    let numbers = text.bytes().take_while(u8::is_ascii_digit).scan(0, |number, digit| {
        *number = *number * 10 + usize::from(digit - b'0');
        Some(*number).filter(|&number| number <= regex.group_count())
    });
    numbers.enumerate().last().map(|(index, group)| (group, &text[index + 1..]))
}

/// Java's `split`, giving at most `limit` parts and keeping empty ones at the end.
fn split<'a>(
    matcher: &Matcher,
    text: &'a str,
    limit: usize,
    parts: &mut Vec<&'a str>,
) -> Value<()> {
    let (mut copied, mut start) = (0, 0);
    while parts.len() + 1 < limit
        && let Some(found) = matcher.find_at(text, start)?
    {
        if found.end > 0 {
            parts.push(&text[copied..found.start]);
        }
        (copied, start) = (found.end, resume_after(text, &found));
    }
    parts.push(&text[copied..]);
    Ok(())
}

fn str_to_map(mut call: Call) -> Result<Typed> {
    call.pad_char(0)?;
    let mut call = call.takes_optional(&[Text], &[Text, Text])?;
    call.args.extend([",", ":"].into_iter().skip(call.args.len() - 1).map(Typed::string));
    let (between, within) = (regex_argument(&call, 1)?, regex_argument(&call, 2)?);
    call.returns(HiveType::map(HiveType::String, HiveType::String), move |args| {
        let (mut between, mut within) = (between.for_batch(), within.for_batch());
        let [mut keys, mut values] = [(); 2].map(|()| Slices::of(args.first(), args.rows()));
        let mut shape = Shape::new(args.rows());
        let (mut pairs, mut halves, mut map) = (Vec::new(), Vec::new(), IndexMap::new());
        for row in args.each_row() {
            let mut read = || {
                // Hive makes an empty map of NULL.
                let Ok(text) = row.str(0) else { return Ok(()) };
                pairs.clear();
                split(between.get(row)?, text, usize::MAX, &mut pairs)?;
                while !text.is_empty() && pairs.pop_if(|pair| pair.is_empty()).is_some() {}
                for pair in &pairs {
                    halves.clear();
                    split(within.get(row)?, pair, 2, &mut halves)?;
                    map.insert(halves[0], halves.get(1).copied());
                }
                Ok(())
            };
            let outcome = read();
            for (key, value) in map.drain(..) {
                keys.push(row.index, Some(key))?;
                values.push(row.index, value)?;
            }
            shape.close(outcome, keys.len())?;
        }
        shape.finish(args.layout(), entries(args.layout(), vec![keys.finish(), values.finish()])?)
    })
}
