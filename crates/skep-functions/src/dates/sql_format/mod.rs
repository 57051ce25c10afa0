//! `CAST(... FORMAT pattern)`, with the datetime patterns of SQL:2016.

mod read;
mod write;

use skep_types::HiveType;

use crate::call::{Call, Param};
use crate::row::OrNull;
use crate::{Result, Typed};

const SEPARATORS: [char; 8] = ['-', '.', '/', ',', '\'', ';', ':', ' '];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Field {
    Year,
    /// Two digits name the nearest year, not one of this century.
    RoundedYear,
    IsoYear,
    Quarter,
    Month,
    MonthName,
    WeekOfYear,
    WeekOfMonth,
    IsoWeek,
    DayOfYear,
    DayOfMonth,
    DayOfWeek,
    IsoDayOfWeek,
    DayName,
    Meridiem,
    Hour12,
    Hour24,
    Minute,
    Second,
    SecondOfDay,
    /// With a width of 0, as many digits as it takes.
    Fraction,
}

/// Each spelling with its field and width, a longer one before any that begins it.
const SPELLINGS: &[(&str, Field, usize)] = &[
    ("YYYY", Field::Year, 4),
    ("YYY", Field::Year, 3),
    ("YY", Field::Year, 2),
    ("Y", Field::Year, 1),
    ("RRRR", Field::RoundedYear, 4),
    ("RR", Field::RoundedYear, 2),
    ("IYYY", Field::IsoYear, 4),
    ("IYY", Field::IsoYear, 3),
    ("IY", Field::IsoYear, 2),
    ("IW", Field::IsoWeek, 2),
    ("ID", Field::IsoDayOfWeek, 1),
    ("I", Field::IsoYear, 1),
    ("Q", Field::Quarter, 1),
    ("MONTH", Field::MonthName, 9),
    ("MON", Field::MonthName, 3),
    ("MM", Field::Month, 2),
    ("WW", Field::WeekOfYear, 2),
    ("W", Field::WeekOfMonth, 1),
    ("DDD", Field::DayOfYear, 3),
    ("DD", Field::DayOfMonth, 2),
    ("DAY", Field::DayName, 9),
    ("DY", Field::DayName, 3),
    ("D", Field::DayOfWeek, 1),
    ("A.M.", Field::Meridiem, 4),
    ("P.M.", Field::Meridiem, 4),
    ("AM", Field::Meridiem, 2),
    ("PM", Field::Meridiem, 2),
    ("HH24", Field::Hour24, 2),
    ("HH12", Field::Hour12, 2),
    ("HH", Field::Hour12, 2),
    ("MI", Field::Minute, 2),
    ("SSSSS", Field::SecondOfDay, 5),
    ("SS", Field::Second, 2),
    ("FF", Field::Fraction, 0),
];

enum Token {
    /// `spelling` is as the pattern has it, since its case is that of a name. `padded` is false after FM.
    Field {
        field: Field,
        width: usize,
        spelling: String,
        padded: bool,
    },
    Separators(String),
    Text(String),
}

struct Template {
    tokens: Vec<Token>,
    /// FX: a text must have the pattern's own separators and widths.
    exact: bool,
}

/// Takes `word`, in any case, from the start of `text`.
fn take<'a>(text: &mut &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) =
        text.split_at_checked(word.len()).filter(|it| it.0.eq_ignore_ascii_case(word))?;
    *text = rest;
    Some(start)
}

fn take_while<'a>(text: &mut &'a str, most: usize, test: impl Fn(char) -> bool) -> &'a str {
    let start;
    (start, *text) = text.split_at((text.len() - text.trim_start_matches(test).len()).min(most));
    start
}

impl Template {
    fn new(mut rest: &str) -> Result<Self, String> {
        let mut template = Self { tokens: Vec::new(), exact: false };
        while !rest.is_empty() {
            template.exact |= take(&mut rest, "FX").is_some();
            let padded = take(&mut rest, "FM").is_none();
            let token = next_token(&mut rest, padded)
                .ok_or_else(|| format!("the format is not valid at '{rest}'"));
            template.tokens.push(token?);
        }
        let has_field = template.fields().next().is_some();
        has_field.then_some(template).ok_or("the format has no field".into())
    }

    fn fields(&self) -> impl Iterator<Item = Field> + use<'_> {
        self.tokens.iter().filter_map(|token| match token {
            Token::Field { field, .. } => Some(*field),
            _ => None,
        })
    }
}

fn next_token(rest: &mut &str, padded: bool) -> Option<Token> {
    let separators = take_while(rest, usize::MAX, |c| SEPARATORS.contains(&c));
    if !separators.is_empty() {
        return Some(Token::Separators(separators.to_owned()));
    }
    if let Some(quoted) = rest.strip_prefix('"') {
        let (end, _) = quoted.match_indices('"').find(|(at, _)| !quoted[..*at].ends_with('\\'))?;
        *rest = &quoted[end + 1..];
        return Some(Token::Text(quoted[..end].replace("\\\"", "\"")));
    }
    if !rest.to_ascii_uppercase().starts_with("TZ")
        && let Some(letter) = take(rest, "T").or_else(|| take(rest, "Z"))
    {
        return Some(Token::Text(letter.to_uppercase()));
    }
    let (spelling, field, mut width) = SPELLINGS
        .iter()
        .find_map(|&(word, field, width)| Some((take(rest, word)?, field, width)))?;
    if field == Field::Fraction {
        width = take_while(rest, 1, |c| matches!(c, '1'..='9')).parse().unwrap_or(0);
    }
    Some(Token::Field { field, width, spelling: spelling.to_owned(), padded })
}

/// The arguments are the value, a NULL of the type to convert to, and the pattern.
pub(super) fn cast_format(call: Call) -> Result<Typed> {
    const MAX_PATTERN_BYTES: usize = 1000;
    let mut call = call.takes(&[Param::Primitive, Param::Primitive, Param::String])?;
    let (target, context) = (call.ty(1).clone(), call.context().clone());
    let pattern = call.constant_str(2).filter(|pattern| pattern.len() <= MAX_PATTERN_BYTES);
    let pattern = pattern.ok_or_else(|| {
        call.wrong_type(2, format!("a constant of up to {MAX_PATTERN_BYTES} bytes"))
    })?;
    let template = Template::new(pattern).map_err(|problem| call.wrong_arguments(problem))?;
    call.args.truncate(1);
    let converted = match (call.ty(0), &target) {
        (HiveType::Void, _) => Typed::null(HiveType::Void),
        (HiveType::Date | HiveType::Timestamp, to) if to.is_string() => call
            .takes(&[Param::Timestamp])?
            .string(move |row, out| template.write(row.wide(0)?, out).or_null()),
        (from, HiveType::Date | HiveType::Timestamp) if from.is_string() => {
            template.check_readable().map_err(|problem| call.wrong_arguments(problem))?;
            let this_year = chrono::Datelike::year(&context.now);
            call.wide(HiveType::Timestamp, move |row| {
                template.read(row.str(0)?, this_year).or_null()
            })
        }
        _ => {
            Err(call.wrong_arguments("FORMAT converts only between strings and DATE or TIMESTAMP"))
        }
    };
    crate::cast(converted?, &target, &context)
}
