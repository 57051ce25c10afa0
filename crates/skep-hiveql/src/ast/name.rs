//! Names, and places in the text.

use std::fmt;
use std::hash::{Hash, Hasher};

/// A range of bytes in the text that was parsed. All spans are equal to each other.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }
}

impl PartialEq for Span {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Hash for Span {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// One name, without its quotes and in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ident {
    pub name: String,
    pub span: Span,
}

impl fmt::Display for Ident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// `[database.]table`, also for a view.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableName {
    pub database: Option<String>,
    pub name: String,
    pub span: Span,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.database {
            Some(database) => write!(f, "{database}.{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// A node that the catalog stores as text. [`parse_query`](crate::parse_query) or
/// [`parse_expression`](crate::parse_expression) turns the text back into an equal node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WithText<T> {
    pub node: T,
    pub text: String,
}

/// `('key' = 'value', ...)`, in the order and letter case written.
pub type Properties = Vec<(String, String)>;
