//! The one error of this crate.

use crate::Span;

/// Text that is not HiveQL, or is past a limit. The message leaves out the place, which
/// [`StatementText::excerpt`](crate::StatementText::excerpt) renders from the span.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    pub message: String,
    pub span: Span,
}

impl SyntaxError {
    pub(crate) fn new(message: impl Into<String>, span: Span) -> Self {
        Self { message: message.into(), span }
    }
}

pub(crate) type Result<T> = std::result::Result<T, SyntaxError>;
