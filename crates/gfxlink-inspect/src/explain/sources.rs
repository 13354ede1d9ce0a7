//! What debug information adds to an explanation: inlined functions, and the names of variables.

use std::cell::OnceCell;

use foldhash::HashMap;
use gfxlink_abi::names::{LDS_FILE_STRUCT_PREFIX, LDS_STRUCT_PREFIX};
use gfxlink_isa::Location;

use super::{Explanation, Variable};
use crate::code::Code;
use crate::kernel::Kernel;
use crate::source::{DebugInfo, Shares, Variables};
use crate::spills;

/// One code object's debug information, with what its kernels have in common.
pub(super) struct Sources<'s> {
    debug: &'s DebugInfo<'s>,
    variables: OnceCell<Variables>,
    shares: HashMap<usize, Shares>,
}

impl<'s> Sources<'s> {
    pub(super) fn new(debug: &'s DebugInfo<'s>) -> Self {
        Self { debug, variables: OnceCell::new(), shares: HashMap::default() }
    }

    fn variables(&self) -> &Variables {
        self.variables.get_or_init(|| self.debug.variables())
    }

    /// How each of these functions, which `kernel` reaches, divides among inlined ones.
    pub(super) fn shares(
        &mut self,
        code: &Code,
        functions: &[usize],
        kernel: &Kernel,
    ) -> Vec<&Shares> {
        for &at in functions {
            let function = code.function(at);
            // Stores that fill an array look like spills, so they count only where there are some.
            let counts = match function.entry.is_kernel() {
                true => [kernel.vgpr_spills, kernel.sgpr_spills].map(|spills| spills > Some(0)),
                false => spills::of_callee(function).map(|spills| spills > 0),
            };
            self.shares.entry(at).or_insert_with(|| self.debug.shares(code, at, counts));
        }
        functions.iter().map(|at| &self.shares[at]).collect()
    }

    /// Names what is in the LDS that the compiler placed for a kernel which reaches `functions`.
    pub(super) fn name_reserved(&self, explanation: &mut Explanation, functions: &[Location]) {
        if explanation.reserved_lds > 0 {
            let with_placed = explanation.variables.is_empty();
            explanation.reserved_members =
                self.variables().in_block(explanation.reserved_lds, functions, with_placed);
        }
    }

    /// Names what the compiler packed into a variable, which belongs to its user or to its file.
    pub(super) fn name_members(
        &self,
        variable: &mut Variable,
        user: Location,
        reached: &[Location],
    ) {
        if variable.name.starts_with(LDS_STRUCT_PREFIX) {
            let others =
                reached.iter().filter(|_| variable.name.starts_with(LDS_FILE_STRUCT_PREFIX));
            let functions: Vec<_> = others.copied().chain([user]).collect();
            variable.members = self.variables().in_block(variable.size, &functions, false);
        }
    }
}
