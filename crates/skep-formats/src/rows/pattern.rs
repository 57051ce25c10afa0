//! RegexSerDe: the groups of a pattern that matches the whole record are its columns.

use serde::{Deserialize, Serialize};
use skep_types::Column;
use skep_types::java_regex::{Flags, Regex};

use super::decoder::{Parsed, Wanted};
use super::nested::{Cells, Faults};
use crate::format::flag;
use crate::{Error, Properties, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pattern {
    regex: String,
    case_insensitive: bool,
}

impl Pattern {
    pub fn new(properties: &Properties) -> Result<Self> {
        let missing = || Error::Definition("RegexSerDe needs the property input.regex".into());
        let pattern = Self {
            regex: properties.get("input.regex").ok_or_else(missing)?.clone(),
            case_insensitive: flag(properties, "input.regex.case.insensitive"),
        };
        pattern.compile()?;
        Ok(pattern)
    }

    pub fn check(columns: &[Column]) -> Result<()> {
        match columns.iter().find(|column| !column.ty.is_primitive()) {
            None => Ok(()),
            Some(Column { name, ty }) => Err(Error::Definition(format!(
                "RegexSerDe does not allow column `{name}` of type {ty}"
            ))),
        }
    }

    fn compile(&self) -> Result<Regex> {
        Regex::whole(&self.regex, Flags { case_insensitive: self.case_insensitive, dot_all: true })
            .map_err(|error| Error::Definition(format!("input.regex is not valid: {error}")))
    }

    pub fn compile_for(&self, columns: &[Column]) -> Result<Compiled> {
        let regex = self.compile()?;
        if regex.group_count() != columns.len() {
            return Err(Error::Definition(format!(
                "input.regex has {} groups, and the table has {} columns",
                regex.group_count(),
                columns.len()
            )));
        }
        Ok(Compiled(regex))
    }
}

pub(super) struct Compiled(Regex);

impl Compiled {
    /// A record that does not match is a row of NULLs.
    pub fn parse(
        &self,
        records: &[&[u8]],
        wanted: &Wanted,
        place: &dyn Fn(usize) -> String,
    ) -> Result<Parsed> {
        let mut unreadable = Faults::default();
        if wanted.positions.is_empty() {
            return Ok(Parsed { columns: Vec::new(), unreadable });
        }
        let texts: Vec<_> = records.iter().map(|record| String::from_utf8_lossy(record)).collect();
        let mut cells = vec![Cells::with_capacity(records.len()); wanted.positions.len()];
        let mut matcher = self.0.matcher();
        for (row, text) in texts.iter().enumerate() {
            let matched = matcher.captures_at(text, 0).map_err(|error| {
                Error::Data(format!("input.regex gave up on {}: {error}", place(row)))
            })?;
            if !matched {
                unreadable.add(row);
            }
            for (cells, &position) in cells.iter_mut().zip(wanted.positions) {
                let group = matcher.group(position + 1).filter(|_| matched);
                cells.push(group.map(|range| &text.as_bytes()[range]));
            }
        }
        let parse = |cells: &Cells, ty: &_| wanted.scalars.parse(cells.iter().copied(), ty);
        Ok(Parsed { columns: wanted.decode(&cells, parse)?, unreadable })
    }
}
