//! Variable substitution. It is textual, as in Hive: it happens inside quotes too, a value may hold
//! variables or complete another's name, and an unknown variable stays as written.

use crate::error::{Result, SyntaxError};
use crate::{MAX_STATEMENT_BYTES, MAX_VARIABLE_DEPTH, Span, StatementText};

/// The prefix in `${prefix:name}`. A bare `${name}` is a [`Hivevar`](Self::Hivevar).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Namespace {
    Hivevar,
    Hiveconf,
    System,
    Env,
}

impl StatementText {
    /// Replaces each variable for which `lookup` has a value. An error's span is a place in `self`.
    pub fn substitute(
        &self,
        mut lookup: impl FnMut(Namespace, &str) -> Option<String>,
    ) -> Result<Self> {
        let fail = |message| SyntaxError::new(message, Span::default());
        let mut current = self.clone();
        let mut last = String::new();
        for _ in 0..=MAX_VARIABLE_DEPTH {
            match replace_once(&current, &mut lookup).map_err(fail)? {
                Some((next, variable)) => (current, last) = (next, variable),
                None => return Ok(current),
            }
        }
        Err(fail(format!(
            "variables nest more than {MAX_VARIABLE_DEPTH} deep; does {last} refer to itself?"
        )))
    }
}

/// One pass over the text. Gives the new text and the last variable replaced, if there was any.
fn replace_once(
    source: &StatementText,
    lookup: &mut impl FnMut(Namespace, &str) -> Option<String>,
) -> std::result::Result<Option<(StatementText, String)>, String> {
    let text = source.text();
    let mut result = source.emptied();
    let (mut copied, mut last) = (0, None);
    for (at, _) in text.match_indices("${") {
        let Some(reference) = reference(&text[at + 2..]) else { continue };
        let (namespace, name) = split_namespace(reference);
        let Some(value) = lookup(namespace, name) else { continue };
        result.push_copy(source, copied..at);
        result.push_value(source, at, &value);
        copied = at + reference.len() + "${}".len();
        let variable = &text[at..copied];
        if result.text().len() > MAX_STATEMENT_BYTES {
            let limit = MAX_STATEMENT_BYTES >> 20;
            return Err(format!("{variable} makes the statement longer than {limit} MiB"));
        }
        last = Some(variable);
    }
    Ok(last.map(|variable| {
        result.push_copy(source, copied..text.len());
        (result, variable.to_owned())
    }))
}

/// What stands between `${` and `}`, given the text after the former.
fn reference(text: &str) -> Option<&str> {
    let end = text.find(['}', '$', ' '])?;
    (end > 0 && text[end..].starts_with('}')).then(|| &text[..end])
}

fn split_namespace(reference: &str) -> (Namespace, &str) {
    match reference.split_once(':') {
        Some(("hivevar", name)) => (Namespace::Hivevar, name),
        Some(("hiveconf", name)) => (Namespace::Hiveconf, name),
        Some(("system", name)) => (Namespace::System, name),
        Some(("env", name)) => (Namespace::Env, name),
        _ => (Namespace::Hivevar, reference),
    }
}
