//! LLVM IR as clang prints it.
//!
//! The printer puts each global on one line and each instruction on its own, and escapes quotes
//! and line ends in strings. So no grammar is needed: a definition is text, in which only the
//! references to other things are understood. The rest is copied, whichever LLVM wrote it.

mod access;
mod attributes;
mod callbacks;
mod canonical;
mod header;
mod hidden;
mod lexer;
mod module;
mod references;
#[cfg(test)]
mod tests;

pub(crate) use access::{Access, accesses};
pub(crate) use attributes::{AGPRS, Attributes, WAVES, WORKGROUP_SIZE};
pub(crate) use callbacks::confined_addresses;
pub(crate) use canonical::{Canonical, Entity, Labels};
pub(crate) use header::{Header, Kind, Linkage, Visibility};
pub(crate) use hidden::HiddenArguments;
pub(crate) use lexer::{Token, items, sigils, spelling, tokens, unescape};
pub(crate) use module::{Global, Module, SyntaxError};
pub(crate) use references::{ANY_AGPRS, Use, Uses, assembly_words};

pub(crate) const TRIPLE: &str = "amdgcn-amd-amdhsa";
pub(crate) const STATIC_LDS_SIZE: &str = "@llvm.amdgcn.groupstaticsize";
