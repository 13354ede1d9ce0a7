//! Pairs each kernel's metadata entry with its descriptor or header. Either may be missing.

use foldhash::{HashMap, HashMapExt};
use gfxlink_abi::code_object::{DESCRIPTOR_SUFFIX, KernelCode, Setup};
use gfxlink_abi::descriptor::{Descriptor, Field};
use gfxlink_abi::header::{self, Header};
use gfxlink_abi::occupancy::Usage;
use gfxlink_abi::target::{Mode, Processor, WaveSize};

use super::stated::{Stated, StatedNote};

/// All that a file says about one kernel.
pub(crate) struct Sources<'s, 'a> {
    pub(crate) stated: Option<&'s Stated<'a>>,
    pub(crate) code: Option<&'s KernelCode<'a>>,
}

/// The kernels in the order of the metadata, then those that it does not list.
pub(crate) fn pair<'s, 'a>(
    notes: &'s [StatedNote<'a>],
    code: &'s [KernelCode<'a>],
) -> Vec<Sources<'s, 'a>> {
    let mut unclaimed = HashMap::<&[u8], Vec<usize>>::with_capacity(code.len());
    for (index, kernel) in code.iter().enumerate() {
        unclaimed.entry(kernel.symbol.name).or_default().push(index);
    }
    // Backwards: where a linker kept several entries for one symbol, the runtime takes the last.
    let entries = notes.iter().flat_map(|note| &note.kernels).rev();
    let mut pairs: Vec<_> = entries
        .filter_map(|stated| {
            let code = match unclaimed.get_mut(&*stated.symbol) {
                Some(indices) => Some(&code[indices.pop()?]),
                None => None,
            };
            Some(Sources { stated: Some(stated), code })
        })
        .collect();
    pairs.reverse();
    let mut unlisted: Vec<_> = unclaimed.into_values().flatten().collect();
    unlisted.sort_unstable();
    pairs.extend(unlisted.into_iter().map(|at| Sources { stated: None, code: Some(&code[at]) }));
    pairs
}

/// The counts of a descriptor or header.
#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) vgprs: u32,
    pub(crate) agprs: u32,
    pub(crate) sgprs: u32,
    pub(crate) lds: u32,
    pub(crate) scratch: u32,
    pub(crate) dynamic_stack: bool,
}

impl Sources<'_, '_> {
    pub(crate) fn name(&self) -> &str {
        let stated = self.stated.map(|stated| &*stated.name).filter(|name| !name.is_empty());
        let symbol = || str::from_utf8(&self.stated?.symbol).ok()?.strip_suffix(DESCRIPTOR_SUFFIX);
        stated.or(self.code.map(|code| &*code.name)).or_else(symbol).unwrap_or_default()
    }

    /// The descriptor, or the header as one.
    pub(crate) fn registers(&self) -> Option<Descriptor> {
        match self.code?.setup {
            Setup::Descriptor(descriptor) => Some(descriptor),
            Setup::Header(header) => Some(Header(*header).to_descriptor()),
        }
    }

    /// The metadata's counts where it has them, else the descriptor's or the header's.
    pub(crate) fn counts(&self, processor: Option<Processor>) -> Counts {
        let setup = self.code.map(|code| setup_counts(&code.setup, processor)).unwrap_or_default();
        let Some(stated) = self.stated else { return setup };
        Counts {
            vgprs: stated.vgprs.unwrap_or(setup.vgprs),
            agprs: stated.agprs.unwrap_or(setup.agprs),
            sgprs: stated.sgprs.unwrap_or(setup.sgprs),
            lds: stated.lds.unwrap_or(setup.lds),
            scratch: stated.scratch.unwrap_or(setup.scratch),
            dynamic_stack: stated.dynamic_stack.unwrap_or(false) || setup.dynamic_stack,
        }
    }

    /// The smallest and the largest workgroup that the kernel allows.
    pub(crate) fn workgroup(&self) -> (u32, u32) {
        let largest = self.stated.and_then(|stated| stated.max_workgroup).filter(|&size| size > 0);
        match self.stated.and_then(|stated| stated.required_workgroup) {
            Some(size) => (size, size),
            None => (1, largest.unwrap_or(Processor::MAX_WORKGROUP_SIZE)),
        }
    }

    pub(crate) fn mode(&self, processor: Processor) -> Mode {
        let stated = self.stated.and_then(|stated| WaveSize::from_lanes(stated.wave_size?));
        let mut mode = self.registers().map_or(Mode::default_for(processor), |d| d.mode(processor));
        mode.wave_size = stated.filter(|&size| processor.supports(size)).unwrap_or(mode.wave_size);
        mode
    }

    /// What the kernel uses, and what the hardware gives it, which can be more.
    pub(crate) fn usage(&self, processor: Processor, counts: &Counts) -> (Usage, Usage) {
        let mut used = Usage::new(self.mode(processor));
        (used.vgprs, used.sgprs, used.lds) = (counts.vgprs, counts.sgprs, counts.lds);
        (used.workgroup_min, used.workgroup_max) = self.workgroup();
        let mut allotted = used;
        if let Some(registers) = self.registers() {
            allotted.vgprs = used.vgprs.max(registers.allocated_vgprs(processor));
            allotted.sgprs = used.sgprs.max(registers.allocated_sgprs(processor).unwrap_or(0));
        }
        (used, allotted)
    }
}

pub(crate) fn setup_counts(setup: &Setup, processor: Option<Processor>) -> Counts {
    match setup {
        Setup::Descriptor(descriptor) => Counts {
            vgprs: processor.map_or(0, |processor| descriptor.allocated_vgprs(processor)),
            agprs: processor.and_then(|p| descriptor.allocated_agprs(p)).unwrap_or(0),
            sgprs: processor.and_then(|p| descriptor.allocated_sgprs(p)).unwrap_or(0),
            lds: descriptor.get(Field::LDS_SIZE),
            scratch: descriptor.get(Field::SCRATCH_SIZE),
            dynamic_stack: descriptor.get(Field::DYNAMIC_STACK) == 1,
        },
        Setup::Header(header) => {
            let get = |field| Header(**header).get(field) as u32;
            Counts {
                vgprs: get(header::Field::VGPRS),
                agprs: 0,
                sgprs: get(header::Field::SGPRS),
                lds: get(header::Field::LDS_SIZE),
                scratch: get(header::Field::SCRATCH_SIZE),
                dynamic_stack: get(header::Field::DYNAMIC_STACK) == 1,
            }
        }
    }
}
