//! What metadata says, whatever its spelling. `None` is unknown, which is not the same as 0.

use std::collections::HashSet;

use super::{Access, AddressSpace, ArgumentKind, Dialect, ElementType, Node};

/// Where a part of the model was read, and the keys there that the model has no field for.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub(super) at: usize,
    pub(super) unknown: Vec<Unknown>,
}

/// An entry that is written back as it came: its key is unknown, or its value is wrong.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Unknown {
    /// The map within the kernel that holds it, or the empty string.
    pub(super) group: &'static str,
    pub(super) key: Node<'static>,
    pub(super) value: Node<'static>,
}

impl Origin {
    /// The byte offset of the map in the text or note.
    pub fn at(&self) -> usize {
        self.at
    }

    /// The entries that are kept as they came.
    pub fn unknown(&self) -> impl Iterator<Item = (&Node<'static>, &Node<'static>)> {
        self.unknown.iter().map(|entry| (&entry.key, &entry.value))
    }
}

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        self.unknown == other.unknown
    }
}

/// An alignment or wave size, which early dialects store as a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// The number itself.
    Plain(u32),
    /// Its base-two logarithm.
    Log2(u8),
}

impl Scale {
    /// The number, if it has 32 bits.
    pub fn value(self) -> Option<u32> {
        match self {
            Self::Plain(value) => Some(value),
            Self::Log2(exponent) => 1u32.checked_shl(exponent.into()),
        }
    }

    /// The logarithm, if the number is a power of two.
    pub(super) fn log2(self) -> Option<u8> {
        match self {
            Self::Plain(value) => value.is_power_of_two().then(|| value.ilog2() as u8),
            Self::Log2(exponent) => Some(exponent),
        }
    }
}

/// The metadata of one code object.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Program {
    /// The dialect in which it is written.
    pub dialect: Dialect,
    /// The major and minor version that the document states.
    pub version: Option<[u32; 2]>,
    /// The triple and target, such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub target: Option<String>,
    /// The processor's limits, as `amd.IsaInfo` has them.
    pub isa: Option<Isa>,
    /// The `Isa` of the `Stats` and early version 2 dialects, whose keys are not known for certain.
    pub draft_isa: Option<Node<'static>>,
    /// The printf formats, each `id:count:size:…:format`.
    pub printf: Option<Vec<String>>,
    /// The kernels. See also [`Program::kernels`].
    pub kernels: Option<Vec<Kernel>>,
    /// Place and unknown keys.
    pub origin: Origin,
}

impl Program {
    /// A program with the dialect's version and nothing else.
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            version: Some(dialect.version()),
            target: None,
            isa: None,
            draft_isa: None,
            printf: None,
            kernels: None,
            origin: Origin::default(),
        }
    }

    /// The kernels; none if the key is absent.
    pub fn kernels(&self) -> &[Kernel] {
        self.kernels.as_deref().unwrap_or_default()
    }

    /// Adds the kernels, new printf formats and new keys of the other notes of the same file.
    pub fn join(&mut self, others: Vec<Self>) {
        if others.is_empty() {
            return;
        }
        let key_of = |entry: &Unknown| entry.key.text().map(String::from);
        let mut formats: HashSet<_> = self.printf.iter().flatten().cloned().collect();
        let mut keys: HashSet<_> = self.origin.unknown.iter().map(key_of).collect();
        for other in others {
            if let Some(kernels) = other.kernels {
                self.kernels.get_or_insert_default().extend(kernels);
            }
            if let Some(printf) = other.printf {
                let new = printf.into_iter().filter(|format| formats.insert(format.clone()));
                self.printf.get_or_insert_default().extend(new);
            }
            self.target = self.target.take().or(other.target);
            let new = other.origin.unknown.into_iter().filter(|entry| keys.insert(key_of(entry)));
            self.origin.unknown.extend(new);
        }
    }
}

/// A processor's limits.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Isa {
    /// Lanes in a wave.
    pub wave_size: Option<u32>,
    /// Bytes of LDS.
    pub lds: Option<u32>,
    /// SIMDs in a compute unit.
    pub simds: Option<u32>,
    /// The most waves on a SIMD.
    pub max_waves: Option<u32>,
    /// The most work-items in a workgroup.
    pub max_workgroup_size: Option<u32>,
    /// The unit in which SGPRs are allotted.
    pub sgpr_granule: Option<u32>,
    /// The SGPRs of a SIMD.
    pub total_sgprs: Option<u32>,
    /// The SGPRs that code can name.
    pub addressable_sgprs: Option<u32>,
    /// The unit in which VGPRs are allotted.
    pub vgpr_granule: Option<u32>,
    /// The VGPRs of a SIMD.
    pub total_vgprs: Option<u32>,
    /// The VGPRs that code can name.
    pub addressable_vgprs: Option<u32>,
    /// Place and unknown keys.
    pub origin: Origin,
}

