//! The directives that gfxlink handles itself, as they were parsed.

use std::ops::Range;

use gfxlink_abi::problem::Problem;
use gfxlink_abi::{header, info};

/// The directive for an entry of `.amdgpu.info` that has none in LLVM.
pub(super) const RAW_ENTRY: &str = ".amdgpu_entry";

/// Every directive that gfxlink reads.
pub(super) const NAMES: &[(&str, Kind)] = &[
    (".amdgpu_info", Kind::Info),
    (".amd_kernel_code_t", Kind::Header),
    (".amdgpu_runtime_metadata", Kind::Metadata(Block::Runtime)),
    (".hsa_code_object_metadata", Kind::Metadata(Block::HsaRuntime)),
    (".amdgpu_code_object_metadata", Kind::Metadata(Block::V2Early)),
    (".amd_amdgpu_hsa_metadata", Kind::Metadata(Block::V2)),
    (".amdgpu_metadata", Kind::Metadata(Block::MessagePack)),
    (".hsa_code_object_version", Kind::NoteVersion),
    (".hsa_code_object_isa", Kind::IsaVersion),
    (".amd_amdgpu_isa", Kind::IsaName),
    (".amdgpu_hsa_kernel", Kind::HsaKernel),
    (".amdgpu_lds", Kind::Lds),
    (".amdgcn_target", Kind::Target),
    (".amdhsa_code_object_version", Kind::CodeObjectVersion),
];

/// A directive that opens a block of YAML.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Block {
    Runtime,
    /// The other name of [`Block::Runtime`].
    HsaRuntime,
    V2Early,
    V2,
    MessagePack,
}

impl Block {
    pub(super) fn name(self) -> &'static str {
        let found = NAMES.iter().find(|(_, kind)| *kind == Kind::Metadata(self));
        found.expect("every block is listed").0
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        if let Kind::Metadata(block) = Kind::named(name)? { Some(block) } else { None }
    }

    /// Whether the note holds the text as it was typed.
    pub(super) fn is_verbatim(self) -> bool {
        matches!(self, Self::Runtime | Self::HsaRuntime)
    }
}

/// The directive that closes the block which `name` opens.
pub(super) fn end_of(name: &str) -> String {
    format!(".end_{}", &name[1..])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// `.amdgpu_info`: an operand per entry, and two per raw entry.
    Info,
    /// `.amd_kernel_code_t`: the label before it, if any, and an operand per field.
    Header,
    /// One operand: the YAML.
    Metadata(Block),
    /// `.hsa_code_object_version MAJOR, MINOR`
    NoteVersion,
    /// `.hsa_code_object_isa`, alone or with three numbers and two strings.
    IsaVersion,
    /// `.amd_amdgpu_isa "TARGET"`
    IsaName,
    /// `.amdgpu_hsa_kernel NAME`
    HsaKernel,
    /// `.amdgpu_lds NAME, SIZE[, ALIGN]`
    Lds,
    /// `.amdgcn_target "TARGET"`
    Target,
    /// `.amdhsa_code_object_version N`
    CodeObjectVersion,
}

impl Kind {
    pub(super) fn named(word: &str) -> Option<Self> {
        NAMES.iter().find(|(name, _)| *name == word).map(|&(_, kind)| kind)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Directive {
    pub(super) kind: Kind,
    /// From its first word to the start of the line after it.
    pub(super) span: Range<usize>,
    pub(super) operands: Vec<Operand>,
    /// Whether it is inside a macro, repetition or condition, and so may run any number of times.
    pub(super) is_nested: bool,
}

impl Directive {
    /// Whether its effect is known without running an assembler.
    pub(super) fn is_settled(&self) -> bool {
        !self.is_nested && self.operands.iter().all(|operand| operand.value != Value::Number(None))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Its position says what it is.
    Positional,
    Entry(info::Kind),
    Field(header::Field),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Value {
    /// `None` until an assembler has worked it out.
    Number(Option<i64>),
    /// A symbol's name, a string or a block of YAML.
    Text(Vec<u8>),
}

#[derive(Clone, Debug)]
pub(super) struct Operand {
    pub(super) role: Role,
    pub(super) span: Range<usize>,
    pub(super) value: Value,
}

impl Operand {
    pub(super) fn error(&self, message: impl Into<String>) -> Problem {
        Problem::error(self.span.start, message)
    }

    pub(super) fn bytes(&self) -> &[u8] {
        if let Value::Text(bytes) = &self.value { bytes } else { &[] }
    }

    pub(super) fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.bytes())
    }

    pub(super) fn number_in(&self, range: std::ops::RangeInclusive<i64>) -> Result<i64, Problem> {
        match self.value {
            Value::Number(Some(number)) if range.contains(&number) => Ok(number),
            Value::Number(Some(number)) => Err(self.error(format!(
                "out of range number {number}: expected {} to {}",
                range.start(),
                range.end()
            ))),
            _ => Err(self.error("expected absolute expression")),
        }
    }

    pub(super) fn u32(&self) -> Result<u32, Problem> {
        Ok(self.number_in(0..=u32::MAX.into())? as u32)
    }
}
