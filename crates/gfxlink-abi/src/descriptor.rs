//! The 64-byte kernel descriptor of code object version 3 and later, which the GPU reads.

use crate::target::{Accumulators, Mode, Processor, WaveSize};

/// A run of bits in a [`Descriptor`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    word_offset: u8,
    shift: u8,
    width: u8,
}

macro_rules! fields {
    ($($(#[$doc:meta])+ $name:ident = $byte:literal, $shift:literal, $width:literal;)+) => {
        impl Field {
            $($(#[$doc])+
            pub const $name: Field = Field { word_offset: $byte, shift: $shift, width: $width };)+
        }
    };
}

fields! {
    /// Bytes of LDS, without those added at launch.
    LDS_SIZE = 0, 0, 32;
    /// Bytes of scratch per lane.
    SCRATCH_SIZE = 4, 0, 32;
    /// Bytes of kernel arguments.
    KERNARG_SIZE = 8, 0, 32;
    /// Where the AGPRs start in a unified register file, in blocks of four, less one.
    ACCUM_OFFSET = 44, 0, 6;
    /// On gfx10 and gfx11, the VGPRs that the halves of a wave of 64 share, in blocks of eight.
    SHARED_VGPR_BLOCKS = 44, 0, 4;
    /// Named barriers, in blocks of four.
    BARRIER_BLOCKS = 44, 14, 3;
    /// Blocks of VGPRs, less one.
    VGPR_BLOCKS = 48, 0, 6;
    /// Blocks of eight SGPRs, less one; unused from gfx10 on.
    SGPR_BLOCKS = 48, 6, 4;
    /// A workgroup may spread over both compute units of a workgroup processor.
    WGP_MODE = 48, 29, 1;
    /// The kernel has scratch.
    SCRATCH_ENABLE = 52, 0, 1;
    /// How many SGPRs the dispatch fills in before the workgroup IDs.
    USER_SGPR_COUNT = 52, 1, 5;
    /// The workgroup's X position arrives in an SGPR.
    WORKGROUP_ID_X = 52, 7, 1;
    /// The workgroup's Y position arrives in an SGPR.
    WORKGROUP_ID_Y = 52, 8, 1;
    /// The workgroup's Z position arrives in an SGPR.
    WORKGROUP_ID_Z = 52, 9, 1;
    /// The first-wave flag and wave count arrive in an SGPR.
    WORKGROUP_INFO = 52, 10, 1;
    /// The last work-item ID that arrives: 0 for X, 1 for Y, 2 for Z.
    WORKITEM_IDS = 52, 11, 2;
    /// The scratch buffer descriptor arrives in SGPRs.
    PRIVATE_SEGMENT_BUFFER = 56, 0, 1;
    /// The dispatch packet's address arrives in SGPRs.
    DISPATCH_PTR = 56, 1, 1;
    /// The queue's address arrives in SGPRs.
    QUEUE_PTR = 56, 2, 1;
    /// The arguments' address arrives in SGPRs.
    KERNARG_SEGMENT_PTR = 56, 3, 1;
    /// The dispatch's number arrives in SGPRs.
    DISPATCH_ID = 56, 4, 1;
    /// What sets up flat scratch arrives in SGPRs.
    FLAT_SCRATCH_INIT = 56, 5, 1;
    /// The scratch size arrives in an SGPR.
    PRIVATE_SEGMENT_SIZE = 56, 6, 1;
    /// Waves have 32 lanes.
    WAVE32 = 56, 10, 1;
    /// The stack's size is not known before the kernel runs.
    DYNAMIC_STACK = 56, 11, 1;
    /// How many words of arguments are preloaded into SGPRs.
    KERNARG_PRELOAD_LENGTH = 56, 16, 7;
    /// The first preloaded word of the arguments.
    KERNARG_PRELOAD_OFFSET = 56, 23, 9;
}

impl Field {
    /// The largest value that the field holds.
    pub const fn max(self) -> u32 {
        u32::MAX >> (32 - self.width)
    }
}

/// A kernel descriptor's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor(pub [u8; Descriptor::SIZE]);

impl Descriptor {
    /// A descriptor's size, and its alignment.
    pub const SIZE: usize = 64;
    /// Where the 64-bit distance from the descriptor to the kernel's code is.
    pub const ENTRY_OFFSET_AT: usize = 16;
    /// The alignment of a kernel's code.
    pub const ENTRY_ALIGN: u64 = 256;

    /// The descriptor at the start of `bytes`, unless they are too few.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        bytes.first_chunk().copied().map(Self)
    }

    /// A field's value.
    pub fn get(&self, field: Field) -> u32 {
        self.word(field) >> field.shift & field.max()
    }

    /// Sets a field.
    ///
    /// # Panics
    /// If `value` is above [`Field::max`].
    pub fn set(&mut self, field: Field, value: u32) {
        assert!(value <= field.max(), "{value} does not fit {field:?}");
        let word = self.word(field) & !(field.max() << field.shift) | value << field.shift;
        self.0[usize::from(field.word_offset)..][..4].copy_from_slice(&word.to_le_bytes());
    }

    fn word(&self, field: Field) -> u32 {
        u32::from_le_bytes(std::array::from_fn(|i| self.0[usize::from(field.word_offset) + i]))
    }

    /// The distance from the descriptor to the kernel's first instruction.
    pub fn entry_offset(&self) -> i64 {
        i64::from_le_bytes(std::array::from_fn(|i| self.0[Self::ENTRY_OFFSET_AT + i]))
    }

    /// How the kernel's waves and workgroups run.
    pub fn mode(&self, processor: Processor) -> Mode {
        let wave32 = self.get(Field::WAVE32) == 1 && processor.supports(WaveSize::Wave32);
        Mode {
            wave_size: if wave32 { WaveSize::Wave32 } else { WaveSize::Wave64 },
            cu_mode: processor.has_wgp_mode_bit() && self.get(Field::WGP_MODE) == 0,
        }
    }

    /// The vector registers allotted, AGPRs included.
    pub fn allocated_vgprs(&self, processor: Processor) -> u32 {
        (self.get(Field::VGPR_BLOCKS) + 1) * processor.vgpr_block(self.mode(processor).wave_size)
    }

    /// The VGPRs above those that the halves of a wave of 64 share.
    pub fn shared_vgprs(&self, processor: Processor) -> u32 {
        let has_them = matches!(processor.generation(), 10 | 11)
            && self.mode(processor).wave_size == WaveSize::Wave64;
        if has_them { self.get(Field::SHARED_VGPR_BLOCKS) * 8 } else { 0 }
    }

    /// The AGPRs allotted. Only a unified register file records them.
    pub fn allocated_agprs(&self, processor: Processor) -> Option<u32> {
        let first_agpr = (self.get(Field::ACCUM_OFFSET) + 1) * 4;
        (processor.accumulators() == Accumulators::Unified)
            .then(|| self.allocated_vgprs(processor).saturating_sub(first_agpr))
    }

    /// The SGPRs allotted. From gfx10 on every wave has all of them, and none are recorded.
    pub fn allocated_sgprs(&self, processor: Processor) -> Option<u32> {
        (processor.generation() < 10).then(|| (self.get(Field::SGPR_BLOCKS) + 1) * 8)
    }

    /// The SGPRs that a wave gets: those allotted, rounded up to the hardware's blocks.
    pub fn owned_sgprs(&self, processor: Processor) -> Option<u32> {
        Some(self.allocated_sgprs(processor)?.next_multiple_of(processor.sgpr_file()?.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_leaves_its_neighbours_alone() {
        let mut descriptor = Descriptor([0xff; 64]);
        descriptor.set(Field::SGPR_BLOCKS, 0b0101);
        assert_eq!(descriptor.0[48..52], [0b0111_1111, 0b1111_1101, 0xff, 0xff]);
        assert_eq!(descriptor.get(Field::SGPR_BLOCKS), 5);
        assert_eq!(descriptor.get(Field::LDS_SIZE), u32::MAX);
    }

    #[test]
    fn allocations_follow_the_processor() {
        let mut descriptor = Descriptor([0; 64]);
        descriptor.set(Field::VGPR_BLOCKS, 22);
        descriptor.set(Field::ACCUM_OFFSET, 29);
        let [gfx900, gfx90a] = ["gfx900", "gfx90a"].map(|n| Processor::from_name(n).unwrap());
        assert_eq!(descriptor.allocated_vgprs(gfx900), 92);
        assert_eq!(descriptor.allocated_agprs(gfx900), None);
        assert_eq!(descriptor.allocated_vgprs(gfx90a), 184);
        assert_eq!(descriptor.allocated_agprs(gfx90a), Some(64));
    }
}
