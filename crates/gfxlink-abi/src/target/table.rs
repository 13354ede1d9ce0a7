//! Every processor, a row each. A new GPU is one more row of [`PROCESSORS`].

use super::Accumulators;

pub(super) struct Row {
    pub name: &'static str,
    /// The low byte of `e_flags`.
    pub number: u8,
    pub features: u8,
    pub family: Family,
    pub old_names: &'static [&'static str],
}

pub(super) const XNACK: u8 = 1;
pub(super) const SRAMECC: u8 = 2;

/// What the processors of one design share. From gfx10 on, the figures are for wave32 and a whole
/// workgroup processor.
pub(super) struct Family {
    pub generation: u8,
    pub wave64: bool,
    pub max_waves: u32,
    pub vgpr_file: u32,
    pub vgpr_granule: u32,
    pub vgpr_block: u32,
    pub addressable_vgprs: u32,
    pub accumulators: Accumulators,
    /// The file's size and its granule, where SGPRs limit occupancy.
    pub sgpr_file: Option<(u32, u32)>,
    pub addressable_sgprs: u32,
    pub extra_sgprs: ExtraSgprs,
    pub lds_pool: u32,
    pub lds_granule: u32,
    pub lds_limit: u32,
    pub workgroup_slots: u32,
    pub stack_per_wave: u32,
    /// Whether a workgroup can be confined to half of a workgroup processor.
    pub cu_mode: bool,
    pub named_barriers: bool,
    pub packed_workitem_ids: bool,
    pub architected_flat_scratch: bool,
}

/// The SGPRs that a kernel needs besides those that its code names.
pub(super) enum ExtraSgprs {
    /// The largest that applies of these counts for flat scratch and xnack, and 2 for VCC.
    ByUse {
        flat_scratch: u32,
        xnack: u32,
    },
    Always(u32),
    /// A hardware fault forces this total on every kernel.
    FixedTotal(u32),
}

const GFX6: Family = Family {
    generation: 6,
    wave64: true,
    max_waves: 10,
    vgpr_file: 256,
    vgpr_granule: 4,
    vgpr_block: 4,
    addressable_vgprs: 256,
    accumulators: Accumulators::Absent,
    sgpr_file: Some((512, 8)),
    addressable_sgprs: 104,
    extra_sgprs: ExtraSgprs::ByUse { flat_scratch: 4, xnack: 0 },
    lds_pool: 32768,
    lds_granule: 256,
    lds_limit: 32768,
    workgroup_slots: 16,
    stack_per_wave: 131056 * 64,
    cu_mode: false,
    named_barriers: false,
    packed_workitem_ids: false,
    architected_flat_scratch: false,
};
const GFX7: Family =
    Family { generation: 7, lds_pool: 65536, lds_granule: 512, lds_limit: 65536, ..GFX6 };
const GFX8: Family = Family {
    generation: 8,
    sgpr_file: Some((800, 16)),
    addressable_sgprs: 102,
    extra_sgprs: ExtraSgprs::ByUse { flat_scratch: 6, xnack: 4 },
    ..GFX7
};
const GFX802: Family =
    Family { addressable_sgprs: 96, extra_sgprs: ExtraSgprs::FixedTotal(96), ..GFX8 };
const GFX9: Family = Family { generation: 9, ..GFX8 };
const GFX908: Family = Family { accumulators: Accumulators::Separate, ..GFX9 };
const GFX90A: Family = Family {
    max_waves: 8,
    vgpr_file: 512,
    vgpr_granule: 8,
    vgpr_block: 8,
    accumulators: Accumulators::Unified,
    packed_workitem_ids: true,
    ..GFX9
};
const GFX94: Family =
    Family { extra_sgprs: ExtraSgprs::Always(6), architected_flat_scratch: true, ..GFX90A };
const GFX95: Family = Family { lds_pool: 163840, lds_granule: 1280, lds_limit: 163840, ..GFX94 };
const GFX101: Family = Family {
    generation: 10,
    max_waves: 20,
    vgpr_file: 1024,
    vgpr_granule: 8,
    vgpr_block: 8,
    sgpr_file: None,
    addressable_sgprs: 106,
    extra_sgprs: ExtraSgprs::ByUse { flat_scratch: 0, xnack: 0 },
    lds_pool: 131072,
    workgroup_slots: 32,
    cu_mode: true,
    ..GFX9
};
const GFX103: Family = Family { max_waves: 16, vgpr_granule: 16, lds_granule: 1024, ..GFX101 };
const GFX11: Family = Family {
    generation: 11,
    stack_per_wave: 262136 * 32,
    packed_workitem_ids: true,
    architected_flat_scratch: true,
    ..GFX103
};
const GFX11_LARGE: Family = Family { vgpr_file: 1536, vgpr_granule: 24, ..GFX11 };
const GFX12: Family = Family { generation: 12, stack_per_wave: 2097144 * 32, ..GFX11_LARGE };
const GFX125: Family = Family {
    wave64: false,
    vgpr_file: 1024,
    vgpr_granule: 16,
    vgpr_block: 16,
    addressable_vgprs: 1024,
    lds_pool: 327680,
    lds_granule: 2048,
    lds_limit: 327680,
    workgroup_slots: 16,
    cu_mode: false,
    named_barriers: true,
    ..GFX12
};
/// By LLVM 24. LLVM 23 gives it the figures of gfx12.
const GFX13: Family = Family {
    generation: 13,
    vgpr_file: 1024,
    vgpr_granule: 16,
    lds_pool: 196608,
    lds_granule: 1024,
    lds_limit: 196608,
    named_barriers: true,
    ..GFX12
};

