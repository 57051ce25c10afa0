//! The commands that Hive's CLI handles itself. They are read as words, not as HiveQL's tokens.

use crate::Span;
use crate::ast::{Command, ResourceKind};
use crate::error::{Result, SyntaxError};
use crate::lexer::{skip_blanks, word_len};

enum Verb {
    Set,
    Reset,
    Add(ResourceKind),
    List(ResourceKind),
    Delete(ResourceKind),
    Source,
    Dfs,
    Shell,
    Quit,
}

/// Whether a statement's text, from its first word on, is a command.
pub(crate) fn is_command(text: &str) -> bool {
    verb(text).is_some()
}

/// The command that `text` is, or None if it is HiveQL.
pub(crate) fn parse(text: &str) -> Result<Option<Command>> {
    let Some((verb, rest)) = verb(skip_blanks(text, false)) else { return Ok(None) };
    let at = text.len() - rest.trim_start().len();
    let command = read(verb, rest.trim());
    command.map(Some).map_err(|message| SyntaxError::new(message, Span::new(at, text.len())))
}

fn read(verb: Verb, rest: &str) -> std::result::Result<Command, &'static str> {
    Ok(match verb {
        Verb::Set => set(rest)?,
        Verb::Reset => {
            Command::Reset(rest.split_whitespace().filter(|w| *w != "-d").map(Into::into).collect())
        }
        Verb::Add(_) | Verb::Source if rest.is_empty() => return Err("expected a path"),
        Verb::Dfs | Verb::Shell if rest.is_empty() => return Err("expected a command"),
        Verb::Add(kind) => Command::AddResources { kind, paths: arguments(rest)? },
        Verb::List(kind) => Command::ListResources { kind, paths: arguments(rest)? },
        Verb::Delete(kind) => Command::DeleteResources { kind, paths: arguments(rest)? },
        Verb::Source => Command::Source(unquoted(rest).into()),
        Verb::Dfs => Command::Dfs(arguments(rest)?),
        Verb::Shell => Command::Shell(rest.into()),
        Verb::Quit if rest.is_empty() => Command::Quit,
        Verb::Quit => return Err("expected the end of the command"),
    })
}

/// The command's verb and the text after it.
fn verb(text: &str) -> Option<(Verb, &str)> {
    if let Some(rest) = text.strip_prefix('!') {
        return Some((Verb::Shell, rest));
    }
    let (first, rest) = first_word(text);
    let (second, after) = first_word(rest);
    let kind = match second.as_str() {
        "file" | "files" => Some(ResourceKind::File),
        "jar" | "jars" => Some(ResourceKind::Jar),
        "archive" | "archives" => Some(ResourceKind::Archive),
        _ => None,
    };
    let is_statement = matches!(second.as_str(), "role" | "autocommit")
        && after.starts_with(char::is_whitespace)
        && !after.trim_start().starts_with('=');
    Some(match first.as_str() {
        "set" if !is_statement => (Verb::Set, rest),
        "reset" => (Verb::Reset, rest),
        "add" => (Verb::Add(kind?), after),
        "list" => (Verb::List(kind?), after),
        "delete" => (Verb::Delete(kind?), after),
        "source" => (Verb::Source, rest),
        "dfs" => (Verb::Dfs, rest),
        "quit" | "exit" => (Verb::Quit, rest),
        _ => return None,
    })
}

/// The first word in lower case, and the text after it.
fn first_word(text: &str) -> (String, &str) {
    let text = text.trim_start();
    let (word, rest) = text.split_at(word_len(text));
    (word.to_ascii_lowercase(), rest)
}

fn set(text: &str) -> std::result::Result<Command, &'static str> {
    let set = |name: &str, value: &str| Command::Set { name: name.into(), value: value.into() };
    let (first, rest) = first_word(text);
    let (second, zone) = first_word(rest);
    if first == "time" && second == "zone" {
        return Ok(set("hive.local.time.zone", unquoted(zone.trim())));
    }
    match text.split_once('=') {
        Some(("", _)) => Err("expected the name of a setting"),
        Some((name, value)) => Ok(set(name.trim(), value.trim())),
        None if text.is_empty() || text == "-v" => {
            Ok(Command::ShowSettings { all: !text.is_empty() })
        }
        None => Ok(Command::ShowSetting(text.into())),
    }
}

fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('\'').or_else(|| inside('"')).unwrap_or(text)
}

/// Splits at spaces outside quotes, and removes the quotes.
fn arguments(text: &str) -> std::result::Result<Vec<String>, &'static str> {
    let (mut arguments, mut current, mut quote) = (Vec::new(), None::<String>, None);
    for character in text.chars() {
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (None, '\'' | '"') => quote = Some(character),
            (None, _) if character.is_whitespace() => arguments.extend(current.take()),
            _ => current.get_or_insert_default().push(character),
        }
    }
    arguments.extend(current);
    if quote.is_some() { Err("a quote in this command is never closed") } else { Ok(arguments) }
}
