//! One processor's limits, and the register arithmetic that depends on them.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::table::{ExtraSgprs, Family, PROCESSORS, Row, SRAMECC, XNACK};

/// A GPU model, such as gfx90a.
#[derive(Clone, Copy)]
pub struct Processor(&'static Row);

/// Where a processor keeps its accumulator registers (AGPRs).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Accumulators {
    /// It has none.
    Absent,
    /// In a second file, allotted in step with the VGPRs.
    Separate,
    /// In the same file as the VGPRs, above them.
    Unified,
}

/// The number of lanes in a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveSize {
    /// 32 lanes, from gfx10 on.
    Wave32,
    /// 64 lanes.
    Wave64,
}

impl WaveSize {
    /// 32 or 64.
    pub fn lanes(self) -> u32 {
        match self {
            Self::Wave32 => 32,
            Self::Wave64 => 64,
        }
    }

    /// The size with this many lanes.
    pub fn from_lanes(lanes: u32) -> Option<Self> {
        [Self::Wave32, Self::Wave64].into_iter().find(|size| size.lanes() == lanes)
    }
}

/// How a kernel's waves and workgroups run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Mode {
    /// The wave size.
    pub wave_size: WaveSize,
    /// Each workgroup stays on one compute unit of a workgroup processor (`-mcumode`).
    pub cu_mode: bool,
}

impl Mode {
    /// A mode.
    pub fn new(wave_size: WaveSize, cu_mode: bool) -> Self {
        Self { wave_size, cu_mode }
    }

    /// The mode that clang picks when no flag says otherwise.
    pub fn default_for(processor: Processor) -> Self {
        let wave32 = processor.supports(WaveSize::Wave32);
        Self::new(if wave32 { WaveSize::Wave32 } else { WaveSize::Wave64 }, false)
    }
}

impl Processor {
    /// The most work-items in a workgroup, which a kernel without launch bounds claims.
    pub const MAX_WORKGROUP_SIZE: u32 = 1024;

    /// Every known processor.
    pub fn all() -> impl Iterator<Item = Self> {
        PROCESSORS.iter().map(Self)
    }

