//! Finds what makes a code object fail to load, fail to launch, or corrupt memory when it runs.
//!
//! The rules are those of AMD's runtime (ROCr, comgr and CLR) and of the hardware. A relocatable
//! object is never loaded, so only its kernels' resources are checked.

mod code;
mod entry;
mod layout;
mod notes;
mod relocations;
mod resources;
mod rule;
mod symbols;
#[cfg(test)]
mod tests;
mod values;

use std::fmt;

use gfxlink_abi::code_object::CodeObject;
use serde::Serialize;

pub use code::{Audit, Doubt, Unaudited, audit, audit_parsed};
pub use entry::check_entry;
pub use rule::Rule;

use crate::ReadError;
use crate::kernel::{Parsed, sources, stated};

/// How bad a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// It goes wrong only for some uses, or could not be checked.
    Warning,
    /// It goes wrong.
    Error,
}

/// One fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How bad it is.
    pub severity: Severity,
    /// The rule that is broken.
    pub rule: Rule,
    /// The mangled name of the kernel, if it is about one.
    pub kernel: Option<String>,
    /// What is wrong, and what follows from it.
    pub message: String,
}

/// Collects findings, each about the same kernel or about none.
#[derive(Default)]
pub(crate) struct Findings<'a> {
    kernel: Option<&'a str>,
    pub(crate) list: Vec<Finding>,
}

impl<'a> Findings<'a> {
    pub(crate) fn about(&mut self, kernel: Option<&'a str>) -> &mut Self {
        self.kernel = kernel;
        self
    }

    fn add(&mut self, severity: Severity, rule: Rule, message: impl fmt::Display) {
        let kernel = self.kernel.map(String::from);
        self.list.push(Finding { severity, rule, kernel, message: message.to_string() });
    }

    pub(crate) fn error(&mut self, rule: Rule, message: impl fmt::Display) {
        self.add(Severity::Error, rule, message);
    }

    pub(crate) fn warning(&mut self, rule: Rule, message: impl fmt::Display) {
        self.add(Severity::Warning, rule, message);
    }
}

/// Everything that is wrong with a code object, as far as its instructions need not be read for
/// that. [`audit`] reads them.
///
/// # Errors
/// If its metadata or its symbols cannot be read at all.
pub fn check(object: &CodeObject) -> Result<Vec<Finding>, ReadError> {
    check_parsed(&Parsed::new(object)?)
}

/// As [`check`], for a code object that is parsed already.
///
/// # Errors
/// If its metadata or its symbols cannot be read at all.
pub fn check_parsed(parsed: &Parsed) -> Result<Vec<Finding>, ReadError> {
    let Parsed { object, notes, code, program } = parsed;
    let kernels = sources::pair(notes, code);
    let mut findings = Findings::default();
    match object.target() {
        Ok(target) => {
            for kernel in &kernels {
                let findings = findings.about(Some(kernel.name()));
                resources::check(kernel, target.processor, object.version(), findings);
            }
        }
        Err(error) => {
            findings.warning(Rule::UnknownProcessor, format!("{error}: no limit is checked"))
        }
    }
    let needs_reading = program.is_none() && !values::is_sound(object, notes);
    let read = if needs_reading { stated::program(object)? } else { None };
    if let Some(program) = program.as_ref().or(read.as_ref()) {
        values::check(object, program, &mut findings);
    }
    if object.is_linked() {
        layout::check(object, findings.about(None));
        symbols::check(object, &kernels, &mut findings)?;
        relocations::check(object, findings.about(None))?;
        notes::check(object, notes, &mut findings);
    }
    Ok(findings.list)
}

fn quoted(name: &[u8]) -> String {
    /// Any number of symbols can share one long name.
    const MAX_BYTES: usize = 1024;
    format!("`{}`", String::from_utf8_lossy(&name[..name.len().min(MAX_BYTES)]))
}
