//! `gfxlink_kernel`.

use std::ffi::{CString, c_char};

use gfxlink_driver::link;

/// The header's fields, and after them the strings that those point at.
#[repr(C)]
pub(crate) struct Kernel {
    name: *const c_char,
    file: *const c_char,
    vgprs: u32,
    agprs: u32,
    sgprs: u32,
    lds: u32,
    scratch: u32,
    barriers: u32,
    wave_size: u32,
    max_workgroup_size: u32,
    vgpr_budget: u32,
    occupancy: u32,
    dynamic_lds: bool,
    dynamic_stack: bool,
    finished: bool,
    strings: Vec<CString>,
}

/// A zero would end the text early, so it is written as an escape.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

impl From<&link::Kernel> for Kernel {
    fn from(kernel: &link::Kernel) -> Self {
        let strings = vec![c_string(&kernel.name), c_string(&kernel.file)];
        Self {
            name: strings[0].as_ptr(),
            file: strings[1].as_ptr(),
            vgprs: kernel.vgprs,
            agprs: kernel.agprs,
            sgprs: kernel.sgprs,
            lds: kernel.lds,
            scratch: kernel.scratch,
            barriers: kernel.barriers,
            wave_size: kernel.wave_size,
            max_workgroup_size: kernel.max_workgroup_size,
            vgpr_budget: kernel.vgpr_budget,
            occupancy: kernel.occupancy,
            dynamic_lds: kernel.dynamic_lds,
            dynamic_stack: kernel.dynamic_stack,
            finished: kernel.finished,
            strings,
        }
    }
}
