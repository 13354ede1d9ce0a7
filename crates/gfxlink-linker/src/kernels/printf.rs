//! `printf` across files.
//!
//! OpenCL numbers each file's formats from 1 and bakes the numbers into the code, so formats of two
//! files cannot be merged. HIP's buffered `printf` knows its formats by hash, so they can.

use super::{Subject, arguments};
use crate::Analysis;
use crate::diagnostic::{Cause, Diagnostic};
use crate::needs::Traits;
use crate::report::Report;

const REMEDY: &str = "keep every printf in the file of its kernel, or compile those files as one";

pub(super) fn check_files(analysis: &Analysis<'_>, report: &mut Report) {
    let objects = analysis.program.objects.iter();
    let printing: Vec<_> = objects.filter(|o| !o.metadata.printf_formats.is_empty()).collect();
    let Some(numbered) = printing.iter().find(|o| o.metadata.has_numbered_formats()) else {
        return;
    };
    for other in printing.iter().filter(|other| other.input != numbered.input) {
        report.error(|| {
            Diagnostic::new(
                Cause::Printf,
                format!("{} and {} both use printf", numbered.name, other.name),
            )
            .note("OpenCL numbers each file's formats from 1, so the wrong text would be printed")
            .help("keep every printf in one file, or compile those files as one")
        });
    }
}

pub(super) fn check_kernel(subject: &Subject<'_, '_>, report: &mut Report) {
    let Subject { analysis: Analysis { program, calls, .. }, root, total, .. } = *subject;
    let own = &program.objects[root.file].metadata;
    if !total.traits.has(Traits::PRINTF) || own.has_numbered_formats() {
        return;
    }
    let listed =
        program.copy_of(root).entry(&program.objects).and_then(arguments::read).unwrap_or_default();
    let has_buffer = arguments::PRINTF_BUFFER.is_among(&listed)
        || arguments::PRINTF_BUFFER.missing_at(&listed).is_some();
    if has_buffer && !program.has_numbered_formats {
        return;
    }
    // A file's own compiler knew whether its kernels print.
    let prints = |node| calls.own(node).traits.has(Traits::PRINTF);
    let is_foreign = |node| prints(node) && program.functions.get(node).0 != root.file;
    let path =
        calls.path(root.node, |node| calls.total(node).traits.has(Traits::PRINTF), is_foreign);
    let Some(&last) = path.last() else { return };
    report.error(|| {
        let what =
            format!("reaches {}, a file with printf formats of its own", program.file_name(last));
        let diagnostic =
            subject.says(Cause::Printf, what).chain(subject.steps(&path, |_| String::new()));
        if program.has_numbered_formats {
            diagnostic
                .note("in OpenCL, only that file's kernels get a buffer to print to")
                .help(REMEDY)
        } else {
            diagnostic
                .note("the kernel's arguments have no place for a buffer to print to")
                .help("compile with code object version 5 or later, or with -mprintf-kind=hostcall")
        }
    });
}