const fn row(
    name: &'static str,
    number: u8,
    family: Family,
    features: u8,
    old_names: &'static [&'static str],
) -> Row {
    Row { name, number, features, family, old_names }
}

pub(super) static PROCESSORS: &[Row] = &[
    row("gfx600", 0x20, GFX6, 0, &["tahiti"]),
    row("gfx601", 0x21, GFX6, 0, &["pitcairn", "verde"]),
    row("gfx602", 0x3a, GFX6, 0, &["oland", "hainan"]),
    row("gfx700", 0x22, GFX7, 0, &["kaveri"]),
    row("gfx701", 0x23, GFX7, 0, &["hawaii"]),
    row("gfx702", 0x24, GFX7, 0, &[]),
    row("gfx703", 0x25, GFX7, 0, &["kabini", "mullins"]),
    row("gfx704", 0x26, GFX7, 0, &["bonaire"]),
    row("gfx705", 0x3b, GFX7, 0, &[]),
    row("gfx801", 0x28, GFX8, XNACK, &["carrizo"]),
    row("gfx802", 0x29, GFX802, 0, &["iceland", "tonga"]),
    row("gfx803", 0x2a, GFX8, 0, &["fiji", "polaris10", "polaris11"]),
    row("gfx805", 0x3c, GFX802, 0, &["tongapro"]),
    row("gfx810", 0x2b, GFX8, XNACK, &["stoney"]),
    row("gfx900", 0x2c, GFX9, XNACK, &[]),
    row("gfx902", 0x2d, GFX9, XNACK, &[]),
    row("gfx904", 0x2e, GFX9, XNACK, &[]),
    row("gfx906", 0x2f, GFX9, XNACK | SRAMECC, &[]),
    row("gfx908", 0x30, GFX908, XNACK | SRAMECC, &[]),
    row("gfx909", 0x31, GFX9, XNACK, &[]),
    row("gfx90a", 0x3f, GFX90A, XNACK | SRAMECC, &[]),
    row("gfx90c", 0x32, GFX9, XNACK, &[]),
    row("gfx940", 0x40, GFX94, XNACK | SRAMECC, &[]),
    row("gfx941", 0x4b, GFX94, XNACK | SRAMECC, &[]),
    row("gfx942", 0x4c, GFX94, XNACK | SRAMECC, &[]),
    row("gfx950", 0x4f, GFX95, XNACK | SRAMECC, &[]),
    row("gfx1010", 0x33, GFX101, XNACK, &[]),
    row("gfx1011", 0x34, GFX101, XNACK, &[]),
    row("gfx1012", 0x35, GFX101, XNACK, &[]),
    row("gfx1013", 0x42, GFX101, XNACK, &[]),
    row("gfx1030", 0x36, GFX103, 0, &[]),
    row("gfx1031", 0x37, GFX103, 0, &[]),
    row("gfx1032", 0x38, GFX103, 0, &[]),
    row("gfx1033", 0x39, GFX103, 0, &[]),
    row("gfx1034", 0x3e, GFX103, 0, &[]),
    row("gfx1035", 0x3d, GFX103, 0, &[]),
    row("gfx1036", 0x45, GFX103, 0, &[]),
    row("gfx1100", 0x41, GFX11_LARGE, 0, &[]),
    row("gfx1101", 0x46, GFX11_LARGE, 0, &[]),
    row("gfx1102", 0x47, GFX11, 0, &[]),
    row("gfx1103", 0x44, GFX11, 0, &[]),
    row("gfx1150", 0x43, GFX11, 0, &[]),
    row("gfx1151", 0x4a, GFX11_LARGE, 0, &[]),
    row("gfx1152", 0x55, GFX11, 0, &[]),
    row("gfx1153", 0x58, GFX11, 0, &[]),
    row("gfx1154", 0x57, GFX11, 0, &[]),
    row("gfx1170", 0x5d, GFX11, 0, &[]),
    row("gfx1171", 0x5e, GFX11, 0, &[]),
    row("gfx1172", 0x5c, GFX11, 0, &[]),
    row("gfx1200", 0x48, GFX12, 0, &[]),
    row("gfx1201", 0x4e, GFX12, 0, &[]),
    row("gfx1250", 0x49, GFX125, XNACK | SRAMECC, &[]),
    row("gfx1250-strict", 0xeb, GFX125, XNACK, &[]),
    row("gfx1251", 0x5a, GFX125, XNACK | SRAMECC, &[]),
    row("gfx1310", 0x50, GFX13, 0, &[]),
    row("gfx9-generic", 0x51, GFX9, XNACK, &[]),
    row("gfx9-4-generic", 0x5f, GFX94, XNACK | SRAMECC, &[]),
    row("gfx10-1-generic", 0x52, GFX101, XNACK, &[]),
    row("gfx10-3-generic", 0x53, GFX103, 0, &[]),
    row("gfx11-generic", 0x54, GFX11, 0, &[]),
    row("gfx11-7-generic", 0x62, GFX11, 0, &[]),
    row("gfx12-generic", 0x59, GFX12, 0, &[]),
    row("gfx12-5-generic", 0x5b, GFX125, XNACK | SRAMECC, &[]),
    row("gfx13-generic", 0x63, GFX13, 0, &[]),
];
