//! LDS variables and named barriers. They merge by name, like common symbols.

use gfxlink_abi::names::{LDS_FILE_STRUCT_PREFIX, LDS_STRUCT_PREFIX};

use crate::ids::FileId;
use crate::parse::Object;

const BARRIER_PREFIX: &[u8] = b"__amdgpu_named_barrier";

/// The size of one named barrier's symbol.
pub(crate) const BARRIER_SIZE: u32 = 16;

/// What an LDS symbol stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum VariableKind {
    /// A variable of fixed size.
    Static,
    /// The memory that a launch adds, as in `extern __shared__ float x[]`.
    Dynamic,
    /// One or more named barriers.
    Barrier,
}

pub(crate) struct Variable<'a> {
    pub(crate) name: &'a [u8],
    /// The first file to give it its size.
    pub(crate) file: FileId,
    pub(crate) size: u32,
    pub(crate) align: u32,
    /// A barrier as LLVM 24 leaves it: an undefined symbol, whose value is to be its ID alone.
    pub(crate) is_bare_id: bool,
}

pub(super) fn is_file_local(name: &[u8]) -> bool {
    // The compiler's structs are bound global, but two files may use one name for different things.
    name.starts_with(LDS_STRUCT_PREFIX.as_bytes())
}

impl<'a> Variable<'a> {
    pub(super) fn of(file: FileId, object: &Object<'a>, symbol: u32) -> Self {
        let symbols = &object.symbols;
        let (size, align) = (symbols.size(symbol) as u32, symbols.alignment(symbol) as u32);
        Self { name: symbols.name(symbol), file, size, align, is_bare_id: false }
    }

    /// The barrier that a name stands for although no file defines it.
    pub(super) fn undefined_barrier(file: FileId, name: &'a [u8]) -> Option<Self> {
        let barrier = Self { name, file, size: BARRIER_SIZE, align: 1, is_bare_id: true };
        name.starts_with(BARRIER_PREFIX).then_some(barrier)
    }

    pub(super) fn merge(&mut self, other: &Self) {
        if other.size > self.size {
            (self.size, self.file) = (other.size, other.file);
        }
        self.align = self.align.max(other.align);
    }

    pub(crate) fn kind(&self) -> VariableKind {
        match self.size {
            _ if self.name.starts_with(BARRIER_PREFIX) => VariableKind::Barrier,
            0 => VariableKind::Dynamic,
            _ => VariableKind::Static,
        }
    }

    pub(crate) fn is_packed(&self) -> bool {
        self.name.starts_with(LDS_FILE_STRUCT_PREFIX.as_bytes())
    }
}
