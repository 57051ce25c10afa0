//! Cuts a script into statements.
//!
//! A semicolon ends a statement unless it is quoted, commented out or written `\;`. The commands
//! of the CLI are not HiveQL, so their text is read more loosely: `SET owner=O'Brien` opens no
//! string, and `dfs -rm /tmp/*` opens no comment.

use std::ops::Range;
use std::sync::Arc;

use crate::StatementText;
use crate::command::is_command;
use crate::lexer::{block_comment_len, line_len, quoted_name_len, skip_blanks, string_len};

/// The statements of a script, leaving out those that hold only blanks and comments. Whatever is
/// wrong with one, such as a string that is never closed, is reported when it is parsed.
pub fn split(script: &str) -> Vec<StatementText> {
    let shared = Arc::from(script);
    let (mut line, mut counted) = (1, 0);
    let statement = |extent: Extent| {
        line += script[counted..extent.start].matches('\n').count();
        counted = extent.start;
        StatementText::from_pieces(&shared, line, &extent.pieces)
    };
    extents(script).map(statement).filter(|statement| !statement.text().is_empty()).collect()
}

/// Whether every statement in `text` has its semicolon, so that a prompt can stop reading lines.
pub fn is_complete(text: &str) -> bool {
    extents(text).all(|extent| extent.terminated)
}

/// Where one statement lies in the script.
struct Extent {
    start: usize,
    /// Its text, less line comments, the backslash of `\;` and the CR of CRLF.
    pieces: Vec<Range<usize>>,
    /// After its semicolon.
    end: usize,
    terminated: bool,
}

fn extents(script: &str) -> impl Iterator<Item = Extent> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = skip_blanks(&script[at..], false);
        let extent = (!rest.is_empty()).then(|| extent(script, script.len() - rest.len()))?;
        at = extent.end;
        Some(extent)
    })
}

fn extent(script: &str, start: usize) -> Extent {
    let is_command = is_command(&script[start..]);
    let (mut pieces, mut kept, mut at) = (Vec::new(), start, start);
    while at < script.len() && !script[at..].starts_with(';') {
        let (before, rest) = (&script[start..at], &script[at..]);
        let step = if is_command { command_step(before, rest) } else { hiveql_step(rest) };
        match step {
            Step::Keep(len) => at += len,
            Step::Omit { len, then_keep } => {
                push_lines(&mut pieces, script, kept..at);
                kept = at + len;
                at = kept + then_keep;
            }
        }
    }
    push_lines(&mut pieces, script, kept..at);
    Extent { start, pieces, end: script.len().min(at + 1), terminated: at < script.len() }
}

/// Adds a range without the CR of each CRLF, so that a string over two lines has one value.
fn push_lines(pieces: &mut Vec<Range<usize>>, script: &str, range: Range<usize>) {
    let mut start = range.start;
    for (at, _) in script[range.clone()].match_indices("\r\n") {
        pieces.push(start..range.start + at);
        start = range.start + at + 1;
    }
    pieces.push(start..range.end);
}

enum Step {
    Keep(usize),
    Omit { len: usize, then_keep: usize },
}

fn hiveql_step(rest: &str) -> Step {
    match rest.as_bytes() {
        [b'\'' | b'"', ..] => Step::Keep(string_len(rest).unwrap_or(rest.len())),
        [b'`', ..] => Step::Keep(quoted_name_len(rest).unwrap_or(rest.len())),
        [b'/', b'*', ..] => Step::Keep(block_comment_len(rest).unwrap_or(rest.len())),
        [b'-', b'-', ..] => Step::Omit { len: line_len(rest), then_keep: 0 },
        _ => plain_step(rest),
    }
}

fn plain_step(rest: &str) -> Step {
    match rest.starts_with("\\;") {
        true => Step::Omit { len: 1, then_keep: 1 },
        false => Step::Keep(rest.ceil_char_boundary(1)),
    }
}

/// In a command, a quote opens a string only at the start of a word and if its line closes it,
/// and `--` opens a comment only after a space, and never for the shell.
fn command_step(before: &str, rest: &str) -> Step {
    let in_word = before.ends_with(|c: char| c.is_alphanumeric() || c == '\\');
    match rest.as_bytes() {
        [b'-', b'-', ..] if before.ends_with(char::is_whitespace) && !before.starts_with('!') => {
            Step::Omit { len: line_len(rest), then_keep: 0 }
        }
        [b'\'' | b'"', ..] if !in_word => {
            Step::Keep(string_len(rest).filter(|len| !rest[..*len].contains('\n')).unwrap_or(1))
        }
        _ => plain_step(rest),
    }
}
