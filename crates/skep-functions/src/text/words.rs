//! Text as words: capitals, sounds, distances and sentences.

use skep_types::HiveType;

use super::char_count;
use crate::call::Call;
use crate::call::Param::Text;
use crate::lists::{Shape, item_field, string_array};
use crate::row::{OrNull, Value, fail};
use crate::views::Slices;
use crate::{Function as F, Result, Typed};

/// The most cells of the table that `levenshtein` fills for one pair of strings.
const DISTANCE_LIMIT: usize = 1_000_000_000;

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar(
        "initcap",
        "initcap(text)",
        "The text with each word capitalised and the rest in lower case.",
        |call| call.takes(&[Text])?.string(|row, out| row.str(0).map(|text| initcap(text, out))),
    ),
    F::scalar(
        "levenshtein",
        "levenshtein(a, b)",
        "The fewest edits of one character that turn a into b.",
        |call| call.takes(&[Text, Text])?.int(|row| levenshtein(row.str(0)?, row.str(1)?)),
    ),
    F::scalar(
        "sentences",
        "sentences(text[, language[, country]])",
        "The sentences, each as an array of its words. The rules are the same for every language.",
        sentences,
    ),
    F::scalar(
        "soundex",
        "soundex(text)",
        "The Soundex code, or NULL for letters outside A to Z.",
        |call| call.takes(&[Text])?.string(|row, out| soundex(row.str(0)?, out).or_null()),
    ),
];

fn initcap(text: &str, out: &mut String) {
    let mut starts_word = true;
    for character in text.chars() {
        match starts_word {
            true => out.extend(character.to_uppercase()),
            false => out.extend(character.to_lowercase()),
        }
        starts_word = character.is_whitespace();
    }
}

fn levenshtein(a: &str, b: &str) -> Value<i32> {
    if char_count(a).saturating_mul(char_count(b)) > DISTANCE_LIMIT {
        return fail("levenshtein: the lengths of the strings multiply to more than 10^9");
    }
    Ok(strsim::levenshtein(a, b) as i32)
}

fn soundex(text: &str, out: &mut String) -> Option<()> {
    const CODES: &[u8; 26] = b"01230120022455012623010202";
    let mut last = None;
    for letter in text.chars().filter(|c| c.is_alphabetic()).map(|c| c.to_ascii_uppercase()) {
        let code = char::from(*CODES.get(letter as usize - 'A' as usize)?);
        match last {
            None => out.push(letter),
            // H and W do not part two letters of one code, as a vowel does.
            Some(_) if matches!(letter, 'H' | 'W') => continue,
            Some(last) if code != '0' && code != last => out.push(code),
            Some(_) => {}
        }
        last = Some(code);
        if out.len() == 4 {
            break;
        }
    }
    if !out.is_empty() {
        out.push_str(&"000"[out.len() - 1..]);
    }
    Some(())
}

fn sentences(call: Call) -> Result<Typed> {
    let call = call.takes_optional(&[Text], &[Text, Text])?;
    call.returns(HiveType::array(string_array()), |args| {
        let (mut rows, mut sentences) = (Shape::new(args.rows()), Shape::new(args.rows()));
        let (mut words, mut count) = (Slices::of(args.first(), args.rows()), 0);
        for row in args.each_row() {
            for sentence in pieces(row.str(0).unwrap_or_default(), sentence_length) {
                pieces(sentence, word_length)
                    .filter(|word| word.starts_with(char::is_alphanumeric))
                    .try_for_each(|word| words.push(row.index, Some(word)))?;
                sentences.close(Ok(()), words.len())?;
                count += 1;
            }
            rows.close(row.place(0).map(drop), count)?;
        }
        let sentences = sentences.finish(item_field(args.layout())?.data_type(), words.finish())?;
        rows.finish(args.layout(), sentences)
    })
}

/// Cuts the text into pieces, given the length in bytes of the first piece of any text.
fn pieces(mut text: &str, length: fn(&str) -> usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, text) = (!text.is_empty()).then(|| text.split_at(length(text)))?;
        Some(piece)
    })
}

/// As in Java, `!` and `?` always end a sentence, and a full stop does before a word that comes
/// after an opening mark, after two spaces, or after one and is not in lower case.
fn sentence_length(text: &str) -> usize {
    let trails = |c| matches!(c, '.' | '!' | '?' | '"' | '\'' | ')' | ']' | '”' | '’');
    let mut rest = text;
    while let Some(at) = rest.find(['.', '!', '?', '。', '！', '？']) {
        let after_mark =
            rest[at..].trim_start_matches(['。', '！', '？']).trim_start_matches(trails);
        let marks = &rest[at..rest.len() - after_mark.len()];
        rest = after_mark.trim_start();
        let spaces = after_mark.len() - rest.len();
        let opens = |c: char| !(c.is_alphanumeric() || c.is_whitespace() || ".,!?)]".contains(c));
        let word = rest.trim_start_matches(opens);
        let is_opened = word.len() < rest.len() || spaces == 0 && marks.ends_with(['"', '\'']);
        let begins = |first: char| {
            first.is_alphabetic()
                && (is_opened || spaces > 1 || spaces == 1 && !first.is_lowercase())
        };
        if marks.contains(['!', '?', '。', '！', '？']) || word.starts_with(begins) {
            return text.len() - rest.len();
        }
    }
    text.len()
}

/// A word runs on over one dash, apostrophe or point between letters, and a number over one
/// point or comma between digits and over a per cent sign after them.
fn word_length(text: &str) -> usize {
    let mut characters = text.char_indices().peekable();
    let mut previous = characters.next().map_or(' ', |(_, first)| first);
    while let Some((at, character)) = characters.next() {
        let next = characters.peek().map_or(' ', |&(_, next)| next);
        let between = |test: fn(char) -> bool| test(previous) && test(next);
        if character == '%' && previous.is_numeric() {
            return at + 1;
        }
        let joins = character.is_alphanumeric()
            || matches!(character, '-' | '‐'..='―' | '_' | '\'' | '"' | '.')
                && between(char::is_alphabetic)
            || matches!(character, '.' | ',' | '\'' | '"') && between(char::is_numeric);
        if !joins || !previous.is_alphanumeric() {
            return at;
        }
        previous = if character.is_alphanumeric() { character } else { previous };
    }
    text.len()
}
