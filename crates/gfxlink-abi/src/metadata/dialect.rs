//! The generations of metadata, and how to tell them apart.

use std::fmt;

use super::{Node, Value};
use crate::note::{Note, OWNER_AMD, OWNER_AMDGPU, TYPE_METADATA};

/// A spelling of kernel metadata. Later dialects compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// The `amd.*` keys.
    Runtime,
    /// The draft with `Version: [ 3, 0 ]` and a `Stats` map per kernel.
    Stats,
    /// Code object version 2 as LLVM 5 wrote it.
    V2Early,
    /// Code object version 2 from LLVM 6 on.
    V2,
    /// Code object version 3, the first in MessagePack.
    V3,
    /// Code object version 4.
    V4,
    /// Code object version 5.
    V5,
    /// Code object version 6, whose metadata is that of version 5.
    V6,
}

impl Dialect {
    /// Every dialect, oldest first.
    pub const ALL: &[Self] = &[
        Self::Runtime,
        Self::Stats,
        Self::V2Early,
        Self::V2,
        Self::V3,
        Self::V4,
        Self::V5,
        Self::V6,
    ];

    /// The name on the command line, such as `v2-early`.
    pub fn name(self) -> &'static str {
        ["runtime", "stats", "v2-early", "v2", "v3", "v4", "v5", "v6"][self as usize]
    }

    /// The dialect with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|dialect| dialect.name() == name)
    }

    /// The MessagePack dialect of a code object version from 3 to 6.
    pub fn of_code_object(version: u8) -> Option<Self> {
        [Self::V3, Self::V4, Self::V5, Self::V6].get(usize::from(version).checked_sub(3)?).copied()
    }

    /// The code object version that carries it.
    pub fn code_object_version(self) -> u8 {
        (self as u8).max(Self::V2 as u8) - 1
    }

    /// Whether its note is MessagePack, and not YAML.
    pub fn is_msgpack(self) -> bool {
        self >= Self::V3
    }

    /// The version that its documents state.
    pub fn version(self) -> [u32; 2] {
        match self {
            Self::Runtime => [2, 0],
            Self::Stats => [3, 0],
            Self::V2Early | Self::V2 | Self::V3 => [1, 0],
            Self::V4 => [1, 1],
            Self::V5 | Self::V6 => [1, 2],
        }
    }

    /// The note that carries `data`, a document of this dialect that states `version`.
    pub fn note(self, version: Option<[u32; 2]>, data: &[u8]) -> Note<'_> {
        let (owner, kind) = match self {
            Self::Runtime if version > Some([2, 0]) => (OWNER_AMD, 8),
            Self::Runtime => (OWNER_AMD, 7),
            Self::Stats => (OWNER_AMD, 9),
            Self::V2Early | Self::V2 => (OWNER_AMD, 10),
            _ => (OWNER_AMDGPU, TYPE_METADATA),
        };
        Note { owner, kind, data }
    }

    /// Whether a note holds metadata of any dialect.
    pub fn is_in(note: &Note) -> bool {
        note.is_metadata() || note.owner == OWNER_AMD && (7..=10).contains(&note.kind)
    }

    /// The dialect that a document's keys show. Version 6 looks like version 5.
    pub fn detect(document: &Node) -> Option<Self> {
        let keys = || document.entries().iter().filter_map(|(key, _)| key.text());
        let version_part = |key, index: usize| {
            document.get(key).and_then(|list| list.items().get(index)?.value.number())
        };
        if keys().any(|key| key.starts_with("amdhsa.")) {
            return Some(match version_part("amdhsa.version", 1) {
                Some(0) => Self::V3,
                Some(1) => Self::V4,
                _ => Self::V5,
            });
        }
        if keys().any(|key| key.starts_with("amd.")) {
            return Some(Self::Runtime);
        }
        if !keys().any(|key| ["Version", "Kernels", "Printf"].contains(&key)) {
            return None;
        }
        let kernels = document.get("Kernels").map_or(&[][..], Node::items);
        let any_has = |key| kernels.iter().any(|kernel| kernel.get(key).is_some());
        let has_final_props = |kernel: &Node| {
            kernel.get("CodeProps").is_some_and(|p| p.get("GroupSegmentFixedSize").is_some())
        };
        let is_map = |kernel: &Node| matches!(kernel.value, Value::Map(_));
        Some(if version_part("Version", 0) == Some(3) || any_has("Stats") {
            Self::Stats
        } else if any_has("SymbolName")
            || kernels.iter().any(has_final_props)
            || !kernels.iter().any(is_map)
        {
            Self::V2
        } else {
            Self::V2Early
        })
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
