//! A linked kernel, as callers see it.

use gfxlink_linker::Input;
use serde::Serialize;

/// A kernel of a link. With serde this is an item of `kernels` in `link --json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Kernel {
    /// Its symbol.
    pub name: String,
    /// The input that defines it.
    pub file: String,
    /// It has no record, so its compiler settled what it needs.
    pub finished: bool,
    /// All its vector registers.
    pub vgprs: u32,
    /// Its accumulator registers.
    pub agprs: u32,
    /// Its scalar registers.
    pub sgprs: u32,
    /// The bytes of LDS that a workgroup needs.
    pub lds: u32,
    /// Whether it uses LDS that the launch adds.
    pub dynamic_lds: bool,
    /// The bytes of stack that a lane needs.
    pub scratch: u32,
    /// Whether its stack has no fixed size.
    pub dynamic_stack: bool,
    /// Its named barriers.
    pub barriers: u32,
    /// The lanes of a wave.
    pub wave_size: u32,
    /// The largest workgroup with which it can be launched.
    pub max_workgroup_size: u32,
    /// The most vector registers that such a workgroup leaves it.
    pub vgpr_budget: u32,
    /// The waves that a SIMD runs at once.
    pub occupancy: u32,
}

impl Kernel {
    pub(super) fn new(kernel: &gfxlink_linker::Kernel, inputs: &[Input<'_>]) -> Self {
        Self {
            name: kernel.name.clone(),
            file: inputs[kernel.input].name().into(),
            finished: kernel.finished,
            vgprs: kernel.vgprs,
            agprs: kernel.agprs,
            sgprs: kernel.sgprs,
            lds: kernel.lds,
            dynamic_lds: kernel.dynamic_lds,
            scratch: kernel.stack,
            dynamic_stack: kernel.dynamic_stack,
            barriers: kernel.barriers,
            wave_size: kernel.mode.wave_size.lanes(),
            max_workgroup_size: kernel.max_workgroup_size,
            vgpr_budget: kernel.vgpr_budget,
            occupancy: kernel.waves,
        }
    }
}
