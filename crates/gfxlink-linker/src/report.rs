//! Collecting a link's diagnostics, up to the limit.

use std::fmt::{self, Display};

use crate::diagnostic::{Diagnostic, Severity};

/// A link's errors and warnings. As an error value, it holds at least one error.
#[derive(Clone, Debug, Default)]
pub struct Report {
    diagnostics: Vec<Diagnostic>,
    errors: usize,
    warnings: usize,
    limit: usize,
}

impl Report {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// The diagnostics, up to [`error_limit`](crate::Options::error_limit) of each severity.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// How many diagnostics of this severity there are, those past the limit included.
    pub fn count(&self, severity: Severity) -> usize {
        if severity == Severity::Error { self.errors } else { self.warnings }
    }

    /// How many diagnostics of this severity are past the limit.
    pub fn omitted(&self, severity: Severity) -> usize {
        if self.limit == 0 { 0 } else { self.count(severity).saturating_sub(self.limit) }
    }

    /// Whether the link is refused.
    pub fn is_refusal(&self) -> bool {
        self.errors > 0
    }

    /// Describing a problem can take a walk of the call graph, so it is done only within the limit.
    pub(crate) fn add(&mut self, severity: Severity, describe: impl FnOnce() -> Diagnostic) {
        *(if severity == Severity::Error { &mut self.errors } else { &mut self.warnings }) += 1;
        if self.omitted(severity) == 0 {
            self.diagnostics.push(Diagnostic { severity, ..describe() });
        }
    }

    pub(crate) fn error(&mut self, describe: impl FnOnce() -> Diagnostic) {
        self.add(Severity::Error, describe);
    }

    pub(crate) fn warning(&mut self, describe: impl FnOnce() -> Diagnostic) {
        self.add(Severity::Warning, describe);
    }

    /// Ends the link here, if there are errors.
    pub(crate) fn checkpoint(&self) -> Result<(), Self> {
        if self.is_refusal() { Err(self.clone()) } else { Ok(()) }
    }

    /// The values, unless there is an error among them.
    pub(crate) fn gather<T>(
        &mut self,
        results: impl IntoIterator<Item = Result<T, Box<Diagnostic>>>,
    ) -> Result<Vec<T>, Self> {
        let results = results.into_iter();
        let (mut values, earlier) = (Vec::with_capacity(results.size_hint().0), self.errors);
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(diagnostic) => self.error(|| *diagnostic),
            }
        }
        if self.errors == earlier { Ok(values) } else { Err(self.clone()) }
    }
}

impl From<Diagnostic> for Report {
    fn from(diagnostic: Diagnostic) -> Self {
        let mut report = Self::default();
        report.add(diagnostic.severity, || diagnostic);
        report
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, diagnostic) in self.diagnostics.iter().enumerate() {
            let label = if diagnostic.severity == Severity::Error { "error" } else { "warning" };
            write!(out, "{}{label}: {diagnostic}", if index == 0 { "" } else { "\n" })?;
        }
        Ok(())
    }
}

impl std::error::Error for Report {}
