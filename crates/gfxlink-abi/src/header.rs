//! `amd_kernel_code_t`: the 256 bytes before a kernel's code in code object versions 1 and 2.

use std::ops::RangeInclusive;

use crate::descriptor::Descriptor;

/// A run of bits in a [`Header`], with its names in assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    name: &'static str,
    alias: Option<&'static str>,
    byte: u8,
    shift: u8,
    width: u8,
}

macro_rules! fields {
    ($($constant:ident = $name:literal $(| $alias:literal)?, $byte:literal, $shift:literal, $width:literal;)+) => {
        impl Field {
            $(#[doc = concat!("`", $name, "`")]
            pub const $constant: Field = Field {
                name: $name,
                alias: [$(Some($alias),)? None][0],
                byte: $byte,
                shift: $shift,
                width: $width,
            };)+

            /// Every field, in the order of the bytes and of the printed form.
            pub const ALL: &[Field] = &[$(Field::$constant),+];
        }
    };
}

fields! {
    VERSION_MAJOR = "amd_code_version_major" | "kernel_code_version_major", 0, 0, 32;
    VERSION_MINOR = "amd_code_version_minor" | "kernel_code_version_minor", 4, 0, 32;
    MACHINE_KIND = "amd_machine_kind" | "machine_kind", 8, 0, 16;
    MACHINE_MAJOR = "amd_machine_version_major" | "machine_version_major", 10, 0, 16;
    MACHINE_MINOR = "amd_machine_version_minor" | "machine_version_minor", 12, 0, 16;
    MACHINE_STEPPING = "amd_machine_version_stepping" | "machine_version_stepping", 14, 0, 16;
    ENTRY_OFFSET = "kernel_code_entry_byte_offset", 16, 0, 64;
    PREFETCH_SIZE = "kernel_code_prefetch_byte_size", 32, 0, 64;
    VGPR_BLOCKS = "granulated_workitem_vgpr_count" | "compute_pgm_rsrc1_vgprs", 48, 0, 6;
    SGPR_BLOCKS = "granulated_wavefront_sgpr_count" | "compute_pgm_rsrc1_sgprs", 48, 6, 4;
    PRIORITY = "priority" | "compute_pgm_rsrc1_priority", 48, 10, 2;
    FLOAT_MODE = "float_mode" | "compute_pgm_rsrc1_float_mode", 48, 12, 8;
    PRIVILEGED = "priv" | "compute_pgm_rsrc1_priv", 48, 20, 1;
    DX10_CLAMP = "enable_dx10_clamp" | "compute_pgm_rsrc1_dx10_clamp", 48, 21, 1;
    DEBUG_MODE = "debug_mode" | "compute_pgm_rsrc1_debug_mode", 48, 22, 1;
    IEEE_MODE = "enable_ieee_mode" | "compute_pgm_rsrc1_ieee_mode", 48, 23, 1;
    WGP_MODE = "enable_wgp_mode" | "compute_pgm_rsrc1_wgp_mode", 48, 29, 1;
    MEM_ORDERED = "enable_mem_ordered" | "compute_pgm_rsrc1_mem_ordered", 48, 30, 1;
    FORWARD_PROGRESS = "enable_fwd_progress" | "compute_pgm_rsrc1_fwd_progress", 48, 31, 1;
    SCRATCH_ENABLE = "enable_sgpr_private_segment_wave_byte_offset" | "compute_pgm_rsrc2_scratch_en", 52, 0, 1;
    USER_SGPR_COUNT = "user_sgpr_count" | "compute_pgm_rsrc2_user_sgpr", 52, 1, 5;
    TRAP_HANDLER = "enable_trap_handler" | "compute_pgm_rsrc2_trap_handler", 52, 6, 1;
    WORKGROUP_ID_X = "enable_sgpr_workgroup_id_x" | "compute_pgm_rsrc2_tgid_x_en", 52, 7, 1;
    WORKGROUP_ID_Y = "enable_sgpr_workgroup_id_y" | "compute_pgm_rsrc2_tgid_y_en", 52, 8, 1;
    WORKGROUP_ID_Z = "enable_sgpr_workgroup_id_z" | "compute_pgm_rsrc2_tgid_z_en", 52, 9, 1;
    WORKGROUP_INFO = "enable_sgpr_workgroup_info" | "compute_pgm_rsrc2_tg_size_en", 52, 10, 1;
    WORKITEM_IDS = "enable_vgpr_workitem_id" | "compute_pgm_rsrc2_tidig_comp_cnt", 52, 11, 2;
    EXCEPTIONS_HIGH = "enable_exception_msb" | "compute_pgm_rsrc2_excp_en_msb", 52, 13, 2;
    LDS_BLOCKS = "granulated_lds_size" | "compute_pgm_rsrc2_lds_size", 52, 15, 9;
    EXCEPTIONS = "enable_exception" | "compute_pgm_rsrc2_excp_en", 52, 24, 7;
    PRIVATE_SEGMENT_BUFFER = "enable_sgpr_private_segment_buffer", 56, 0, 1;
    DISPATCH_PTR = "enable_sgpr_dispatch_ptr", 56, 1, 1;
    QUEUE_PTR = "enable_sgpr_queue_ptr", 56, 2, 1;
    KERNARG_SEGMENT_PTR = "enable_sgpr_kernarg_segment_ptr", 56, 3, 1;
    DISPATCH_ID = "enable_sgpr_dispatch_id", 56, 4, 1;
    FLAT_SCRATCH_INIT = "enable_sgpr_flat_scratch_init", 56, 5, 1;
    PRIVATE_SEGMENT_SIZE = "enable_sgpr_private_segment_size", 56, 6, 1;
    GRID_COUNT_X = "enable_sgpr_grid_workgroup_count_x", 56, 7, 1;
    GRID_COUNT_Y = "enable_sgpr_grid_workgroup_count_y", 56, 8, 1;
    GRID_COUNT_Z = "enable_sgpr_grid_workgroup_count_z", 56, 9, 1;
    WAVE32 = "enable_wavefront_size32", 56, 10, 1;
    ORDERED_APPEND_GDS = "enable_ordered_append_gds", 56, 16, 1;
    PRIVATE_ELEMENT_SIZE = "private_element_size", 56, 17, 2;
    IS_PTR64 = "is_ptr64", 56, 19, 1;
    DYNAMIC_STACK = "is_dynamic_callstack", 56, 20, 1;
    DEBUG_ENABLED = "is_debug_enabled", 56, 21, 1;
    XNACK_ENABLED = "is_xnack_enabled", 56, 22, 1;
    SCRATCH_SIZE = "workitem_private_segment_byte_size", 60, 0, 32;
    LDS_SIZE = "workgroup_group_segment_byte_size", 64, 0, 32;
    GDS_SIZE = "gds_segment_byte_size", 68, 0, 32;
    KERNARG_SIZE = "kernarg_segment_byte_size", 72, 0, 64;
    FBARRIERS = "workgroup_fbarrier_count", 80, 0, 32;
    SGPRS = "wavefront_sgpr_count", 84, 0, 16;
    VGPRS = "workitem_vgpr_count", 86, 0, 16;
    RESERVED_FIRST_VGPR = "reserved_vgpr_first", 88, 0, 16;
    RESERVED_VGPRS = "reserved_vgpr_count", 90, 0, 16;
    RESERVED_FIRST_SGPR = "reserved_sgpr_first", 92, 0, 16;
    RESERVED_SGPRS = "reserved_sgpr_count", 94, 0, 16;
    DEBUG_WAVE_OFFSET_SGPR = "debug_wavefront_private_segment_offset_sgpr", 96, 0, 16;
    DEBUG_BUFFER_SGPR = "debug_private_segment_buffer_sgpr", 98, 0, 16;
    KERNARG_ALIGN_LOG2 = "kernarg_segment_alignment", 100, 0, 8;
    LDS_ALIGN_LOG2 = "group_segment_alignment", 101, 0, 8;
    SCRATCH_ALIGN_LOG2 = "private_segment_alignment", 102, 0, 8;
    WAVE_SIZE_LOG2 = "wavefront_size", 103, 0, 8;
    CALL_CONVENTION = "call_convention", 104, 0, 32;
    LOADER_SYMBOL = "runtime_loader_kernel_symbol", 120, 0, 64;
}

