//! Refusing stacks that are too large, and warning of those that have no fixed size.

use gfxlink_abi::sort::Sort;

use super::Subject;
use crate::Analysis;
use crate::diagnostic::{Cause, Diagnostic, Step, quoted};
use crate::ids::NodeId;
use crate::needs::Traits;
use crate::report::Report;

pub(super) fn check_limit(subject: &Subject<'_, '_>, report: &mut Report) {
    let Subject { analysis, kernel, processor, total, .. } = *subject;
    let limit = processor.stack_limit(kernel.mode.wave_size);
    if kernel.stack <= limit {
        return;
    }
    report.error(|| {
        let mut path = analysis.calls.deepest_path(subject.root.node);
        let steps = subject.steps(&path, |own| format!("{} bytes", own.stack));
        path.order_by(|&node| (analysis.calls.own(node).stack, !analysis.program.is_hub(node)));
        let what = format!(
            "needs {} bytes of stack per lane, but {processor} allows {limit}",
            kernel.stack
        );
        let mut diagnostic = subject.says(Cause::StackLimit, what).chain(steps);
        if total.traits.has(Traits::RECURSION) {
            diagnostic = diagnostic.note("a cycle of calls counts the frames of all its functions");
        }
        if kernel.dynamic_stack && kernel.stack > total.stack {
            let room = kernel.stack - total.stack;
            diagnostic =
                diagnostic.note(format!("{room} of the bytes are room for a dynamic stack"));
        }
        diagnostic.help(format!(
            "move large local arrays to global memory, starting with those of {}",
            subject.culprit(&path)
        ))
    });
}

pub(super) fn unbounded(kernel: &str, cause: &str, steps: Vec<Step>) -> Diagnostic {
    let kernel = kernel.as_bytes();
    let message = format!("the stack of kernel {} has no fixed size: {cause}", quoted(kernel));
    Diagnostic::new(Cause::DynamicStack, message)
        .kernel(kernel)
        .chain(steps)
        .help("link with --dynamic-stack=BYTES to add room, or raise the runtime's stack limit")
}

/// One warning for each cycle and for each function with a dynamic frame.
pub(super) fn warn_of_dynamic_stacks(analysis: &Analysis<'_>, report: &mut Report) {
    let Analysis { calls, program, .. } = analysis;
    if analysis.options.dynamic_stack.is_some() {
        return;
    }
    let warning = |path: &[NodeId], what: &str, node: NodeId| {
        let kernel = program.function_name(*path.first().unwrap_or(&node));
        let culprit = quoted(program.function_name(node).as_bytes());
        let steps = program.steps(path, |node| format!("{} bytes", calls.own(node).stack));
        unbounded(&kernel, &format!("{culprit} {what}"), steps)
    };
    for component in calls.components.ids() {
        let (traits, members) =
            (calls.totals[component].traits, calls.components.members(component));
        if traits.has(Traits::RECURSION)
            && calls.is_cycle(component)
            && let Some(&first) = members.iter().find(|&&node| !program.is_hub(node))
        {
            let has_hub = || members.iter().any(|&node| program.is_hub(node));
            report.warning(|| {
                let what =
                    if has_hub() { "may call itself through a pointer" } else { "is recursive" };
                warning(&calls.around_cycle(calls.path_from_root(first)), what, first)
            });
        }
        if traits.has(Traits::DYNAMIC_FRAME) {
            for &node in members.iter().filter(|&&n| calls.own(n).traits.has(Traits::DYNAMIC_FRAME))
            {
                report.warning(|| {
                    warning(&calls.path_from_root(node), "sizes its frame as it runs", node)
                });
            }
        }
    }
}