/// One kernel.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Kernel {
    /// The mangled name.
    pub name: Option<String>,
    /// The descriptor's symbol: `NAME.kd`, or in version 2 `NAME@kd`, which no file defines.
    pub symbol: Option<String>,
    /// The source language, such as `OpenCL C`.
    pub language: Option<String>,
    /// Its major and minor version.
    pub language_version: Option<[u32; 2]>,
    /// The only workgroup size with which it may run.
    pub required_workgroup_size: Option<[u32; 3]>,
    /// The workgroup size with which it is likely to run.
    pub workgroup_size_hint: Option<[u32; 3]>,
    /// OpenCL's `vec_type_hint`.
    pub vector_type_hint: Option<String>,
    /// Its number for device-side enqueue, in `amd.*`.
    pub index: Option<u32>,
    /// The symbol of its handle for device-side enqueue.
    pub enqueue_symbol: Option<String>,
    /// 1 if the grid must be a multiple of the workgroup size.
    pub uniform_workgroups: Option<u32>,
    /// `normal`, `init` or `fini`.
    pub kind: Option<String>,
    /// The arguments. See also [`Kernel::arguments`].
    pub arguments: Option<Vec<Argument>>,
    /// SGPRs, with VCC and the other reserved pairs.
    pub sgprs: Option<u32>,
    /// Vector registers, AGPRs included.
    pub vgprs: Option<u32>,
    /// Accumulator registers.
    pub agprs: Option<u32>,
    /// SGPRs spilled.
    pub sgpr_spills: Option<u32>,
    /// VGPRs spilled.
    pub vgpr_spills: Option<u32>,
    /// Bytes of scratch per lane.
    pub scratch: Option<u32>,
    /// Bytes of LDS, without those added at launch.
    pub lds: Option<u32>,
    /// Bytes of GDS.
    pub gds: Option<u32>,
    /// Bytes of arguments.
    pub kernarg_size: Option<u64>,
    /// The alignment of the arguments.
    pub kernarg_align: Option<Scale>,
    /// The alignment of LDS.
    pub lds_align: Option<Scale>,
    /// The alignment of scratch.
    pub scratch_align: Option<Scale>,
    /// Lanes in a wave.
    pub wave_size: Option<Scale>,
    /// The most work-items in a workgroup.
    pub max_workgroup_size: Option<u32>,
    /// The most workgroups along X.
    pub max_workgroups_x: Option<u32>,
    /// The most workgroups along Y.
    pub max_workgroups_y: Option<u32>,
    /// The most workgroups along Z.
    pub max_workgroups_z: Option<u32>,
    /// The workgroups in a cluster.
    pub cluster_size: Option<[u32; 3]>,
    /// Whether it runs in WGP mode: a number or a truth value, depending on the compiler.
    pub workgroup_processor_mode: Option<Node<'static>>,
    /// Whether the stack's size is unknown before it runs.
    pub dynamic_stack: Option<bool>,
    /// Whether it was compiled for retried page faults. From version 3 on the target says so.
    pub xnack: Option<bool>,
    /// HSAIL's fine-grained barriers.
    pub fbarriers: Option<u32>,
    /// HSAIL's calling convention; −1 for none.
    pub call_convention: Option<i32>,
    /// Whether it was compiled for a debugger.
    pub debug_enabled: Option<bool>,
    /// The version of the debugger's conventions.
    pub debugger_version: Option<[u32; 2]>,
    /// VGPRs set aside for the debugger.
    pub reserved_vgprs: Option<u32>,
    /// The first of them.
    pub reserved_first_vgpr: Option<u32>,
    /// SGPRs set aside for the debugger.
    pub reserved_sgprs: Option<u32>,
    /// The first of them.
    pub reserved_first_sgpr: Option<u32>,
    /// The SGPR in which the debugger finds the wave's scratch offset.
    pub debug_wave_offset_sgpr: Option<u32>,
    /// The first SGPR in which it finds the scratch buffer descriptor.
    pub debug_buffer_sgpr: Option<u32>,
    /// Place and unknown keys.
    pub origin: Origin,
}

impl Kernel {
    /// The arguments; none if the key is absent.
    pub fn arguments(&self) -> &[Argument] {
        self.arguments.as_deref().unwrap_or_default()
    }

    /// Each argument's offset: as stated, or from the sizes and alignments before it.
    pub fn argument_offsets(&self) -> impl Iterator<Item = Option<u64>> {
        self.arguments().iter().scan(Some(0u64), |end, argument| {
            let packed = || end.as_ref()?.checked_next_multiple_of(argument.align?.into());
            let offset = argument.offset.map(u64::from).or_else(packed);
            *end = offset.zip(argument.size).map(|(offset, size)| offset + u64::from(size));
            Some(offset)
        })
    }
}

/// One argument of a kernel.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Argument {
    /// The name in the source.
    pub name: Option<String>,
    /// The type's name in the source.
    pub type_name: Option<String>,
    /// Its size in bytes.
    pub size: Option<u32>,
    /// Its alignment, which gives its place before version 3.
    pub align: Option<u32>,
    /// Its place from version 3 on.
    pub offset: Option<u32>,
    /// What it is.
    pub kind: Option<ArgumentKind>,
    /// Its type, or that of what it points to.
    pub element_type: Option<ElementType>,
    /// The alignment of the dynamic LDS that it points to.
    pub pointee_align: Option<u32>,
    /// Where it points.
    pub address_space: Option<AddressSpace>,
    /// The access that the source declares.
    pub access: Option<Access>,
    /// The access that the code makes.
    pub actual_access: Option<Access>,
    /// Whether it is declared `const`.
    pub is_const: Option<bool>,
    /// Whether it is declared `restrict`.
    pub is_restrict: Option<bool>,
    /// Whether it is declared `volatile`.
    pub is_volatile: Option<bool>,
    /// Whether it is declared `pipe`.
    pub is_pipe: Option<bool>,
    /// Place and unknown keys.
    pub origin: Origin,
}