    /// The processor with this name, or with an old one such as `fiji`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().find(|p| p.0.name == name || p.0.old_names.contains(&name))
    }

    /// The processor with this number in the low byte of `e_flags`.
    pub fn from_number(number: u8) -> Option<Self> {
        Self::all().find(|p| p.0.number == number)
    }

    fn family(self) -> &'static Family {
        &self.0.family
    }

    /// The name, such as `gfx90a`.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// The number in the low byte of `e_flags`.
    pub fn number(self) -> u8 {
        self.0.number
    }

    /// The major version: 9 for gfx90a.
    pub fn generation(self) -> u8 {
        self.family().generation
    }

    /// Whether the name stands for several processors, as `gfx11-generic` does.
    pub fn is_generic(self) -> bool {
        self.name().ends_with("-generic")
    }

    /// Whether page faults can be retried.
    pub fn has_xnack(self) -> bool {
        self.0.features & XNACK != 0
    }

    /// Whether error correction can be on.
    pub fn has_sramecc(self) -> bool {
        self.0.features & SRAMECC != 0
    }

    /// Whether it has named barriers.
    pub fn has_named_barriers(self) -> bool {
        self.family().named_barriers
    }

    /// Whether all three work-item IDs arrive in one register.
    pub fn has_packed_workitem_ids(self) -> bool {
        self.family().packed_workitem_ids
    }

    /// Whether the hardware sets up flat scratch, so that a kernel gets no registers for it.
    pub fn has_architected_flat_scratch(self) -> bool {
        self.family().architected_flat_scratch
    }

    pub(crate) fn has_wgp_mode_bit(self) -> bool {
        self.family().cu_mode
    }

    /// Whether it runs waves of this size.
    pub fn supports(self, wave_size: WaveSize) -> bool {
        match wave_size {
            WaveSize::Wave32 => self.generation() >= 10,
            WaveSize::Wave64 => self.family().wave64,
        }
    }

    /// Where it keeps AGPRs.
    pub fn accumulators(self) -> Accumulators {
        self.family().accumulators
    }

    /// The most waves on one SIMD.
    pub fn max_waves(self) -> u32 {
        self.family().max_waves
    }

    /// A lane of wave64 code has half the registers of a wave32 lane.
    fn per_lane(self, registers: u32, wave_size: WaveSize) -> u32 {
        let halved = self.generation() >= 10 && wave_size == WaveSize::Wave64;
        if halved { registers / 2 } else { registers }
    }

    /// The VGPRs that the waves on one SIMD share.
    pub fn vgpr_file(self, wave_size: WaveSize) -> u32 {
        self.per_lane(self.family().vgpr_file, wave_size)
    }

    /// The unit in which the hardware allots VGPRs.
    pub fn vgpr_granule(self, wave_size: WaveSize) -> u32 {
        self.per_lane(self.family().vgpr_granule, wave_size)
    }

    /// The unit in which a descriptor counts VGPRs.
    pub fn vgpr_block(self, wave_size: WaveSize) -> u32 {
        self.per_lane(self.family().vgpr_block, wave_size)
    }

    /// How many VGPRs code can name.
    pub fn addressable_vgprs(self) -> u32 {
        self.family().addressable_vgprs
    }

    /// How many AGPRs code can name.
    pub fn addressable_agprs(self) -> u32 {
        if self.accumulators() == Accumulators::Absent { 0 } else { self.addressable_vgprs() }
    }

    /// How many SGPRs code can name.
    pub fn addressable_sgprs(self) -> u32 {
        self.family().addressable_sgprs
    }

    /// The size of one SIMD's SGPR file and its granule, where SGPRs limit occupancy.
    pub fn sgpr_file(self) -> Option<(u32, u32)> {
        self.family().sgpr_file
    }

    /// The vector registers to allot for these counts: the metadata's `.vgpr_count`.
    pub fn total_vgprs(self, vgprs: u32, agprs: u32) -> u32 {
        if self.accumulators() == Accumulators::Unified && agprs > 0 {
            vgprs.div_ceil(4).saturating_mul(4).saturating_add(agprs)
        } else {
            vgprs.max(agprs)
        }
    }

    /// The SGPRs to allot for code that names `sgprs`: the metadata's `.sgpr_count`.
    ///
    /// `xnack` says that the target has it on, or allows either state.
    pub fn total_sgprs(self, sgprs: u32, vcc: bool, flat_scratch: bool, xnack: bool) -> u32 {
        let by_use = |for_flat_scratch: u32, for_xnack: u32| {
            let extras = [(vcc, 2), (flat_scratch, for_flat_scratch), (xnack, for_xnack)];
            let used = extras.into_iter().filter_map(|(used, count)| used.then_some(count));
            sgprs.saturating_add(used.max().unwrap_or(0))
        };
        match self.family().extra_sgprs {
            ExtraSgprs::ByUse { flat_scratch, xnack } => by_use(flat_scratch, xnack),
            ExtraSgprs::Always(extra) => sgprs.saturating_add(extra),
            ExtraSgprs::FixedTotal(total) => by_use(6, 4).max(total),
        }
    }

    /// The largest [`total_sgprs`](Self::total_sgprs) with which a kernel runs.
    pub fn max_total_sgprs(self) -> u32 {
        match self.family().extra_sgprs {
            ExtraSgprs::FixedTotal(total) => total,
            _ => self.total_sgprs(self.addressable_sgprs(), true, true, true),
        }
    }

    /// The most LDS bytes that one workgroup can have.
    pub fn lds_limit(self) -> u32 {
        self.family().lds_limit
    }

    /// The same, in one mode: on gfx13, CU mode halves it.
    pub fn lds_limit_in(self, mode: Mode) -> u32 {
        self.lds_limit().min(self.lds_pool(mode))
    }

    /// The unit in which the hardware allots LDS.
    pub fn lds_granule(self) -> u32 {
        self.family().lds_granule
    }

    /// The most scratch bytes that one lane can have.
    pub fn stack_limit(self, wave_size: WaveSize) -> u32 {
        self.family().stack_per_wave / wave_size.lanes()
    }

    /// CU mode leaves a workgroup half of what a workgroup processor has.
    fn per_unit(self, whole: u32, mode: Mode) -> u32 {
        if mode.cu_mode && self.family().cu_mode { whole / 2 } else { whole }
    }

    /// The SIMDs over which one workgroup spreads.
    pub fn simds(self, mode: Mode) -> u32 {
        self.per_unit(4, mode)
    }

    /// The LDS bytes that the workgroups on those SIMDs share.
    pub fn lds_pool(self, mode: Mode) -> u32 {
        self.per_unit(self.family().lds_pool, mode)
    }

    pub(crate) fn workgroup_slots(self, mode: Mode) -> u32 {
        self.per_unit(self.family().workgroup_slots, mode)
    }

    /// The most vector registers, AGPRs included, with which this many waves fit on a SIMD.
    pub fn vgprs_for_waves(self, wave_size: WaveSize, waves: u32) -> u32 {
        let granule = self.vgpr_granule(wave_size);
        let cap = self.total_vgprs(self.addressable_vgprs(), self.addressable_agprs());
        cap.min(self.vgpr_file(wave_size) / waves.max(1) / granule * granule)
    }

    /// The launch budget: the most vector registers with which a workgroup of this size fits.
    pub fn vgpr_budget(self, mode: Mode, workgroup_size: u32) -> u32 {
        let waves = workgroup_size.div_ceil(mode.wave_size.lanes());
        self.vgprs_for_waves(mode.wave_size, waves.div_ceil(self.simds(mode)))
    }

    /// The largest workgroup whose launch budget covers `total_vgprs`, if there is one.
    pub fn largest_workgroup(self, mode: Mode, total_vgprs: u32) -> Option<u32> {
        let step = mode.wave_size.lanes() * self.simds(mode);
        let sizes = (1..=Self::MAX_WORKGROUP_SIZE / step).map(|waves| waves * step);
        sizes.rev().find(|&size| self.vgpr_budget(mode, size) >= total_vgprs)
    }
}

