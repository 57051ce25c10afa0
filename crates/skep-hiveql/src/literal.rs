//! The values of number, string and quoted-name tokens.

use skep_types::decimal::MAX_PRECISION;

use crate::ast::Literal;

type Decoder = fn(&[u8]) -> String;

/// The character sets that may introduce a string, as in `_UTF-8 0xE4B8AD`.
pub(crate) const CHARSETS: [(&str, Decoder); 4] =
    [("_utf-8", utf8), ("_utf8", utf8), ("_iso-8859-1", latin1), ("_latin1", latin1)];

fn utf8(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

/// Types a number token, in lower case. Fails with the type that its suffix asks for in vain.
pub(crate) fn number(text: &str) -> Result<Literal, &'static str> {
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    Ok(match &text[digits.len()..] {
        "y" => Literal::TinyInt(digits.parse().map_err(|_| "TINYINT")?),
        "s" => Literal::SmallInt(digits.parse().map_err(|_| "SMALLINT")?),
        "l" => Literal::BigInt(digits.parse().map_err(|_| "BIGINT")?),
        "bd" => Literal::Decimal(digits.into()),
        "d" => Literal::Double(digits.into()),
        _ => match digits.parse::<i64>() {
            Ok(value) => i32::try_from(value).map_or(Literal::BigInt(value), Literal::Int),
            Err(_) if fits_decimal(digits) => Literal::Decimal(digits.into()),
            Err(_) => Literal::Double(digits.into()),
        },
    })
}

fn fits_decimal(number: &str) -> bool {
    let integer_digits = number.trim_start_matches('0').bytes().take_while(u8::is_ascii_digit);
    !number.contains('e') && integer_digits.count() <= usize::from(MAX_PRECISION)
}

/// The value of a string token. An unknown escape loses its backslash, except that `\%` and `\_`
/// keep it for LIKE.
pub(crate) fn string(quoted: &str) -> String {
    let mut rest = &quoted[1..quoted.len() - 1];
    let mut value = String::with_capacity(rest.len());
    while let Some((plain, escape)) = rest.split_once('\\') {
        value.push_str(plain);
        if escape.starts_with(['%', '_']) {
            value.push('\\');
        }
        let (character, len) = unicode_escape(escape)
            .or_else(|| octal_escape(escape))
            .unwrap_or(letter_escape(escape));
        value.push(character);
        rest = &escape[len..];
    }
    value + rest
}

/// `uXXXX`, or two of them for a surrogate pair. Half a pair is `?`, as Java encodes it.
fn unicode_escape(escape: &str) -> Option<(char, usize)> {
    let unit = |text: &str| u16::try_from(digits(text.strip_prefix('u')?.get(..4)?, 16)?).ok();
    let first = unit(escape)?;
    let second = escape[5..].strip_prefix('\\').and_then(unit);
    Some(match char::decode_utf16([first].into_iter().chain(second)).next()? {
        Ok(character) if character.len_utf16() == 2 => (character, 11),
        Ok(character) => (character, 5),
        Err(_) => ('?', 5),
    })
}

/// `000` to `177`.
fn octal_escape(escape: &str) -> Option<(char, usize)> {
    let character = char::from_u32(digits(escape.get(..3)?, 8)?)?;
    character.is_ascii().then_some((character, 3))
}

fn letter_escape(escape: &str) -> (char, usize) {
    match escape.chars().next() {
        Some('0') => ('\0', 1),
        Some('b') => ('\u{8}', 1),
        Some('n') => ('\n', 1),
        Some('r') => ('\r', 1),
        Some('t') => ('\t', 1),
        Some('Z') => ('\u{1a}', 1),
        Some(other) => (other, other.len_utf8()),
        None => ('\\', 0),
    }
}

/// The value of at most four digits; unlike `from_str_radix` it takes no sign.
fn digits(text: &str, radix: u32) -> Option<u32> {
    text.chars().try_fold(0, |value, digit| Some(value * radix + digit.to_digit(radix)?))
}

/// The name in a quoted-name token, in the letter case written.
pub(crate) fn quoted_name(quoted: &str) -> String {
    let quote = &quoted[..1];
    quoted[1..quoted.len() - 1].replace(&quote.repeat(2), quote)
}
