//! What the code says about itself, apart from its metadata.

use std::collections::HashMap;

use super::{Isa, Kernel, Scale};
use crate::code_object::{CodeObject, CodeObjectError, DESCRIPTOR_SUFFIX, Setup};
use crate::descriptor::{self, Descriptor};
use crate::header::{Field, Header};
use crate::target::{Mode, Processor, Target};

/// The target and the kernels' headers or descriptors. For bare YAML, nothing is known.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// The target, if it is known.
    pub target: Option<Target>,
    /// Whether every kernel is listed, so that one which only the metadata names is missing.
    is_complete: bool,
    kernels: Vec<(String, Launch)>,
    by_name: HashMap<String, usize>,
}

/// An owned [`Setup`].
#[derive(Clone, Debug)]
pub(super) enum Launch {
    Descriptor(Descriptor),
    Header(Box<Header>),
}

impl Machine {
    /// The target and kernels of a code object.
    ///
    /// # Errors
    /// If its symbols, headers or descriptors cannot be read.
    pub fn of(object: &CodeObject) -> Result<Self, CodeObjectError> {
        let mut machine = Self { target: object.target().ok(), ..Self::default() };
        for kernel in object.kernels()? {
            machine.add_kernel(&kernel.name, kernel.setup);
        }
        // An object that only carries a note gets its kernels when it is linked.
        machine.is_complete = object.is_linked() || machine.has_kernels();
        Ok(machine)
    }

    /// Adds a kernel, named without `.kd`.
    pub fn add_kernel(&mut self, name: &str, setup: Setup) {
        let launch = match setup {
            Setup::Descriptor(descriptor) => Launch::Descriptor(descriptor),
            Setup::Header(bytes) => Launch::Header(Box::new(Header(*bytes))),
        };
        self.by_name.insert(name.into(), self.kernels.len());
        self.kernels.push((name.into(), launch));
    }

    /// Whether any header or descriptor is known.
    pub fn has_kernels(&self) -> bool {
        !self.kernels.is_empty()
    }

    pub(super) fn is_complete(&self) -> bool {
        self.is_complete
    }

    pub(super) fn kernels(&self) -> impl Iterator<Item = (&str, &Launch)> {
        self.kernels.iter().map(|(name, launch)| (name.as_str(), launch))
    }

    pub(super) fn processor(&self) -> Option<Processor> {
        self.target.map(|target| target.processor)
    }

    pub(super) fn launch_of(&self, kernel: &Kernel) -> Option<&Launch> {
        Some(&self.kernels[*self.by_name.get(code_name(kernel)?)?].1)
    }
}

/// The name under which the symbol table has a kernel.
pub(super) fn code_name(kernel: &Kernel) -> Option<&str> {
    let stem = kernel.symbol.as_deref().and_then(|symbol| symbol.strip_suffix(DESCRIPTOR_SUFFIX));
    stem.or(kernel.name.as_deref())
}

impl Launch {
    pub(super) fn noun(&self) -> &'static str {
        if matches!(self, Self::Header(_)) { "header" } else { "descriptor" }
    }

    pub(super) fn descriptor(&self) -> Descriptor {
        match self {
            Self::Descriptor(descriptor) => *descriptor,
            Self::Header(header) => header.to_descriptor(),
        }
    }

    /// The resources that it records. A descriptor's register counts are allocations.
    pub(super) fn resources(&self, processor: Option<Processor>) -> Kernel {
        match self {
            Self::Header(header) => from_header(header),
            Self::Descriptor(descriptor) => from_descriptor(descriptor, processor),
        }
    }
}

fn from_header(header: &Header) -> Kernel {
    let number = |field| Some(header.get(field) as u32);
    let if_set = |field| number(field).filter(|&number| number != 0);
    let flag = |field| if_set(field).map(|_| true);
    let scale = |field| if_set(field).map(|exponent| Scale::Log2(exponent as u8));
    Kernel {
        sgprs: number(Field::SGPRS),
        vgprs: number(Field::VGPRS),
        scratch: number(Field::SCRATCH_SIZE),
        lds: number(Field::LDS_SIZE),
        gds: if_set(Field::GDS_SIZE),
        kernarg_size: Some(header.get(Field::KERNARG_SIZE)),
        fbarriers: if_set(Field::FBARRIERS),
        reserved_vgprs: if_set(Field::RESERVED_VGPRS),
        reserved_first_vgpr: if_set(Field::RESERVED_FIRST_VGPR),
        reserved_sgprs: if_set(Field::RESERVED_SGPRS),
        reserved_first_sgpr: if_set(Field::RESERVED_FIRST_SGPR),
        debug_wave_offset_sgpr: if_set(Field::DEBUG_WAVE_OFFSET_SGPR),
        debug_buffer_sgpr: if_set(Field::DEBUG_BUFFER_SGPR),
        kernarg_align: scale(Field::KERNARG_ALIGN_LOG2),
        lds_align: scale(Field::LDS_ALIGN_LOG2),
        scratch_align: scale(Field::SCRATCH_ALIGN_LOG2),
        wave_size: scale(Field::WAVE_SIZE_LOG2),
        call_convention: Some(header.get(Field::CALL_CONVENTION) as i32),
        debug_enabled: flag(Field::DEBUG_ENABLED),
        dynamic_stack: flag(Field::DYNAMIC_STACK),
        xnack: flag(Field::XNACK_ENABLED),
        ..Kernel::default()
    }
}

fn from_descriptor(descriptor: &Descriptor, processor: Option<Processor>) -> Kernel {
    use descriptor::Field;
    Kernel {
        sgprs: processor.and_then(|processor| descriptor.allocated_sgprs(processor)),
        vgprs: processor.map(|processor| descriptor.allocated_vgprs(processor)),
        agprs: processor.and_then(|processor| descriptor.allocated_agprs(processor)),
        scratch: Some(descriptor.get(Field::SCRATCH_SIZE)),
        lds: Some(descriptor.get(Field::LDS_SIZE)),
        // Version 3 leaves the field 0, and so does most assembly.
        kernarg_size: Some(descriptor.get(Field::KERNARG_SIZE).into()).filter(|&size| size != 0),
        wave_size: processor.map(|p| Scale::Plain(descriptor.mode(p).wave_size.lanes())),
        dynamic_stack: (descriptor.get(Field::DYNAMIC_STACK) == 1).then_some(true),
        ..Kernel::default()
    }
}

impl Isa {
    /// A processor's limits in its default mode.
    pub(super) fn of(processor: Processor) -> Self {
        let mode = Mode::default_for(processor);
        Self {
            wave_size: Some(mode.wave_size.lanes()),
            lds: Some(processor.lds_limit()),
            simds: Some(processor.simds(mode)),
            max_waves: Some(processor.max_waves()),
            max_workgroup_size: Some(Processor::MAX_WORKGROUP_SIZE),
            sgpr_granule: processor.sgpr_file().map(|(_, granule)| granule),
            total_sgprs: processor.sgpr_file().map(|(size, _)| size),
            addressable_sgprs: Some(processor.addressable_sgprs()),
            vgpr_granule: Some(processor.vgpr_granule(mode.wave_size)),
            total_vgprs: Some(processor.vgpr_file(mode.wave_size)),
            addressable_vgprs: Some(processor.addressable_vgprs()),
            ..Self::default()
        }
    }
}
