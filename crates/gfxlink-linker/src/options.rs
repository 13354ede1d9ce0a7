//! The choices that a caller has.

use gfxlink_abi::compressed_section::Compression;
use gfxlink_abi::target::Target;

use crate::VersionScript;

/// How to link. Start from the default, and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The target that every input must agree with. Without it, the inputs decide.
    pub target: Option<Target>,
    /// Names to take from archives and to keep, although nothing refers to them.
    pub roots: Vec<Vec<u8>>,
    /// Refuse an undefined symbol even if only code that no kernel reaches refers to it.
    pub no_undefined: bool,
    /// Drop the sections that no kernel, exported symbol or root leads to.
    pub gc_sections: bool,
    /// Which symbols to export.
    pub version_script: Option<VersionScript>,
    /// What to do if the version script exports a name that nothing defines.
    pub undefined_version: UndefinedVersion,
    /// Let the first of several strong definitions win, instead of refusing them.
    pub allow_multiple_definition: bool,
    /// What an indirect call is taken to reach.
    pub indirect_calls: IndirectCalls,
    /// Bytes per lane to add for recursion and frames of no fixed size.
    pub dynamic_stack: Option<u32>,
    /// Lower a kernel's largest workgroup to what its registers allow, instead of refusing it.
    pub fit_workgroups: bool,
    /// What to leave out of the output.
    pub strip: Strip,
    /// Leave out the symbols that are local to their file.
    pub discard_local_symbols: bool,
    /// How to compress the debug sections.
    pub compress_debug_sections: Option<Compression>,
    /// The build ID note, if one is wanted.
    pub build_id: Option<BuildId>,
    /// How many errors, and how many warnings, to describe. The rest are counted. 0 means all.
    pub error_limit: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target: None,
            roots: Vec::new(),
            no_undefined: false,
            gc_sections: false,
            version_script: None,
            undefined_version: UndefinedVersion::Warn,
            allow_multiple_definition: false,
            indirect_calls: IndirectCalls::All,
            dynamic_stack: None,
            fit_workgroups: false,
            strip: Strip::Nothing,
            discard_local_symbols: false,
            compress_debug_sections: None,
            build_id: None,
            error_limit: 20,
        }
    }
}

/// What to do if a version script exports a name that nothing defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UndefinedVersion {
    /// Nothing.
    Allow,
    /// Give a warning.
    Warn,
    /// Refuse the link.
    Refuse,
}

/// The functions that an indirect call is taken to reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IndirectCalls {
    /// Every function whose address is taken.
    All,
    /// Those among them with the call's type ID or with none. This is wrong for a program that
    /// calls a function through a pointer of another type.
    Typed,
}

/// What to leave out of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Strip {
    /// Nothing.
    Nothing,
    /// Debug sections.
    Debug,
    /// Debug sections, the record behind [`why`](crate::why), and the symbols that the loader
    /// does not look up.
    All,
}

/// The contents of the build ID note.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BuildId {
    /// This many bytes of a hash of the output.
    Hash(u8),
    /// These bytes.
    Given(Vec<u8>),
}