impl Field {
    /// RSRC1 and RSRC2 as one number, which assembly can set at once but which is never printed.
    const RESOURCE_REGISTERS: Field = Field {
        name: "compute_pgm_resource_registers",
        alias: None,
        byte: 48,
        shift: 0,
        width: 64,
    };

    /// The field with this name in assembly, or with this older name.
    pub fn named(name: &str) -> Option<Self> {
        let mut fields = Self::ALL.iter().copied().chain([Self::RESOURCE_REGISTERS]);
        fields.find(|field| field.name == name || field.alias == Some(name))
    }

    /// The name in assembly.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The bits that it takes, counted from the header's start.
    pub fn bits(self) -> std::ops::Range<usize> {
        let first = usize::from(self.byte) * 8 + usize::from(self.shift);
        first..first + usize::from(self.width)
    }

    /// Whether it is printed with a sign.
    pub fn is_signed(self) -> bool {
        self == Self::ENTRY_OFFSET || self == Self::CALL_CONVENTION
    }

    /// The values of an assembler expression that it holds.
    pub fn range(self) -> RangeInclusive<i64> {
        match self.width {
            64 => i64::MIN..=i64::MAX,
            _ if self.is_signed() => i32::MIN.into()..=u32::MAX.into(),
            _ => 0..=self.mask() as i64,
        }
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width)
    }
}

