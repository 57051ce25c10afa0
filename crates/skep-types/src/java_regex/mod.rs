//! Regular expressions with Java's syntax and meaning.
//!
//! A pattern is translated and given to the `regex` crate, which takes linear time. Only what that
//! crate lacks (look-around, back-references, possessive repeats) goes to a backtracking engine.

mod class;
mod translate;

use std::ops::Range;
use std::sync::Arc;

use memchr::memmem::Finder;

use translate::{Dollar, LINE_ENDS, Translation};

/// A pattern that cannot be compiled, or that backtracks without end on some text.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the regular expression '{pattern}' {problem}")]
pub struct BadPattern {
    pattern: String,
    problem: String,
}

/// Java's `Pattern.CASE_INSENSITIVE` and `Pattern.DOTALL`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flags {
    pub case_insensitive: bool,
    pub dot_all: bool,
}

/// A compiled pattern. Clones share it.
#[derive(Clone, Debug)]
pub struct Regex(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    pattern: String,
    engine: Engine,
    /// Java's `$` also matches before a final line end, which takes a look-ahead. This engine has
    /// one, and gets only the texts that end so.
    before_line_end: Option<Engine>,
    group_names: Vec<Option<String>>,
}

#[derive(Debug)]
enum Engine {
    Literal(Box<Finder<'static>>),
    Linear(regex::Regex),
    Backtracking(Box<fancy_regex::Regex>),
}

impl Engine {
    fn new(translation: &Translation, whole: bool) -> Result<Self, String> {
        let syntax = match whole {
            true => format!(r"\A(?:{})\z", translation.syntax),
            false => translation.syntax.clone(),
        };
        match &translation.literal {
            Some(text) if !whole => Ok(Self::Literal(Box::new(Finder::new(text).into_owned()))),
            _ if translation.backtracks => fancy_regex::Regex::new(&syntax)
                .map(|regex| Self::Backtracking(Box::new(regex)))
                .map_err(|error| error.to_string()),
            // The crate's message quotes the translated pattern; its last line is the cause.
            _ => regex::Regex::new(&syntax).map(Self::Linear).map_err(|error| {
                error.to_string().lines().last().unwrap_or_default().replace("error: ", "")
            }),
        }
    }
}

impl Regex {
    /// A pattern to search for, as with Java's `find`.
    pub fn new(pattern: &str) -> Result<Self, BadPattern> {
        Self::compile(pattern, Flags::default(), false)
    }

    /// A pattern that must cover the whole text, as with Java's `matches`.
    pub fn whole(pattern: &str, flags: Flags) -> Result<Self, BadPattern> {
        Self::compile(pattern, flags, true)
    }

    fn compile(pattern: &str, flags: Flags, whole: bool) -> Result<Self, BadPattern> {
        let compile = || -> Result<Compiled, String> {
            let translation = translate::translate(pattern, flags, Dollar::AtEnd)?;
            let before_line_end = match translation.has_dollar {
                true => Some(translate::translate(pattern, flags, Dollar::Exact)?),
                false => None,
            };
            Ok(Compiled {
                pattern: pattern.to_owned(),
                engine: Engine::new(&translation, whole)?,
                before_line_end: before_line_end.map(|it| Engine::new(&it, whole)).transpose()?,
                group_names: translation.group_names,
            })
        };
        compile().map(|compiled| Self(Arc::new(compiled))).map_err(|cause| BadPattern {
            pattern: pattern.to_owned(),
            problem: format!("is not valid: {cause}"),
        })
    }

    /// The number of capturing groups, not counting the whole match.
    pub fn group_count(&self) -> usize {
        self.0.group_names.len()
    }

    /// The number of the group written `(?<name>...)`.
    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.0.group_names.iter().position(|it| it.as_deref() == Some(name)).map(|index| index + 1)
    }

    pub fn matcher(&self) -> Matcher {
        let groups = vec![None; self.group_count() + 1];
        Matcher { regex: self.clone(), locations: None, groups }
    }

    fn engine_for(&self, text: &str) -> &Engine {
        match &self.0.before_line_end {
            Some(engine) if text.ends_with(LINE_ENDS) => engine,
            _ => &self.0.engine,
        }
    }

    fn gave_up(&self, error: &fancy_regex::Error) -> BadPattern {
        BadPattern { pattern: self.0.pattern.clone(), problem: format!("gave up: {error}") }
    }
}

/// A pattern with room for the groups of its last match. Positions are byte offsets.
#[derive(Clone, Debug)]
pub struct Matcher {
    regex: Regex,
    locations: Option<regex::CaptureLocations>,
    groups: Vec<Option<Range<usize>>>,
}

impl Matcher {
    pub fn regex(&self) -> &Regex {
        &self.regex
    }

    pub fn is_match(&self, text: &str) -> Result<bool, BadPattern> {
        match self.regex.engine_for(text) {
            Engine::Linear(regex) => Ok(regex.is_match(text)),
            _ => Ok(self.find_at(text, 0)?.is_some()),
        }
    }

