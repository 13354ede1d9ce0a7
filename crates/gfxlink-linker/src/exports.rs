//! Which symbols the host can see.

use gfxlink_abi::code_object::DESCRIPTOR_SUFFIX;

use crate::diagnostic::{Cause, Diagnostic, Severity, text};
use crate::ids::GlobalId;
use crate::options::{Options, UndefinedVersion};
use crate::report::Report;
use crate::resolve::{Definition, Symbols, Visibility};

/// Whether a defined global is in the dynamic symbol table.
pub(crate) fn is_exported(symbols: &Symbols<'_>, options: &Options, id: GlobalId) -> bool {
    let name = symbols.table.name(id);
    symbols.visibility(id) != Visibility::Hidden
        && options.version_script.as_ref().is_none_or(|script| script.exports(name))
}

/// A name that a version script exports and nothing defines is most likely misspelt, and then the
/// real one may be hidden.
pub(crate) fn check_version_script(
    symbols: &Symbols<'_>,
    options: &Options,
    awaits_compiler: bool,
    report: &mut Report,
) {
    let severity = match options.undefined_version {
        UndefinedVersion::Allow => return,
        UndefinedVersion::Warn => Severity::Warning,
        UndefinedVersion::Refuse => Severity::Error,
    };
    let definitions = symbols.table.definitions.entries();
    let defined = definitions.filter(|(_, definition)| **definition != Definition::Missing);
    let names = defined.map(|(id, _)| symbols.table.name(id));
    for name in options.version_script.as_ref().map(|it| it.missing(names)).unwrap_or_default() {
        if !(awaits_compiler && is_made_by_compiler(symbols, name)) {
            report.add(severity, || undefined_export(name));
        }
    }
}

/// Bitcode has neither its kernels' descriptors nor the kernels that run its constructors.
fn is_made_by_compiler(symbols: &Symbols<'_>, name: &[u8]) -> bool {
    let kernel =
        name.strip_suffix(DESCRIPTOR_SUFFIX.as_bytes()).and_then(|it| symbols.table.find(it));
    kernel.is_some() || name.starts_with(b"amdgcn.device.")
}

fn undefined_export(name: &[u8]) -> Diagnostic {
    let message = format!("the version script exports `{}`, which nothing defines", text(name));
    Diagnostic::new(Cause::UndefinedSymbol, message)
        .help("correct the name, or link with --undefined-version")
}
