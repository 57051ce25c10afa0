//! A command as one line of text.

/// Splits at spaces outside quotes, as Hadoop and Hive do. No shell reads it, so a backslash or a
/// `|` is a character like any other.
pub fn split_command(line: &str) -> Result<Vec<String>, String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    for character in line.chars() {
        match (quote, character) {
            (None, '\'' | '"') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (Some(open), _) if open == character => quote = None,
            (None, ' ' | '\n' | '\r') => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    match quote {
        Some(open) => Err(format!("the command `{line}` has a {open} that is never closed")),
        None if words.is_empty() => Err("the command is empty".to_owned()),
        None => Ok(words),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_keep_spaces_and_each_other() {
        let words = split_command(r#"awk  -F'\t' '{print "a b"}' """#).unwrap();
        assert_eq!(words, ["awk", r"-F\t", r#"{print "a b"}"#, ""]);
    }

    #[test]
    fn an_open_quote_and_no_words_are_refused() {
        assert!(split_command("sh -c 'a").unwrap_err().contains("never closed"));
        assert!(split_command("  ").unwrap_err().contains("empty"));
    }
}
