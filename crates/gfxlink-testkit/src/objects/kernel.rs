//! A kernel's descriptor and metadata entry, as a compiler writes them for its own body.

use rmpv::Value;

use super::Function;

/// The facts about a few processors that a descriptor depends on.
#[derive(Clone, Copy)]
pub(super) struct Gpu {
    pub(super) name: &'static str,
    /// With each feature that it has set to "any".
    pub(super) e_flags: u32,
    generation: u8,
    is_unified: bool,
    /// The VGPRs in a descriptor's block, at the default wave size.
    block: u32,
}

const fn gpu(
    name: &'static str,
    e_flags: u32,
    generation: u8,
    is_unified: bool,
    block: u32,
) -> Gpu {
    Gpu { name, e_flags, generation, is_unified, block }
}

pub(super) const GPUS: [Gpu; 10] = [
    gpu("gfx700", 0x22, 7, false, 4),
    gpu("gfx802", 0x29, 8, false, 4),
    gpu("gfx900", 0x12c, 9, false, 4),
    gpu("gfx908", 0x530, 9, false, 4),
    gpu("gfx90a", 0x53f, 9, true, 8),
    gpu("gfx942", 0x54c, 9, true, 8),
    gpu("gfx1030", 0x36, 10, false, 8),
    gpu("gfx1100", 0x41, 11, false, 8),
    gpu("gfx1200", 0x48, 12, false, 8),
    gpu("gfx1250", 0x49, 12, false, 16),
];

impl Gpu {
    fn lanes(self, kernel: &Function) -> u32 {
        kernel.wave_size.unwrap_or(if self.generation >= 10 { 32 } else { 64 })
    }

    fn total_vgprs(self, kernel: &Function) -> u32 {
        match (self.is_unified, kernel.agprs) {
            (true, 1..) => kernel.vgprs.next_multiple_of(4) + kernel.agprs,
            _ => kernel.vgprs.max(kernel.agprs),
        }
    }

    pub(super) fn descriptor(self, kernel: &Function) -> [u8; 64] {
        let blocks = |count: u32, block: u32| (count.max(1).div_ceil(block) - 1).min(63);
        let (is_rdna, is_wave32) = (self.generation >= 10, self.lanes(kernel) == 32);
        let block = if is_rdna && !is_wave32 { self.block / 2 } else { self.block };
        let mut words = [0; 16];
        (words[0], words[1], words[2]) = (kernel.reserved_lds, kernel.stack, 8);
        words[11] = if self.is_unified { blocks(kernel.vgprs, 4) } else { 0 };
        words[12] = blocks(self.total_vgprs(kernel), block);
        words[12] |= if is_rdna { 1 << 29 } else { blocks(kernel.sgprs, 8) << 6 };
        words[13] = u32::from(kernel.stack > 0) | 2 << 1;
        words[14] = 1 << 3 | u32::from(is_wave32) << 10;
        kernel.descriptor_bits.iter().for_each(|&(byte, bits)| words[byte / 4] |= bits);
        std::array::from_fn(|byte| words[byte / 4].to_le_bytes()[byte % 4])
    }

    pub(super) fn entry(self, kernel: &Function, code_object_version: u8) -> Value {
        let argument = |offset: u32, size: u32, kind: &str| {
            map([(".offset", offset.into()), (".size", size.into()), (".value_kind", kind.into())])
        };
        let mut arguments = vec![argument(0, 8, "global_buffer")];
        if kernel.has_hidden_arguments && code_object_version >= 5 {
            arguments.push(argument(8, 4, "hidden_block_count_x"));
            arguments.push(argument(88, 8, "hidden_hostcall_buffer"));
            arguments.push(argument(208, 8, "hidden_queue_ptr"));
        }
        let sides = vec![kernel.workgroup.into(), 1.into(), 1.into()];
        let optional = [
            (self.is_unified || self.name == "gfx908")
                .then(|| (".agpr_count", kernel.agprs.into())),
            kernel.requires_workgroup.then_some((".reqd_workgroup_size", Value::Array(sides))),
            (code_object_version >= 5).then(|| (".uses_dynamic_stack", false.into())),
        ];
        let always = [
            (".args", Value::Array(arguments)),
            (".group_segment_fixed_size", kernel.reserved_lds.into()),
            (".kernarg_segment_align", 8.into()),
            (".kernarg_segment_size", if kernel.has_hidden_arguments { 264 } else { 8 }.into()),
            (".max_flat_workgroup_size", kernel.workgroup.into()),
            (".name", kernel.name.as_str().into()),
            (".private_segment_fixed_size", kernel.stack.into()),
            (".sgpr_count", kernel.sgprs.into()),
            (".symbol", format!("{}.kd", kernel.name).into()),
            (".vgpr_count", self.total_vgprs(kernel).into()),
            (".wavefront_size", self.lanes(kernel).into()),
        ];
        map(always.into_iter().chain(optional.into_iter().flatten()))
    }
}

/// A map with its keys in order, as LLVM writes them.
pub(super) fn map<'k>(pairs: impl IntoIterator<Item = (&'k str, Value)>) -> Value {
    let mut pairs: Vec<_> = pairs.into_iter().collect();
    pairs.sort_by_key(|pair| pair.0);
    Value::Map(pairs.into_iter().map(|(key, value)| (key.into(), value)).collect())
}
