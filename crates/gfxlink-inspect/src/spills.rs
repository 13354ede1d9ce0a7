//! Spills, as far as instructions show them.
//!
//! Metadata counts only the spills of a kernel's own body. In code a spill of a VGPR is a store to
//! a fixed place on the stack, and a spill of an SGPR a write to a fixed lane. Saving a register
//! for the caller and filling an array look the same, so these counts are upper bounds.

use std::collections::HashMap;

use gfxlink_abi::code_object::{CodeObject, CodeObjectError};
use gfxlink_isa::Function;

use crate::code::Code;

/// The registers that a function other than a kernel may spill: VGPRs, then SGPRs. What every
/// caller must save is left out: its return address, its frame pointer, and the VGPR for those.
pub(crate) fn of_callee(function: &Function) -> [u32; 2] {
    let stored: u32 =
        function.stack_stores.iter().map(|store| u32::from(store.registers.count)).sum();
    let lanes = function.lane_writes.len() as u32;
    [stored.saturating_sub(lanes.min(1)), lanes.saturating_sub(3)]
}

/// What a kernel's callees may spill beyond its own count.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct CalleeSpills {
    /// The callee that may spill the most VGPRs, as a message names it, and how many.
    pub(crate) vgprs: Option<(String, u32)>,
    /// The same for SGPRs.
    pub(crate) sgprs: Option<(String, u32)>,
    /// A place where it calls something that cannot be found.
    pub(crate) unknown_call: Option<String>,
}

/// What the callees of each kernel that has any may spill, by the kernel's mangled name.
///
/// # Errors
/// If the symbols cannot be read.
pub(crate) fn callee_spills(
    object: &CodeObject,
) -> Result<HashMap<String, CalleeSpills>, CodeObjectError> {
    let kernels = object.kernels()?;
    let Some(code) = Code::read(object, &kernels)? else { return Ok(HashMap::new()) };
    let program = code.program();
    let [vgprs, sgprs] = [0, 1].map(|kind| {
        program.highest(
            |_, function| if function.entry.is_kernel() { 0 } else { of_callee(function)[kind] },
        )
    });
    let callers = program.highest(|_, function| function.unknown_call().is_some().into());
    let worst = |callee: Option<usize>, kind: usize| {
        callee.map(|callee| (code.quoted_name(callee), of_callee(code.function(callee))[kind]))
    };
    let all = kernels.iter().filter_map(|kernel| {
        let root = code.root(kernel)?;
        let unknown_call =
            callers[root].and_then(|at| Some(code.place(at, code.function(at).unknown_call()?)));
        let spills = CalleeSpills {
            vgprs: worst(vgprs[root], 0),
            sgprs: worst(sgprs[root], 1),
            unknown_call,
        };
        (spills != CalleeSpills::default()).then(|| (kernel.name.to_string(), spills))
    });
    Ok(all.collect())
}
