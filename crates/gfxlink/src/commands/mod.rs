//! The commands, a module each: its `Args` and a `run` that takes them.

// Building.
pub(crate) mod cache;
pub(crate) mod flags;
pub(crate) mod link;

// Looking inside binaries.
pub(crate) mod check;
pub(crate) mod diff;
pub(crate) mod disasm;
pub(crate) mod extract;
pub(crate) mod kernels;
pub(crate) mod prune;
pub(crate) mod report;
pub(crate) mod why;

// Metadata as text.
pub(crate) mod asm;
pub(crate) mod info;
pub(crate) mod meta;
pub(crate) mod mir;