impl PartialEq for Processor {
    fn eq(&self, other: &Self) -> bool {
        self.number() == other.number()
    }
}

impl Eq for Processor {}

impl Hash for Processor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.number().hash(state);
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str) -> Processor {
        Processor::from_name(name).unwrap()
    }

    #[test]
    fn names_and_numbers_are_unique() {
        for processor in Processor::all() {
            assert_eq!(
                Processor::from_number(processor.number()).unwrap().name(),
                processor.name()
            );
            assert_eq!(named(processor.name()).number(), processor.number());
        }
    }

    #[test]
    fn the_launch_budget_divides_the_file_among_a_workgroups_waves() {
        let wave64 = Mode::new(WaveSize::Wave64, false);
        assert_eq!(named("gfx900").vgpr_budget(wave64, 1024), 64);
        assert_eq!(named("gfx90a").vgpr_budget(wave64, 768), 168);
        assert_eq!(named("gfx90a").vgpr_budget(wave64, 64), 512);
        assert_eq!(named("gfx1100").vgpr_budget(Mode::new(WaveSize::Wave32, false), 1024), 192);
        assert_eq!(named("gfx1100").vgpr_budget(Mode::new(WaveSize::Wave32, true), 1024), 96);
        assert_eq!(named("gfx90a").largest_workgroup(wave64, 172), Some(512));
        assert_eq!(named("gfx900").largest_workgroup(wave64, 257), None);
    }

    /// The figures are clang 24's.
    #[test]
    fn gfx13_has_a_smaller_register_file_and_more_lds_than_gfx12() {
        let (gfx13, gfx12) = (named("gfx1310"), named("gfx1200"));
        let [whole, half] = [false, true].map(|cu_mode| Mode::new(WaveSize::Wave32, cu_mode));
        assert_eq!([1024, 640].map(|size| gfx13.vgpr_budget(whole, size)), [128, 192]);
        assert_eq!(gfx13.vgpr_budget(Mode::new(WaveSize::Wave64, false), 1024), 128);
        assert_eq!([whole, half].map(|mode| gfx13.lds_limit_in(mode)), [196608, 98304]);
        assert_eq!([whole, half].map(|mode| gfx12.lds_limit_in(mode)), [65536, 65536]);
        assert_eq!(named("gfx1250-strict").number(), 0xeb);
    }

    #[test]
    fn extra_sgprs_do_not_add_up() {
        assert_eq!(named("gfx700").total_sgprs(40, true, true, false), 44);
        assert_eq!(named("gfx900").total_sgprs(40, true, false, true), 44);
        assert_eq!(named("gfx942").total_sgprs(40, false, false, false), 46);
        assert_eq!(named("gfx802").total_sgprs(40, true, true, false), 96);
        assert_eq!(named("gfx802").total_sgprs(92, true, true, false), 98);
        assert_eq!(named("gfx1010").total_sgprs(40, true, true, true), 42);
    }
}
