//! Why a statement failed, worded as Hive's command line words it.

use std::{fmt, io};

use datafusion::error::DataFusionError;
use skep_hiveql::{Excerpt, Span, StatementText, SyntaxError};
use skep_tables::write;

pub type Result<T> = std::result::Result<T, Error>;

/// Hive's code for an error that has none of its own.
const GENERIC_CODE: u32 = 40_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is not HiveQL.
    Syntax,
    /// The statement has no meaning, or one that skep does not support.
    Semantic,
    /// The store refused or could not be reached.
    Storage,
    /// The statement failed while it ran.
    Execution,
    /// Another writer changed what the statement relied on.
    Conflict,
    /// Whoever was reading the rows has gone.
    BrokenPipe,
}

#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    code: Option<u32>,
    message: String,
    span: Option<Span>,
    place: Option<Place>,
    /// The file that a SOURCE command read the statement from.
    file: Option<String>,
}

#[derive(Debug)]
enum Place {
    Exact(Excerpt),
    Statement { line: usize },
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self(Box::new(Details { kind, code: None, message, span: None, place: None, file: None }))
    }

    pub(crate) fn semantic(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Semantic, message)
    }

    pub(crate) fn coded(code: u32, message: impl fmt::Display) -> Self {
        Self::semantic(message).with_code(Some(code))
    }

    pub(crate) fn unsupported(what: impl fmt::Display) -> Self {
        Self::semantic(format!("skep does not support {what}"))
    }

    /// An unknown name, with the nearest of those that exist.
    pub(crate) fn unknown(code: u32, what: &str, name: &str, known: &[String]) -> Self {
        let unqualified = name.rsplit('.').next().unwrap_or(name);
        match skep_planner::nearest(unqualified, known.iter().map(String::as_str)) {
            Some(nearest) => Self::coded(code, format!("{what} {name}. Did you mean '{nearest}'?")),
            None => Self::coded(code, format!("{what} {name}")),
        }
    }

    fn with_code(mut self, code: Option<u32>) -> Self {
        self.0.code = code;
        self
    }

    pub(crate) fn at(mut self, span: Span) -> Self {
        self.0.span.get_or_insert(span);
        self
    }

    /// Finds the error's place in the script, unless a sourced file has already supplied one.
    pub(crate) fn within(mut self, statement: &StatementText) -> Self {
        let span = self.0.span;
        self.0.place.get_or_insert_with(|| match span {
            Some(span) => Place::Exact(statement.excerpt(span)),
            None => Place::Statement { line: statement.line() },
        });
        self
    }

    pub fn in_file(mut self, path: &str) -> Self {
        self.0.file.get_or_insert_with(|| path.to_owned());
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong, without a code or a place in the script.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The line and column in the script.
    pub(crate) fn position(&self) -> Option<(usize, usize)> {
        Some(match self.0.place.as_ref()? {
            Place::Exact(excerpt) => (excerpt.line, excerpt.column),
            Place::Statement { line } => (*line, 1),
        })
    }

    /// Hive's error code, where it has one.
    pub fn code(&self) -> Option<u32> {
        self.0.code
    }

    /// As with Hive's command line, the low byte of the error's code.
    pub fn exit_status(&self) -> u8 {
        match self.kind() {
            ErrorKind::Syntax | ErrorKind::Semantic => {
                self.code().unwrap_or(GENERIC_CODE).to_le_bytes()[0].max(1)
            }
            ErrorKind::Storage | ErrorKind::Execution | ErrorKind::Conflict => 1,
            // What a shell reports for a program that SIGPIPE ended.
            ErrorKind::BrokenPipe => 141,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { kind, code, message, place, file, .. } = &*self.0;
        f.write_str(match kind {
            ErrorKind::Syntax => "FAILED: ParseException ",
            ErrorKind::Semantic => "FAILED: SemanticException ",
            _ => "FAILED: Execution Error: ",
        })?;
        if let Some(code) = code {
            write!(f, "[Error {code}]: ")?;
        }
        let file = file.as_ref().map(|file| format!(" of {file}")).unwrap_or_default();
        match place {
            Some(Place::Exact(excerpt)) => {
                let word = if *kind == ErrorKind::Syntax { "line" } else { "Line" };
                write!(f, "{word} {}:{}{file} {message}\n{excerpt}", excerpt.line, excerpt.column)
            }
            Some(Place::Statement { line }) => {
                write!(f, "{message}\n(in the statement at line {line}{file})")
            }
            None => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}

impl From<SyntaxError> for Error {
    fn from(error: SyntaxError) -> Self {
        Self::new(ErrorKind::Syntax, error.message).at(error.span)
    }
}

impl From<skep_planner::Error> for Error {
    fn from(error: skep_planner::Error) -> Self {
        let kind = if error.storage { ErrorKind::Storage } else { ErrorKind::Semantic };
        let mut converted = Self::new(kind, error.message).with_code(error.code);
        converted.0.span = error.span;
        converted
    }
}

impl From<skep_catalog::Error> for Error {
    fn from(error: skep_catalog::Error) -> Self {
        let kind = match &error {
            skep_catalog::Error::Conflict(_) => ErrorKind::Conflict,
            error if error.is_storage() => ErrorKind::Storage,
            _ => ErrorKind::Semantic,
        };
        Self::new(kind, &error).with_code(error.code())
    }
}

impl From<skep_functions::Error> for Error {
    fn from(error: skep_functions::Error) -> Self {
        Self::semantic(&error).with_code(error.code())
    }
}

impl From<skep_formats::Error> for Error {
    fn from(error: skep_formats::Error) -> Self {
        match error {
            skep_formats::Error::Definition(message) => Self::semantic(message),
            error => Self::new(ErrorKind::Execution, error),
        }
    }
}

impl From<write::Error> for Error {
    fn from(error: write::Error) -> Self {
        match error {
            write::Error::Catalog(error) => error.into(),
            write::Error::Format(error) => error.into(),
            write::Error::Plan(error) => error.into(),
            write::Error::Refused { code, message } => Self::semantic(message).with_code(code),
        }
    }
}

impl From<skep_types::Error> for Error {
    fn from(error: skep_types::Error) -> Self {
        Self::semantic(error)
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::new(ErrorKind::Execution, skep_engine::describe(&error))
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::new(ErrorKind::BrokenPipe, error),
            _ => Self::new(ErrorKind::Execution, error),
        }
    }
}