    /// The first match at or after `start`. There is none past the end of the text.
    pub fn find_at(&self, text: &str, start: usize) -> Result<Option<Range<usize>>, BadPattern> {
        let Some(rest) = text.get(start..) else { return Ok(None) };
        Ok(match self.regex.engine_for(text) {
            Engine::Literal(finder) => finder
                .find(rest.as_bytes())
                .map(|at| start + at..start + at + finder.needle().len()),
            Engine::Linear(regex) => regex.find_at(text, start).map(|found| found.range()),
            Engine::Backtracking(regex) => regex
                .find_from_pos(text, start)
                .map_err(|error| self.regex.gave_up(&error))?
                .map(|found| found.range()),
        })
    }

    /// As [`Matcher::find_at`], keeping the groups for [`Matcher::group`].
    pub fn captures_at(&mut self, text: &str, start: usize) -> Result<bool, BadPattern> {
        self.groups.fill(None);
        match self.regex.engine_for(text) {
            _ if start > text.len() => {}
            Engine::Literal(_) => self.groups[0] = self.find_at(text, start)?,
            Engine::Linear(regex) => {
                let locations = self.locations.get_or_insert_with(|| regex.capture_locations());
                if regex.captures_read_at(locations, text, start).is_some() {
                    for (index, group) in self.groups.iter_mut().enumerate() {
                        *group = locations.get(index).map(|(start, end)| start..end);
                    }
                }
            }
            Engine::Backtracking(regex) => {
                let found = regex.captures_from_pos(text, start);
                if let Some(captures) = found.map_err(|error| self.regex.gave_up(&error))? {
                    for (index, group) in self.groups.iter_mut().enumerate() {
                        *group = captures.get(index).map(|found| found.range());
                    }
                }
            }
        }
        Ok(self.groups[0].is_some())
    }

    /// Where a group matched, if it took part. Group 0 is the whole match.
    pub fn group(&self, index: usize) -> Option<Range<usize>> {
        self.groups.get(index)?.clone()
    }
}

/// Where Java looks for the match after `found`: at its end, or a character on if it was empty.
pub fn resume_after(text: &str, found: &Range<usize>) -> usize {
    match found.is_empty() {
        true => found.end + text[found.end..].chars().next().map_or(1, char::len_utf8),
        false => found.end,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn first<'a>(pattern: &str, text: &'a str) -> Option<&'a str> {
        Regex::new(pattern).unwrap().matcher().find_at(text, 0).unwrap().map(|found| &text[found])
    }

    #[test]
    fn classes_are_ascii_unless_asked() {
        assert_eq!(first(r"\w+", "成都abc"), Some("abc"));
        assert_eq!(first(r"(?U)\w+", "成都abc"), Some("成都abc"));
        assert_eq!(first(r"[\u4e00-\u9fa5]+", "a成都"), Some("成都"));
        assert_eq!(first(r"\p{IsHan}\p{Punct}", "a都!"), Some("都!"));
    }

    #[test]
    fn dollar_matches_before_a_final_line_end() {
        assert_eq!(first("b$", "ab\r\n"), Some("b"));
        assert_eq!(first("a$", "a\nb"), None);
        assert_eq!(first("(?m)a$", "a\r\nb"), Some("a"));
        assert_eq!(first("a.b", "a\rb"), None);
        assert_eq!(first("(?s)a.b", "a\rb"), Some("a\rb"));
    }

    #[test]
    fn what_java_reads_as_literal_stays_literal() {
        assert_eq!(first(r"[\w-.]+", " a-b.c "), Some("a-b.c"));
        assert_eq!(first(r"[]~~]+", "a]~"), Some("]~"));
        assert_eq!(first(r"\<\Q.*\E\>}", "<.*>}"), Some("<.*>}"));
        assert_eq!(first(r"\001\x41\cA", "\u{1}A\u{1}"), Some("\u{1}A\u{1}"));
        assert_eq!(first("[a-z&&[^b]]+", "bcd"), Some("cd"));
    }

    #[test]
    fn backtracking_syntax_works() {
        assert_eq!(first("a++a", "aaa"), None);
        assert_eq!(first(r"(?<x>.)\k<x>\1", "abbb"), Some("bbb"));
        assert_eq!(first(r"(?<=m=)\d+", "k=1&m=2"), Some("2"));
    }

    #[test]
    fn bad_patterns_are_quoted_in_the_error() {
        for pattern in ["(", ")", "[a", "*a", "a{", r"\y", "\\", "[z-a]"] {
            let message = Regex::new(pattern).unwrap_err().to_string();
            assert!(message.contains(&format!("'{pattern}' is not valid")), "{message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn quoted_text_finds_itself(text in r"[ab.*+?()\[\]{}|^$&~<é -]{1,8}") {
            prop_assert_eq!(first(&format!(r"(\Q{text}\E)"), &text), Some(text.as_str()));
        }

        #[test]
        fn both_searches_agree(pattern in r"[ab.*+?()\[\]|^$\\1é-]{0,7}", text in "[abé\n]{0,5}") {
            if let Ok(regex) = Regex::new(&pattern) {
                let mut matcher = regex.matcher();
                matcher.captures_at(&text, 0).unwrap();
                prop_assert_eq!(matcher.group(0), matcher.find_at(&text, 0).unwrap());
            }
        }
    }
}
