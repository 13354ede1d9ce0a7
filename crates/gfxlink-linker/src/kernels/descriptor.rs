//! Writing a kernel's figures into its descriptor.

use gfxlink_abi::descriptor::{Descriptor, Field};
use gfxlink_abi::target::{Accumulators, Processor};

use super::Kernel;

const SGPR_BLOCK: u32 = 8;
const ACCUM_BLOCK: u32 = 4;
const BARRIER_BLOCK: u32 = 4;

/// No field is lowered: attributes such as `amdgpu-waves-per-eu` raise them on purpose.
pub(crate) fn patched(
    mut descriptor: Descriptor,
    kernel: &Kernel,
    processor: Processor,
    code_object_version: u8,
) -> Descriptor {
    let mut raise = |field: Field, value: u32| {
        // The kernel's checks keep every value within its field.
        descriptor.set(field, value.clamp(descriptor.get(field), field.max()));
    };
    let blocks_less_one = |count: u32, block: u32| count.max(1).div_ceil(block) - 1;
    raise(Field::SCRATCH_SIZE, kernel.stack);
    raise(Field::SCRATCH_ENABLE, (kernel.stack > 0 || kernel.dynamic_stack).into());
    if kernel.finished {
        return descriptor;
    }
    raise(Field::LDS_SIZE, kernel.lds);
    // Version 4 reserves this bit, and pads the stack instead.
    raise(Field::DYNAMIC_STACK, (kernel.dynamic_stack && code_object_version >= 5).into());
    if processor.generation() < 10 {
        raise(Field::SGPR_BLOCKS, blocks_less_one(kernel.sgprs, SGPR_BLOCK));
    }
    if processor.has_named_barriers() {
        raise(Field::BARRIER_BLOCKS, kernel.barriers.div_ceil(BARRIER_BLOCK));
    }
    raise(
        Field::VGPR_BLOCKS,
        blocks_less_one(kernel.vgprs, processor.vgpr_block(kernel.mode.wave_size)),
    );
    if processor.accumulators() == Accumulators::Unified {
        raise(Field::ACCUM_OFFSET, blocks_less_one(kernel.arch_vgprs, ACCUM_BLOCK));
    }
    descriptor
}
