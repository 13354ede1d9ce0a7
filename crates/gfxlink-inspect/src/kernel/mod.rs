//! What each kernel of a code object uses.

mod parsed;
pub(crate) mod sources;
pub(crate) mod stated;

use gfxlink_abi::code_object::CodeObject;
use gfxlink_abi::info;
use gfxlink_abi::occupancy::{Usage, occupancy};
use gfxlink_abi::target::{Mode, Processor, Target, WaveSize};
use serde::{Deserialize, Serialize};

use crate::ReadError;
use crate::limiter::{self, Limiter, Step};
pub use parsed::Parsed;
use sources::Sources;

/// A kernel's resources. With serde this is a row of `gfxlink kernels --json`.
///
/// `None` stands for what the file does not tell; without a known processor that includes occupancy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    /// The processor, and the features that are on or off.
    pub target: String,
    /// The mangled name.
    pub name: String,
    /// Vector registers, AGPRs included.
    pub vgprs: u32,
    /// Accumulator registers.
    pub agprs: u32,
    /// Scalar registers.
    pub sgprs: u32,
    /// Bytes of LDS, without those added at launch.
    pub lds: u32,
    /// Whether its metadata says that it takes more LDS at launch, which can lower its occupancy.
    #[serde(default)]
    pub dynamic_lds: bool,
    /// Bytes of scratch per lane.
    pub scratch: u32,
    /// Whether the stack can outgrow `scratch`.
    pub dynamic_stack: Option<bool>,
    /// Vector registers that the kernel's own body spills.
    pub vgpr_spills: Option<u32>,
    /// Scalar registers that the kernel's own body spills.
    pub sgpr_spills: Option<u32>,
    /// Bytes of the kernel's own instructions.
    pub code_size: Option<u64>,
    /// Lanes in a wave.
    pub wave_size: Option<u32>,
    /// Whether each workgroup stays on one compute unit of a pair (`-mcumode`).
    pub cu_mode: Option<bool>,
    /// The smallest workgroup that the kernel allows.
    pub workgroup_min: Option<u32>,
    /// The largest workgroup that the kernel allows.
    pub workgroup_max: Option<u32>,
    /// Waves per SIMD.
    pub occupancy: Option<u32>,
    /// The most waves per SIMD that the processor runs.
    pub max_occupancy: Option<u32>,
    /// Whether a link has yet to add what its calls need, so that all figures are lower bounds.
    #[serde(default)]
    pub unlinked: bool,
    /// Everything that keeps occupancy from being higher; nothing at the maximum.
    #[serde(skip_deserializing)]
    pub limited_by: Vec<Limiter>,
    /// The smallest change that raises occupancy.
    #[serde(skip_deserializing)]
    pub next_step: Option<Step>,
}

impl Kernel {
    /// The processor, if it is known, and what occupancy depends on.
    pub fn usage(&self) -> Option<(Processor, Usage)> {
        let processor = self.target.parse::<Target>().ok()?.processor;
        let wave_size = WaveSize::from_lanes(self.wave_size?)?;
        let mut usage = Usage::new(Mode::new(wave_size, self.cu_mode?));
        (usage.vgprs, usage.sgprs, usage.lds) = (self.vgprs, self.sgprs, self.lds);
        (usage.workgroup_min, usage.workgroup_max) = (self.workgroup_min?, self.workgroup_max?);
        Some((processor, usage))
    }

    /// The kernel as it would be after a change to its counts, with its occupancy worked out again.
    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        if let Some((processor, usage)) = changed.usage() {
            changed.rate(processor, &usage, &usage);
        }
        changed
    }

    fn rate(&mut self, processor: Processor, used: &Usage, allotted: &Usage) {
        self.occupancy = Some(occupancy(processor, allotted).waves());
        self.max_occupancy = Some(processor.max_waves());
        (self.limited_by, self.next_step) = limiter::explain(processor, used, allotted);
    }

    /// Vector and scalar spills together.
    pub fn spills(&self) -> Option<u32> {
        [self.vgpr_spills, self.sgpr_spills].into_iter().flatten().reduce(u32::saturating_add)
    }
}

/// A code object's target as text, even if gfxlink does not know the processor.
pub fn target_name(object: &CodeObject) -> String {
    if let Ok(target) = object.target() {
        return target.to_string();
    }
    let notes = stated::notes(object).unwrap_or_default();
    let stated = notes.iter().find_map(|note| {
        let triple = note.target.as_deref()?;
        Some(triple[triple.find("gfx")?..].chars().take(64).collect())
    });
    stated.unwrap_or_else(|| format!("unknown-{:#04x}", object.e_flags() as u8))
}

/// Whether an object has per-function records, from which a link has yet to finish its kernels.
pub fn awaits_link(object: &CodeObject) -> bool {
    !object.is_linked() && object.section_named(info::SECTION).is_some()
}

/// The kernels that a code object's metadata or symbols name.
///
/// # Errors
/// If the metadata or the symbols are damaged.
pub fn kernels(object: &CodeObject) -> Result<Vec<Kernel>, ReadError> {
    Ok(Parsed::new(object)?.kernels())
}

impl Parsed<'_, '_> {
    /// As [`kernels`].
    pub fn kernels(&self) -> Vec<Kernel> {
        let processor = self.object.target().ok().map(|target| target.processor);
        let (target, unlinked) = (target_name(self.object), awaits_link(self.object));
        let pairs = sources::pair(&self.notes, &self.code);
        pairs.iter().map(|it| Kernel { unlinked, ..describe(it, &target, processor) }).collect()
    }
}

fn describe(sources: &Sources, target: &str, processor: Option<Processor>) -> Kernel {
    let counts = sources.counts(processor);
    let (workgroup_min, workgroup_max) = sources.workgroup();
    let with_spills = sources.stated.filter(|stated| stated.counts_spills);
    let mut kernel = Kernel {
        target: target.into(),
        name: sources.name().into(),
        vgprs: counts.vgprs,
        agprs: counts.agprs,
        sgprs: counts.sgprs,
        lds: counts.lds,
        dynamic_lds: sources.stated.is_some_and(|stated| stated.dynamic_lds),
        scratch: counts.scratch,
        dynamic_stack: Some(counts.dynamic_stack),
        vgpr_spills: with_spills.map(|stated| stated.vgpr_spills.unwrap_or(0)),
        sgpr_spills: with_spills.map(|stated| stated.sgpr_spills.unwrap_or(0)),
        code_size: sources.code.map(|code| code.code_size).filter(|&size| size > 0),
        wave_size: sources.stated.and_then(|stated| stated.wave_size),
        workgroup_min: Some(workgroup_min),
        workgroup_max: Some(workgroup_max),
        ..Kernel::default()
    };
    if let Some(processor) = processor {
        let (used, allotted) = sources.usage(processor, &counts);
        kernel.wave_size = Some(used.mode.wave_size.lanes());
        kernel.cu_mode = Some(used.mode.cu_mode);
        kernel.rate(processor, &used, &allotted);
    }
    kernel
}
