//! What one function's own instructions show.

use std::fmt;
use std::ops::Range;

use gfxlink_abi::code_object::{KernelCode, Setup};
use gfxlink_abi::descriptor::Field;
use gfxlink_abi::header::Header;
use gfxlink_abi::target::{Processor, WaveSize};

use crate::image::Image;
use crate::registers::Registers;

/// The SGPR pair in which compiled functions get their return address.
pub(crate) const USUAL_LINK: u16 = 30;

/// Where code starts to run, and what it finds in the registers then.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    /// The address of its first instruction.
    pub address: u32,
    pub(crate) wave_size: WaveSize,
    pub(crate) start: Start,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Start {
    Kernel {
        /// The hardware skips the first 256 bytes if it has preloaded the arguments.
        preloads: bool,
        /// `s[0:3]` describe its scratch.
        has_scratch_buffer: bool,
        has_scratch: bool,
    },
    /// A kernel without instructions.
    Empty,
    /// With the first SGPR of the return address; without one where a kernel jumps to it.
    Function(Option<u16>),
}

impl Entry {
    /// A kernel's entry, unless its descriptor leads to no address.
    pub fn kernel(image: &Image, kernel: &KernelCode, processor: Processor) -> Option<Self> {
        let descriptor = match kernel.setup {
            Setup::Descriptor(descriptor) => descriptor,
            Setup::Header(header) => Header(*header).to_descriptor(),
        };
        let start = Start::Kernel {
            preloads: descriptor.get(Field::KERNARG_PRELOAD_LENGTH) > 0,
            has_scratch_buffer: descriptor.get(Field::PRIVATE_SEGMENT_BUFFER) == 1,
            has_scratch: descriptor.get(Field::SCRATCH_ENABLE) == 1,
        };
        let start = if image.is_empty(&kernel.name) { Start::Empty } else { start };
        Some(Self {
            address: image.entry(kernel)?,
            wave_size: descriptor.mode(processor).wave_size,
            start,
        })
    }

    /// The entry of a function that is called as compilers call.
    pub fn function(address: u32, wave_size: WaveSize) -> Self {
        Self { address, wave_size, start: Start::Function(Some(USUAL_LINK)) }
    }

    /// Whether the hardware starts it.
    pub fn is_kernel(self) -> bool {
        !matches!(self.start, Start::Function(_))
    }

    /// Whether it is a kernel whose symbol has no instructions. A compiler leaves none in a kernel
    /// that cannot be reached, so that its address is that of whatever comes next.
    pub fn is_empty(self) -> bool {
        self.start == Start::Empty
    }

    /// The size of the waves that run it.
    pub fn wave_size(self) -> WaveSize {
        self.wave_size
    }

    pub(crate) fn link(self) -> Option<u16> {
        match self.start {
            Start::Kernel { .. } | Start::Empty => None,
            Start::Function(link) => link,
        }
    }
}

/// An instruction, and registers that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mention {
    /// The instruction's address.
    pub address: u32,
    /// The registers.
    pub registers: Registers,
}

/// A call or a jump to another function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The instruction's address.
    pub address: u32,
    /// What it leads to.
    pub callee: Entry,
    /// The stack bytes per lane that the caller is seen to hold meanwhile.
    pub stack: u32,
}

/// Why what is known of some code is only a lower bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    /// There are no tables for the processor.
    UnknownProcessor,
    /// An opcode is not in the tables.
    UnknownInstruction,
    /// Control leaves the file's code.
    NoCode,
    /// Control passes the end of a function.
    RunsOffTheEnd,
    /// The target of a call or a jump is not a constant.
    Pointer,
    /// The target, which has this address, is an undefined symbol.
    Undefined(u32),
    /// A register's number is added at run time.
    IndexedRegisters,
    /// The wave asks for its VGPRs at run time.
    DynamicVgprs,
    /// The high bits of the numbers of VGPRs depend on the path, or on a register.
    UnknownBanks,
    /// Following it would take many times longer than reading it.
    Tangled,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::UnknownProcessor => "is for a processor whose instructions gfxlink cannot read",
            Self::UnknownInstruction => "has an instruction that gfxlink does not know",
            Self::NoCode => "leads to an address that holds no code",
            Self::RunsOffTheEnd => "runs past its own end",
            Self::Pointer => "calls or jumps through a pointer",
            Self::Undefined(_) => "calls a function that is not in the file",
            Self::IndexedRegisters => "chooses a register at run time",
            Self::DynamicVgprs => "asks for its VGPRs at run time",
            Self::UnknownBanks => "chooses its bank of VGPRs at run time",
            Self::Tangled => "is too tangled to follow",
        })
    }
}

/// The stack bytes per lane that a function's own code is seen to take. It may take more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// By the stack pointer or, if it calls nothing, by the stores before its first branch.
    pub certain: u32,
    /// By its other stores too. A compiler may leave one past the end of an array, on a path that
    /// never runs.
    pub possible: u32,
    /// The instruction that shows `possible`.
    pub address: u32,
    /// It moves the stack pointer by an amount that is not a constant.
    pub is_dynamic: bool,
}

/// The code that can be reached from an entry without a call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    /// Where it starts.
    pub entry: Entry,
    /// Whether a symbol tells where it ends. If none does, a call that never returns can make the
    /// next function seem part of it.
    pub is_bounded: bool,
    /// The addresses of its instructions, in order.
    pub runs: Vec<Range<u32>>,
    /// The highest registers that it names, by [`File`](crate::File).
    pub highest: [Option<Mention>; 3],
    /// Whether it uses VCC.
    pub uses_vcc: bool,
    /// Whether it names the flat scratch registers.
    pub uses_flat_scratch: bool,
    /// Its calls whose targets are known, by address.
    pub calls: Vec<Call>,
    /// Its stack frame.
    pub frame: Frame,
    /// Its stores to fixed places on the stack, by address. Spills of VGPRs are among them.
    pub stack_stores: Vec<Mention>,
    /// Its writes of an SGPR to a fixed lane, by address. Spills of SGPRs are among them.
    pub lane_writes: Vec<Mention>,
    /// What could not be followed, with the instruction's address, by address.
    pub obstacles: Vec<(u32, Obstacle)>,
}

impl Function {
    pub(crate) fn new(entry: Entry) -> Self {
        Self {
            entry,
            is_bounded: true,
            runs: Vec::new(),
            highest: [None; 3],
            uses_vcc: false,
            uses_flat_scratch: false,
            calls: Vec::new(),
            frame: Frame::default(),
            stack_stores: Vec::new(),
            lane_writes: Vec::new(),
            obstacles: Vec::new(),
        }
    }

    /// The address at which it first meets an obstacle.
    pub fn meets(&self, obstacle: Obstacle) -> Option<u32> {
        self.obstacles.iter().find(|(_, it)| *it == obstacle).map(|(address, _)| *address)
    }

    /// The address of its first call whose target is not in the file, or not known.
    pub fn unknown_call(&self) -> Option<u32> {
        let is_call =
            |it: &&(u32, Obstacle)| matches!(it.1, Obstacle::Pointer | Obstacle::Undefined(_));
        self.obstacles.iter().find(is_call).map(|it| it.0)
    }

    /// How many registers of a kind a wave must own to run it.
    pub fn count(&self, file: crate::File) -> u32 {
        self.highest[file as usize].map_or(0, |mention| mention.registers.end())
    }
}
