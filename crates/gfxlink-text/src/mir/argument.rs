//! The values that a function finds in place when it starts, and where they are.

use std::fmt;

use super::register::{Class, Register};

/// Which release's keys and defaults to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Abi {
    /// Those of LLVM 22.
    #[default]
    Current,
    /// Those of LLVM 9, the first with `argumentInfo`.
    Llvm9,
}

macro_rules! arguments {
    ($($name:ident = $key:literal, $class:ident, $holds:literal;)+) => {
        /// A key of `argumentInfo`. They compare in the order in which they are printed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Argument {
            $(#[doc = concat!("`", $key, "`: ", $holds, ".")] $name,)+
        }

        impl Argument {
            /// Every argument.
            pub const ALL: &[Self] = &[$(Self::$name),+];

            /// The key in MIR.
            pub fn key(self) -> &'static str {
                [$($key),+][self as usize]
            }

            /// What it holds, in a few words.
            pub(super) fn description(self) -> &'static str {
                [$($holds),+][self as usize]
            }

            pub(super) fn class(self) -> Class {
                [$(Class::$class),+][self as usize]
            }
        }
    };
}

arguments! {
    PrivateSegmentBuffer = "privateSegmentBuffer", S128, "scratch buffer descriptor";
    DispatchPtr = "dispatchPtr", S64, "dispatch packet's address";
    QueuePtr = "queuePtr", S64, "queue's address";
    KernargSegmentPtr = "kernargSegmentPtr", S64, "kernel arguments' address";
    DispatchId = "dispatchID", S64, "dispatch number";
    FlatScratchInit = "flatScratchInit", S64, "flat scratch setup";
    PrivateSegmentSize = "privateSegmentSize", S32, "scratch bytes per lane";
    FirstPreload = "firstKernArgPreloadReg", S32, "start of the preloaded arguments";
    WorkgroupX = "workGroupIDX", S32, "workgroup's X position";
    WorkgroupY = "workGroupIDY", S32, "workgroup's Y position";
    WorkgroupZ = "workGroupIDZ", S32, "workgroup's Z position";
    WorkgroupInfo = "workGroupInfo", S32, "wave count and first-wave flag";
    LdsKernelId = "LDSKernelId", S32, "kernel's index in the LDS table";
    WaveOffset = "privateSegmentWaveByteOffset", S32, "wave's scratch offset";
    ImplicitArgPtr = "implicitArgPtr", S64, "hidden arguments' address";
    ImplicitBufferPtr = "implicitBufferPtr", S64, "graphics buffer's address";
    WorkitemX = "workItemIDX", V32, "work-item's X position";
    WorkitemY = "workItemIDY", V32, "work-item's Y position";
    WorkitemZ = "workItemIDZ", V32, "work-item's Z position";
}

impl Argument {
    pub(super) const WORKITEMS: [Self; 3] = [Self::WorkitemX, Self::WorkitemY, Self::WorkitemZ];

    pub(super) fn named(key: &str, abi: Abi) -> Option<Self> {
        let argument = Self::ALL.iter().copied().find(|argument| argument.key() == key)?;
        let is_new = [Self::FirstPreload, Self::LdsKernelId].contains(&argument);
        (abi == Abi::Current || !is_new).then_some(argument)
    }

    /// The bits of a work-item ID where all three share a register.
    pub(super) fn packed_mask(self) -> Option<u32> {
        Self::WORKITEMS.iter().position(|&id| id == self).map(|axis| 0x3ff << (10 * axis))
    }

    /// Where the fixed convention for callable functions has it.
    pub(super) fn default_value(self, abi: Abi) -> Option<Value> {
        let first = match (self, abi) {
            (Self::PrivateSegmentBuffer, _) => 0,
            (Self::WaveOffset, Abi::Llvm9) => 33,
            (_, Abi::Llvm9) => return None,
            (Self::DispatchPtr, _) => 4,
            (Self::QueuePtr, _) => 6,
            (Self::ImplicitArgPtr, _) => 8,
            (Self::DispatchId, _) => 10,
            (Self::WorkgroupX, _) => 12,
            (Self::WorkgroupY, _) => 13,
            (Self::WorkgroupZ, _) => 14,
            (Self::LdsKernelId, _) => 15,
            (Self::WorkitemX | Self::WorkitemY | Self::WorkitemZ, _) => 31,
            _ => return None,
        };
        Some(Value { mask: self.packed_mask(), ..self.in_registers(first) })
    }

    pub(super) fn in_registers(self, first: u32) -> Value {
        Value { location: Location::Register(self.class().register(first)), mask: None, at: None }
    }
}

/// A register, or a place on the stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// In a register or a run of them.
    Register(Register),
    /// This many bytes into the stack.
    Stack(u32),
}

/// Where an argument arrives. It prints as llc prints it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Value {
    /// The register or stack offset.
    pub location: Location,
    /// The bits that hold it, unless all do.
    pub mask: Option<u32>,
    /// The offset of its key in the text; `None` if it is implied.
    pub at: Option<usize>,
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Location::Register(register) => write!(f, "{{ reg: '{register}'")?,
            Location::Stack(offset) => write!(f, "{{ offset: {offset}")?,
        }
        if let Some(mask) = self.mask {
            write!(f, ", mask: {mask}")?;
        }
        f.write_str(" }")
    }
}