/// A kernel header's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header(pub [u8; Header::SIZE]);

impl Header {
    /// A header's size, and its alignment.
    pub const SIZE: usize = 256;
    /// `STT_AMDGPU_HSA_KERNEL`, the type of a symbol that starts with a header.
    pub const SYMBOL_TYPE: u8 = 10;

    /// The header of an empty `.amd_kernel_code_t` block, for a major, minor and stepping.
    pub fn new(isa_version: [u32; 3]) -> Self {
        let [major, minor, stepping] = isa_version.map(u64::from);
        let from_gfx10 = u64::from(major >= 10);
        let mut header = Self([0; Self::SIZE]);
        for (field, value) in [
            (Field::VERSION_MAJOR, 1),
            (Field::VERSION_MINOR, 2),
            (Field::MACHINE_KIND, 1),
            (Field::MACHINE_MAJOR, major),
            (Field::MACHINE_MINOR, minor),
            (Field::MACHINE_STEPPING, stepping),
            (Field::ENTRY_OFFSET, Self::SIZE as u64),
            (Field::WGP_MODE, from_gfx10),
            (Field::MEM_ORDERED, from_gfx10),
            (Field::WAVE32, from_gfx10),
            (Field::KERNARG_ALIGN_LOG2, 4),
            (Field::LDS_ALIGN_LOG2, 4),
            (Field::SCRATCH_ALIGN_LOG2, 4),
            (Field::WAVE_SIZE_LOG2, 6 - from_gfx10),
            (Field::CALL_CONVENTION, u64::MAX),
        ] {
            header.set(field, value);
        }
        header
    }

    /// A field's bits.
    pub fn get(&self, field: Field) -> u64 {
        self.word(field) >> field.shift & field.mask()
    }

    /// Sets a field to the low bits of `value`.
    pub fn set(&mut self, field: Field, value: u64) {
        let others = self.word(field) & !(field.mask() << field.shift);
        let word = others | (value & field.mask()) << field.shift;
        self.0[usize::from(field.byte)..][..8].copy_from_slice(&word.to_le_bytes());
    }

    fn word(&self, field: Field) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|i| self.0[usize::from(field.byte) + i]))
    }

    /// The descriptor with the same sizes, register allocation and enabled inputs.
    pub fn to_descriptor(&self) -> Descriptor {
        use crate::descriptor::Field as To;
        let mut descriptor = Descriptor([0; Descriptor::SIZE]);
        // RSRC1, RSRC2 and the first seven properties did not move.
        descriptor.0[48..57].copy_from_slice(&self.0[48..57]);
        descriptor.0[56] &= 0x7f;
        for (from, to) in [
            (Field::LDS_SIZE, To::LDS_SIZE),
            (Field::SCRATCH_SIZE, To::SCRATCH_SIZE),
            (Field::KERNARG_SIZE, To::KERNARG_SIZE),
            (Field::WAVE32, To::WAVE32),
            (Field::DYNAMIC_STACK, To::DYNAMIC_STACK),
        ] {
            descriptor.set(to, u32::try_from(self.get(from)).unwrap_or(u32::MAX));
        }
        descriptor
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code_object::{CodeObject, Setup};

    #[test]
    fn fields_and_defaults_are_those_of_llvm_10() {
        let bytes = gfxlink_testkit::sample("kernels/header.o");
        let kernels = CodeObject::parse(&bytes).unwrap().kernels().unwrap();
        let [Setup::Header(filled), Setup::Header(plain)] = [0, 1].map(|i| kernels[i].setup) else {
            panic!("two headers");
        };
        assert_eq!(Header(*plain), Header::new([8, 0, 3]));
        let printed = String::from_utf8(gfxlink_testkit::sample("kernels/header.printed.s"));
        let printed = printed.unwrap();
        let lines = printed.lines().map(str::trim).filter(|line| line.contains(" = "));
        for (line, &field) in lines.zip(Field::ALL) {
            assert_eq!(line, format!("{} = {}", field.name(), Header(*filled).get(field)));
        }
    }
}
