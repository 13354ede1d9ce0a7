//! The commands, a module each: its `Args` and a `run` that takes them.

// Building.
pub(crate) mod link;

// Looking inside binaries.

// Metadata as text.
