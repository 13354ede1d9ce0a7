//! What can be checked of a kernel without a record: its totals, and the calls in its own file.

use hashbrown::HashSet;

use super::Subject;
use crate::diagnostic::{Cause, Severity};
use crate::ids::NodeId;
use crate::report::Report;

pub(super) fn check(subject: &Subject<'_, '_>, report: &mut Report) {
    check_limits(subject, report);
    if subject.kernel.dynamic_stack && subject.analysis.options.dynamic_stack.is_none() {
        report.warning(|| {
            let path = path_into_cycle(subject);
            let cause = match path.is_empty() {
                true => "it calls through a pointer, a frame is sized as it runs, or the compiler \
                    took a callee for recursive, as it does at -O0"
                    .into(),
                false => format!("{} is recursive", subject.culprit(&path)),
            };
            let steps = subject.analysis.program.steps(&path, |_| String::new());
            super::stack_checks::unbounded(&subject.kernel.name, &cause, steps)
        });
    }
}

/// Compilers do not always hold a kernel to the hardware's limits. Somebody else's object links
/// all the same, since its other kernels may be all that is wanted of it.
fn check_limits(subject: &Subject<'_, '_>, report: &mut Report) {
    let Subject { kernel, processor, .. } = *subject;
    let (vgprs, claimed) = (kernel.vgprs, kernel.claimed_workgroup_size);
    let budget = processor.vgpr_budget(kernel.mode, claimed);
    let (lds_limit, stack_limit) =
        (processor.lds_limit_in(kernel.mode), processor.stack_limit(kernel.mode.wave_size));
    let (cause, what, help) = if kernel.stack > stack_limit {
        let what = format!("{} bytes of stack per lane, but may have {stack_limit}", kernel.stack);
        (Cause::StackLimit, what, "move large local arrays to global memory".into())
    } else if kernel.lds > lds_limit {
        let what = format!("{} bytes of LDS, but may have {lds_limit}", kernel.lds);
        (Cause::LdsLimit, what, "make its `__shared__` variables smaller".into())
    } else if vgprs > budget {
        let what = format!("{vgprs} VGPRs, but a workgroup of {claimed} leaves it {budget}");
        let fits = processor.largest_workgroup(kernel.mode, vgprs);
        let bound = fits.map(|size| format!("add __launch_bounds__({size}) to the kernel, or "));
        (Cause::LaunchBudget, what, bound.unwrap_or_default() + "lower its register use")
    } else {
        return;
    };
    let is_fitted = cause == Cause::LaunchBudget && vgprs <= kernel.vgpr_budget;
    let is_ours = subject.root.is_compiled_here || cause == Cause::StackLimit && kernel.room > 0;
    report.add(if is_ours && !is_fitted { Severity::Error } else { Severity::Warning }, || {
        let fitted = kernel.max_workgroup_size;
        let outcome = match is_fitted {
            true => format!(
                "its largest workgroup is now {fitted}; the runtime rejects a larger launch"
            ),
            false => "such a launch will fail".into(),
        };
        subject
            .says(cause, format!("was compiled with {what} on {processor}"))
            .note(outcome)
            .help(help)
    });
}

/// Calls from the kernel up to the first function that is met twice; none if there is no cycle.
fn path_into_cycle(subject: &Subject<'_, '_>) -> Vec<NodeId> {
    let Subject { analysis, root, .. } = *subject;
    let functions = &analysis.program.functions.of_file[root.file];
    let callees = |node| match functions.index_of(node) {
        Some(index) => analysis.references[root.file].callees.get(index as usize).iter(),
        None => [].iter(),
    };
    let mut stack = vec![(root.node, callees(root.node))];
    let mut seen: HashSet<_> = [root.node].into();
    let mut on_stack = seen.clone();
    while let Some((caller, rest)) = stack.last_mut() {
        match rest.next() {
            Some(&callee) if on_stack.contains(&callee) => {
                return stack.iter().map(|(node, _)| *node).chain([callee]).collect();
            }
            Some(&callee) if seen.insert(callee) => {
                on_stack.insert(callee);
                stack.push((callee, callees(callee)));
            }
            Some(_) => {}
            None => {
                on_stack.remove(caller);
                stack.pop();
            }
        }
    }
    Vec::new()
}
