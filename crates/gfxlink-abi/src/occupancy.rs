//! How many waves of a kernel fit on one SIMD, by clang 23's model. Only the blocks of LDS
//! from gfx10.3 to gfx12.0 are clang 24's, which corrects their size.

use crate::target::{Mode, Processor};

/// The trap handler's share of each wave's SGPRs.
const TRAP_SGPRS: u32 = 16;

/// What a kernel takes, as far as occupancy depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Usage {
    /// The wave size and workgroup placement.
    pub mode: Mode,
    /// Vector registers, AGPRs included.
    pub vgprs: u32,
    /// Scalar registers, the extras included.
    pub sgprs: u32,
    /// LDS bytes.
    pub lds: u32,
    /// The smallest workgroup that the kernel allows.
    pub workgroup_min: u32,
    /// The largest workgroup that the kernel allows.
    pub workgroup_max: u32,
}

impl Usage {
    /// A kernel that takes nothing and allows any workgroup.
    pub fn new(mode: Mode) -> Self {
        let workgroup_max = Processor::MAX_WORKGROUP_SIZE;
        Self { mode, vgprs: 0, sgprs: 0, lds: 0, workgroup_min: 1, workgroup_max }
    }
}

/// The waves per SIMD that each resource allows by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// By workgroup size and LDS together; never above the hardware's maximum.
    pub by_workgroup: u32,
    /// By vector registers.
    pub by_vgprs: u32,
    /// By scalar registers; `u32::MAX` where they set no limit.
    pub by_sgprs: u32,
}

impl Occupancy {
    /// The waves per SIMD. For a range of workgroup sizes this is the best case.
    pub fn waves(&self) -> u32 {
        self.by_workgroup.min(self.by_vgprs).min(self.by_sgprs)
    }
}

/// A kernel's occupancy. Every term is at least 1, even for a kernel that cannot launch.
pub fn occupancy(processor: Processor, usage: &Usage) -> Occupancy {
    Occupancy {
        by_workgroup: by_workgroup(processor, usage),
        by_vgprs: by_vgprs(processor, usage),
        by_sgprs: by_sgprs(processor, usage),
    }
}

/// [`Occupancy::by_vgprs`] alone.
pub fn by_vgprs(processor: Processor, usage: &Usage) -> u32 {
    let wave_size = usage.mode.wave_size;
    let granule = processor.vgpr_granule(wave_size);
    (processor.vgpr_file(wave_size) / granule / usage.vgprs.max(1).div_ceil(granule)).max(1)
}

/// [`Occupancy::by_sgprs`] alone.
pub fn by_sgprs(processor: Processor, usage: &Usage) -> u32 {
    processor.sgpr_file().map_or(u32::MAX, |(file, granule)| {
        (file / (usage.sgprs.clamp(1, file).next_multiple_of(granule) + TRAP_SGPRS)).max(1)
    })
}

/// [`Occupancy::by_workgroup`] alone.
pub fn by_workgroup(processor: Processor, usage: &Usage) -> u32 {
    let simds = processor.simds(usage.mode);
    let slots = processor.max_waves() * simds;
    let granule = processor.lds_granule();
    let by_lds =
        (processor.lds_pool(usage.mode) / granule).checked_div(usage.lds.div_ceil(granule));
    let waves = |size: u32| size.max(1).div_ceil(usage.mode.wave_size.lanes());
    let groups = |size: u32| {
        // A workgroup of one wave needs no barrier, so it takes no workgroup slot.
        let by_slots = match waves(size) {
            1 => slots,
            waves => (slots / waves).min(processor.workgroup_slots(usage.mode)),
        };
        by_slots.min(by_lds.unwrap_or(u32::MAX))
    };

    let (small, large) = (usage.workgroup_min, usage.workgroup_max);
    let resident = if waves(large) * groups(large) >= waves(small) * groups(small) {
        waves(large) * groups(large)
    } else {
        groups(small) * waves(large).min(slots / groups(small))
    };
    match resident.div_ceil(simds).clamp(1, processor.max_waves()) {
        // The compiler pads SGPRs to enforce this limit, and no count of them gives nine waves.
        9 if matches!(processor.sgpr_file(), Some((800, _))) => 8,
        waves => waves,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scarcest_resource_decides() {
        let gfx90a = Processor::from_name("gfx90a").unwrap();
        let mut usage = Usage::new(Mode::default_for(gfx90a));
        (usage.vgprs, usage.sgprs, usage.lds) = (93, 97, 20000);
        (usage.workgroup_min, usage.workgroup_max) = (256, 256);
        let found = occupancy(gfx90a, &usage);
        assert_eq!((found.by_workgroup, found.by_vgprs, found.by_sgprs), (3, 5, 6));
        assert_eq!(found.waves(), 3);
    }

    #[test]
    fn rdna_allots_lds_in_blocks_of_1024_from_gfx103_on() {
        for (name, waves) in [("gfx1010", 15), ("gfx1030", 14), ("gfx1170", 14), ("gfx1201", 14)] {
            let processor = Processor::from_name(name).unwrap();
            let mut usage = Usage::new(Mode::default_for(processor));
            (usage.lds, usage.workgroup_min, usage.workgroup_max) = (8704, 128, 128);
            assert_eq!(occupancy(processor, &usage).waves(), waves, "{name}");
        }
    }

    #[test]
    fn absurd_counts_give_one_wave() {
        for processor in Processor::all() {
            let mut usage = Usage::new(Mode::default_for(processor));
            (usage.vgprs, usage.sgprs, usage.lds) = (u32::MAX, u32::MAX, u32::MAX);
            (usage.workgroup_min, usage.workgroup_max) = (0, u32::MAX);
            assert_eq!(occupancy(processor, &usage).waves(), 1);
        }
    }
}
