//! A finding about an input, with its place.

/// How much a [`Problem`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// The input works, but is probably not what its author meant.
    Warning,
    /// The input is wrong.
    Error,
}

/// A finding about a text or a note.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Problem {
    /// How much it matters.
    pub severity: Severity,
    /// The byte offset of its cause in what was read.
    pub at: usize,
    /// What is wrong.
    pub message: String,
    /// Another place that plays a part, and what is there.
    pub related: Option<(usize, String)>,
}

impl Problem {
    /// An error at a byte offset.
    pub fn error(at: usize, message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, at, message: message.into(), related: None }
    }

    /// A warning at a byte offset.
    pub fn warning(at: usize, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(at, message) }
    }

    /// The same problem, with a second place.
    #[must_use]
    pub fn with_related(self, at: usize, label: impl Into<String>) -> Self {
        Self { related: Some((at, label.into())), ..self }
    }

    /// Whether the input is wrong.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
