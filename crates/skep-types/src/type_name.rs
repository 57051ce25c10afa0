//! Types by the names that Hive gives them, such as `map<string,decimal(10,2)>`.
//!
//! The alternate form, `{:#}`, back-quotes unusual field names so that it always parses again.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Column, Error, HiveType, Result};

const MAX_DEPTH: usize = 100;

const PLAIN_NAMES: [(&str, HiveType); 15] = [
    ("void", HiveType::Void),
    ("boolean", HiveType::Boolean),
    ("tinyint", HiveType::TinyInt),
    ("smallint", HiveType::SmallInt),
    ("int", HiveType::Int),
    ("bigint", HiveType::BigInt),
    ("float", HiveType::Float),
    ("double", HiveType::Double),
    ("string", HiveType::String),
    ("binary", HiveType::Binary),
    ("date", HiveType::Date),
    ("timestamp", HiveType::Timestamp),
    ("timestamp with local time zone", HiveType::TimestampLocalTz),
    ("interval_year_month", HiveType::IntervalYearMonth),
    ("interval_day_time", HiveType::IntervalDayTime),
];

impl Display for HiveType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::Varchar(length) => write!(f, "varchar({length})"),
            Self::Char(length) => write!(f, "char({length})"),
            Self::Array(item) => write_nested(f, "array", [item]),
            Self::Map(key, value) => write_nested(f, "map", [key, value]),
            Self::Struct(columns) => write_nested(f, "struct", columns),
            Self::Union(choices) => write_nested(f, "uniontype", choices),
            plain => match PLAIN_NAMES.iter().find(|(_, ty)| ty == plain) {
                Some((name, _)) => f.write_str(name),
                None => Err(fmt::Error),
            },
        }
    }
}

impl Display for Column {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if f.alternate() && (self.name.is_empty() || !self.name.chars().all(is_word)) {
            write!(f, "`{}`:", self.name.replace('`', "``"))?;
        } else {
            write!(f, "{}:", self.name)?;
        }
        self.ty.fmt(f)
    }
}

fn write_nested(
    f: &mut Formatter<'_>,
    name: &str,
    parts: impl IntoIterator<Item = impl Display>,
) -> fmt::Result {
    write!(f, "{name}<")?;
    for (i, part) in parts.into_iter().enumerate() {
        if i > 0 {
            f.write_str(",")?;
        }
        part.fmt(f)?;
    }
    f.write_str(">")
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl FromStr for HiveType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut reader = Reader { text, rest: text };
        let ty = reader.ty(0)?;
        if reader.rest.trim().is_empty() { Ok(ty) } else { Err(reader.expected("the end")) }
    }
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn ty(&mut self, depth: usize) -> Result<HiveType> {
        if depth > MAX_DEPTH {
            return Err(Error::InvalidType(format!("a type may nest {MAX_DEPTH} levels at most")));
        }
        let name = self.take_while(|c| is_word(c) || c == ' ');
        let name = name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        let inner = |reader: &mut Self| reader.ty(depth + 1);
        match name.as_str() {
            "integer" => Ok(HiveType::Int),
            "double precision" => Ok(HiveType::Double),
            "decimal" | "numeric" | "varchar" | "char" => self.sized(&name),
            "array" | "map" => match (name.as_str(), self.list('<', '>', inner)?.as_slice()) {
                ("array", [item]) => Ok(HiveType::array(item.clone())),
                ("map", [key, value]) => Ok(HiveType::map(key.clone(), value.clone())),
                _ => Err(self.expected("array<item> or map<key,value>")),
            },
            "struct" => self.list('<', '>', |reader| reader.column(depth)).map(HiveType::Struct),
            "uniontype" => self.list('<', '>', inner).map(HiveType::Union),
            _ => match PLAIN_NAMES.iter().find(|(plain, _)| *plain == name) {
                Some((_, ty)) => Ok(ty.clone()),
                None => {
                    Err(Error::InvalidType(format!("unknown type '{name}' in '{}'", self.text)))
                }
            },
        }
    }

    fn sized(&mut self, name: &str) -> Result<HiveType> {
        let number = |reader: &mut Self| {
            let digits = reader.take_while(|c| c.is_ascii_digit());
            digits.parse::<u64>().map_err(|_| reader.expected("a number"))
        };
        let sizes = if self.rest.starts_with('(') { self.list('(', ')', number)? } else { vec![] };
        match (name, sizes.as_slice()) {
            ("varchar", [length]) => HiveType::varchar(*length),
            ("char", [length]) => HiveType::char(*length),
            ("varchar" | "char", _) => Err(self.expected("a length")),
            (_, []) => HiveType::decimal(10, 0),
            (_, [precision]) => HiveType::decimal(*precision, 0),
            (_, [precision, scale]) => HiveType::decimal(*precision, *scale),
            _ => Err(self.expected("a precision and a scale")),
        }
    }

    fn column(&mut self, depth: usize) -> Result<Column> {
        let name = if self.eat('`') {
            self.quoted_name()?
        } else {
            self.take_while(|c| !":,<>".contains(c)).trim_end().to_owned()
        };
        self.require(':')?;
        Ok(Column::new(name, self.ty(depth + 1)?))
    }

    fn quoted_name(&mut self) -> Result<String> {
        let mut name = String::new();
        loop {
            let (part, rest) = self.rest.split_once('`').ok_or_else(|| self.expected("'`'"))?;
            name.push_str(part);
            self.rest = rest.strip_prefix('`').unwrap_or(rest);
            if self.rest.len() == rest.len() {
                return Ok(name);
            }
            name.push('`');
        }
    }

    fn list<T>(
        &mut self,
        open: char,
        close: char,
        item: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.require(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.require(',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let text = self.rest.trim_start();
        let (taken, rest) = text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()));
        self.rest = rest;
        taken
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn require(&mut self, symbol: char) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("'{symbol}'"))) }
    }

    fn expected(&self, what: &str) -> Error {
        let position = self.text.len() - self.rest.len();
        Error::InvalidType(format!("expected {what} at position {position} of '{}'", self.text))
    }
}

impl Serialize for HiveType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{self:#}"))
    }
}

impl<'de> Deserialize<'de> for HiveType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
